#include "quality/silhouette.h"

#include <cmath>

#include "quality/distance_sums.h"
#include "runtime/parallel.h"
#include "runtime/random.h"

namespace pgc {
namespace {

constexpr size_t kQueryBatchSize = DistanceSums::kBatchSize;

// Reference points grouped by cluster. The weights of each group sum to the total weight of its cluster.
struct ReferenceSample {
  explicit ReferenceSample(InputView source) : points(Input::make_empty(source)), offsets(1, 0) {}

  void end_cluster() { offsets.push_back(points.size()); }
  IndexRange get_range(size_t cluster_index) const {
    return {offsets[cluster_index], offsets[cluster_index + 1]};
  }

  Input points;
  Buffer<size_t> offsets;
};

struct PointScore {
  PointSilhouette silhouette;
  // Weighted sums of distances to the point's cluster and to all other clusters.
  double within_sum = 0;
  double between_sum = 0;
};

void finalize_score(PointScore& point, double other_member_weight) {
  PointSilhouette& result = point.silhouette;
  if (other_member_weight > 0) result.within_distance = point.within_sum / other_member_weight;
  if (result.neighbor < 0) return;
  const double max_distance = std::max(result.within_distance, result.neighbor_distance);
  // A singleton cluster scores 0 by convention.
  result.value = other_member_weight > 0 && max_distance > 0
                     ? (result.neighbor_distance - result.within_distance) / max_distance
                     : 0;
}

void score_batch(InputView points, Labels labels, const ClusterMembers& members,
                 const ReferenceSample& references, std::span<const uint32_t> query_indices,
                 PointScore* out) {
  DistanceSums distances(points, query_indices);
  std::fill_n(out, query_indices.size(), PointScore{});
  for (size_t c = 0; c < members.get_cluster_count(); ++c) {
    if (references.get_range(c).size() == 0) continue;
    const DistanceSums::Sums sums = distances.sum_distances_to(references.points, references.get_range(c));
    for (size_t lane = 0; lane < query_indices.size(); ++lane) {
      PointScore& point = out[lane];
      if (std::cmp_equal(labels[query_indices[lane]], c)) {
        point.within_sum = sums[lane];
        continue;
      }
      point.between_sum += sums[lane];
      const double mean = sums[lane] / members.get_weight(c);
      if (point.silhouette.neighbor < 0 || mean < point.silhouette.neighbor_distance) {
        point.silhouette.neighbor_distance = mean;
        point.silhouette.neighbor = static_cast<int32_t>(c);
      }
    }
  }
  for (size_t lane = 0; lane < query_indices.size(); ++lane)
    finalize_score(out[lane], members.get_weight(labels[query_indices[lane]]) - members.get_row_weight());
}

Buffer<PointScore> score_points(InputView points, Labels labels, const ClusterMembers& members,
                                const ReferenceSample& references, std::span<const uint32_t> query_indices) {
  ProgressPhase phase("computing silhouettes");
  Buffer<PointScore> scores(query_indices.size());
  std::atomic<size_t> completed_count{0};
  const size_t cost = kQueryBatchSize * references.points.size() * (2 + points.dims() / 4);
  parallel_for((query_indices.size() + kQueryBatchSize - 1) / kQueryBatchSize, cost, [&](size_t batch) {
    const size_t first = batch * kQueryBatchSize;
    const size_t count = std::min(kQueryBatchSize, query_indices.size() - first);
    score_batch(points, labels, members, references, query_indices.subspan(first, count), &scores[first]);
    phase.set_progress(static_cast<double>(completed_count += count) /
                       static_cast<double>(query_indices.size()));
  });
  return scores;
}

void add_all_members(InputView points, std::span<const uint32_t> members, ReferenceSample& references) {
  for_each_index({0, members.size()}, 64 + points.dims(), [&](size_t i) {
    references.points.add_point(points, members[i], points.weights[members[i]]);
  });
}

// The result is in the order of members.get_indices().
Buffer<PointScore> score_all_points(InputView points, Labels labels, const ClusterMembers& members) {
  ReferenceSample references(points);
  for_each_index({0, members.get_cluster_count()}, 256, [&](size_t c) {
    add_all_members(points, members.get_members(c), references);
    references.end_cluster();
  });
  return score_points(points, labels, members, references, members.get_indices());
}

// Weighted sums over scored points.
class SilhouetteAccumulator {
 public:
  explicit SilhouetteAccumulator(const ClusterMembers& members)
      : members_(members), sums_(members.get_cluster_count(), 0), weights_(members.get_cluster_count(), 0) {}

  void add(const PointScore& point, size_t cluster_index, double weight) {
    sums_[cluster_index] += weight * point.silhouette.value;
    weights_[cluster_index] += weight;
    within_sum_ += weight * point.within_sum;
    within_pair_weight_ += weight * (members_.get_weight(cluster_index) - members_.get_row_weight());
    between_sum_ += weight * point.between_sum;
    between_pair_weight_ += weight * (members_.get_total_weight() - members_.get_weight(cluster_index));
  }

  Silhouette compute_result(double standard_error) const {
    Silhouette result{.within_distance = within_sum_ / within_pair_weight_,
                      .between_distance = between_sum_ / between_pair_weight_,
                      .cluster_means = sums_};
    double sum = 0;
    double weight = 0;
    for_each_index({0, sums_.size()}, 16, [&](size_t c) {
      sum += sums_[c];
      weight += weights_[c];
      result.cluster_means[c] /= weights_[c];
    });
    result.mean = sum / weight;
    if (!std::isnan(result.mean)) result.standard_error = standard_error;
    return result;
  }

 private:
  const ClusterMembers& members_;
  Buffer<double> sums_;
  Buffer<double> weights_;
  double within_sum_ = 0;
  double within_pair_weight_ = 0;
  double between_sum_ = 0;
  double between_pair_weight_ = 0;
};

Silhouette compute_exact_silhouette(InputView points, Labels labels, const ClusterMembers& members) {
  const Buffer<PointScore> scores = score_all_points(points, labels, members);
  SilhouetteAccumulator accumulator(members);
  for_each_index({0, scores.size()}, 32, [&](size_t index) {
    const uint32_t point = members.get_indices()[index];
    accumulator.add(scores[index], labels[point], points.weights[point]);
  });
  return accumulator.compute_result(0);
}

// Samples members with probability proportional to weight.
class WeightedSampler {
 public:
  WeightedSampler(InputView points, const ClusterMembers& members)
      : members_(members.get_indices()), cumulative_weights_(members_.size()) {
    double total = 0;
    for_each_index({0, cumulative_weights_.size()}, 8, [&](size_t index) {
      cumulative_weights_[index] = total += points.weights[members_[index]];
    });
  }

  // Stratified sampling: one member from each of `count` equal-weight strata of `range`.
  Buffer<uint32_t> draw_sample(IndexRange range, size_t count, SplitMix64& random) const {
    const double preceding_weight = range.begin == 0 ? 0 : cumulative_weights_[range.begin - 1];
    const double weight = cumulative_weights_[range.end - 1] - preceding_weight;
    Buffer<uint32_t> sample(count);
    for_each_index({0, count}, 256, [&](size_t i) {
      const double fraction = (static_cast<double>(i) + random.next_uniform()) / static_cast<double>(count);
      const double target_weight = preceding_weight + fraction * weight;
      // Interpolation is exact for equal weights. Otherwise fall back to binary search.
      size_t index = std::min(
          range.end - 1, range.begin + static_cast<size_t>(fraction * static_cast<double>(range.size())));
      if (cumulative_weights_[index] <= target_weight ||
          (index > range.begin && cumulative_weights_[index - 1] > target_weight))
        index = std::upper_bound(&cumulative_weights_[range.begin], &cumulative_weights_[range.end - 1],
                                 target_weight) -
                cumulative_weights_.begin();
      sample[i] = members_[index];
    });
    return sample;
  }

 private:
  std::span<const uint32_t> members_;
  Buffer<double> cumulative_weights_;
};

ReferenceSample sample_references(InputView points, const ClusterMembers& members,
                                  const WeightedSampler& sampler, size_t sample_size, SplitMix64& random) {
  const size_t cluster_sample_size =
      std::max(kMinReferenceCount, sample_size / members.get_nonempty_cluster_count());
  ReferenceSample references(points);
  for_each_index(
      {0, members.get_cluster_count()}, cluster_sample_size * (256 + points.dims()), [&](size_t c) {
        if (members.get_members(c).size() <= cluster_sample_size) {
          add_all_members(points, members.get_members(c), references);
        } else {
          for (const uint32_t point : sampler.draw_sample(members.get_range(c), cluster_sample_size, random))
            references.points.add_point(points, point,
                                        members.get_weight(c) / static_cast<double>(cluster_sample_size));
        }
        references.end_cluster();
      });
  return references;
}

}  // namespace

Buffer<PointSilhouette> compute_point_silhouettes(InputView points, Labels labels) {
  const ClusterMembers members(labels, points.weights);
  constexpr size_t kReferenceCount = 8192;
  SplitMix64 random(0);
  const Buffer<PointScore> scores =
      members.get_indices().size() <= get_max_exact_points(points.dims())
          ? score_all_points(points, labels, members)
          : score_points(
                points, labels, members,
                sample_references(points, members, WeightedSampler(points, members), kReferenceCount, random),
                members.get_indices());
  Buffer<PointSilhouette> silhouettes(points.size(), {});
  for_each_index({0, scores.size()}, 32,
                 [&](size_t index) { silhouettes[members.get_indices()[index]] = scores[index].silhouette; });
  return silhouettes;
}

Silhouette estimate_silhouette(InputView points, Labels labels, size_t sample_size, uint64_t seed) {
  const ClusterMembers members(labels, points.weights);
  if (members.get_indices().size() <= sample_size) return compute_exact_silhouette(points, labels, members);

  // Each batch resamples both queries and references, so the variance of the batch means includes both
  // errors.
  constexpr size_t kBatchCount = 16;
  const size_t batch_size = (sample_size / kBatchCount / kQueryBatchSize + 1) * kQueryBatchSize;
  const WeightedSampler sampler(points, members);
  ProgressPhase phase("computing silhouettes");
  std::array<Buffer<uint32_t>, kBatchCount> query_indices;
  std::array<Buffer<PointScore>, kBatchCount> scores;
  std::atomic<size_t> completed_count{0};
  run_parallel_tasks(kBatchCount, [&](size_t batch) {
    SplitMix64 random(hash_term(seed, batch));
    query_indices[batch] = sampler.draw_sample({0, members.get_indices().size()}, batch_size, random);
    scores[batch] =
        score_points(points, labels, members,
                     sample_references(points, members, sampler, sample_size, random), query_indices[batch]);
    phase.set_progress(static_cast<double>(++completed_count) / kBatchCount);
  });

  SilhouetteAccumulator accumulator(members);
  double sum = 0;
  double squares = 0;
  for (size_t batch = 0; batch < kBatchCount; ++batch) {
    double mean = 0;
    for_each_index({0, batch_size}, 32, [&](size_t i) {
      accumulator.add(scores[batch][i], labels[query_indices[batch][i]], 1);
      mean += scores[batch][i].silhouette.value / static_cast<double>(batch_size);
    });
    sum += mean;
    squares += mean * mean;
  }
  const double variance = std::max(0.0, squares - sum * sum / kBatchCount) / (kBatchCount - 1);
  return accumulator.compute_result(std::sqrt(variance / kBatchCount));
}

double estimate_mean_silhouette(InputView points, Labels labels, size_t sample_size) {
  constexpr size_t kMaxCost = 500'000'000;
  // Gives a standard error of about 0.01.
  constexpr size_t kMinQueryCount = 512;
  // With fewer clusters, the sampling errors of a single set of references would not cancel.
  constexpr size_t kMinClusterCount = 100;
  const ClusterMembers members(labels, points.weights);
  const size_t cluster_count = members.get_nonempty_cluster_count();
  const size_t reference_count = std::min(members.get_indices().size(), kMinReferenceCount * cluster_count);
  const size_t query_count =
      std::max(kMinQueryCount, kMaxCost / ((reference_count + 1) * (2 + points.dims() / 4)));
  if (cluster_count < kMinClusterCount || members.get_indices().size() <= sample_size)
    return estimate_silhouette(points, labels, sample_size).mean;

  const WeightedSampler sampler(points, members);
  SplitMix64 random(0);
  const Buffer<uint32_t> query_indices =
      sampler.draw_sample({0, members.get_indices().size()},
                          std::min(query_count, std::max(kMinQueryCount, sample_size)), random);
  const Buffer<PointScore> scores =
      score_points(points, labels, members, sample_references(points, members, sampler, sample_size, random),
                   query_indices);
  double sum = 0;
  for (const PointScore& score : scores) sum += score.silhouette.value;
  return sum / static_cast<double>(scores.size());
}

size_t get_max_exact_points(size_t dims) {
  return static_cast<size_t>(std::sqrt(1e11 / static_cast<double>(std::max<size_t>(dims, 40))));
}

}  // namespace pgc
