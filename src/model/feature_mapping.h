// Maps rows and centers from the features of one model to those of another. Scaling differs between fits, so
// two models are always compared through the data's units.
#pragma once

#include "model/model.h"

namespace pgc {

class FeatureMapping {
 public:
  enum class Units {
    same,
    // For data whose units have changed: the scaled value is preserved.
    rescaled,
  };

  // Features are matched by name, or by position if only one side has names.
  FeatureMapping(const Encoding& from, const Encoding& to, Units units = Units::same);

  // Whether `from` has this feature of `to`.
  bool has_feature(size_t feature_index) const { return source_indices_[feature_index] >= 0; }
  // Whether `from` has every active feature of `to`.
  bool is_complete() const;
  bool has_shared_features() const;

  // These three return a value for each feature of `to`, in the data's units, with NaN for unmapped features.
  Buffer<double> map_row(std::span<const double> values) const;
  Buffer<double> map_point(const double* point) const;
  Buffer<double> map_center(const Cluster& cluster) const;

 private:
  const Encoding& from_;
  const Encoding& to_;
  Units units_;
  Buffer<int32_t> source_indices_;
};

// Returns false if a value of `row` is out of range for `encoding`.
bool try_encode(const Encoding& encoding, std::span<const double> row, double* point);

// Cluster positions and radii in the scaled features that two encodings share.
class SharedFeatureSpace {
 public:
  // Uses the scaling of `encoding`, restricted to the features that `mapping` provides.
  SharedFeatureSpace(const Encoding& encoding, const FeatureMapping& mapping);

  size_t dims() const { return dims_.size(); }
  // `row` is in the data's units.
  Buffer<double> encode_row(std::span<const double> row) const;
  // The absolute difference in coordinate `dim`, and the Euclidean norm of all differences.
  double compute_difference(const double* a, const double* b, size_t dim) const;
  double compute_distance(const double* a, const double* b) const;
  const Feature& get_feature(size_t dim) const { return encoding_.get_active_feature(dims_[dim]); }
  // The root mean square distance of the cluster's rows from its center.
  double compute_radius(const Cluster& cluster, const FeatureMapping& mapping) const;

 private:
  const Encoding& encoding_;
  Buffer<uint32_t> dims_;
};

}  // namespace pgc
