// The rows that `must_link` joins. A group is represented by its mean: its sum of squares around any center
// is that of the mean, times the group's weight, plus a constant.
#pragma once

#include <functional>

#include "model/scoring.h"
#include "table/partial_labels.h"

namespace pgc {

// The linked rows for which is_included(row) is true, grouped by link ID.
class LinkGroups {
 public:
  LinkGroups(const PartialLabels& labels, const std::function<bool(size_t row)>& is_included);

  size_t size() const { return link_ids_.size(); }
  size_t get_row_count() const { return rows_.size(); }
  uint32_t get_link_id(size_t group) const { return link_ids_[group]; }
  std::span<const uint32_t> get_rows(size_t group) const {
    return std::span(rows_).subspan(offsets_[group], offsets_[group + 1] - offsets_[group]);
  }
  std::optional<size_t> find_group(uint32_t link_id) const;
  // The mean number of rows in a group, for cost estimates.
  size_t get_mean_size() const { return 1 + rows_.size() / (size() + 1); }

 private:
  // Ascending.
  Buffer<uint32_t> link_ids_;
  Buffer<uint32_t> offsets_;
  Buffer<uint32_t> rows_;
};

// Computes the weighted mean of some points, as a point: normalized on a sphere, and with the mode of each
// category. The result does not depend on the order in which they are added. Not thread-safe.
class MeanPointBuilder {
 public:
  explicit MeanPointBuilder(const MetricSpace& space) : space_(space) {}

  // `weight` is positive, and `point` must stay valid until extract_mean().
  void add_point(const double* point, double weight);
  // Requires a point, and removes all. A coordinate that every point lacks is NaN.
  void extract_mean(double* mean);

 private:
  struct Member {
    uint64_t hash;
    double weight;
    const double* point;
  };

  void compute_numeric_means(double* mean);
  double compute_mode(size_t dim);

  const MetricSpace& space_;
  Buffer<Member> members_;
  Buffer<double> totals_;
};

// Throws unless the method supports `must_link`.
void require_must_link_support(const MethodSpec& method_spec);

// Replaces the assignments of the linked rows of `table` with the cluster of their group's mean.
void assign_linked_rows(const Model& model, const FeatureTable& table, Assignments& assignments);

}  // namespace pgc
