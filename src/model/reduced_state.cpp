#include "model/reduced_state.h"

#include "methods/capabilities/density_parameters.h"
#include "methods/capabilities/stored_hierarchy.h"
#include "model/prototype_state.h"
#include "preprocessing/reduction/umap.h"
#include "preprocessing/sparse/sparse_encoding.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// Labels the outliers of `embedding` as noise, unless a cluster has no other points. Returns whether it did.
bool reject_outliers(const UmapEmbedding& embedding, const Buffer<double>& weights, FitResult& fit) {
  Buffer<bool> has_inlier(fit.state->get_component_count(), false);
  for_each_index({0, fit.labels.size()}, 4, [&](size_t i) {
    if (fit.labels[i] != kNoise && !embedding.is_outlier(i)) has_inlier[fit.labels[i]] = true;
  });
  if (std::ranges::contains(has_inlier, false)) return false;
  fit.statistics.details.set("noise", parallel_sum(fit.labels.size(), 4, [&](size_t i) {
                               if (embedding.is_outlier(i)) {
                                 fit.labels[i] = kNoise;
                                 if (!fit.distances.empty()) fit.distances[i] = std::nan("");
                                 if (!fit.is_core.empty()) fit.is_core[i] = false;
                               }
                               return fit.labels[i] == kNoise ? weights[i] : 0;
                             }));
  return true;
}

// The unreduced form of the medoid of each component.
Matrix find_medoids(const Points& points, const Points& reduced, const FitResult& fit) {
  Matrix medoids(fit.centers.row_count(), points.dims(), 0.0);
  Buffer<double> min_distances(medoids.row_count(), std::numeric_limits<double>::infinity());
  for_each_index({0, points.size()}, 32 + points.dims(), [&](size_t i) {
    const int32_t c = fit.labels[i];
    const double distance = reduced.space.compute_reduced_distance(reduced[i], fit.centers[c]);
    if (distance >= min_distances[c]) return;
    min_distances[c] = distance;
    medoids.set_row(c, points[i]);
  });
  return medoids;
}

// `leaves` is a subsequence of `reduced`, since the selection of k omits outliers.
std::shared_ptr<const PackedPoints> pack_unreduced_leaves(const Points& points, const Points& reduced,
                                                          const Points& leaves) {
  if (leaves.size() == points.size())
    return std::make_shared<const PackedPoints>(points.coords, points.space);
  Matrix coords(0, points.dims());
  for_each_index({0, points.size()}, 32 + points.dims(), [&](size_t i) {
    if (coords.row_count() < leaves.size() &&
        std::ranges::equal(reduced.coords.get_row(i), leaves.coords.get_row(coords.row_count())))
      coords.add_row(points[i]);
  });
  if (coords.row_count() < leaves.size()) throw Error(ErrorCode::internal, "leaves are not in point order");
  return std::make_shared<const PackedPoints>(coords, points.space);
}

}  // namespace

int32_t ReducedState::predict_label(const double* point) const {
  const Reduction::Result reduced = reduce_point(point);
  return is_rejected(reduced) ? kNoise : inner_->predict_label(reduced.coords[0]);
}

Prediction ReducedState::predict(const double* point) const {
  return predict_reduced(reduce_point(point), 0);
}

Prediction ReducedState::predict_reduced(const Reduction::Result& reduced, size_t index) const {
  const Prediction prediction = inner_->predict(reduced.coords[index]);
  if (!is_rejected(reduced, index)) return prediction;
  return {kNoise, std::nan(""), prediction.is_core ? std::optional(false) : std::nullopt};
}

void ReducedState::predict_labels(const Matrix& points, IndexRange range, int32_t* labels) const {
  const Reduction::Result reduced = get_reduction().reduce_points(points[range.begin], range.size());
  for_each_block({0, range.size()}, inner_->estimate_batch_cost(), [&](IndexRange block) {
    inner_->predict_labels(reduced.coords, block, labels + block.begin);
    for (size_t i = block.begin; i < block.end; ++i) labels[i] = is_rejected(reduced, i) ? kNoise : labels[i];
  });
}

// A neighbor search is faster in large batches, and checks for interrupts itself.
size_t ReducedState::estimate_batch_cost() const {
  constexpr size_t kMinBatchSize = 1024;
  return std::min(
      get_reduction().estimate_point_cost() + inner_->estimate_batch_cost(),
      get_reduction().get_umap_embedding() != nullptr ? kCostPerInterruptCheck / kMinBatchSize : SIZE_MAX);
}

double ReducedState::compute_distance(const double* point, int32_t component) const {
  return inner_->compute_distance(reduce_point(point).coords[0], component);
}

size_t ReducedState::estimate_predict_cost() const {
  return get_reduction().estimate_point_cost() + inner_->estimate_predict_cost();
}

Json ReducedState::save() const {
  Json saved = Json::make_object();
  saved.set("reduction", get_reduction().save()).set("reduced_state", inner_->save());
  if (parameters_.rejects_outliers) saved.set("rejects_outliers", true);
  if (parameters_.hierarchy_points) saved.set("hierarchy_points", parameters_.hierarchy_points->save());
  return saved;
}

const MembershipPredictor* ReducedState::get_membership_predictor() const {
  return inner_->get_membership_predictor() != nullptr ? this : nullptr;
}

const DensityEstimator* ReducedState::get_density_estimator() const {
  return inner_->get_density_estimator() != nullptr ? this : nullptr;
}

void ReducedState::predict_memberships(const double* points, size_t point_count, double* memberships,
                                       int32_t* labels) const {
  const Matrix reduced = get_reduction().reduce_points(points, point_count).coords;
  for_each_block({0, point_count}, inner_->estimate_batch_cost(), [&](IndexRange block) {
    inner_->get_membership_predictor()->predict_memberships(
        reduced[block.begin], block.size(),
        memberships != nullptr ? memberships + block.begin * get_component_count() : nullptr,
        labels != nullptr ? labels + block.begin : nullptr);
  });
}

std::optional<double> ReducedState::get_fuzziness() const {
  return inner_->get_membership_predictor()->get_fuzziness();
}

double ReducedState::compute_log_density(const double* point) const {
  return inner_->get_density_estimator()->compute_log_density(reduce_point(point).coords[0]);
}

void wrap_reduced_state(ReducedState::Parameters parameters, FitResult& fit) {
  fit.centers = {};
  fit.masking_dims.clear();
  for (Json& statistics : fit.component_statistics) {
    if (statistics.get_view().find("covariance")) statistics.set("covariance", Json());
  }
  fit.state = std::make_unique<ReducedState>(std::move(parameters), std::move(fit.state));
}

FitResult lift_reduced_fit(const Method& method, const Dataset& dataset, const ReducedDataset& reduced,
                           FitResult fit) {
  const Points& points = dataset.input.get_dense();
  const Points& components = reduced.dataset.input.get_dense();
  const Reduction& reduction = *reduced.reduction;
  ReducedState::Parameters parameters{reduced.reduction};
  fit.statistics.details.set("reduction", get_enum_name(reduction.get_mode(), kReductionModeNames))
      .set("dimensions", components.dims());
  if (const UmapEmbedding* embedding = reduction.get_umap_embedding()) {
    if (embedding->get_neighbor_graph().is_approximate) fit.statistics.details.set("approximate", true);
    parameters.rejects_outliers = method.get_capabilities().labels_outliers_as_noise &&
                                  reject_outliers(*embedding, points.weights, fit);
  }
  if (const StoredHierarchy* hierarchy = fit.state->get_stored_hierarchy();
      hierarchy != nullptr && dataset.requires_predictions) {
    parameters.hierarchy_points = pack_unreduced_leaves(
        points, components, hierarchy->restore_dataset(reduction.get_encoding()).input.get_dense());
  }
  Matrix medoids = method.get_capabilities().center_statistic == CenterStatistic::medoid
                       ? find_medoids(points, components, fit)
                       : Matrix();
  wrap_reduced_state(std::move(parameters), fit);
  fit.centers = std::move(medoids);
  return fit;
}

FitResult fit_reduced_density(const Method& method, const Dataset& dataset, JsonView previous_statistics) {
  const DensityParameters& density = *method.get_density_parameters();
  const UmapEmbedding* embedding = dataset.reduced->reduction->get_umap_embedding();
  const ProgressPhase phase("fitting");
  return fit_reduced(method, dataset, [&](const Dataset& reduced) {
    return embedding != nullptr && reduced.input.size() > 1
               ? density.refit_embedding(reduced, embedding->get_neighbor_graph(), previous_statistics)
               : density.refit(reduced, previous_statistics);
  });
}

std::unique_ptr<FittedState> load_state(const Method& method, JsonView saved, const Encoding& encoding) {
  if (const SparseEncoding* sparse = encoding.get_sparse();
      sparse != nullptr && sparse->get_kind() != ProjectionKind::components)
    return std::make_unique<PrototypeState>(sparse->get_kind(), encoding.dims());
  const auto saved_reduction = saved.is_object() ? saved.find("reduction") : std::nullopt;
  if (!saved_reduction) return method.load(saved, encoding);
  ReducedState::Parameters parameters{
      std::make_shared<const Reduction>(*saved_reduction, encoding.get_space())};
  const Encoding& component_encoding = parameters.reduction->get_encoding();
  std::unique_ptr<FittedState> inner = method.load(saved["reduced_state"], component_encoding);
  if (const auto flag = saved.find("rejects_outliers")) {
    parameters.rejects_outliers = flag->get_boolean();
    if (!method.get_capabilities().labels_outliers_as_noise ||
        parameters.reduction->get_umap_embedding() == nullptr)
      flag->throw_invalid("absent unless a method with noise follows UMAP");
  }
  if (const StoredHierarchy* hierarchy = inner->get_stored_hierarchy()) {
    parameters.hierarchy_points =
        std::make_shared<const PackedPoints>(saved["hierarchy_points"], encoding.get_space());
    if (parameters.hierarchy_points->size() != hierarchy->get_hierarchy()->tree.point_count())
      saved["hierarchy_points"].throw_invalid("consistent with the merge tree");
  }
  return std::make_unique<ReducedState>(std::move(parameters), std::move(inner));
}

}  // namespace pgc
