#include "pipeline/choose_k/selection_rule.h"

#include <cmath>

#include "pipeline/choose_k/dependence.h"
#include "pipeline/choose_k/mixture_order.h"
#include "pipeline/choose_k/partition_scan.h"
#include "quality/separation.h"

namespace pgc {
namespace {

using Scan = std::span<const PartitionEvidence>;

// Any k is as good as another on a continuum, so a constant is the only stable choice.
constexpr size_t kContinuumK = 5;

Buffer<size_t> list_scanned_ks(std::span<const size_t> extra_ks, size_t observation_count) {
  Buffer<size_t> ks;
  for (size_t k = 2; k <= std::min(kMaxSeparationClusters, observation_count / 2); ++k) {
    if (k <= kDefaultMaxK || std::ranges::contains(extra_ks, k)) ks.push_back(k);
  }
  return ks;
}

bool is_silhouette_near(const PartitionEvidence& evidence, const PartitionEvidence& other) {
  return evidence.silhouette >= other.silhouette - 2 * other.silhouette_error;
}

// The largest number of groups with deep dips between them. Either a good partition consists of these groups,
// or most finer partitions merge into as many, as happens if k-means splits a long cluster first.
size_t count_separated_groups(Scan scan) {
  constexpr size_t kMinFinerCount = 6;
  // Kaufman and Rousseeuw's bound for "reasonable structure".
  constexpr double kHighSilhouette = 0.5;
  double min_confirming_fraction = 0.75;
  size_t group_count = 1;
  for (size_t i = 0; i < scan.size(); ++i) {
    const size_t k = scan[i].k;
    const bool is_best =
        is_silhouette_near(scan[i], std::ranges::max(scan, {}, &PartitionEvidence::silhouette));
    const Scan finer = scan.subspan(i + 1);
    const auto confirming_count = static_cast<double>(std::ranges::count_if(
        finer, [&](const PartitionEvidence& other) { return other.deep_mode_count >= k; }));
    const bool is_confirmed = finer.size() >= kMinFinerCount &&
                              confirming_count >= min_confirming_fraction * static_cast<double>(finer.size());
    const bool is_separated = scan[i].deep_mode_count == k;
    if (is_confirmed || (is_separated && (is_best || scan[i].silhouette >= kHighSilhouette))) group_count = k;
    // Subgroups of the best partition come and go with the sample, unless nearly all partitions find them.
    if (is_separated && is_best) min_confirming_fraction = 0.9;
  }
  return group_count;
}

// Whether the clusters of scan[index] are compact, and most are modes that the next partitions also find.
bool has_overlapping_clusters(Scan scan, size_t index) {
  constexpr double kMinSilhouette = 1.0 / 3;
  constexpr size_t kMaxFinerCount = 4;
  const PartitionEvidence& evidence = scan[index];
  if (evidence.silhouette < kMinSilhouette || 10 * evidence.shallow_mode_count < 8 * evidence.k) return false;
  const Scan finer = scan.subspan(index + 1, std::min(kMaxFinerCount, scan.size() - index - 1));
  return std::ranges::count_if(finer, [&](const PartitionEvidence& other) {
           return 10 * other.shallow_mode_count < 7 * evidence.k;
         }) <= 1;
}

// Of the partitions with overlapping clusters, the first whose silhouette is within one standard error of the
// highest. Null if there is none.
const PartitionEvidence* find_overlapping_partition(Scan scan) {
  std::vector<const PartitionEvidence*> partitions;
  for (size_t i = 0; i < scan.size(); ++i) {
    if (has_overlapping_clusters(scan, i)) partitions.push_back(&scan[i]);
  }
  if (partitions.empty()) return nullptr;
  const PartitionEvidence* best = std::ranges::max(partitions, {}, &PartitionEvidence::silhouette);
  return *std::ranges::find_if(partitions, [&](const PartitionEvidence* partition) {
    return partition->silhouette >= best->silhouette - best->silhouette_error;
  });
}

// Clusters can overlap too much for a dip, and yet end the steep decrease of the scatter. Returns the k of
// the sharpest such elbow at which the silhouette also peaks and exceeds that of `group_count`, or 1.
size_t find_sharp_elbow(Scan scan, size_t group_count) {
  constexpr size_t kFinerCount = 3;
  constexpr double kMinSlopeRatio = 1.8;
  // On log-log axes, where the scatter of a continuum is nearly linear.
  const auto compute_slope = [](const PartitionEvidence& coarse, const PartitionEvidence& fine) {
    return std::log(coarse.scatter / fine.scatter) /
           std::log(static_cast<double>(fine.k) / static_cast<double>(coarse.k));
  };
  size_t elbow_k = 1;
  double max_ratio = kMinSlopeRatio;
  for (size_t i = 1; i + kFinerCount < scan.size(); ++i) {
    const bool is_peak =
        is_silhouette_near(scan[i], scan[i - 1]) &&
        std::ranges::all_of(scan, [&](const PartitionEvidence& other) {
          return (other.k <= scan[i].k && other.k != group_count) || other.silhouette < scan[i].silhouette;
        });
    const double ratio = compute_slope(scan[i - 1], scan[i]) / compute_slope(scan[i], scan[i + kFinerCount]);
    if (!is_peak || !(ratio > max_ratio)) continue;
    max_ratio = ratio;
    elbow_k = scan[i].k;
  }
  return elbow_k;
}

KChoice make_silhouette_choice(size_t k, SeparationLevel separation) {
  return {k, separation,
          concat(k, " is the smallest k whose silhouette is within sampling error of the best")};
}

// k is 1 if there is no evidence of clusters. There are at least `min_group_count` separated groups.
KChoice choose_from_scan(Scan scan, size_t min_group_count, bool has_dependence) {
  const size_t group_count = std::max(min_group_count, count_separated_groups(scan));
  const PartitionEvidence* partition = find_overlapping_partition(scan);
  if (partition != nullptr && partition->shallow_mode_count > group_count) {
    return make_silhouette_choice(partition->k, partition->clear_mode_count == partition->k
                                                    ? SeparationLevel::separated
                                                    : SeparationLevel::overlapping);
  }
  // Independent features have elbows too, such as that of a square at 4.
  if (const size_t k = find_sharp_elbow(scan, group_count); k > group_count && has_dependence) {
    return {k, SeparationLevel::overlapping,
            concat("at ", k, ", the silhouette has a peak and the sum of squares a sharp elbow")};
  }
  if (group_count == 1) return {};
  return {group_count, SeparationLevel::separated,
          concat(group_count, " is the largest number of groups with low density between all of them")};
}

// Scans the observations without their noise dimensions, unless all are noise.
KChoice choose_from_partitions(const Observations& observations, const Dataset& dataset,
                               const FeatureDependence& dependence, std::span<const size_t> extra_ks) {
  // With fewer observations, the test of dependence can miss an informative dimension.
  constexpr size_t kMinReliableCount = 1000;
  const Buffer<size_t> ks = list_scanned_ks(extra_ks, observations.size());
  const Buffer<uint32_t> noise_dims = find_noise_dims(observations, dependence.independent_dims);
  if (noise_dims.empty() || noise_dims.size() == observations.points.dims())
    return choose_from_scan(scan_partitions(observations, dataset, ks), 1, dependence.is_significant);
  const size_t min_group_count = observations.size() < kMinReliableCount
                                     ? count_separated_groups(scan_partitions(observations, dataset, ks))
                                     : 1;
  KChoice choice = choose_from_scan(scan_partitions(remove_dims(observations, noise_dims), dataset, ks),
                                    min_group_count, dependence.is_significant);
  if (choice.separation == SeparationLevel::separated) {
    const Buffer<PartitionEvidence> noisy = scan_partitions(observations, dataset, {&choice.k, 1});
    if (!noisy.empty() && noisy[0].clear_mode_count < choice.k) choice.masking_dims = noise_dims;
  }
  return choice;
}

// A few numbers that each occur a few times, which are too few to tell rounding from separation.
bool is_short_repeated_list(InputView points) {
  return points.dims() == 1 && points.space.categories.empty() && points.size() >= 2 && points.size() <= 5 &&
         std::ranges::all_of(points.weights, [](double weight) { return weight >= 2 && weight <= 4; });
}

}  // namespace

KChoice choose_k_by_density(const Method& method, const Dataset& dataset, InputView points,
                            std::span<const size_t> extra_ks) {
  if (is_short_repeated_list(points))
    return {points.size(), SeparationLevel::separated, concat("the rows repeat ", points.size(), " values")};
  const Observations observations =
      draw_complete_observations(points, dataset.encoding, get_observation_limit(points));
  const FeatureDependence dependence = test_feature_dependence(observations, dataset.encoding);
  KChoice choice = choose_from_partitions(observations, dataset, dependence, extra_ks);
  // A method without a metric is a probability model.
  const bool is_mixture = !method.get_capabilities().input_requirements.has_metric;
  if (is_mixture && dependence.is_significant) {
    if (const std::optional<size_t> k = find_mixture_order(method, dataset, observations, choice.k)) {
      return {*k, SeparationLevel::overlapping,
              concat(*k, " components have the lowest BIC, and more barely increase the likelihood")};
    }
  }
  if (choice.k > 1) return choice;
  if (!dependence.is_significant)
    return {.reason = "the density has one mode, and no feature depends on another"};
  if (is_mixture)
    return {.reason = "the rows form a continuum, in which more components would only model its shape"};
  const size_t k = std::clamp<size_t>(observations.points.size() / 2, 2, kContinuumK);
  return {.k = k,
          .reason = concat("the rows form a continuum, which is divided into ", k, " segments by default")};
}

KChoice choose_k_by_silhouette(const CandidateScores& scores) {
  // Kaufman and Rousseeuw's bound for "no substantial structure".
  constexpr double kSubstantialSilhouette = 0.25;
  // Typical of the silhouettes of the rows within one partition.
  constexpr double kSilhouetteDeviation = 0.1;
  double best_silhouette = 0;
  for (const KCandidate& candidate : scores.candidates) {
    if (candidate.is_complete) best_silhouette = std::fmax(best_silhouette, candidate.silhouette);
  }
  const double error = kSilhouetteDeviation / std::sqrt(static_cast<double>(scores.sample_size));
  for (const KCandidate& candidate : scores.candidates) {
    if (candidate.is_complete && best_silhouette > kSubstantialSilhouette &&
        candidate.silhouette >= best_silhouette - error)
      return make_silhouette_choice(candidate.k, SeparationLevel::overlapping);
  }
  return {.reason = concat("no silhouette exceeds ", kSubstantialSilhouette)};
}

}  // namespace pgc
