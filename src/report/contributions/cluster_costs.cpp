#include "report/contributions/cluster_costs.h"

#include <cmath>

#include "model/reduced_state.h"
#include "neighbors/nearest_neighbor_classifier.h"

namespace pgc::report {

ClusterCosts::ClusterCosts(const Model& model)
    : model_(model),
      reduced_state_(model.get_state().get_reduced_state()),
      state_(reduced_state_ != nullptr ? reduced_state_->get_inner_state() : model.get_state()) {
  if (model.has_state()) return;
  throw Error(ErrorCode::object_not_in_prerequisite_state,
              "cannot score a row with a model whose \"state\" is null", "Use the model of the latest run.");
}

const MetricSpace& ClusterCosts::get_space() const {
  return (reduced_state_ != nullptr ? reduced_state_->get_reduction().get_encoding() : model_.get_encoding())
      .get_space();
}

Buffer<double> ClusterCosts::reduce_point(const double* point) const {
  return reduced_state_ != nullptr ? reduced_state_->reduce_point(point).coords.extract_values()
                                   : Buffer<double>(std::span(point, get_space().dims()));
}

ClusterCosts::NearestRows ClusterCosts::find_nearest_rows(const double* point) const {
  const NearestNeighborClassifier& rows = *state_.get_stored_rows();
  const Buffer<double> reduced = reduce_point(point);
  NearestRows nearest{Buffer<double>(state_.get_component_count(), INFINITY),
                      Buffer<uint32_t>(state_.get_component_count(), 0)};
  for_each_index({0, rows.size()}, 64 + 16 * reduced.size(), [&](size_t i) {
    const int32_t label = rows.get_label(i);
    if (label == kNoise) return;
    const double distance = rows.get_space().compute_reduced_distance(reduced.data(), rows.get_coords()[i]);
    if (distance >= nearest.reduced_distances[label]) return;
    nearest.reduced_distances[label] = distance;
    nearest.indices[label] = i;
  });
  return nearest;
}

Buffer<double> ClusterCosts::compute_distances(const double* point) const {
  Buffer<double> distances(model_.get_max_cluster_number(), std::nan(""));
  // A density method has no centers, except on sparse points.
  const bool uses_rows = model_.get_spec().get_method().get_density_parameters() != nullptr &&
                         state_.get_stored_rows() != nullptr;
  const Buffer<double> reduced_distances =
      uses_rows ? find_nearest_rows(point).reduced_distances : Buffer<double>();
  const Buffer<double> reduced = uses_rows ? Buffer<double>() : reduce_point(point);
  for_each_index({0, model_.get_clusters().size()}, 64 + 16 * reduced.size(), [&](size_t i) {
    const Cluster& cluster = model_.get_clusters()[i];
    if (!uses_rows) {
      distances[cluster.number - 1] = state_.compute_distance(reduced.data(), cluster.component);
    } else if (std::isfinite(reduced_distances[cluster.component])) {
      distances[cluster.number - 1] = get_space().to_distance(reduced_distances[cluster.component]);
    }
  });
  return distances;
}

Buffer<double> ClusterCosts::compute_costs(const double* point) const {
  if (state_.get_stored_rows() != nullptr) return find_nearest_rows(point).reduced_distances;
  const Buffer<double> reduced = reduce_point(point);
  Buffer<double> costs(state_.get_component_count());
  if (has_decision_function()) {
    state_.get_decision_function()->compute_costs(reduced.data(), costs.data());
    return costs;
  }
  for_each_index({0, costs.size()}, state_.estimate_predict_cost(), [&](size_t c) {
    costs[c] = state_.compute_distance(reduced.data(), static_cast<int32_t>(c));
  });
  return costs;
}

const CostTerms* ClusterCosts::find_cost_terms(const double* point) {
  if (has_decision_function())
    return terms_ ? &*terms_ : &terms_.emplace(state_.get_decision_function()->build_cost_terms());
  if (state_.get_stored_rows() == nullptr) return nullptr;
  const NearestNeighborClassifier& rows = *state_.get_stored_rows();
  Matrix points(0, get_space().dims());
  // Only a corrupt model has clusters but no rows.
  for (const uint32_t index : find_nearest_rows(point).indices)
    points.add_row(rows.size() > 0 ? rows.get_coords()[index] : reduce_point(point).data());
  return &terms_.emplace(make_point_cost_terms(get_space(), points));
}

}  // namespace pgc::report
