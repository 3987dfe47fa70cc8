#include "methods/kmeans/constrained/priced_labeling.h"

#include <cmath>
#include <vector>

#include "neighbors/center_index.h"
#include "runtime/grouped_indices.h"
#include "runtime/parallel.h"

namespace pgc::kmeans {
namespace {

// A point of `cluster` has the same priced cost in `rival`.
struct BoundaryTie {
  int32_t cluster;
  int32_t rival;
};

// The length of the longest path of ties to each cluster, by Kahn's algorithm. Empty if they have a cycle.
Buffer<uint32_t> compute_tie_depths(const Buffer<BoundaryTie>& ties, size_t cluster_count) {
  const GroupedIndices by_cluster(ties.size(), cluster_count, [&](size_t t) { return ties[t].cluster; });
  Buffer<size_t> in_degrees(cluster_count, 0);
  for_each_index({0, ties.size()}, 4, [&](size_t t) { ++in_degrees[ties[t].rival]; });
  Buffer<uint32_t> order;
  for (size_t c = 0; c < cluster_count; ++c) {
    if (in_degrees[c] == 0) order.push_back(c);
  }
  Buffer<uint32_t> depths(cluster_count, 0);
  for (size_t position = 0; position < order.size(); ++position) {
    const uint32_t cluster = order[position];
    for_each_index(by_cluster.get_range(cluster), 8, [&](size_t member) {
      const int32_t rival = ties[by_cluster.get_indices()[member]].rival;
      depths[rival] = std::max(depths[rival], depths[cluster] + 1);
      if (--in_degrees[rival] == 0) order.push_back(rival);
    });
  }
  return order.size() == cluster_count ? std::move(depths) : Buffer<uint32_t>();
}

}  // namespace

PricedLabeling::PricedLabeling(const Points& points, PricedCenters priced_centers, const SizeBounds& bounds)
    : model(std::move(priced_centers)), labels(points.size()) {
  const size_t k = model.prices.size();
  CenterIndex index(model.centers, points.space);
  index.set_prices(model.prices);
  sizes = parallel_sums(points.size(), index.estimate_query_cost() + 16 + points.dims(), k + 1,
                        [&](IndexRange block, double* sums) {
                          for (size_t i = block.begin; i < block.end; ++i) {
                            labels[i] = index.find_nearest(points[i]).index;
                            sums[labels[i]] += points.weights[i];
                            sums[k] +=
                                points.weights[i] * index.compute_cost(points[i], labels[i], model.centers);
                          }
                        });
  objective = sizes[k];
  sizes.resize(k);
  for (const double size : sizes) violation += bounds.compute_violation(size);
}

bool separate_boundary_points(const Points& points, std::span<const int32_t> labels, double mean_cost,
                              PricedCenters& model) {
  constexpr double kRelativeTieTolerance = 1e-12;
  const size_t k = model.prices.size();
  CenterIndex index(model.centers, points.space);
  index.set_prices(model.prices);
  const double scale =
      mean_cost + std::abs(std::ranges::max(model.prices, {}, [](double p) { return std::abs(p); }));
  const size_t cost_per_point = index.estimate_query_cost() + 16;
  const ChunkPartition chunks(points.size(), cost_per_point);
  std::vector<Buffer<BoundaryTie>> chunk_ties(chunks.size());
  Buffer<double> min_margins(chunks.size());
  run_parallel_tasks(chunks.size(), [&](size_t chunk) {
    Buffer<double> costs(MetricSpace::get_padded_count(k));
    double min_margin = scale;
    for_each_index(chunks[chunk], cost_per_point, [&](size_t i) {
      index.compute_costs(points[i], costs.data());
      const double own_cost = costs[labels[i]];
      const double tolerance = kRelativeTieTolerance * (scale + std::abs(own_cost));
      costs[labels[i]] = std::numeric_limits<double>::infinity();
      for (size_t c = 0; c < k; ++c) {
        if (const double margin = costs[c] - own_cost; margin <= tolerance) {
          chunk_ties[chunk].push_back({labels[i], static_cast<int32_t>(c)});
        } else if (margin < min_margin) {
          min_margin = margin;
        }
      }
    });
    min_margins[chunk] = min_margin;
  });
  Buffer<BoundaryTie> ties;
  for (const Buffer<BoundaryTie>& part : chunk_ties) ties.append(part);
  const Buffer<uint32_t> depths = compute_tie_depths(ties, k);
  if (depths.empty()) return false;
  // Every point is left with a margin of at least `step`.
  const double step = std::ranges::min(min_margins) / (std::ranges::max(depths) + 1);
  for (size_t c = 0; c < k; ++c) model.prices[c] += step * depths[c];
  return true;
}

}  // namespace pgc::kmeans
