#include "refresh/decision/fit_selector.h"

#include "methods/capabilities/cluster_constraints.h"
#include "methods/capabilities/density_parameters.h"
#include "methods/capabilities/graph_partitioner.h"
#include "model/reduced_state.h"
#include "pipeline/choose_k/choose_k.h"
#include "pipeline/choose_k/outliers.h"
#include "pipeline/restarts.h"
#include "refresh/decision/fit_comparison.h"
#include "refresh/decision/partition_fit.h"

namespace pgc {

FitResult select_fit(const Dataset& dataset, const SelectionInputs& inputs, RunBaseline& baseline,
                     SelectionOutcome& outcome) {
  return has_center_loss(inputs.last_model.get_spec())
             ? select_center_fit(dataset, inputs, baseline, outcome)
             : select_density_fit(dataset, inputs, baseline, outcome);
}

void record_selection(const Dataset& dataset, const MethodSpec& method_spec, const FitResult& fit,
                      RunBaseline& baseline) {
  const ComparisonSample sample(dataset, method_spec);
  const SegmentDetector detector(sample);
  record_fit(sample, detector, fit, baseline);
  baseline.known_segments = detector.summarize_segments(
      fit.labels,
      compute_label_centers(dataset.input.get_dense(), fit.labels, fit.state->get_component_count()));
}

FitResult fit_with_last_parameters(const Model& last_model, const Dataset& dataset, size_t k) {
  const Method& method = last_model.get_spec().get_method();
  const JsonView statistics = last_model.get_summary().statistics.get_view();
  if (const DensityParameters* density = method.get_density_parameters())
    return dataset.reduced ? fit_reduced_density(method, dataset, statistics)
                           : density->refit(dataset, statistics);
  if (dataset.reduced && !method.get_iteration_options().start) {
    return fit_reduced(method, dataset, [&](const Dataset& reduced) {
      return fit_with_last_parameters(last_model, reduced, k);
    });
  }
  if (const GraphPartitioner* partitioner = method.get_graph_partitioner())
    return partitioner->refit(dataset, {}, k);
  const ClusterConstraints* constraints = method.get_cluster_constraints();
  if (!method.requires_k_selection() || (constraints != nullptr && constraints->get_max_radius()))
    return fit_dataset(method, dataset);
  const Inliers inliers(dataset);
  FitResult fit = fit_with_restarts(
      method, dataset, constraints != nullptr ? dataset.input.get_view() : inliers.get_points(), k);
  if (constraints == nullptr) inliers.label_outliers(fit);
  fit.statistics.selected_parameter = SelectedParameter::k;
  return fit;
}

}  // namespace pgc
