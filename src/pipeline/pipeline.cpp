#include "pipeline/pipeline.h"

#include <mutex>

#include "model/default_metric.h"
#include "model/row_scores.h"
#include "model/training_distribution.h"
#include "neighbors/stored_coordinates.h"
#include "pipeline/choose_k/choose_k.h"
#include "pipeline/cluster_statistics.h"
#include "pipeline/diagnostics.h"
#include "pipeline/modelless_assignment.h"
#include "pipeline/numbering.h"
#include "pipeline/partial_labels/partial_label_fit.h"
#include "pipeline/partial_labels/seed_names.h"
#include "pipeline/previous/cluster_matching.h"
#include "pipeline/previous/warm_start.h"
#include "pipeline/sparse/sparse_pipeline.h"
#include "preprocessing/feature_checks.h"
#include "preprocessing/feature_options.h"
#include "preprocessing/reduction/packed_points.h"
#include "preprocessing/reduction/reduction.h"
#include "runtime/base64.h"
#include "runtime/grouped_indices.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "table/sparse_rows.h"

namespace pgc {
namespace {

bool can_infer_array_length(const FeatureTable& table, const Method& method) {
  const std::optional<Matrix>& start = method.get_iteration_options().start;
  return start && start->column_count() >= table.feature_count() &&
         std::ranges::count(table.get_columns(), false, &Column::has_feature_count) == 1;
}

// An invalid option is reported even if there is no row to fit, unless an array column has an unknown length,
// so that its elements have no names.
void check_feature_options(const FeatureTable& table, const PreprocessingOptions& preprocessing) {
  if (!std::ranges::all_of(table.get_columns(), &Column::has_feature_count)) return;
  resolve_feature_options(table, TableStatistics(table, preprocessing.missing, preprocessing.metric),
                          preprocessing);
}

// Serialization would reject the model too, but only after a fit that can take hours.
void check_storable(const Method& method, const PreprocessingOptions& preprocessing, InputView points) {
  const auto is_within_limit = [&](size_t coordinate_bytes) {
    return get_base64_length(points.size() * points.dims() * coordinate_bytes) <= limits::kMaxModelBytes;
  };
  const ReductionMode reduction = resolve_reduction_mode(points, preprocessing);
  if (reduction != ReductionMode::none) {
    if ((reduction != ReductionMode::umap && method.get_hierarchy_builder() == nullptr) ||
        is_within_limit(PackedPoints::get_coordinate_bytes(points.dims())))
      return;
  } else if (!method.get_capabilities().stores_all_training_rows || points.is_precomputed() ||
             is_within_limit(sizeof(double)) || is_within_limit(compute_coordinate_bytes(points))) {
    return;
  }
  throw Error(ErrorCode::limit_exceeded,
              concat("model would exceed the maximum size of ", budget::format_bytes(limits::kMaxModelBytes)),
              "Fit on a sample, or use cluster.assign or cluster.label.",
              concat("The model would store ", format_count(points.size(), "row"), " of ",
                     format_count(points.dims(), "feature"), "."));
}

struct PipelineOptions {
  OutputLevel detail;
  // A caller that requests no assignments stores the model.
  bool stores_model = detail == OutputLevel::none;
  std::span<const int32_t> previous_clusters = {};
  PipelineOverrides overrides = {};
  // Computed if null.
  const TableStatistics* statistics = nullptr;
};

// `table` is a const lvalue, or an rvalue whose rows are freed by preprocessing.
template <class TableType>
PipelineResult run_dense_pipeline(TableType&& table, const std::shared_ptr<const MethodSpec>& requested_spec,
                                  const PipelineOptions& options, NoticeCollector& notices) {
  const std::shared_ptr<const MethodSpec> method_spec = resolve_default_metric(requested_spec, table);
  const OutputLevel detail = options.detail;
  const PreprocessingOptions& preprocessing = options.overrides.preprocessing != nullptr
                                                  ? *options.overrides.preprocessing
                                                  : method_spec->get_preprocessing_options();
  const size_t row_count = table.row_count();
  std::optional<TableStatistics> own_statistics;
  const TableStatistics& statistics =
      options.statistics != nullptr
          ? *options.statistics
          : own_statistics.emplace(table, preprocessing.missing, preprocessing.metric);
  notices.increment_fit_count();
  notices.add_skipped_rows(table, statistics);
  if (statistics.fitted_count == 0) {
    check_feature_options(table, preprocessing);
    return {std::nullopt, Assignments(row_count, detail)};
  }

  Buffer<uint32_t> zero_weight_rows;
  if (detail != OutputLevel::none && table.has_weights()) {
    for_each_index({0, row_count}, 2, [&](size_t row) {
      if (statistics.row_statuses[row] == RowStatus::zero_weight) zero_weight_rows.push_back(row);
    });
  }
  FeatureTable zero_weight_table = table.select_rows(zero_weight_rows);
  zero_weight_table.convert_to_float64();
  const auto training =
      options.stores_model ? std::make_shared<TrainingDistributions>(table, statistics) : nullptr;
  // A refresh of an existing model keeps its scales.
  const bool keeps_scales = options.overrides.preprocessing != nullptr && method_spec->get_previous_model();
  PartialLabelFit partial_labels(table, statistics, notices);
  const bool excludes_outliers =
      method_spec->get_method().requires_k_selection() && !keeps_scales && !partial_labels.has_seeds();
  ExtremeFeatures extreme_features;
  Points sample;
  Dataset dataset =
      preprocess_table(std::forward<TableType>(table), statistics, preprocessing,
                       detail != OutputLevel::none || partial_labels.is_active(), [&](InputView unique_rows) {
                         if (training) sample = sample_unique_rows(unique_rows);
                         if (excludes_outliers) extreme_features = ExtremeFeatures(unique_rows);
                       });
  dataset.requires_predictions = options.stores_model || !zero_weight_rows.empty();
  // These steps require dense points.
  if ((excludes_outliers && dataset.encoding.get_scaling_mode() != ScalingMode::none) ||
      method_spec->get_previous_model() || options.overrides.fit || partial_labels.is_active() ||
      (dataset.requires_predictions &&
       method_spec->get_method().get_capabilities().stores_all_training_rows) ||
      preprocessing.may_reduce() || !method_spec->get_method().accepts_compact_points(dataset.input))
    dataset.input.widen();
  if (training)
    training->add_sample(std::exchange(sample, {}), dataset.encoding, dataset.input_moments,
                         statistics.fitted_count);
  if (excludes_outliers) exclude_outliers_from_scaling(dataset, preprocessing, extreme_features);
  if (options.stores_model) check_storable(method_spec->get_method(), preprocessing, dataset.input);
  partial_labels.prepare_dataset(dataset);
  dataset.reduced = reduce_dataset(dataset, preprocessing);

  const auto run_fit = [&] {
    return options.overrides.fit ? options.overrides.fit(dataset)
           : method_spec->get_previous_model()
               ? fit_with_warm_start(*method_spec->get_previous_model(), method_spec->get_method(), dataset)
               : fit_dataset(method_spec->get_method(), dataset);
  };
  FitResult fit = run_fit();
  if (!keeps_scales && !partial_labels.is_active()) {
    if (std::optional<Message> notice = attenuate_noise(dataset, fit.masking_dims, preprocessing)) {
      fit = run_fit();
      fit.notices.push_back(std::move(*notice));
    }
  }
  if (!fit.state) return {};
  partial_labels.expand_links(dataset, fit);
  if (can_omit_model(*method_spec, dataset, fit))
    return {std::nullopt, assign_without_model(*method_spec, std::move(dataset), fit, detail, notices)};
  const auto fitted_spec =
      fit.selected_method
          ? std::make_shared<const MethodSpec>(method_spec->delegate_to(fit.selected_method->get_view()))
          : method_spec;
  Model model = make_model(fitted_spec, dataset, fit, {statistics.fitted_count, statistics.skipped_count},
                           notices, options.previous_clusters);
  model.set_training_distributions(training);
  Assignments assignments = assign_fitted_rows(model, dataset, fit, detail);
  if (!zero_weight_rows.empty()) {
    // An array column that is NULL in every row has no length yet, and was fitted as one feature.
    for (size_t c = 0; c < zero_weight_table.get_columns().size(); ++c) {
      if (!zero_weight_table.get_columns()[c].has_feature_count) zero_weight_table.set_array_length(c, 1);
    }
    Assignments scored = score_table(model, zero_weight_table, detail, notices);
    partial_labels.assign_unfitted_rows(model, zero_weight_table, scored);
    assignments.scatter_from(std::move(scored), zero_weight_rows);
  }
  return {std::move(model), std::move(assignments)};
}

template <class TableType>
PipelineResult run_pipeline(TableType&& table, const std::shared_ptr<const MethodSpec>& method_spec,
                            const PipelineOptions& options, NoticeCollector& notices) {
  if (find_sparse_column(table) == nullptr)
    return run_dense_pipeline(std::forward<TableType>(table), method_spec, options, notices);
  return run_sparse_pipeline(
      table, method_spec, {options.detail, options.stores_model, options.previous_clusters}, notices,
      [&](FeatureTable components, const PreprocessingOptions& preprocessing, const SparseRunOptions& run) {
        return run_dense_pipeline(std::move(components), method_spec,
                                  {run.detail, run.stores_model, run.previous_clusters, {&preprocessing}},
                                  notices);
      });
}

}  // namespace

void infer_array_length(FeatureTable& table, const Method& method) {
  if (!can_infer_array_length(table, method)) return;
  const std::vector<Column>& columns = table.get_columns();
  table.set_array_length(std::ranges::find(columns, false, &Column::has_feature_count) - columns.begin(),
                         method.get_iteration_options().start->column_count() - table.feature_count() + 1);
}

Model make_model(const std::shared_ptr<const MethodSpec>& method_spec, Dataset& dataset, FitResult& fit,
                 RowCounts row_counts, NoticeCollector& notices, std::span<const int32_t> previous_clusters) {
  const ProgressPhase phase("computing cluster statistics");
  std::vector<Cluster> clusters = compute_cluster_statistics(dataset, fit);
  add_fit_diagnostics(*method_spec, dataset, fit, clusters, notices);
  if (dataset.requires_predictions) set_outlier_baselines(dataset, fit, clusters);
  assign_cluster_numbers(clusters, select_cluster_order(method_spec->get_method(), dataset, clusters.size()));
  if (method_spec->get_previous_model())
    match_cluster_numbers(clusters, *method_spec->get_previous_model(), dataset, fit.labels,
                          previous_clusters);
  Json statistics = Json::make_object();
  fit.statistics.save(statistics);
  std::vector<SeedLabel> seed_labels =
      name_seeded_clusters(clusters, dataset, fit, method_spec->get_previous_model().get(), notices);
  Model model(method_spec, std::move(dataset.encoding), std::move(fit.state), std::move(clusters),
              {row_counts, fit.iterations, fit.converged, fit.objective, std::move(statistics)});
  model.set_seed_labels(std::move(seed_labels));
  return model;
}

PipelineResult fit_predict(const FeatureTable& table, const std::shared_ptr<const MethodSpec>& method_spec,
                           OutputLevel detail, NoticeCollector& notices) {
  if (can_infer_array_length(table, method_spec->get_method())) {
    return fit_predict(table.select_rows(make_index_range(table.row_count())), method_spec, detail, notices);
  }
  const auto statistics = validate_feature_columns(table, method_spec->get_preprocessing_options());
  return run_pipeline(table, method_spec,
                      {.detail = detail, .statistics = statistics ? &*statistics : nullptr}, notices);
}

PipelineResult fit_predict(FeatureTable&& table, const std::shared_ptr<const MethodSpec>& method_spec,
                           OutputLevel detail, NoticeCollector& notices) {
  infer_array_length(table, method_spec->get_method());
  table.merge_equal_texts();
  const auto statistics = validate_feature_columns(table, method_spec->get_preprocessing_options());
  table.shrink_to_fit();
  return run_pipeline(std::move(table), method_spec,
                      {.detail = detail, .statistics = statistics ? &*statistics : nullptr}, notices);
}

PipelineResult refit_predict(FeatureTable&& table, const std::shared_ptr<const MethodSpec>& method_spec,
                             std::span<const int32_t> previous_clusters, NoticeCollector& notices,
                             const PipelineOverrides& overrides) {
  table.merge_equal_texts();
  table.shrink_to_fit();
  return run_pipeline(std::move(table), method_spec,
                      {.detail = OutputLevel::cluster,
                       .stores_model = true,
                       .previous_clusters = previous_clusters,
                       .overrides = overrides},
                      notices);
}

void for_each_group(std::span<const uint32_t> group_ids, size_t group_count, NoticeCollector& notices,
                    const GroupTask& task) {
  const size_t row_count = group_ids.size();
  ProgressPhase phase("clustering groups");
  const GroupedIndices rows_by_group(group_ids, group_count);

  std::mutex mutex;
  std::atomic<size_t> finished_row_count{0};
  Buffer<bool> is_finished(group_count, false);
  const auto run_task = [&](size_t group) {
    const std::span<const uint32_t> members = rows_by_group.get_members(group);
    if (members.empty()) return;
    NoticeCollector group_notices;
    task(group, members, group_notices);
    is_finished[group] = true;
    phase.set_progress(static_cast<double>(finished_row_count += members.size()) /
                       static_cast<double>(row_count));
    const std::lock_guard lock(mutex);
    notices.merge(group_notices);
  };

  // Large groups run in sequence, each on all threads. Small groups run in parallel, each on one thread.
  const auto is_large = [&](size_t group) {
    return rows_by_group.get_members(group).size() > std::max<size_t>(20'000, row_count / 16);
  };
  for_each_index({0, group_count}, 4, [&](size_t group) {
    if (is_large(group)) run_task(group);
  });
  try {
    run_parallel_tasks(group_count, [&](size_t group) {
      if (!is_large(group)) run_task(group);
    });
  } catch (const Error& error) {
    // Groups that exceed the budget together may fit in it one at a time.
    if (error.get_code() != ErrorCode::out_of_memory) throw;
  }
  for_each_index({0, group_count}, 4, [&](size_t group) {
    if (!is_finished[group]) run_task(group);
  });
}

Assignments fit_predict_groups(const FeatureTable& table, std::span<const uint32_t> group_ids,
                               size_t group_count, const std::shared_ptr<const MethodSpec>& method_spec,
                               OutputLevel detail, NoticeCollector& notices) {
  if (group_count == 0) check_feature_options(table, method_spec->get_preprocessing_options());
  Assignments assignments(table.row_count(), detail);
  for_each_group(group_ids, group_count, notices,
                 [&](size_t, std::span<const uint32_t> members, NoticeCollector& group_notices) {
                   FeatureTable group = table.extract_group(members);
                   infer_array_length(group, method_spec->get_method());
                   assignments.scatter_from(
                       run_pipeline(std::move(group), method_spec, {detail}, group_notices).assignments,
                       members);
                 });
  return assignments;
}

}  // namespace pgc
