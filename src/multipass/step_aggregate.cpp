#include "multipass/step_aggregate.h"

#include <cmath>

#include "methods/capabilities/distributed_iteration.h"
#include "model/scoring.h"
#include "multipass/reduced_iteration.h"
#include "pipeline/numbering.h"
#include "preprocessing/column_matching.h"
#include "preprocessing/missing_values.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

ReducedIteration require_distributed_iteration(const Model& model) {
  const DistributedIteration* iteration =
      model.has_state() ? model.get_spec().get_method().get_distributed_iteration() : nullptr;
  if (iteration == nullptr) {
    throw Error(ErrorCode::feature_not_supported,
                concat("this ", model.get_spec().get_name(), " model does not support multipass iteration"),
                "Use a fuzzy method, EM, or k-means with means and Lloyd's algorithm.");
  }
  return {*iteration, model.get_encoding().get_space().numeric_dims};
}

size_t get_model_statistics_size(const Model& model) {
  return require_distributed_iteration(model).get_statistics_size(model.get_state());
}

[[noreturn]] void throw_model_mismatch() {
  throw Error(ErrorCode::invalid_parameter, "aggregate state was computed with a different model",
              "Use the same model for all rows of a step.");
}

std::vector<Cluster> copy_clusters_with_sizes(const Model& model, std::span<const double> sizes) {
  std::vector<Cluster> clusters;
  for (const Cluster& old : model.get_clusters()) {
    clusters.push_back({old.number, old.component, old.name, sizes[old.component], old.center, old.stddev,
                        old.mode_levels, old.mode_fractions, old.outlier_baseline,
                        old.statistics ? std::optional(Json(old.statistics->get_view())) : std::nullopt});
  }
  return clusters;
}

// Passing the old model as `previous` preserves its maximum cluster number.
Model rebuild_model(const std::shared_ptr<const Model>& model, std::shared_ptr<const FittedState> state,
                    std::vector<Cluster> clusters, FitSummary summary) {
  Model rebuilt(std::make_shared<const MethodSpec>(model->get_spec(), model), model->get_encoding(),
                std::move(state), std::move(clusters), std::move(summary));
  rebuilt.set_training_distributions(model->get_training_distributions());
  return rebuilt;
}

}  // namespace

StepAggregate::StepAggregate(std::shared_ptr<const Model> model, uint64_t digest)
    : model_(std::move(model)),
      digest_(digest),
      sizes_(model_->get_clusters().size()),
      sums_(get_model_statistics_size(*model_)) {}

StepAggregate::StepAggregate(std::span<const char> bytes) {
  ByteReader reader(bytes);
  ByteReader::require_valid(reader.read_value<Kind>() == Kind::step);
  digest_ = reader.read_value<uint64_t>();
  checksum_.merge(reader.read_value<RowChecksum>());
  sizes_ = reader.read_sums();
  sums_ = reader.read_sums();
}

Buffer<char> StepAggregate::serialize() {
  ByteWriter writer;
  writer.write_value(Kind::step);
  writer.write_value(digest_);
  writer.write_value(checksum_);
  writer.write_sums(sizes_);
  writer.write_sums(sums_);
  return std::move(writer.bytes);
}

void StepAggregate::add(const FeatureTable& input) {
  if (input.row_count() == 0) return;
  validate_feature_count(model_->get_encoding(), input);
  const std::optional<FeatureTable> masked =
      mask_missing_values(input, MissingValueFilter::list_ranges(model_->get_encoding()));
  const FeatureTable& batch = masked ? *masked : input;
  const FittedState& state = model_->get_state();
  Scorer scorer(*model_);
  Points points(model_->get_encoding().get_space());
  for_each_index({0, batch.row_count()},
                 model_->get_encoding().get_metric_transform().estimate_point_cost(batch.feature_count()),
                 [&](size_t row) {
                   checksum_.add_row(batch, row);
                   const double* point = scorer.encode_row(batch, row);
                   if (point != nullptr && batch.get_weight(row) > 0)
                     points.add_point(point, batch.get_weight(row));
                 });
  if (points.size() == 0) return;

  Buffer<int32_t> labels(points.size());
  parallel_for_blocks(points.size(), state.estimate_batch_cost(), [&](IndexRange block) {
    state.predict_labels(points.coords, block, &labels[block.begin]);
  });
  for_each_index({0, points.size()}, 32, [&](size_t i) { sizes_.add(labels[i], points.weights[i]); });
  require_distributed_iteration(*model_).accumulate_statistics(state, points, labels, sums_);
}

void StepAggregate::merge(std::span<const char> bytes) {
  const StepAggregate other(bytes);
  if (other.digest_ != digest_ || other.sizes_.size() != sizes_.size() || other.sums_.size() != sums_.size())
    throw_model_mismatch();
  checksum_.merge(other.checksum_);
  sizes_.merge(other.sizes_);
  sums_.merge(other.sums_);
}

StepTotals StepAggregate::compute_totals(const Model& model, uint64_t digest) const {
  if (digest != digest_ || sizes_.size() != model.get_clusters().size() ||
      sums_.size() != get_model_statistics_size(model))
    throw_model_mismatch();
  Buffer<double> weights = sizes_.get_totals();
  Buffer<double> totals = sums_.get_totals();
  ByteReader::require_valid(is_complete(totals.data(), totals.size()) &&
                            is_complete(weights.data(), weights.size()) && std::ranges::min(weights) >= 0);
  if (std::ranges::max(weights) == 0)
    throw Error(ErrorCode::data_exception, "cannot update the model from a step with no usable rows");
  return {std::move(weights), std::move(totals)};
}

FitResult compute_update(const Model& model, const StepTotals& totals, bool extrapolates) {
  const DistributedIteration& iteration = require_distributed_iteration(model);
  return extrapolates
             ? iteration.extrapolate_state(model.get_state(), totals.statistics, model.get_encoding())
             : iteration.update_state(model.get_state(), totals.statistics, model.get_encoding());
}

Json merge_statistics(const Model& model, const FitResult& update) {
  Json statistics(model.get_summary().statistics.get_view());
  update.statistics.save(statistics);
  return statistics;
}

Model apply_update(const std::shared_ptr<const Model>& model, const StepTotals& totals, FitResult update) {
  std::vector<Cluster> clusters = copy_clusters_with_sizes(*model, totals.cluster_sizes);
  for (Cluster& cluster : clusters) {
    check_for_interrupts();
    const Buffer<double> center = model->get_encoding().decode(update.centers[cluster.component]);
    for (size_t f = 0; f < center.size(); ++f) {
      if (!model->get_encoding().get_features()[f].is_categorical()) cluster.center[f] = center[f];
    }
    if (!update.component_statistics.empty())
      cluster.statistics = std::move(update.component_statistics[cluster.component]);
  }
  require_distributed_iteration(*model).validate_state(*update.state);
  ByteReader::require_valid(update.state->get_component_count() == clusters.size());
  const FitSummary& before = model->get_summary();
  return rebuild_model(model, std::move(update.state), std::move(clusters),
                       {before.row_counts, std::min(before.iterations + 1, limits::kMaxRows),
                        before.converged, update.objective, merge_statistics(*model, update), before.path});
}

Model finalize_model(const std::shared_ptr<const Model>& model, const StepTotals& totals, FitSummary summary,
                     bool renumber) {
  std::vector<Cluster> clusters = copy_clusters_with_sizes(*model, totals.cluster_sizes);
  if (renumber) assign_cluster_numbers(clusters, ClusterOrder::size_and_center);
  return rebuild_model(model, model->get_shared_state(), std::move(clusters), std::move(summary));
}

}  // namespace pgc
