#include "methods/density/embedding_size.h"

#include <cmath>
#include <numbers>

#include "runtime/parallel.h"

namespace pgc::density {
namespace {

// Below 1, this prefers a topic to its subtopics, and still splits groups that have few edges between them.
constexpr double kResolution = 0.5;
// In the embedding of a single Gaussian, the clusters keep less than this fraction of the edges that chance
// would cut.
constexpr double kMinCohesion = 0.35;

// Empty if the clusters are not real. A noise point is in no cluster.
std::optional<double> compute_modularity(const NeighborGraph& graph, const Buffer<int32_t>& labels) {
  // The leading points are a random sample.
  const size_t sample_size = std::min<size_t>(graph.size(), 50'000);
  Buffer<double> shares;
  double internal_count = 0;
  for_each_index({0, sample_size}, 128, [&](size_t i) {
    const int32_t label = labels[i];
    if (label < 0) return;
    while (std::ssize(shares) <= label) shares.push_back(0);
    shares[label] += 1 / static_cast<double>(sample_size);
    for (const uint32_t neighbor : graph.get_neighbors(i))
      internal_count += labels[neighbor] == label ? 1 : 0;
  });
  const double internal_fraction = internal_count / static_cast<double>(graph.offsets[sample_size]);
  double expected_fraction = 0;
  for (const double share : shares) expected_fraction += share * share;
  if (!(internal_fraction - expected_fraction > kMinCohesion * (1 - expected_fraction))) return std::nullopt;
  return internal_fraction - kResolution * expected_fraction;
}

}  // namespace

double select_size_by_modularity(const NeighborGraph& graph, const RowWeight& row,
                                 std::optional<double> previous_size,
                                 const std::function<Buffer<int32_t>(double size)>& compute_labels) {
  if (previous_size && compute_modularity(graph, compute_labels(*previous_size))) return *previous_size;
  const double root = std::sqrt(row.row_count);
  const double min_row_count = std::max(kDefaultRowCount, root / 10);
  Buffer<double> sizes;
  for (double count = std::max(3 * root, row.row_count / 50); count > min_row_count;
       count /= std::numbers::sqrt2)
    sizes.push_back(std::round(count) * row.weight);
  sizes.push_back(std::round(min_row_count) * row.weight);
  Buffer<std::optional<double>> scores(sizes.size());
  parallel_for(sizes.size(), 512 * graph.size(),
               [&](size_t i) { scores[i] = compute_modularity(graph, compute_labels(sizes[i])); });
  const auto* best = std::ranges::max_element(scores);
  if (!*best) return std::round(0.9 * row.row_count) * row.weight;
  // Of the sizes that give the same clusters, the smallest lets a refresh find a new, small one.
  size_t index = best - scores.begin();
  while (index + 1 < sizes.size() && scores[index + 1] == *best) ++index;
  return sizes[index];
}

void attach_border_points(const NeighborGraph& graph, Buffer<int32_t>& labels) {
  constexpr size_t kRoundCount = 3;
  for (size_t round = 0; round < kRoundCount; ++round) {
    const Buffer<int32_t> previous = labels;
    const auto get_label = [&](uint32_t point) { return previous[point]; };
    parallel_for(labels.size(), 256, [&](size_t i) {
      if (previous[i] >= 0) return;
      const std::span<const uint32_t> neighbors = graph.get_neighbors(i);
      ptrdiff_t max_count = (std::ssize(neighbors) - 1) / 3;
      for (const uint32_t neighbor : neighbors) {
        const ptrdiff_t count = std::ranges::count(neighbors, previous[neighbor], get_label);
        if (previous[neighbor] < 0 || count <= max_count) continue;
        max_count = count;
        labels[i] = previous[neighbor];
      }
    });
  }
}

}  // namespace pgc::density
