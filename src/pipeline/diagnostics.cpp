#include "pipeline/diagnostics.h"

#include <cmath>

#include "preprocessing/coordinate_columns.h"

namespace pgc {
namespace {

// With fewer points, a cluster of one or two rows is not anomalous.
constexpr size_t kMinPointsForBalanceCheck = 50;

// The quoted names of the untransformed heavy-tailed features, in descending order of absolute skewness.
std::vector<std::string> find_heavy_tailed_features(const Dataset& dataset) {
  std::vector<size_t> dims;
  for (size_t j = 0; j < dataset.moments.size(); ++j) {
    if (dataset.moments[j].is_heavy_tailed() &&
        dataset.encoding.get_active_feature(j).transform.get_kind() == Transform::Kind::none) {
      dims.push_back(j);
    }
  }
  std::ranges::stable_sort(dims, std::greater(),
                           [&](size_t j) { return std::abs(dataset.moments[j].skewness); });
  std::vector<std::string> names;
  for (const size_t j : dims) names.push_back(format_quoted(dataset.encoding.get_active_feature(j).name));
  return names;
}

size_t count_outlier_clusters(const FitResult& fit, const std::vector<Cluster>& clusters,
                              double total_weight) {
  const double max_point_count = std::max(5.0, 0.001 * static_cast<double>(fit.labels.size()));
  const double weight_threshold = 0.05 * total_weight / static_cast<double>(clusters.size());
  if (std::ranges::none_of(clusters, [&](const Cluster& cluster) { return cluster.size < weight_threshold; }))
    return 0;
  Buffer<uint32_t> point_counts(clusters.size(), 0);
  for_each_index({0, fit.labels.size()}, 2, [&](size_t i) {
    if (fit.labels[i] != kNoise) ++point_counts[fit.labels[i]];
  });
  return std::ranges::count_if(clusters, [&](const Cluster& cluster) {
    return cluster.size < weight_threshold && point_counts[cluster.component] <= max_point_count;
  });
}

void check_cluster_balance(const MethodSpec& spec, const Dataset& dataset, const FitResult& fit,
                           const std::vector<Cluster>& clusters, NoticeCollector& notices) {
  if (clusters.size() < 2 || dataset.input.size() < kMinPointsForBalanceCheck) return;
  double total_weight = 0;
  double max_size = 0;
  for (const Cluster& cluster : clusters) {
    total_weight += cluster.size;
    max_size = std::max(max_size, cluster.size);
  }
  const std::vector<std::string> heavy_tailed_names = find_heavy_tailed_features(dataset);
  std::string symptom;
  if (max_size > 0.9 * total_weight) {
    symptom = concat("one cluster contains ", std::floor(100 * max_size / total_weight), "% of the rows");
  } else if (const size_t count =
                 heavy_tailed_names.empty() ? 0 : count_outlier_clusters(fit, clusters, total_weight);
             count > 0) {
    symptom =
        concat(format_count(count, "cluster"), count == 1 ? " contains" : " contain", " only a few outliers");
  } else {
    return;
  }

  if (heavy_tailed_names.empty()) {
    notices.add({concat(symptom, " because the remaining rows are distant from it"),
                 "If those rows are outliers, filter them out, increase \"k\", or apply the 'rank' transform "
                 "to their features.",
                 {}});
    return;
  }
  notices.add({concat(symptom, " because of heavy tails in ", join_items(heavy_tailed_names)),
               spec.get_preprocessing_options().log_heavy_tails
                   ? R"(Specify a transform for these features, such as transform => '{"name": "rank"}'.)"
                   : "Use transform => 'auto' to apply a logarithmic transform to heavy-tailed features.",
               {}});
}

void check_geographic_coordinates(const Encoding& encoding, NoticeCollector& notices) {
  const std::vector<Feature>& features = encoding.get_features();
  if (features.size() != 2 || encoding.get_space().metric == Metric::haversine) return;
  const size_t latitude = is_latitude_name(features[0].name) ? 0 : 1;
  if (!is_latitude_name(features[latitude].name) || !is_longitude_name(features[1 - latitude].name)) return;
  notices.add(
      {concat(format_quoted(features[latitude].name), " and ", format_quoted(features[1 - latitude].name),
              " appear to be geographic coordinates, but metric '",
              get_enum_name(encoding.get_space().metric, kMetricNames), "' treats them as planar"),
       "Use metric => 'haversine', with latitude first, for great-circle distances in meters.",
       {}});
}

}  // namespace

void add_fit_diagnostics(const MethodSpec& spec, const Dataset& dataset, const FitResult& fit,
                         const std::vector<Cluster>& clusters, NoticeCollector& notices) {
  const IterationOptions& options = spec.get_method().get_iteration_options();
  const size_t k = spec.get_method().get_k().value_or(0);
  if (clusters.size() < k) {
    const bool too_few_rows = dataset.input.size() < k || !options.max_iterations;
    notices.add(
        {concat("fit produced ", format_count(clusters.size(), "cluster"), " instead of ", k, " because ",
                too_few_rows ? "there are too few distinct rows"
                             : "the others were empty when \"max_iterations\" was reached"),
         "Decrease \"k\".", "Rows that are equal in all features are assigned to the same cluster."});
  }
  if (!fit.converged && !options.max_iterations) {
    notices.add({concat("fit did not converge in ", fit.iterations, " iterations"),
                 "Increase \"max_iterations\" or \"tolerance\".",
                 {}});
  }
  for (const Message& notice : fit.notices) notices.add(notice);
  check_geographic_coordinates(dataset.encoding, notices);
  // A density-based method is expected to find clusters of very different sizes.
  if (spec.get_method().get_capabilities().has_k)
    check_cluster_balance(spec, dataset, fit, clusters, notices);
}

}  // namespace pgc
