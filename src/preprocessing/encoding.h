// The fitted mapping from a row's features to a point in the metric space, and its inverse.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "preprocessing/metric_transform.h"
#include "preprocessing/preprocessing_options.h"
#include "preprocessing/transform.h"
#include "table/column_selection.h"
#include "table/feature_table.h"

namespace pgc {

// A numeric feature's coordinate is (transform(value) - offset) * factor. A categorical feature's coordinate
// is its level, and `factor` is its mismatch distance. A cyclic feature has two coordinates, on a circle of
// radius `factor`; Encoding::get_active_feature returns a Feature that encodes each.
struct Feature {
  std::string name;
  std::string column;
  Unit unit = Unit::number;
  // Of a point or vector, only the first element has it. Always plain in a model of version 0.1.0.
  TypeClass type_class = TypeClass::plain;
  // The imputed value: the mean, the circular mean if cyclic, or the code of the mode if categorical. NaN if
  // all training values were missing.
  double mean = 0;
  Transform transform;
  double offset = 0;
  // 0 for a feature that has no coordinate: it was constant, or its feature weight is 0.
  double factor = 0;
  // Null for a numeric feature. Shared, since encodings are copied.
  std::shared_ptr<const CategoryLevels> levels;
  // Not null for an ordinal feature, which is numeric: its value is the rank of its level, from 1.
  std::shared_ptr<const CategoryLevels> ordinal_levels;
  // Positive for a cyclic feature, whose centers are reported in [cycle_start, cycle_start + period).
  double period = 0;
  double cycle_start = 0;
  // Its part of MetricSpace::divisor. Set only if compares_shared_features().
  double weight = 1;
  // Derived from a sparse value, and hidden from users: see preprocessing/sparse/sparse_encoding.h.
  bool is_latent = false;
  // As in its Column.
  ColumnFormat format = ColumnFormat::plain;
  int32_t srid = kUnreadSrid;

  bool is_categorical() const { return levels != nullptr; }
  bool is_ordinal() const { return ordinal_levels != nullptr; }
  bool is_cyclic() const { return period > 0; }
  // Of an ordinal feature: the label of the level that is nearest to `rank`, which must not be NaN.
  std::string format_nearest_level(double rank) const;
  // Of a cyclic feature: the value at the angle of a point, given its two coordinates.
  double decode_cyclic(const double* coordinates) const;
  double encode(double value) const { return (transform.apply(value) - offset) * factor; }
  double decode(double coordinate) const { return transform.apply_inverse(coordinate / factor + offset); }
};

// A point's coordinates are in this order.
enum class FeatureKind { continuous, count, categorical };
inline constexpr std::array kFeatureKinds{FeatureKind::continuous, FeatureKind::count,
                                          FeatureKind::categorical};

constexpr FeatureKind get_feature_kind(bool is_categorical, std::optional<Transform::Kind> transform) {
  if (is_categorical) return FeatureKind::categorical;
  return transform == Transform::Kind::poisson ? FeatureKind::count : FeatureKind::continuous;
}

class SparseEncoding;

class Encoding {
 public:
  // The fitted parameters.
  struct Parameters {
    std::vector<Feature> features;
    bool has_names = true;
    ScalingMode scale = ScalingMode::none;
    MetricTransform metric_transform;
    double divisor = 1;
    std::vector<OmittedColumn> omitted_columns = {};
    // The features are unnamed, and named columns must not be matched to them by position. False in the
    // models of version 0.1.0.
    bool requires_explicit_order = false;
    // The user did not list the columns of this fit. Not stored.
    bool has_implicit_order = false;
    std::shared_ptr<const SparseEncoding> sparse = nullptr;
  };

  Encoding(Parameters parameters, const PreprocessingOptions& options);
  Encoding(JsonView model, const PreprocessingOptions& options);
  void save(Json& model) const;

  const std::vector<Feature>& get_features() const { return parameters_.features; }
  bool has_names() const { return parameters_.has_names; }
  std::span<const OmittedColumn> get_omitted_columns() const { return parameters_.omitted_columns; }
  bool requires_explicit_order() const { return parameters_.requires_explicit_order; }
  bool has_implicit_order() const { return parameters_.has_implicit_order; }
  // Null unless the features derive from a sparse column.
  const SparseEncoding* get_sparse() const { return parameters_.sparse.get(); }
  // The mode after resolving 'auto'.
  ScalingMode get_scaling_mode() const { return parameters_.scale; }
  MissingPolicy get_missing_policy() const { return missing_policy_; }
  const FeatureMap<MissingValues>& get_missing_values() const { return missing_values_; }
  // How to read a column whose only feature has this index.
  ColumnRules get_column_rules(size_t feature_index) const;
  const MetricTransform& get_metric_transform() const { return parameters_.metric_transform; }
  // If no feature is active, the space has one dimension and every row maps to 0.
  const MetricSpace& get_space() const { return space_; }
  size_t dims() const { return space_.dims(); }

  // The indices of the features that have a coordinate: numeric first, then categorical. This is the
  // coordinate order before the MetricTransform, which affects only numeric dimensions. A cyclic feature
  // occurs twice in succession.
  std::span<const uint32_t> get_active_features() const { return active_features_; }
  size_t active_numeric_count() const { return active_features_.size() - space_.categories.size(); }
  const Feature& get_active_feature(size_t dim) const {
    const Feature& feature = get_features()[active_features_[dim]];
    return feature.is_cyclic() ? cyclic_coordinates_[cyclic_indices_[dim]] : feature;
  }

  // Throws for a model of precomputed distances, since it does not store the distance matrix.
  void require_features() const;
  // A missing value becomes the feature's mean, or NaN under MissingPolicy::marginalize. Throws if a
  // coordinate exceeds limits::kMaxMagnitude.
  void encode(const double* row, double* point) const;
  // Returns `point` in input units, indexed by feature. Categorical features are NaN.
  Buffer<double> decode(const double* point) const;

 private:
  void build_space(const PreprocessingOptions& options);
  void add_active_feature(size_t feature_index);
  bool encode_affine(const double* row, double* point) const;
  void encode_general(const double* row, double* point) const;

  Parameters parameters_;
  MemoryReservation memory_;
  Buffer<uint32_t> active_features_;
  // The cosine and sine of each active cyclic feature, and by dimension the index among them.
  std::vector<Feature> cyclic_coordinates_;
  Buffer<uint32_t> cyclic_indices_;
  // Indexed by feature if every feature is numeric, active and untransformed; otherwise empty.
  Buffer<double> offsets_;
  Buffer<double> factors_;
  MetricSpace space_;
  MissingPolicy missing_policy_;
  bool is_missing_automatic_ = false;
  FeatureMap<MissingValues> missing_values_;
};

// Throws unless `value` is 0, 1 or NaN, as the Jaccard distance requires.
void require_binary(const Feature& feature, double value);

}  // namespace pgc
