#include "model/retired_clusters.h"

#include <cmath>

#include "model/cluster_extents.h"

namespace pgc {
namespace {

constexpr double kMinSignatureRowCount = 5;
// The bound on the count of signatures times the count of features.
constexpr size_t kMaxSignatureValueCount = 65'536;

enum class Priority : uint8_t { named, unnamed, moved };

double compute_mean_row_weight(const Model& model) {
  const auto noise = model.get_summary().statistics.get_view().find("noise");
  double total_weight = noise ? noise->get_number_or_nan() : 0;
  for (const Cluster& cluster : model.get_clusters()) total_weight += cluster.size;
  return total_weight / static_cast<double>(model.get_summary().row_counts.fitted_count);
}

// With weights, a cluster without any variance may be a single heavy row.
bool has_enough_rows(const Cluster& cluster, double mean_row_weight) {
  return cluster.size >= kMinSignatureRowCount * mean_row_weight &&
         (std::abs(mean_row_weight - 1) < 1e-9 ||
          std::ranges::any_of(cluster.stddev, [](double stddev) { return stddev > 0; }) ||
          std::ranges::any_of(cluster.mode_fractions, [](double fraction) { return fraction < 1; }));
}

// A medoid is a source row. The error is at most a quarter of the standard deviation.
void round_center(Cluster& cluster, const Encoding& encoding) {
  for (size_t f = 0; f < cluster.center.size(); ++f) {
    double max_step = cluster.stddev[f] / 2;
    if (encoding.get_features()[f].transform.get_kind() != Transform::Kind::none)
      max_step = std::min(max_step, std::abs(cluster.center[f]) / 8);
    if (!std::isnormal(max_step) || encoding.get_features()[f].is_categorical()) continue;
    cluster.center[f] -= std::remainder(cluster.center[f], std::ldexp(1.0, std::ilogb(max_step)));
  }
}

Cluster map_cluster(const Cluster& cluster, const FeatureMapping& mapping, const Encoding& encoding) {
  Cluster mapped;
  mapped.number = cluster.number;
  mapped.name = cluster.name;
  mapped.size = cluster.size;
  mapped.center = mapping.map_center(cluster);
  mapped.stddev = mapping.map_row(cluster.stddev);
  const std::vector<Feature>& features = encoding.get_features();
  if (std::ranges::none_of(features, &Feature::is_categorical)) return mapped;
  mapped.mode_levels.assign(features.size(), std::nan(""));
  mapped.mode_fractions =
      cluster.mode_fractions.empty() ? mapped.mode_levels : mapping.map_row(cluster.mode_fractions);
  for (size_t f = 0; f < features.size(); ++f) {
    if (!features[f].is_categorical()) continue;
    const double code = std::exchange(mapped.center[f], std::nan(""));
    const double level = std::isnan(code) ? CategoryLevels::kUnseen : features[f].levels->find_level(code);
    if (level != CategoryLevels::kUnseen) mapped.mode_levels[f] = level;
  }
  return mapped;
}

// The indices of the `former` clusters, which have the features of `former_encoding`, that `clusters` does
// not contain under the same number and at the same position.
Buffer<uint32_t> find_absent_clusters(const std::vector<Cluster>& former, const Encoding& former_encoding,
                                      const std::vector<Cluster>& clusters, const Encoding& encoding) {
  const FeatureMapping to_former(encoding, former_encoding);
  const SharedFeatureSpace space(former_encoding, to_former);
  const ClusterExtents former_extents(space, former, FeatureMapping(former_encoding, former_encoding));
  const ClusterExtents extents(space, clusters, to_former);
  Buffer<uint32_t> absent;
  for_each_index({0, former.size()}, 64 + extents.estimate_distance_cost(), [&](size_t c) {
    const auto found = std::ranges::lower_bound(clusters, former[c].number, {}, &Cluster::number);
    if (found == clusters.end() || found->number != former[c].number ||
        extents.compute_displacement(found - clusters.begin(), former_extents, c) > 1)
      absent.push_back(c);
  });
  return absent;
}

}  // namespace

std::vector<Cluster> collect_retired_clusters(const Model& previous, const Encoding& encoding,
                                              const std::vector<Cluster>& clusters) {
  const FeatureMapping to_new(previous.get_encoding(), encoding);
  if (!to_new.has_shared_features() || encoding.get_space().metric == Metric::precomputed) return {};
  const size_t max_count =
      std::min(kMaxRetiredClusterCount, kMaxSignatureValueCount / encoding.get_features().size());
  const double mean_row_weight = compute_mean_row_weight(previous);
  const auto find_absent = [&](const std::vector<Cluster>& former) {
    return find_absent_clusters(former, previous.get_encoding(), clusters, encoding);
  };
  const Buffer<uint32_t> newly_absent = find_absent(previous.get_clusters());
  const Buffer<uint32_t> still_absent = previous.get_retired_clusters().empty()
                                            ? Buffer<uint32_t>()
                                            : find_absent(previous.get_retired_clusters());

  std::vector<Cluster> retired;
  // A cluster that drifts must not displace the signatures of others, so it keeps only its latest.
  const auto get_priority = [&](const Cluster& cluster) {
    return std::ranges::binary_search(clusters, cluster.number, {}, &Cluster::number) ? Priority::moved
           : cluster.name                                                             ? Priority::named
                                                                                      : Priority::unnamed;
  };
  for (const Priority priority : {Priority::named, Priority::unnamed, Priority::moved}) {
    const auto is_selected = [&](const Cluster& cluster) {
      return retired.size() < max_count && get_priority(cluster) == priority &&
             (priority != Priority::moved ||
              !std::ranges::contains(retired, cluster.number, &Cluster::number));
    };
    for (const uint32_t c : newly_absent) {
      const Cluster& cluster = previous.get_clusters()[c];
      if (is_selected(cluster) && has_enough_rows(cluster, mean_row_weight))
        round_center(retired.emplace_back(map_cluster(cluster, to_new, encoding)), encoding);
    }
    for (const uint32_t c : still_absent) {
      const Cluster& cluster = previous.get_retired_clusters()[c];
      if (is_selected(cluster)) retired.push_back(map_cluster(cluster, to_new, encoding));
    }
  }
  return retired;
}

}  // namespace pgc
