// 1-nearest-neighbor classifier (Cover and Hart, 1967) over the rows stored in a model.
#pragma once

#include <atomic>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>

#include "neighbors/graph/neighbor_index.h"
#include "neighbors/kd_tree/kd_tree.h"
#include "runtime/json.h"

namespace pgc {

class NearestNeighborClassifier {
 public:
  struct Match {
    int32_t label;
    double reduced_distance;
    bool is_equal;
    uint32_t point_index;
  };

  // Copies the points that `selected` marks, or all points if it is empty. `labels` is indexed by point; the
  // minimum label is -1. If `is_approximate`, a query may miss the nearest point, but never an equal one.
  NearestNeighborClassifier(const Points& points, std::span<const int32_t> labels,
                            std::span<const bool> selected = {}, bool is_approximate = false);
  // The inverse of save(). Throws if a label is not less than `label_count`.
  NearestNeighborClassifier(JsonView saved, const MetricSpace& space, size_t label_count);
  Json save() const;

  size_t size() const { return labels_.size(); }
  const MetricSpace& get_space() const { return space_; }
  const Matrix& get_coords() const { return coords_; }
  const std::shared_ptr<const FloatSource>& get_float_source() const { return float_source_; }

  // The nearest point whose reduced distance is at most `radius`. Ties are as in KdTree. Thread-safe.
  // The first call builds the index, so a fit without predictions builds none.
  std::optional<Match> find_nearest(const double* point,
                                    double radius = std::numeric_limits<double>::infinity()) const;
  size_t estimate_query_cost() const { return NeighborIndex::estimate_query_cost(size(), space_, search_); }
  // find_nearest() for each of the rows of `points` in `range`. Faster if has_batch_search().
  Buffer<std::optional<Match>> find_nearest_in_batch(const Matrix& points, IndexRange range) const;
  // The cost per point by which to size such batches. A batch search checks for interrupts itself.
  size_t estimate_batch_cost() const {
    return has_batch_search() ? kCostPerInterruptCheck / 1024 : estimate_query_cost();
  }
  bool has_batch_search() const { return NeighborIndex::uses_cells(size(), space_, search_); }
  bool is_approximate() const { return is_search_approximate(size(), space_, search_); }
  int32_t get_label(size_t point_index) const { return labels_[point_index]; }
  // One row, with the min(neighbor_count, size()) points nearest to `point`. Thread-safe.
  NeighborGraph find_neighbors(const double* point, size_t neighbor_count) const;

 private:
  const NeighborIndex& get_index() const;
  Buffer<std::optional<Match>> search_cells(std::span<const double* const> points) const;

  MetricSpace space_;
  Matrix coords_;
  std::shared_ptr<const FloatSource> float_source_;
  Buffer<int32_t> labels_;
  NeighborSearch search_ = NeighborSearch::exact;

  mutable std::mutex build_mutex_;
  mutable std::atomic<bool> is_built_{false};
  mutable std::unique_ptr<NeighborIndex> index_;
};

}  // namespace pgc
