#include "pipeline/modelless_assignment.h"

#include "model/fitted_rows.h"
#include "pipeline/diagnostics.h"
#include "pipeline/numbering.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

// By component, in ClusterOrder::size.
Buffer<int32_t> compute_numbers_by_size(const Buffer<double>& weights, const FitResult& fit) {
  Buffer<double> negated_sizes(fit.state->get_component_count(), 0.0);
  for_each_index({0, fit.labels.size()}, 8, [&](size_t i) {
    if (fit.labels[i] != kNoise) negated_sizes[fit.labels[i]] -= weights[i];
  });
  const Buffer<uint32_t> order = argsort(negated_sizes.data(), negated_sizes.size());
  Buffer<int32_t> numbers(order.size());
  for_each_index({0, order.size()}, 8,
                 [&](size_t rank) { numbers[order[rank]] = static_cast<int32_t>(rank + 1); });
  return numbers;
}

}  // namespace

bool can_omit_model(const MethodSpec& method_spec, const Dataset& dataset, const FitResult& fit) {
  return !dataset.requires_predictions && !method_spec.get_previous_model() && !fit.selected_method &&
         !fit.distances.empty() && fit.state->get_membership_predictor() == nullptr &&
         select_cluster_order(method_spec.get_method(), dataset, fit.state->get_component_count()) ==
             ClusterOrder::size;
}

Assignments assign_without_model(const MethodSpec& method_spec, Dataset dataset, const FitResult& fit,
                                 OutputLevel output_level, NoticeCollector& notices) {
  // Only the diagnostics of a method with a k read the clusters.
  add_fit_diagnostics(method_spec, dataset, fit, {}, notices);
  const Buffer<int32_t> numbers = compute_numbers_by_size(dataset.input.get_weights(), fit);
  dataset.input = {};
  Assignments assignments(dataset.row_to_point.size(), output_level);
  set_fitted_rows(dataset.row_to_point, fit, fit.distances, numbers, output_level, assignments);
  return assignments;
}

}  // namespace pgc
