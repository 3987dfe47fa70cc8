// The points of each cluster of a labeling.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "runtime/grouped_indices.h"

namespace pgc {

// The value of a statistic that is undefined for the input. It is returned to SQL as NULL.
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Per point: a zero-based cluster index, or a negative value for an unassigned point.
using Labels = std::span<const int32_t>;

// The maximum label plus 1.
size_t count_clusters(Labels labels);

class ClusterMembers : public GroupedIndices {
 public:
  // The cluster count is max(min_cluster_count, count_clusters(labels)). Clusters may be empty.
  ClusterMembers(Labels labels, std::span<const double> weights, size_t min_cluster_count = 0);

  size_t get_cluster_count() const { return group_count(); }
  size_t get_nonempty_cluster_count() const { return nonempty_cluster_count_; }
  double get_weight(size_t cluster_index) const { return weights_[cluster_index]; }
  double get_total_weight() const { return total_weight_; }
  // The weight of a single row: the minimum of 1 and all weights.
  double get_row_weight() const { return row_weight_; }

 private:
  Buffer<double> weights_;
  size_t nonempty_cluster_count_ = 0;
  double total_weight_ = 0;
  double row_weight_ = 1;
};

}  // namespace pgc
