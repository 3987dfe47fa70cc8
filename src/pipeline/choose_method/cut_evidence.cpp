#include "pipeline/choose_method/cut_evidence.h"

#include <cmath>
#include <numeric>

#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr size_t kSweepNeighborCount = 10;
constexpr size_t kFineNeighborCount = 8;
constexpr double kUnreached = std::numeric_limits<double>::infinity();

// The ratio of a cut to a cross-section at which two clusters count as half separated. `pseudocount` is added
// to the cut, in units of one point's degree, so that a chance gap among few points is no evidence.
struct CutThreshold {
  double compute_relative_cut(double cut, double cross_section) const {
    return (cut + pseudocount) / (ratio * cross_section);
  }

  double ratio;
  double pseudocount;
};

// Against the mean cross-section, on the coarse graph: detects a wide valley or a neck.
constexpr CutThreshold kValleyThreshold{0.65, 0.9};
constexpr CutThreshold kCentroidValleyThreshold{0.85, 1.3};
// Against the minimum cross-section, on the fine graph: detects a narrow gap without points.
constexpr CutThreshold kGapThreshold{0.2, 0.04};
// Multiplies the ratios under PartitionOrigin::centers_at_elbow.
constexpr double kElbowFactor = 1.6;

Matrix convert_graph_distances(const NeighborGraph& graph, const MetricSpace& space) {
  Matrix distances(graph.size(), graph.get_neighbors(0).size());
  // Under the cosine metric, to_distance() is quadratic in the angle.
  const bool is_squared = space.get_norm() == Norm::euclidean;
  parallel_for(graph.reduced_distances.size(), 32, [&](size_t edge) {
    const double reduced = graph.reduced_distances[edge];
    distances.get_values()[edge] = is_squared ? std::sqrt(reduced) : space.to_distance(reduced);
  });
  return distances;
}

double compute_mean_value(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// Omits both ends of the cluster, where every cross-section is small.
double find_narrowest_section(std::span<const double> sections) {
  const size_t margin = sections.size() / 5;
  return std::ranges::min(sections.subspan(margin, sections.size() - 2 * margin));
}

}  // namespace

CutEvidence::CutEvidence(const NeighborGraph& graph, const MetricSpace& space)
    : graph_(graph),
      distances_(convert_graph_distances(graph, space)),
      sweep_neighbor_count_(std::min(kSweepNeighborCount, distances_.column_count())),
      incoming_edges_(
          graph.size() * sweep_neighbor_count_, graph.size(),
          [&](size_t edge) {
            return graph.get_neighbors(edge / sweep_neighbor_count_)[edge % sweep_neighbor_count_];
          }),
      coarse_weights_(compute_edge_weights(kNeighborCount, 2)),
      fine_weights_(compute_edge_weights(kFineNeighborCount, 1)) {}

// A Gaussian kernel with a local scale at each end of the edge (Zelnik-Manor and Perona, 2004).
Matrix CutEvidence::compute_edge_weights(size_t neighbor_count, double decay) const {
  constexpr double kMinWeight = 1e-12;
  const size_t point_count = graph_.size();
  neighbor_count = std::min(neighbor_count, distances_.column_count());
  Buffer<double> scales(point_count);
  parallel_for(point_count, 4 * neighbor_count,
               [&](size_t i) { scales[i] = compute_mean_value({distances_[i], neighbor_count}); });
  Matrix weights(point_count, neighbor_count);
  const double total = parallel_sum(point_count, 64 * neighbor_count, [&](size_t i) {
    double sum = 0;
    for (size_t column = 0; column < neighbor_count; ++column) {
      const double distance = distances_[i][column];
      const double other_scale = scales[graph_.get_neighbors(i)[column]];
      const double exponent = distance > 0 ? decay * (distance / scales[i]) * (distance / other_scale) : 0;
      sum += weights[i][column] = std::fmax(kMinWeight, std::exp(-exponent));
    }
    return sum;
  });
  const double factor = static_cast<double>(point_count) / (2 * total);
  parallel_for(weights.get_values().size(), 1, [&](size_t edge) { weights.get_values()[edge] *= factor; });
  return weights;
}

Matrix CutEvidence::sum_pair_weights(const Matrix& weights, Labels labels) const {
  const size_t cluster_count = count_clusters(labels);
  Matrix sums(cluster_count, cluster_count, 0.0);
  for_each_index({0, labels.size()}, 8 * weights.column_count(), [&](size_t i) {
    const std::span<const uint32_t> neighbors = graph_.get_neighbors(i);
    for (size_t column = 0; column < weights.column_count(); ++column)
      sums[labels[i]][labels[neighbors[column]]] += weights[i][column];
  });
  for_each_index({0, cluster_count}, 8 * cluster_count, [&](size_t a) {
    for (size_t b = 0; b <= a; ++b) sums[a][b] = sums[b][a] = sums[a][b] + sums[b][a];
  });
  return sums;
}

CutScores CutEvidence::score_cut(Labels labels) const {
  // Keeps a few outliers from being the best cluster.
  constexpr double kPseudocount = 0.05;
  const auto total_volume = static_cast<double>(labels.size());
  const auto score_weights = [&](const Matrix& weights) {
    const Matrix sums = sum_pair_weights(weights, labels);
    CutScores scores{0, 0};
    for_each_index({0, sums.row_count()}, 4 * sums.row_count(), [&](size_t c) {
      const double volume = std::accumulate(sums[c], sums[c] + sums.column_count(), 0.0);
      const double cut_fraction = std::min(1.0, (volume - sums[c][c] + kPseudocount) / volume);
      scores.normalized_cut += cut_fraction / static_cast<double>(sums.row_count());
      scores.modularity += (sums[c][c] - volume * volume / total_volume) / total_volume;
    });
    return scores;
  };
  const CutScores fine = score_weights(fine_weights_);
  return {std::sqrt(score_weights(coarse_weights_).normalized_cut * fine.normalized_cut), fine.modularity};
}

Buffer<uint32_t> CutEvidence::sweep_component(uint32_t source, Labels labels,
                                              Buffer<double>& path_lengths) const {
  struct Path {
    double length;
    uint32_t point;
  };
  const auto is_longer = [](const Path& a, const Path& b) {
    return std::pair(a.length, a.point) > std::pair(b.length, b.point);
  };
  Buffer<Path> heap;
  const auto offer_path = [&](uint32_t point, double length) {
    if (labels[point] != labels[source] || !(length < path_lengths[point])) return;
    path_lengths[point] = length;
    heap.push_back({length, point});
    std::ranges::push_heap(heap, is_longer);
  };
  Buffer<uint32_t> order;
  InterruptPoller poller;
  for (offer_path(source, 0); !heap.empty();) {
    std::ranges::pop_heap(heap, is_longer);
    const auto [length, point] = heap.back();
    heap.resize(heap.size() - 1);
    if (length > path_lengths[point]) continue;
    order.push_back(point);
    for (size_t column = 0; column < sweep_neighbor_count_; ++column)
      offer_path(graph_.get_neighbors(point)[column], length + distances_[point][column]);
    const std::span<const uint32_t> edges = incoming_edges_.get_members(point);
    for (const uint32_t edge : edges) {
      const uint32_t other = edge / static_cast<uint32_t>(sweep_neighbor_count_);
      offer_path(other, length + distances_[other][edge - other * sweep_neighbor_count_]);
    }
    poller.add_cost(32 * (sweep_neighbor_count_ + edges.size()));
  }
  return order;
}

Buffer<uint32_t> CutEvidence::compute_sweep_positions(Labels labels, const ClusterMembers& members) const {
  Buffer<uint32_t> positions(labels.size());
  Buffer<double> first_lengths(labels.size(), kUnreached);
  Buffer<double> second_lengths(labels.size(), kUnreached);
  uint32_t position = 0;
  for_each_index({0, labels.size()}, 64, [&](size_t i) {
    const uint32_t source = members.get_indices()[i];
    if (first_lengths[source] != kUnreached) return;
    const uint32_t extreme_point = sweep_component(source, labels, first_lengths).back();
    for (const uint32_t point : sweep_component(extreme_point, labels, second_lengths))
      positions[point] = position++;
  });
  return positions;
}

Buffer<double> CutEvidence::compute_cross_sections(const Matrix& weights, Labels labels,
                                                   std::span<const uint32_t> positions) const {
  Buffer<double> sections(labels.size(), 0.0);
  for_each_index({0, labels.size()}, 8 * weights.column_count(), [&](size_t i) {
    for (size_t column = 0; column < weights.column_count(); ++column) {
      const uint32_t other = graph_.get_neighbors(i)[column];
      if (labels[other] != labels[i]) continue;
      sections[std::min(positions[i], positions[other])] += weights[i][column];
      sections[std::max(positions[i], positions[other])] -= weights[i][column];
    }
  });
  std::partial_sum(sections.begin(), sections.end(), sections.begin());
  // Rounding leaves slightly negative sums in place of 0.
  for (double& section : sections) section = std::max(section, 0.0);
  return sections;
}

SeparationScores CutEvidence::score_separation(Labels labels, PartitionOrigin origin) const {
  // The negative weight of a cluster that is not separated.
  constexpr double kPenalty = 0.5;
  const ClusterMembers members(labels, Buffer<double>(labels.size(), 1.0));
  const size_t cluster_count = members.get_cluster_count();
  if (cluster_count == 1) return {0, 0};
  const Buffer<uint32_t> positions = compute_sweep_positions(labels, members);
  const Buffer<double> coarse_sections = compute_cross_sections(coarse_weights_, labels, positions);
  const Buffer<double> fine_sections = compute_cross_sections(fine_weights_, labels, positions);
  Buffer<double> mean_sections;
  Buffer<double> min_sections;
  for (size_t c = 0; c < cluster_count; ++c) {
    const IndexRange range = members.get_range(c);
    mean_sections.push_back(compute_mean_value({&coarse_sections[range.begin], range.size()}));
    min_sections.push_back(find_narrowest_section({&fine_sections[range.begin], range.size()}) +
                           kGapThreshold.pseudocount);
  }

  // The maximum over the clusters adjacent to `own`, against the lesser cross-section of each pair.
  const auto find_max_relative_cut = [&](size_t own, CutThreshold threshold, const Matrix& cuts,
                                         const Buffer<double>& sections) {
    double maximum = threshold.compute_relative_cut(0, sections[own]);
    for (size_t other = 0; other < cluster_count; ++other) {
      if (other == own || cuts[own][other] == 0) continue;
      maximum = std::max(maximum, threshold.compute_relative_cut(cuts[own][other],
                                                                 std::min(sections[own], sections[other])));
    }
    return maximum;
  };
  const Matrix coarse_cuts = sum_pair_weights(coarse_weights_, labels);
  const Matrix fine_cuts = sum_pair_weights(fine_weights_, labels);
  SeparationScores scores{0, 0};
  for_each_index({0, cluster_count}, 64 * cluster_count, [&](size_t c) {
    double relative_cut = std::min(find_max_relative_cut(c, kValleyThreshold, coarse_cuts, mean_sections),
                                   find_max_relative_cut(c, kGapThreshold, fine_cuts, min_sections));
    if (origin != PartitionOrigin::graph) {
      relative_cut = std::min(relative_cut,
                              find_max_relative_cut(c, kCentroidValleyThreshold, coarse_cuts, mean_sections));
    }
    if (origin == PartitionOrigin::centers_at_elbow) relative_cut /= kElbowFactor;
    const double separation = 1 / (1 + std::pow(relative_cut, 4));
    const double fraction = members.get_weight(c) / members.get_total_weight();
    scores.separation += fraction * separation;
    scores.information -= fraction * std::log(fraction) * (separation - kPenalty * (1 - separation));
  });
  return scores;
}

}  // namespace pgc
