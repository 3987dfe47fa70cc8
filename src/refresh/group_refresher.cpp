#include "refresh/group_refresher.h"

#include <cmath>

#include "multipass/multipass_fit.h"
#include "pipeline/partial_labels/seed_names.h"
#include "pipeline/pipeline.h"
#include "refresh/constraint_monitor.h"
#include "refresh/model_updater.h"
#include "refresh/quality_estimator.h"
#include "refresh/sparse_refresher.h"
#include "table/sparse_rows.h"

namespace pgc {
namespace {

// An iterative method is fitted to more than twice this many rows only if a sample of this size favors a new
// fit.
constexpr double kScreeningRowCount = 32'768;

void copy_clusters(std::span<const int32_t> source, std::span<int32_t> clusters) {
  for_each_block({0, clusters.size()}, 1, [&](IndexRange block) {
    std::copy_n(&source[block.begin], block.size(), &clusters[block.begin]);
  });
}

void skip_rows(std::span<int32_t> clusters) {
  for_each_index({0, clusters.size()}, 1, [&](size_t row) { clusters[row] = kSkippedRow; });
}

Buffer<double> get_fitted_sizes(const Model& model) {
  Buffer<double> sizes;
  for (const Cluster& cluster : model.get_clusters()) sizes.push_back(cluster.size);
  return sizes;
}

void add_sizes(Buffer<double>& total, const Buffer<double>& sizes) {
  for (size_t c = 0; c < sizes.size(); ++c) total[c] += sizes[c];
}

Buffer<int32_t> find_renamed_clusters(const Model& previous, const Model& model) {
  Buffer<int32_t> numbers;
  if (model.get_seed_labels().empty()) return numbers;
  for (const Cluster& cluster : model.get_clusters()) {
    const Cluster* predecessor = previous.find_cluster(cluster.number);
    if (predecessor == nullptr || predecessor->name != cluster.name) numbers.push_back(cluster.number);
  }
  return numbers;
}

// The columns of `rows` match one group's model, but a group that was absent from earlier runs may have an
// older model.
void require_same_features(const Model& model, const FeatureTable& rows) {
  if (has_model_features(model, rows)) return;
  throw Error(ErrorCode::object_not_in_prerequisite_state,
              "latest models of the groups have different features",
              "Run cluster.refresh once with refit => true.");
}

// Labels all rows of the source with `model`. `observe` receives each batch with its former and new clusters.
template <class Observer>
GroupRefreshResult label_batches(const BatchScan& scan, const std::shared_ptr<const Model>& model,
                                 const MethodSpec& hashed_spec, NoticeCollector& notices,
                                 const Observer& observe) {
  FingerprintBuilder fingerprint;
  BatchQualityEstimator quality(*model);
  ConstraintMonitor constraints(*model);
  Buffer<double> cluster_sizes(model->get_clusters().size(), 0.0);
  scan(model->get_spec(), &model->get_encoding(), [&](const FeatureTable& rows, std::span<int32_t> clusters) {
    const Buffer<int32_t> predicted =
        extract_clusters(score_table(*model, rows, OutputLevel::cluster, notices));
    observe(rows, clusters, predicted);
    copy_clusters(predicted, clusters);
    const RowHashes hashes(rows, hashed_spec);
    fingerprint.add_batch(hashes, clusters);
    quality.add_batch(rows, hashes, clusters);
    add_sizes(cluster_sizes, compute_cluster_sizes(*model, rows, clusters));
    constraints.add_batch(rows);
  });
  if (const auto violation = constraints.find_violation(cluster_sizes))
    notices.add(ConstraintMonitor::make_notice(*violation));
  return {{model, fingerprint.get_value(), quality.compute_silhouette()}, false, std::move(cluster_sizes)};
}

}  // namespace

GroupRefreshResult make_unchanged_result(const GroupState& previous) {
  Buffer<double> cluster_sizes = RunBaseline::parse(previous.baseline).cluster_sizes;
  if (cluster_sizes.size() != previous.model->get_clusters().size())
    cluster_sizes = get_fitted_sizes(*previous.model);
  return {{previous.model, previous.fingerprint, previous.mean_silhouette, previous.baseline},
          false,
          std::move(cluster_sizes),
          "kept the model: the rows are unchanged"};
}

GroupRefresher::GroupRefresher(RefreshPolicy policy, size_t group_count)
    : policy_(std::move(policy)),
      silhouette_row_count_(
          static_cast<size_t>(100 + (kMaxSilhouetteRowCount - 100) /
                                        std::sqrt(static_cast<double>(std::max<size_t>(group_count, 1))))) {}

GroupRefreshResult GroupRefresher::refresh_group(FeatureTable rows, std::span<int32_t> clusters,
                                                 const GroupState& previous, NoticeCollector& notices) const {
  if (!policy_.method_spec && !previous.model) {
    notices.increment_fit_count();
    notices.add({"group has no model, so the cluster of its rows is NULL",
                 "Run cluster.refresh with refit => true to fit a model for the group.",
                 {}});
    skip_rows(clusters);
    return {.state = {}, .reason = "fitted no model: refit is false"};
  }
  if (policy_.method_spec) infer_array_length(rows, policy_.method_spec->get_method());
  const RowHashes hashes(rows, policy_.method_spec ? *policy_.method_spec : previous.model->get_spec());
  if (previous.model && !policy_.is_reconfigured &&
      previous.fingerprint == hashes.compute_fingerprint(clusters)) {
    notices.increment_fit_count();
    GroupRefreshResult result = make_unchanged_result(previous);
    result.findings.add_moves(clusters, clusters);
    return result;
  }
  if (policy_.method_spec && find_sparse_column(rows) != nullptr)
    return refresh_sparse_group(policy_, rows, hashes, clusters, previous, notices);
  if (!policy_.method_spec) require_same_features(*previous.model, rows);

  const EvaluationSample evaluation_sample(
      rows, hashes, rows.row_count(),
      estimate_cluster_count(policy_.method_spec.get(), previous.model.get()));
  ModelUpdater updater(policy_, previous, rows);
  GroupRefreshResult result{{previous.model, std::nullopt}};
  Buffer<int32_t> new_clusters;
  // Only the notices of the model that labels the rows are reported.
  NoticeCollector model_notices;
  std::optional<std::string> violation;
  const auto label_rows = [&](const Model& model) {
    model_notices = {};
    model_notices.increment_fit_count();
    new_clusters = extract_clusters(score_table(model, rows, OutputLevel::cluster, model_notices));
    result.cluster_sizes = compute_cluster_sizes(model, rows, new_clusters);
    ConstraintMonitor constraints(model);
    constraints.add_batch(rows);
    violation = constraints.find_violation(result.cluster_sizes);
  };
  if (updater.uses_last_model()) {
    label_rows(*previous.model);
    updater.set_violation(violation);
    SourceMonitor monitor(*previous.model, updater.get_pre_fault_model());
    monitor.add_batch(rows, clusters, new_clusters);
    updater.set_change(monitor.compute_change(updater.get_baseline()));
    if (has_changed_seed_labels(*previous.model, rows, new_clusters)) updater.restart_from_seeds();
    const double sample_fraction = kScreeningRowCount / static_cast<double>(rows.row_count());
    // A sample would split the groups of `must_link`.
    if (updater.requires_fit() && sample_fraction < 0.5 && !rows.get_partial_labels() &&
        previous.model->get_spec().get_method().get_capabilities().is_iterative)
      updater.screen_sample(rows.select_rows(hashes.sample_rows(sample_fraction, 0)));
  }
  if (const std::shared_ptr<const Model> restored = updater.get_restored_model()) {
    label_rows(*restored);
    GuardFindings moves;
    moves.add_moves(clusters, new_clusters);
    result.is_refitted = updater.accept_moves(moves);
    result.state.model = restored;
  } else if (updater.requires_fit()) {
    NoticeCollector fit_notices;
    UpdatedModel updated = updater.fit_rows(std::move(rows), clusters, new_clusters, fit_notices);
    GuardFindings moves;
    if (updated.model) moves.add_moves(clusters, updated.clusters);
    result.is_refitted = updated.model && updater.accept_moves(moves);
    if ((result.is_refitted && !updater.has_truncated_fit()) || new_clusters.empty())
      model_notices = std::move(fit_notices);
    if (result.is_refitted) {
      result.state.model = std::make_shared<const Model>(std::move(*updated.model));
      result.cluster_sizes = get_fitted_sizes(*result.state.model);
      add_sizes(result.cluster_sizes, updated.excluded_sizes);
      new_clusters = std::move(updated.clusters);
      violation.reset();
      if (previous.model)
        result.renamed_clusters = find_renamed_clusters(*previous.model, *result.state.model);
    }
  }
  if (violation) model_notices.add(ConstraintMonitor::make_notice(*violation));
  notices.merge(model_notices);
  if (new_clusters.empty()) {
    skip_rows(clusters);
  } else {
    copy_clusters(new_clusters, clusters);
    if (policy_.method_spec) result.state.fingerprint = hashes.compute_fingerprint(clusters);
    result.state.mean_silhouette =
        evaluation_sample.compute_silhouette(*result.state.model, clusters, silhouette_row_count_);
  }
  updater.complete_result(result, notices);
  return result;
}

bool GroupRefresher::is_source_unchanged(const BatchScan& scan, const GroupState& previous) const {
  FingerprintBuilder fingerprint;
  scan(*policy_.method_spec, nullptr, [&](const FeatureTable& rows, std::span<int32_t> clusters) {
    fingerprint.add_batch(RowHashes(rows, *policy_.method_spec), clusters);
  });
  return previous.fingerprint == fingerprint.get_value();
}

GroupRefreshResult GroupRefresher::refresh_in_batches(const BatchScan& scan, PassExecutor* executor,
                                                      const GroupState& previous,
                                                      NoticeCollector& notices) const {
  const MethodSpec& hashed_spec = policy_.method_spec ? *policy_.method_spec : previous.model->get_spec();
  ModelUpdater updater(policy_, previous,
                       executor != nullptr ? executor->make_table() : FeatureTable({}, true, false));
  GroupRefreshResult result{{previous.model, std::nullopt}};
  const bool uses_last_model = updater.uses_last_model();
  NoticeCollector model_notices;
  if (uses_last_model) {
    SourceMonitor monitor(*previous.model, updater.get_pre_fault_model());
    result = label_batches(scan, previous.model, hashed_spec, model_notices,
                           std::bind_front(&SourceMonitor::add_batch, &monitor));
    if (previous.fingerprint == result.state.fingerprint) return make_unchanged_result(previous);
    if (!policy_.method_spec) result.state.fingerprint.reset();
    updater.set_change(monitor.compute_change(updater.get_baseline()));
  }
  const auto try_model = [&](const std::shared_ptr<const Model>& model, NoticeCollector& scan_notices) {
    GuardFindings moves;
    result = label_batches(scan, model, hashed_spec, scan_notices,
                           [&](const FeatureTable&, std::span<const int32_t> before,
                               std::span<const int32_t> after) { moves.add_moves(before, after); });
    result.is_refitted = updater.accept_moves(moves);
  };
  if (const std::shared_ptr<const Model> restored = updater.get_restored_model()) {
    model_notices = {};
    try_model(restored, model_notices);
  } else if (updater.requires_fit()) {
    NoticeCollector fit_notices;
    std::optional<Model> fitted = fit_multipass(
        *executor, updater.make_fit_spec(), fit_notices, [&](FeatureTable sample, bool& is_final) {
          UpdatedModel updated = updater.fit_rows(std::move(sample), {}, {}, fit_notices);
          is_final = is_final || updated.is_final;
          return std::move(updated.model);
        });
    // The skipped rows have already been counted.
    NoticeCollector suppressed_notices;
    if (fitted) {
      try_model(std::make_shared<const Model>(std::move(*fitted)), suppressed_notices);
      if (!result.is_refitted)
        result = label_batches(scan, previous.model, hashed_spec, suppressed_notices, [](const auto&...) {});
    } else if (!uses_last_model) {
      scan(hashed_spec, nullptr,
           [](const FeatureTable&, std::span<int32_t> clusters) { skip_rows(clusters); });
    }
    if ((result.is_refitted && !updater.has_truncated_fit()) || !uses_last_model)
      model_notices = std::move(fit_notices);
  }
  notices.merge(model_notices);
  updater.complete_result(result, notices);
  return result;
}

}  // namespace pgc
