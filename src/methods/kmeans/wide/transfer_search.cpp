#include "methods/kmeans/wide/transfer_search.h"

#include <limits>

#include "methods/kmeans/merge_plan.h"
#include "methods/kmeans/wide/bisection.h"
#include "methods/kmeans/wide/distance_rows.h"
#include "methods/kmeans/wide/row_scans.h"
#include "runtime/grouped_indices.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::kmeans {
namespace {

// A cluster stops being a candidate when joining it costs this many times the lowest cost.
constexpr double kMaxCostRatio = 1.3;
// In many dimensions, a center further than this from a point's own center, relative to the point, is rarely
// near it.
constexpr double kMaxCenterDistanceRatio = 1.2;

// The kCapacity clusters of lowest cost, in ascending order.
template <size_t kCapacity>
struct LowestCosts {
  void insert(uint32_t cluster, float cost) {
    size_t index = std::min(count, kCapacity - 1);
    for (; index > 0 && costs[index - 1] > cost; --index) {
      costs[index] = costs[index - 1];
      clusters[index] = clusters[index - 1];
    }
    costs[index] = cost;
    clusters[index] = cluster;
    count = std::min(count + 1, kCapacity);
    if (count == kCapacity) threshold = costs.back();
  }

  std::array<float, kCapacity> costs{};
  std::array<uint32_t, kCapacity> clusters{};
  size_t count = 0;
  // A higher cost must not be inserted.
  float threshold = std::numeric_limits<float>::infinity();
};

}  // namespace

void TransferSearch::CandidateList::insert(uint32_t cluster) {
  if (!std::ranges::contains(get_clusters(), cluster)) append(cluster);
}

TransferSearch::TransferSearch(const QuantizedVectors& points, bool is_on_sphere,
                               const WeightedIndices& sample)
    : sample_(&sample),
      clusters_(points, is_on_sphere, 1),
      labels_(sample.indices.size(), 0),
      candidates_(sample.indices.size(), {}) {
  recompute_clusters();
  total_objective_ = compute_objective();
}

size_t TransferSearch::estimate_bytes(size_t sample_size, size_t cluster_count, size_t dims) {
  // The means, the halves of a split and the quantized means.
  return sample_size * (sizeof(CandidateList) + 5 * sizeof(uint32_t)) +
         cluster_count * QuantizedVectors::get_padded_dims(dims) * 4 * sizeof(float);
}

double TransferSearch::compute_objective() const {
  double objective = 0;
  for (size_t c = 0; c < clusters_.size(); ++c) objective += clusters_.compute_objective(c);
  return objective;
}

QuantizedVectors TransferSearch::quantize_means() const {
  QuantizedVectors means(clusters_.size(), clusters_.get_points().dims());
  parallel_for(means.size(), means.dims(), [&](size_t c) { means.set_row(c, clusters_.get_mean(c)); });
  return means;
}

void TransferSearch::recompute_clusters() {
  clusters_ = clusters_.make_empty(clusters_.size());
  const GroupedIndices members(std::span<const uint32_t>(labels_), clusters_.size());
  const size_t point_cost = clusters_.estimate_transfer_cost();
  run_parallel_tasks(clusters_.size(), [&](size_t c) {
    for_each_index(members.get_range(c), point_cost, [&](size_t m) {
      const WeightedRow point = get_point(members.get_indices()[m]);
      if (m + 2 < labels_.size())
        clusters_.get_points().prefetch_row(sample_->indices[members.get_indices()[m + 2]]);
      clusters_.add_point(c, point, clusters_.compute_squared_distance(point.row, c));
    });
  });
  cost_ += labels_.size() * point_cost;
}

void TransferSearch::select_candidates(bool reassigns, double max_cost_ratio) {
  has_candidates_ = true;
  double total_weight = 0;
  for (size_t c = 0; c < clusters_.size(); ++c) total_weight += clusters_.get_size(c).weight;
  Buffer<float> slopes(clusters_.size());
  Buffer<float> intercepts(clusters_.size());
  for (size_t c = 0; c < clusters_.size(); ++c) {
    const RunningClusters::LinearChange change =
        clusters_.linearize_change(c, total_weight / static_cast<double>(labels_.size()));
    slopes[c] = change.slope;
    intercepts[c] = change.intercept;
  }

  const auto margin = static_cast<float>(max_cost_ratio - 1);

  const auto select_for_point = [&, costs = Buffer<float>()](size_t i, std::span<const uint32_t> columns,
                                                             std::span<const float> distances) mutable {
    LowestCosts<kRenewedCandidateCount> lowest;
    costs.resize(columns.size());
    if (columns.size() == slopes.size()) {
      multiply_add(distances, slopes.data(), intercepts.data(), costs.data());
    } else {
      for (size_t m = 0; m < columns.size(); ++m)
        costs[m] = slopes[columns[m]] * distances[m] + intercepts[columns[m]];
    }
    // A point is part of its own cluster's mean, so that distance is not comparable with the others.
    if (const auto own = std::ranges::lower_bound(columns, labels_[i]);
        !reassigns && own != columns.end() && *own == labels_[i])
      costs[own - columns.begin()] = INFINITY;
    // Starting from the final lowest cost leaves few insertions.
    const float min_cost = find_minimum(costs);
    lowest.threshold = std::min(std::numeric_limits<float>::max(), min_cost + margin * std::abs(min_cost));
    for (size_t m = 0; (m = find_first_at_most(costs, m, lowest.threshold)) < costs.size(); ++m)
      lowest.insert(columns[m], costs[m]);
    if (reassigns) labels_[i] = lowest.clusters[0];
    CandidateList& list = candidates_[i] = {};
    for (size_t l = reassigns ? 1 : 0; l < lowest.count; ++l)
      list.clusters[list.count++] = lowest.clusters[l];
  };
  for_each_distance_row(clusters_.get_points(), sample_->indices,
                        {reassigns ? std::span<const uint32_t>() : labels_, kMaxCenterDistanceRatio},
                        quantize_means(), select_for_point);
  cost_ += labels_.size() * clusters_.size() * clusters_.get_points().estimate_distance_cost() / 2;
}

void TransferSearch::assign_sample(const WeightedIndices& sample) {
  sample_ = &sample;
  labels_.resize(sample.indices.size());
  candidates_.resize(sample.indices.size());
  // The centers have nearly converged. Where they explain little of the variance, a point is about equally
  // far from all of them, and small differences decide.
  const double explained_ratio = total_objective_ / compute_objective() - 1;
  select_candidates(true, std::fmin(kMaxCostRatio, 1 + 0.3 * std::fmax(0.03, explained_ratio)));
  recompute_clusters();
}

bool TransferSearch::assign_to_centers(const Matrix& centers) {
  // With equal weights, the cost of joining a cluster depends only on the distance.
  const double weight = clusters_.get_size(0).weight;
  clusters_ = clusters_.make_empty(centers.row_count());
  parallel_for(clusters_.size(), 2 * centers.column_count(),
               [&](size_t c) { clusters_.set_center(c, centers[c], weight); });
  assign_sample(*sample_);
  for (size_t c = 0; c < clusters_.size(); ++c) {
    if (clusters_.get_size(c).point_count == 0) return false;
  }
  return true;
}

void TransferSearch::renew_candidates() { select_candidates(false, kMaxCostRatio); }

// Targets are proposed in parallel from the means at the start of the pass. Each proposal is then verified
// against the current means, so the objective never increases.
double TransferSearch::run_transfer_pass(double max_cost_ratio) {
  const QuantizedVectors& points = clusters_.get_points();
  const QuantizedVectors means = quantize_means();
  // Points of one cluster have similar candidates, whose means therefore stay in the cache.
  const GroupedIndices members(labels_.size(), clusters_.size(), [&](size_t i) {
    return candidates_[i].count > 0 && clusters_.can_remove(labels_[i], sample_->weights[i])
               ? int64_t{labels_[i]}
               : -1;
  });
  const std::span<const uint32_t> order = members.get_indices();
  // An index into the point's candidates, or -1.
  Buffer<int8_t> proposals(order.size());
  const size_t distance_cost = points.estimate_distance_cost();
  const double distance_count = parallel_sum(order.size(), 16 * distance_cost, [&](size_t m) {
    const size_t i = order[m];
    const WeightedRow point = get_point(i);
    CandidateList& list = candidates_[i];
    std::array<uint32_t, kMaxCandidateCount + 1> columns{labels_[i]};
    std::ranges::copy(list.get_clusters(), columns.begin() + 1);
    const size_t column_count = list.count + 1;
    std::array<float, columns.size()> distances;
    if (m + 4 < order.size()) {
      __builtin_prefetch(&sample_->indices[order[m + 4]]);
      __builtin_prefetch(&sample_->weights[order[m + 4]]);
      __builtin_prefetch(&candidates_[order[m + 4]]);
      points.prefetch_row(sample_->indices[order[m + 2]]);
    }
    points.compute_squared_distances({&point.row, 1}, means, {columns.data(), column_count}, distances.data(),
                                     distances.size());

    std::array<double, columns.size()> costs;
    costs[0] = -clusters_.compute_change(columns[0], -point.weight, distances[0]);
    // These loops have no branches, which would be mispredicted.
    double lowest = costs[0];
    for (size_t c = 1; c < column_count; ++c) {
      costs[c] = clusters_.compute_change(columns[c], point.weight, distances[c]);
      lowest = std::min(lowest, costs[c]);
    }
    const double max_cost = std::max(lowest, max_cost_ratio * lowest);
    uint32_t kept_count = 0;
    uint32_t best = 0;
    for (size_t c = 1; c < column_count; ++c) {
      list.clusters[kept_count] = columns[c];
      best = costs[c] > lowest ? best : kept_count;
      kept_count += static_cast<uint32_t>(costs[c] <= max_cost);
    }
    list.count = kept_count;
    proposals[m] = static_cast<int8_t>(lowest < costs[0] ? best : -1);
    return static_cast<double>(column_count + 4);
  });

  double gain = 0;
  size_t proposal_count = 0;
  for_each_index({0, order.size()}, clusters_.estimate_transfer_cost(), [&](size_t m) {
    if (proposals[m] < 0) return;
    ++proposal_count;
    const size_t i = order[m];
    uint32_t& target = candidates_[i].clusters[proposals[m]];
    const double transfer_gain = clusters_.try_transfer(get_point(i), labels_[i], target);
    if (transfer_gain > 0) std::swap(labels_[i], target);
    gain += transfer_gain;
  });
  cost_ += static_cast<size_t>(distance_count) * distance_cost +
           proposal_count * clusters_.estimate_transfer_cost();
  return gain > 0 ? gain / (gain + compute_objective()) : 0;
}

void TransferSearch::run_transfers(double tolerance, size_t max_pass_count) {
  for (size_t pass = 0; pass < max_pass_count; ++pass) {
    if (run_transfer_pass(kMaxCostRatio) <= tolerance) return;
  }
}

size_t TransferSearch::finish_transfers(double tolerance, size_t max_pass_count) {
  size_t pass_count = 0;
  // The square root of a pass's relative gain estimates how far the centers moved, relative to the points.
  for (double gain = 1; gain > tolerance && pass_count < max_pass_count; ++pass_count)
    gain = run_transfer_pass(std::min(kMaxCostRatio, 1 + 4 * std::sqrt(gain)));
  return pass_count;
}

void TransferSearch::split_clusters(size_t trial_count, size_t split_count, SplitMix64& random) {
  const size_t old_count = clusters_.size();
  Buffer<double> negated_objectives(old_count);
  for (size_t c = 0; c < old_count; ++c) negated_objectives[c] = -clusters_.compute_objective(c);
  Buffer<uint32_t> parents;
  for (const uint32_t c : argsort(negated_objectives.data(), old_count)) {
    if (parents.size() < trial_count && clusters_.get_size(c).point_count > 1) parents.push_back(c);
  }

  const GroupedIndices members(std::span<const uint32_t>(labels_), old_count);
  RunningClusters halves = clusters_.make_empty(2 * parents.size());
  Buffer<bool> is_second(labels_.size());
  Buffer<double> changes(parents.size());
  const uint64_t seed = random.next_uint64();
  run_parallel_tasks(parents.size(), [&](size_t p) {
    bisect_cluster(*sample_, members.get_members(parents[p]), seed + p, halves, 2 * p, is_second);
    changes[p] = halves.compute_objective(2 * p) + halves.compute_objective(2 * p + 1) +
                 negated_objectives[parents[p]];
  });
  for (const uint32_t c : parents) cost_ += members.get_range(c).size() * clusters_.estimate_transfer_cost();

  // 0 if the cluster is not split.
  Buffer<uint32_t> siblings(old_count, 0);
  const Buffer<uint32_t> order = argsort(changes.data(), changes.size());
  clusters_.resize(old_count + std::min(split_count, parents.size()));
  for_each_index({old_count, clusters_.size()}, clusters_.get_points().dims(), [&](size_t sibling) {
    const size_t p = order[sibling - old_count];
    clusters_.copy_cluster(parents[p], halves, 2 * p);
    clusters_.copy_cluster(sibling, halves, 2 * p + 1);
    siblings[parents[p]] = sibling;
  });
  parallel_for(labels_.size(), 128, [&](size_t i) {
    uint32_t other_half = siblings[labels_[i]];
    const bool is_split = other_half != 0;
    if (is_split && is_second[i]) std::swap(labels_[i], other_half);
    if (!has_candidates_) return;
    // No list contains a new cluster or the point's own.
    CandidateList& list = candidates_[i];
    const std::span<const uint32_t> old_clusters = list.get_clusters();
    if (is_split) list.append(other_half);
    for (const uint32_t c : old_clusters) {
      if (siblings[c] != 0) list.append(siblings[c]);
    }
  });
}

void TransferSearch::merge_clusters(size_t k, SplitMix64& random) {
  while (clusters_.size() > k) {
    const size_t old_count = clusters_.size();
    const QuantizedVectors means = quantize_means();
    Buffer<uint32_t> new_indices = make_index_range(old_count);
    Buffer<double> weights(old_count);
    for (size_t c = 0; c < old_count; ++c) weights[c] = clusters_.get_size(c).weight;
    const MergePlan plan =
        plan_merges(weights, k, means.estimate_distance_cost(), random, [&](IndexRange rows, double* out) {
          const size_t stride = QuantizedVectors::pad_column_count(old_count);
          Buffer<float> distances(rows.size() * stride);
          means.compute_squared_distances({&new_indices[rows.begin], rows.size()}, means, new_indices,
                                          distances.data(), stride);
          for (size_t r = 0; r < rows.size(); ++r)
            std::copy_n(&distances[r * stride], old_count, out + r * old_count);
        });
    cost_ += old_count * old_count * means.estimate_distance_cost();

    for (const auto [target, source] : plan.merges) clusters_.merge_cluster(target, source);
    for (const auto [target, source] : plan.moves) {
      clusters_.copy_cluster(target, clusters_, source);
      new_indices[source] = target;
    }
    Buffer<bool> is_target(old_count, false);
    for (const auto [target, source] : plan.merges) {
      new_indices[source] = new_indices[target];
      is_target[target] = true;
    }
    clusters_.resize(old_count - plan.merges.size());
    parallel_for(labels_.size(), 128, [&](size_t i) {
      labels_[i] = new_indices[labels_[i]];
      if (std::ranges::all_of(candidates_[i].get_clusters(),
                              [&](uint32_t c) { return new_indices[c] == c && !is_target[c]; }))
        return;
      const CandidateList old_list = std::exchange(candidates_[i], {});
      for (const uint32_t c : old_list.get_clusters()) {
        if (new_indices[c] != labels_[i]) candidates_[i].insert(new_indices[c]);
      }
    });
  }
}

}  // namespace pgc::kmeans
