#include "report/contributions/contributions.h"

#include <cmath>
#include <numeric>

#include "runtime/sort.h"

namespace pgc::report {

// Whether a cost is a sum of terms that each depend on one feature, up to a factor.
bool RowExplainer::has_additive_costs(const CostTerms& terms) const {
  const Metric metric = model_.get_encoding().get_space().metric;
  return model_.get_state().get_reduced_state() == nullptr && !terms.has_whitening() &&
         metric != Metric::chebyshev && metric != Metric::mahalanobis && metric != Metric::haversine;
}

RegionShape RowExplainer::get_region_shape(const CostTerms& terms) const {
  const MetricSpace& space = model_.get_encoding().get_space();
  const bool is_quadratic = terms.has_scales() || terms.has_whitening() || !terms.divisors.empty();
  if (terms.space.get_norm() != Norm::euclidean || space.metric == Metric::haversine ||
      (space.is_on_sphere() && is_quadratic))
    return RegionShape::arbitrary;
  return is_quadratic ? RegionShape::quadratic : RegionShape::convex;
}

Buffer<double> RowExplainer::subtract_terms(const CostTerms& terms, const double* point,
                                            std::span<const double> costs, Comparison comparison) const {
  const std::span<const uint32_t> features = model_.get_encoding().get_active_features();
  const MetricSpace& space = terms.space;
  Buffer<double> contributions(model_.get_encoding().get_features().size(), 0.0);
  for (const auto& [cluster, sign] : {std::pair(comparison.rival, 1.0), std::pair(comparison.own, -1.0)}) {
    if (cluster == nullptr) continue;
    Buffer<double> values;
    for (size_t j = 0; j < features.size(); ++j) {
      const double term = terms.compute_term(cluster->component, j, point[j]);
      values.push_back(std::isnan(term) ? 0 : term);
    }
    double factor = 1 / terms.get_divisor(cluster->component);
    // These two distances divide the sum by a count of features that depends on both points.
    if (const double sum = std::accumulate(values.begin(), values.end(), 0.0);
        sum > 0 && (space.accepts_missing_values() || space.metric == Metric::jaccard))
      factor = costs[cluster->component] / sum;
    for (size_t j = 0; j < features.size(); ++j) contributions[features[j]] += sign * factor * values[j];
  }
  return contributions;
}

// The margin that is lost when a feature takes the center of either cluster, on average. For a sum of
// distances per feature, this equals subtract_terms().
Buffer<double> RowExplainer::substitute_centers(std::span<const double> row, const double* point,
                                                Comparison comparison) const {
  const Encoding& encoding = model_.get_encoding();
  const Metric metric = encoding.get_space().metric;
  // Under these metrics, the centers are normalized.
  const bool is_normalized = metric == Metric::cosine || metric == Metric::correlation;
  RowVariants variants(model_, missing_values_, is_normalized ? encoding.decode(point) : Buffer<double>(row));
  const auto compute_margin = [&](const double* variant) {
    const Buffer<double> costs = costs_.compute_costs(variant);
    return costs[comparison.rival->component] -
           (comparison.own != nullptr ? costs[comparison.own->component] : 0);
  };
  const double margin = compute_margin(point);
  Buffer<double> contributions(row.size(), 0.0);
  for (size_t f = 0; f < row.size(); ++f) {
    const Feature& feature = encoding.get_features()[f];
    const bool is_marginalized =
        !std::isfinite(row[f]) && encoding.get_missing_policy() == MissingPolicy::marginalize;
    if (feature.factor == 0 || is_marginalized) continue;
    for (const Cluster* cluster : {comparison.rival, comparison.own}) {
      if (cluster == nullptr) continue;
      double center = feature.is_categorical() ? cluster->mode_levels[f] : cluster->center[f];
      if (feature.is_categorical()) {
        const bool is_level = center >= 0 && center < static_cast<double>(feature.levels->size());
        center = is_level ? feature.levels->get_code(static_cast<size_t>(center)) : NAN;
      }
      const double* variant = std::isnan(center) ? nullptr : variants.encode_variant(f, center);
      if (variant != nullptr)
        contributions[f] += (margin - compute_margin(variant)) / (comparison.own != nullptr ? 2 : 1);
    }
  }
  return contributions;
}

RowExplanation RowExplainer::explain_row(std::span<const double> row, const double* point,
                                         std::span<const ValueGrid> grids) {
  RowExplanation explanation;
  explanation.contributions.assign(row.size(), std::nan(""));
  explanation.switches.assign(row.size(), std::nullopt);
  if (point == nullptr) return explanation;

  const int32_t component = model_.get_state().predict_label(point);
  explanation.cluster = model_.get_cluster_number(component);
  const Buffer<double> costs = costs_.compute_costs(point);
  const Cluster* own = nullptr;
  Buffer<const Cluster*> rivals;
  for (const Cluster& cluster : model_.get_clusters()) {
    if (cluster.component == component) {
      own = &cluster;
    } else if (std::isfinite(costs[cluster.component])) {
      rivals.push_back(&cluster);
    }
  }
  sort_by(rivals, 16, [&](const Cluster* a, const Cluster* b) {
    return std::pair(costs[a->component], a->component) < std::pair(costs[b->component], b->component);
  });

  const CostTerms* terms = costs_.find_cost_terms(point);
  if (!rivals.empty()) {
    explanation.runner_up = rivals[0]->number;
    explanation.contributions = terms != nullptr && has_additive_costs(*terms)
                                    ? subtract_terms(*terms, point, costs, {own, rivals[0]})
                                    : substitute_centers(row, point, {own, rivals[0]});
    for (double& contribution : explanation.contributions)
      contribution /= model_.get_encoding().get_space().divisor;
  }
  RowVariants variants(model_, missing_values_, row);
  const RegionShape shape =
      costs_.has_decision_function() ? get_region_shape(*terms) : RegionShape::arbitrary;
  const SwitchContext context{variants, costs_, shape, component, rivals};
  for (size_t f = 0; f < row.size(); ++f) explanation.switches[f] = find_switch(context, f, grids[f]);
  return explanation;
}

}  // namespace pgc::report
