#include "quality/cluster_members.h"

namespace pgc {

size_t count_clusters(Labels labels) {
  int32_t max_label = -1;
  for_each_index({0, labels.size()}, 1, [&](size_t i) { max_label = std::max(max_label, labels[i]); });
  return max_label + 1;
}

ClusterMembers::ClusterMembers(Labels labels, std::span<const double> weights, size_t min_cluster_count)
    : GroupedIndices(labels, std::max(min_cluster_count, count_clusters(labels))),
      weights_(group_count(), 0.0) {
  for_each_index({0, labels.size()}, 4, [&](size_t i) {
    if (labels[i] < 0) return;
    weights_[labels[i]] += weights[i];
    row_weight_ = std::min(row_weight_, weights[i]);
  });
  for_each_index({0, group_count()}, 4, [&](size_t c) {
    nonempty_cluster_count_ += get_members(c).empty() ? 0 : 1;
    total_weight_ += weights_[c];
  });
}

}  // namespace pgc
