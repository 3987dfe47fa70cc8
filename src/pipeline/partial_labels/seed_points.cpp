#include "pipeline/partial_labels/seed_points.h"

#include <cmath>

#include "pipeline/previous/bipartite_matching.h"
#include "runtime/sort.h"

namespace pgc {

void sort_seed_entries(Buffer<SeedEntry>& entries) {
  sort_by(entries, 8, [](const SeedEntry& a, const SeedEntry& b) {
    return std::tie(a.label, a.index, a.weight) < std::tie(b.label, b.index, b.weight);
  });
}

LabelMatching match_labels(Buffer<SeedEntry> entries, size_t label_count, size_t cluster_count) {
  sort_seed_entries(entries);
  Buffer<double> totals(label_count, 0.0);
  Buffer<MatchingEdge> edges;
  for_each_index({0, entries.size()}, 8, [&](size_t i) {
    const auto [label, cluster, weight] = entries[i];
    if (edges.empty() || edges.back().left != label || edges.back().right != cluster)
      edges.push_back({label, cluster, 0});
    edges.back().weight += weight;
    totals[label] += weight;
  });
  for_each_index({0, edges.size()}, 16, [&](size_t i) { edges[i].weight /= totals[edges[i].left]; });
  LabelMatching matching{find_max_weight_matching(edges, label_count, cluster_count)};
  for (int32_t& match : matching.clusters) {
    if (match == kUnmatched) continue;
    matching.agreement += edges[match].weight;
    match = static_cast<int32_t>(edges[match].right);
  }
  return matching;
}

Buffer<int32_t> find_seeded_components(const SeedPoints& seeds, const Points& points, const FitResult& fit) {
  const size_t component_count = fit.state->get_component_count();
  Buffer<SeedEntry> entries;
  for_each_index({0, seeds.entries.size()}, 32, [&](size_t i) {
    const auto [label, point, weight] = seeds.entries[i];
    if (fit.labels[point] != kNoise)
      entries.push_back({label, static_cast<uint32_t>(fit.labels[point]), weight});
  });
  Buffer<int32_t> components = match_labels(std::move(entries), seeds.names.size(), component_count).clusters;
  Buffer<bool> is_taken(component_count, false);
  for (const int32_t component : components) {
    if (component != kUnmatched) is_taken[component] = true;
  }
  for (uint32_t label = 0; label < components.size(); ++label) {
    if (components[label] != kUnmatched) continue;
    check_for_interrupts();
    const double* point =
        points[std::ranges::lower_bound(seeds.entries, label, {}, &SeedEntry::label)->index];
    double min_distance = INFINITY;
    for_each_index({0, component_count}, 64 + 8 * points.dims(), [&](size_t c) {
      if (is_taken[c]) return;
      const double distance = fit.state->compute_distance(point, static_cast<int32_t>(c));
      if (components[label] != kUnmatched && !(distance < min_distance)) return;
      min_distance = distance;
      components[label] = static_cast<int32_t>(c);
    });
    if (components[label] != kUnmatched) is_taken[components[label]] = true;
  }
  return components;
}

}  // namespace pgc
