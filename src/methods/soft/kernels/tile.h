// Runs a block of points through the kernels. Fitting and scoring both use it, so they agree bit for bit, and
// no rows-by-clusters matrix is ever larger than one tile.
#pragma once

#include <array>
#include <optional>

#include "linalg/scatter_accumulator.h"
#include "methods/soft/kernels/conditional_imputation.h"

namespace pgc {
class ReproducibleSums;
}  // namespace pgc

namespace pgc::soft {

class Tile {
 public:
  enum class Mode { scoring, fitting };

  // `point_count` is the maximum total number of points to process.
  Tile(const SoftState& model, size_t point_count, Mode mode);
  Tile(const Tile&) = delete;
  Tile& operator=(const Tile&) = delete;

  static size_t compute_capacity(const FeatureLayout& layout, size_t cluster_count);
  static size_t estimate_bytes(const FeatureLayout& layout, size_t cluster_count);
  size_t get_capacity() const { return capacity_; }

  // Loads up to get_capacity() points and computes their costs. If `weights` is null, each point has weight
  // 1. Prefetches the next `prefetch_count` points.
  void compute_costs(const double* points, const double* weights, size_t point_count,
                     size_t prefetch_count = 0);

  double get_cost(size_t cluster, size_t point_index) const { return get_costs()[cluster][point_index]; }

  // After compute_costs(), optionally call assign_labels(), then at most one of the next three functions.
  void assign_labels(int32_t* labels);
  // Writes the memberships in row-major order unless `out` is null. Returns the points' objective.
  double write_memberships(double* out);
  // Adds the totals and weighted memberships to `statistics`, and the cost sums if `with_costs`.
  void accumulate_memberships(const MutableSufficientStatistics& statistics, bool with_costs);
  void accumulate_labels(const int32_t* labels, const MutableSufficientStatistics& statistics);

  // Adds the moments under the accumulated memberships. `layout` may require more moments than the model's.
  void add_moments(const FeatureLayout& layout, const MutableSufficientStatistics& statistics);

  // Replaces compute_costs(), accumulate_memberships() and add_moments() for up to get_capacity() points. It
  // is slower, but its totals do not depend on how the points are ordered or divided.
  void add_row_terms(const Points& points, IndexRange range, ReproducibleSums& sums);

 private:
  static size_t compute_column_count(const FeatureLayout& layout, size_t cluster_count, Mode mode);
  ColumnView get_columns(size_t first_column) const {
    return {storage_ + first_column * stride_, stride_, padded_row_count_};
  }
  ColumnView get_numeric_columns() const { return get_columns(2); }
  ColumnView get_costs() const { return get_columns(2 + layout_.get_numeric_dims()); }
  ColumnView get_weighted_memberships() const {
    return preserves_costs_ ? get_columns(2 + layout_.get_numeric_dims() + cluster_count_) : get_costs();
  }
  ColumnView get_scratch() const { return get_columns(2 + layout_.get_numeric_dims() + 2 * cluster_count_); }
  double* get_weights() const { return get_columns(0)[0]; }
  double* get_best_clusters() const { return get_columns(1)[0]; }

  void compute_cluster_costs(size_t c);
  void add_scatter_by_row(size_t c, size_t continuous_dims, const MutableSufficientStatistics& statistics);
  // Writes one row's terms for cluster `c`, in the order of SufficientStatistics.
  void compute_row_terms(size_t c, size_t row_index, double* terms, double* deviations);

  const SoftState& model_;
  const FeatureLayout& layout_;
  size_t cluster_count_;
  size_t capacity_;
  size_t stride_;
  // The number of loaded points, without and with the padding rows, which have weight 0.
  size_t point_count_ = 0;
  size_t padded_row_count_ = 0;
  bool preserves_costs_ = false;

  // Avoids a heap allocation when scoring one row with a small model.
  alignas(64) std::array<double, 1024> inline_storage_;
  Buffer<double> heap_storage_;
  double* storage_;
  // Level slots, indexed by category, then point.
  Buffer<uint32_t> slots_;
  ConditionalImputer imputer_;
  std::optional<ScatterAccumulator> scatter_accumulator_;
  InterruptPoller poller_;
};

}  // namespace pgc::soft
