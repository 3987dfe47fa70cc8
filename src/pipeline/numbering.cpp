#include "pipeline/numbering.h"

#include <cmath>
#include <compare>

#include "runtime/sort.h"

namespace pgc {

ClusterOrder select_cluster_order(const Method& method, const Dataset& dataset, size_t cluster_count) {
  // In a search for duplicates most rows are clusters, whose statistics take many times the input's memory.
  constexpr size_t kMaxClusterCount = 1000;
  constexpr size_t kMaxCenterValues = size_t{1} << 18;
  if (method.get_iteration_options().start) return ClusterOrder::unchanged;
  const bool omits_centers = !method.get_capabilities().has_k &&
                             (dataset.input.get_view().is_precomputed() ||
                              (cluster_count > kMaxClusterCount &&
                               cluster_count * dataset.encoding.get_features().size() > kMaxCenterValues));
  return omits_centers ? ClusterOrder::size : ClusterOrder::size_and_center;
}

void assign_cluster_numbers(std::vector<Cluster>& clusters, ClusterOrder cluster_order) {
  if (cluster_order != ClusterOrder::unchanged) {
    sort_by(clusters, 64, [&](const Cluster& a, const Cluster& b) {
      if (a.size != b.size) return a.size > b.size;
      for (size_t f = 0; cluster_order == ClusterOrder::size_and_center && f < a.center.size(); ++f) {
        const bool is_text_level = !a.mode_levels.empty() && std::isnan(a.center[f]);
        const auto order = is_text_level ? std::strong_order(a.mode_levels[f], b.mode_levels[f])
                                         : std::strong_order(a.center[f], b.center[f]);
        if (order != 0) return order < 0;
      }
      return a.component < b.component;
    });
  }
  for (size_t c = 0; c < clusters.size(); ++c) clusters[c].number = static_cast<int32_t>(c + 1);
}

size_t compact_labels(std::span<int32_t> labels) {
  Buffer<int32_t> new_labels;
  for_each_index({0, labels.size()}, 4, [&](size_t i) {
    if (labels[i] < 0) return;
    while (std::ssize(new_labels) <= labels[i]) new_labels.push_back(0);
    new_labels[labels[i]] = 1;
  });
  int32_t count = 0;
  for (int32_t& label : new_labels) {
    const int32_t is_used = std::exchange(label, count);
    count += is_used;
  }
  for_each_index({0, labels.size()}, 4,
                 [&](size_t i) { labels[i] = labels[i] < 0 ? labels[i] : new_labels[labels[i]]; });
  return count;
}

}  // namespace pgc
