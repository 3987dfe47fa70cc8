#include "refresh/decision/segment_detector.h"

#include <cmath>
#include <map>
#include <numeric>

#include "distance/euclidean.h"
#include "neighbors/nearest_neighbor_classifier.h"
#include "preprocessing/table_statistics.h"
#include "quality/imputation.h"
#include "runtime/disjoint_sets.h"
#include "runtime/random.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

constexpr std::array<size_t, 3> kNeighborCounts{64, 16, 5};
constexpr int32_t kNoMode = -1;
constexpr double kInfiniteLevel = std::numeric_limits<double>::infinity();
// The factor on the logarithm of the density ratio at which a segment is recorded as known.
constexpr double kMarginalThresholdFactor = 0.6;
// The fraction of a mode that must lie outside the clusters that it represents.
constexpr double kMinSegmentFraction = 0.8;
// Below this fraction of its cluster, the nearest mode may be another in the next sample, so it is recorded
// too.
constexpr double kMinDominantFraction = 2.0 / 3;
constexpr size_t kMaxKnownValueCount = 4096;

// Spreads the rows that have one value of `dim` over the interval up to the adjacent values, so that the gaps
// between integers are not valleys. A gap that is much wider than those beside it remains. A binary feature
// is made constant.
void dither_dimension(Points& points, size_t dim) {
  const Buffer<uint32_t> order = argsort(points[0] + dim, points.size(), points.dims());
  Buffer<double> values;
  for (const uint32_t i : order) {
    if (values.empty() || points[i][dim] != values.back()) values.push_back(points[i][dim]);
  }
  // Gap g lies between values g - 1 and g. An index that wraps around is out of range too.
  const auto get_gap = [&](size_t g) { return g >= 1 && g < values.size() ? values[g] - values[g - 1] : 0; };
  const auto get_half_width = [&](size_t g) {
    g = std::max<size_t>(1, std::min(g, values.size() - 1));
    return std::min(get_gap(g), 1.5 * std::max(get_gap(g - 1), get_gap(g + 1))) / 2;
  };
  SplitMix64 random(dim);
  size_t rank = 0;
  for (const uint32_t i : order) {
    double& value = points.coords[i][dim];
    rank += value != values[rank] ? 1 : 0;
    value = values.size() <= 2
                ? 0
                : value + std::lerp(-get_half_width(rank), get_half_width(rank + 1), random.next_uniform());
  }
}

// The median of the estimates from two neighbor radii per point, given as squares.
double estimate_intrinsic_dims(const Buffer<double>& inner, const Buffer<double>& outer, double count_ratio,
                               size_t dims) {
  Buffer<double> log_ratios;
  for (size_t i = 0; i < inner.size(); ++i) {
    if (inner[i] > 0) log_ratios.push_back(std::log(outer[i] / inner[i]) / 2);
  }
  if (log_ratios.empty()) return 1;
  double* median = log_ratios.begin() + log_ratios.size() / 2;
  std::ranges::nth_element(log_ratios, median);
  return std::clamp(std::log(count_ratio) / *median, 1.0, static_cast<double>(dims));
}

}  // namespace

SegmentDetector::SegmentDetector(const ComparisonSample& sample)
    : dataset_(sample.get_dataset()), points_(Matrix(0, dataset_.encoding.get_space().numeric_dims), {}) {
  const size_t dims = points_.dims();
  if (dims == 0) return;
  // Imputed values would form modes of their own.
  Buffer<uint32_t> complete_points;
  for (const uint32_t i : sample.get_point_indices()) {
    if (is_complete(dataset_.input.get_dense()[i], dims)) complete_points.push_back(i);
  }
  const std::span<const uint32_t> candidates = 4 * complete_points.size() >= sample.size()
                                                   ? std::span<const uint32_t>(complete_points)
                                                   : sample.get_point_indices();
  // In many dimensions a spanning tree takes quadratic time.
  const size_t count =
      std::min(candidates.size(),
               static_cast<size_t>(std::clamp(std::sqrt(2e8 / static_cast<double>(dims)), 1024.0, 4096.0)));
  const MeanImputer imputer(dataset_.encoding);
  Buffer<double> point(dataset_.encoding.dims());
  for_each_index({0, count}, 4 * point.size(), [&](size_t i) {
    point_indices_.push_back(candidates[i * candidates.size() / count]);
    std::copy_n(dataset_.input.get_dense()[point_indices_.back()], point.size(), point.data());
    imputer.impute_point(point.data());
    points_.add_point(point.data(), 1);
  });
  if (count < 2 * kNeighborCounts.back()) return;
  Points dithered = points_;
  for_each_index({0, dims}, 64 * count, [&](size_t dim) { dither_dimension(dithered, dim); });
  for (const size_t neighbor_count : kNeighborCounts) {
    if (2 * neighbor_count <= count)
      trees_.push_back(
          {neighbor_count, compute_minimum_spanning_tree(dithered, static_cast<double>(neighbor_count))});
  }
  if (trees_.size() < 2) return;
  const DensityTree& inner = trees_.back();
  const DensityTree& outer = trees_[trees_.size() - 2];
  intrinsic_dims_ = estimate_intrinsic_dims(
      inner.tree.core_distances, outer.tree.core_distances,
      static_cast<double>(outer.neighbor_count - 1) / static_cast<double>(inner.neighbor_count - 1), dims);
}

// A component is born at the edge that gives it `neighbor_count` rows. Two components are different modes if
// the density at the edge that joins them is far below that at either birth. Returns no labels if there is
// one mode.
Buffer<int32_t> SegmentDetector::find_modes(const DensityTree& density_tree, double threshold_factor) const {
  // The standard error of the log density is 1 / sqrt(neighbor_count), and a tree has hundreds of local
  // extremes.
  const double log_density_ratio =
      std::max(std::log(2.5), 6.5 / std::sqrt(static_cast<double>(density_tree.neighbor_count)));
  // A group of a few rows must also be far away.
  const double min_log_radius_ratio =
      density_tree.neighbor_count == kNeighborCounts.back() ? std::log(5.0) : 0;
  const double min_level_ratio =
      std::exp(2 * threshold_factor * std::max(min_log_radius_ratio, log_density_ratio / intrinsic_dims_));

  const size_t count = points_.size();
  DisjointSets components(count);
  // The first three are indexed by the root of a component. `next_members` links its points in a cycle.
  Buffer<uint32_t> sizes(count, 1);
  Buffer<double> birth_levels(count, kInfiniteLevel);
  Buffer<int32_t> modes(count, kNoMode);
  Buffer<uint32_t> next_members(count);
  std::ranges::iota(next_members, 0U);
  int32_t mode_count = 0;
  const auto set_mode = [&](uint32_t first, int32_t mode) {
    for (uint32_t i = first; modes[i] == kNoMode; i = next_members[i]) modes[i] = mode;
  };
  for (const Edge& edge : density_tree.tree.edges) {
    const uint32_t a = components.find(edge.a);
    const uint32_t b = components.find(edge.b);
    const bool is_valley =
        edge.reduced_distance > min_level_ratio * std::max(birth_levels[a], birth_levels[b]);
    for (const auto& [own, other] : {std::pair(edge.a, edge.b), std::pair(edge.b, edge.a)}) {
      if (modes[own] == kNoMode && (is_valley || modes[other] != kNoMode))
        set_mode(own, is_valley ? mode_count++ : modes[other]);
    }
    components.unite(a, b);
    std::swap(next_members[a], next_members[b]);
    const uint32_t root = components.find(a);
    sizes[root] = sizes[a] + sizes[b];
    birth_levels[root] =
        std::min({birth_levels[a], birth_levels[b],
                  sizes[root] >= density_tree.neighbor_count ? edge.reduced_distance : kInfiniteLevel});
  }
  return mode_count == 0 ? Buffer<int32_t>() : modes;
}

SegmentSummary SegmentDetector::summarize_members(std::span<const uint32_t> members) const {
  const auto count = static_cast<double>(members.size());
  SegmentSummary summary{Buffer<double>(points_.dims(), 0.0), 0, count / static_cast<double>(points_.size())};
  for_each_index({0, members.size()}, points_.dims(), [&](size_t i) {
    for (size_t j = 0; j < points_.dims(); ++j) summary.mean[j] += points_[members[i]][j] / count;
  });
  for_each_index({0, members.size()}, points_.dims(), [&](size_t i) {
    summary.radius +=
        compute_squared_distance(points_[members[i]], summary.mean.data(), points_.dims()) / count;
  });
  summary.radius = std::sqrt(summary.radius);
  return summary;
}

std::vector<Segment> SegmentDetector::select_segments(Labels modes, Labels point_labels,
                                                      const Matrix& centers,
                                                      double min_cluster_fraction) const {
  // The members of each pair of a label and a mode.
  std::map<std::pair<int32_t, int32_t>, Buffer<uint32_t>> cells;
  for (uint32_t i = 0; i < modes.size(); ++i) cells[{point_labels[point_indices_[i]], modes[i]}].push_back(i);
  // For each label, the distance from its center to the nearest mode, and that mode.
  std::map<int32_t, std::pair<double, int32_t>> nearest_modes;
  std::map<int32_t, size_t> label_sizes;
  for (const auto& [key, members] : cells) {
    label_sizes[key.first] += members.size();
    if (key.first == kNoise) continue;
    const std::pair candidate(
        compute_squared_distance(summarize_members(members).mean.data(), centers[key.first], points_.dims()),
        key.second);
    auto& nearest = nearest_modes.try_emplace(key.first, candidate).first->second;
    nearest = std::min(nearest, candidate);
  }
  const GroupedIndices mode_members(modes, count_clusters(modes));
  std::vector<Segment> segments;
  for (int32_t mode = 0; std::cmp_less(mode, mode_members.group_count()); ++mode) {
    const std::span<const uint32_t> members = mode_members.get_members(mode);
    const auto foreign_count = std::ranges::count_if(members, [&](uint32_t i) {
      const int32_t label = point_labels[point_indices_[i]];
      // If the model has found no cluster in most of the rows, they are the background.
      if (label == kNoise) return 2 * members.size() <= modes.size();
      return nearest_modes[label].second != mode ||
             static_cast<double>(cells[{label, mode}].size()) <
                 min_cluster_fraction * static_cast<double>(label_sizes[label]);
    });
    if (static_cast<double>(foreign_count) >= kMinSegmentFraction * static_cast<double>(members.size()))
      segments.push_back({Buffer<uint32_t>(members), summarize_members(members)});
  }
  return segments;
}

std::vector<Segment> SegmentDetector::find_segments(Labels point_labels, const Matrix& centers) const {
  // A coarse tree joins small segments that are near each other, so the finest comes first.
  std::vector<Segment> segments;
  Buffer<bool> is_taken(points_.size(), false);
  for (auto tree = trees_.rbegin(); tree != trees_.rend(); ++tree) {
    for (Segment& segment : select_segments(find_modes(*tree, 1), point_labels, centers, 0)) {
      if (std::ranges::any_of(segment.members, [&](uint32_t i) { return is_taken[i]; })) continue;
      for (const uint32_t i : segment.members) is_taken[i] = true;
      segments.push_back(std::move(segment));
    }
  }
  return segments;
}

std::vector<SegmentSummary> SegmentDetector::summarize_segments(Labels point_labels,
                                                                const Matrix& centers) const {
  std::vector<SegmentSummary> summaries;
  for (const double threshold_factor : {1.0, kMarginalThresholdFactor}) {
    for (const DensityTree& tree : trees_) {
      for (Segment& segment :
           select_segments(find_modes(tree, threshold_factor), point_labels, centers, kMinDominantFraction)) {
        if (summaries.size() * points_.dims() < kMaxKnownValueCount && !is_known(segment, summaries))
          summaries.push_back(std::move(segment.summary));
      }
    }
  }
  return summaries;
}

bool SegmentDetector::is_known(const Segment& segment, std::span<const SegmentSummary> known_segments) {
  const SegmentSummary& summary = segment.summary;
  double known_fraction = 0;
  for (const SegmentSummary& known : known_segments) {
    if (known.mean.size() == summary.mean.size() &&
        std::sqrt(compute_squared_distance(known.mean.data(), summary.mean.data(), known.mean.size())) <=
            1e-9 + std::max(known.radius, summary.radius))
      known_fraction += known.row_fraction;
  }
  return 2 * known_fraction >= summary.row_fraction;
}

void SegmentDetector::label_segments(std::span<const Segment> segments, int32_t first_label,
                                     std::span<int32_t> point_labels) const {
  if (segments.empty()) return;
  Buffer<int32_t> sample_labels(points_.size(), kNoise);
  for (size_t s = 0; s < segments.size(); ++s) {
    for (const uint32_t i : segments[s].members) sample_labels[i] = static_cast<int32_t>(s);
  }
  const NearestNeighborClassifier classifier(points_, sample_labels);
  const MeanImputer imputer(dataset_.encoding);
  parallel_for_blocks(point_labels.size(), classifier.estimate_query_cost(), [&](IndexRange block) {
    Buffer<double> point(dataset_.encoding.dims());
    for (size_t i = block.begin; i < block.end; ++i) {
      std::copy_n(dataset_.input.get_dense()[i], point.size(), point.data());
      imputer.impute_point(point.data());
      const auto nearest = classifier.find_nearest(point.data());
      if (nearest && nearest->label != kNoise) point_labels[i] = first_label + nearest->label;
    }
  });
}

double SegmentDetector::compute_cut_fraction(Labels point_labels) const {
  if (trees_.empty()) return 0;
  const auto cut_count = std::ranges::count_if(trees_.back().tree.edges, [&](const Edge& edge) {
    const int32_t a = point_labels[point_indices_[edge.a]];
    const int32_t b = point_labels[point_indices_[edge.b]];
    return a != b && a != kNoise && b != kNoise;
  });
  return static_cast<double>(cut_count) / static_cast<double>(points_.size());
}

}  // namespace pgc
