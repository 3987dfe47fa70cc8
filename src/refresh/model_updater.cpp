#include "refresh/model_updater.h"

#include "model/reduced_state.h"
#include "pipeline/choose_k/choose_k.h"
#include "pipeline/pipeline.h"
#include "pipeline/previous/warm_start.h"
#include "preprocessing/column_matching.h"
#include "refresh/decision/extreme_rows.h"
#include "runtime/parallel.h"
#include "runtime/percent.h"
#include "table/partial_labels.h"

namespace pgc {
namespace {

// Choices that were made on fewer rows are made again when the rows have multiplied by kOutgrowthFactor.
constexpr size_t kMinReliableRowCount = 50;
constexpr size_t kOutgrowthFactor = 4;

bool is_equal(const Json& a, const Json& b) { return std::ranges::equal(a.serialize(), b.serialize()); }

// Version 0.1.0 stored its defaults in the model.
bool equals_former_defaults(const MethodSpec& called, const MethodSpec& stored) {
  const JsonView stored_options = stored.get_canonical_options().get_view();
  Json options(called.get_canonical_options().get_view());
  const auto has_value = [](JsonView object, std::string_view name, const Json& value) {
    const auto option = object.find(name);
    return option && is_equal(Json(*option), value);
  };
  if (has_value(options.get_view(), "missing", "auto") && has_value(stored_options, "missing", "skip"))
    options.set("missing", "skip");
  if (!options.get_view().find("min_cluster_size") && has_value(stored_options, "min_cluster_size", 5))
    options.set("min_cluster_size", 5);
  return is_same_method(MethodSpec(options.get_view()), stored);
}

double compute_moved_fraction(const GuardFindings& moves) {
  return static_cast<double>(moves.moved_count) / static_cast<double>(std::max<size_t>(1, moves.row_count));
}

Buffer<int32_t> predict_clusters(const Model& model, const FeatureTable& rows) {
  NoticeCollector suppressed_notices;
  return extract_clusters(score_table(model, rows, OutputLevel::cluster, suppressed_notices));
}

Buffer<int32_t> select_clusters(std::span<const int32_t> clusters, std::span<const uint32_t> row_indices) {
  Buffer<int32_t> selected(clusters.empty() ? 0 : row_indices.size());
  parallel_for(selected.size(), 2, [&](size_t i) { selected[i] = clusters[row_indices[i]]; });
  return selected;
}

// Empty if `columns` has the types of the model's features, or has other columns. A change between text and
// numbers, or of an array's length, is a fault: the model has seen none of the values.
std::optional<FeatureFinding> find_type_change(const Model& model, const FeatureTable& columns) {
  constexpr int kFaultRank = static_cast<int>(DriftFault::unseen);
  const std::vector<Feature>& features = model.get_encoding().get_features();
  std::optional<FeatureFinding> length_change;
  bool has_text_change = false;
  size_t end = 0;
  for (const Column& column : columns.get_columns()) {
    const size_t begin = end;
    while (end < features.size() && features[end].column == column.name) ++end;
    if (end == begin || !column.has_feature_count) return std::nullopt;
    const Feature& feature = features[begin];
    has_text_change |=
        feature.factor != 0 && column.is_text() != (feature.is_categorical() && feature.levels->is_text());
    if (column.feature_count != end - begin) {
      length_change = {kFaultRank, 0,
                       concat("feature ", format_quoted(column.name), " has ",
                              format_count(column.feature_count, "element"), " instead of ", end - begin)};
    }
  }
  if (end < features.size()) return std::nullopt;
  if (length_change) return length_change;
  try {
    validate_columns(model.get_encoding(), columns);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::datatype_mismatch) throw;
    return FeatureFinding{has_text_change ? kFaultRank : 0, 0, error.what()};
  }
}

}  // namespace

bool is_same_method(const MethodSpec& called, const MethodSpec& stored) {
  return is_equal(called.get_canonical_options(), stored.get_canonical_options()) ||
         is_equal(called.get_canonical_options(), Json(stored.get_requested_options()));
}

Message make_unused_model_notice(std::string_view reason) {
  return {"a better model was not used because it would move more rows than \"max_moved\" allows",
          "To use it, pass a larger \"max_moved\".", concat("The run ", reason, ".")};
}

Buffer<int32_t> extract_clusters(const Assignments& assignments) {
  Buffer<int32_t> clusters(assignments.row_count());
  parallel_for(clusters.size(), 8, [&](size_t row) { clusters[row] = assignments[row].cluster; });
  return clusters;
}

std::shared_ptr<const MethodSpec> resolve_method_spec(const RefreshPolicy& policy,
                                                      const GroupState& previous) {
  if (!policy.method_spec || !previous.model || policy.is_reconfigured ||
      !RunBaseline::parse(previous.baseline).may_have_former_defaults ||
      !equals_former_defaults(*policy.method_spec, previous.model->get_spec()))
    return policy.method_spec;
  return std::make_shared<const MethodSpec>(previous.model->get_spec(),
                                            policy.method_spec->get_previous_model());
}

bool has_model_features(const Model& model, const FeatureTable& rows) {
  const std::vector<Feature>& features = model.get_encoding().get_features();
  return features.size() == rows.feature_count() &&
         std::ranges::all_of(rows.get_columns(), [&](const Column& column) {
           return features[column.first_feature_index].column == column.name || !rows.has_names();
         });
}

ModelUpdater::ModelUpdater(const RefreshPolicy& policy, const GroupState& previous,
                           const FeatureTable& columns)
    : policy_(policy),
      previous_(previous),
      last_model_(previous.model),
      baseline_(RunBaseline::parse(previous.baseline)) {
  if (!policy.method_spec) {
    set_mode(Mode::keep, "kept the model: refit is false");
    return;
  }
  if (!last_model_) {
    set_mode(Mode::select, "fitted the first model");
  } else if (!is_same_method(*policy.method_spec, last_model_->get_spec())) {
    set_mode(Mode::select, "replaced the model: the method has changed");
  } else if (auto type_change =
                 policy.is_reconfigured ? std::nullopt : find_type_change(*last_model_, columns)) {
    set_mode(Mode::select, concat("replaced the model: ", type_change->text));
    change_.findings.feature = std::move(type_change);
    is_guarded_ = true;
  } else if (policy.is_reconfigured || !has_model_features(*last_model_, columns)) {
    set_mode(Mode::select, "replaced the model: the columns have changed");
  } else if (!last_model_->has_state()) {
    set_mode(Mode::replace, "replaced the model: the last model's rows are not available for a comparison");
    is_guarded_ = true;
  } else if (previous.pre_fault_model && has_model_features(*previous.pre_fault_model, columns) &&
             !find_type_change(*previous.pre_fault_model, columns)) {
    pre_fault_model_ = previous.pre_fault_model;
  }
}

void ModelUpdater::set_mode(Mode mode, std::string_view reason) {
  mode_ = mode;
  outcome_.reason = reason;
}

void ModelUpdater::set_change(SourceChange change) {
  change_ = std::move(change);
  is_guarded_ = true;
  baseline_.features = change_.features;
  const GuardFindings& findings = change_.findings;
  // Only the baseline of a run that goes ahead is stored. A fault may be gone again before the next fit.
  baseline_.requires_rescaling &= std::ranges::any_of(change_.features, &FeatureBaseline::fault_rank);
  baseline_.requires_rescaling |=
      findings.has_fault() || (policy_.max_moved >= 1 && findings.row_count >= kMinReliableRowCount &&
                               compute_moved_fraction(findings) > kDefaultMaxMoved);
  if (mode_ == Mode::keep) return;
  // A feature that was constant may vary again with another fault, which the last model cannot detect.
  if (findings.has_fault() || (pre_fault_model_ && change_.has_restored_feature) ||
      (baseline_.requires_rescaling && std::ranges::any_of(change_.features, &FeatureBaseline::fault_rank)))
    pre_fault_run_ = pre_fault_model_ ? baseline_.pre_fault_run : policy_.last_run_number;
  const size_t selection_row_count = baseline_.selection_row_count;
  if (findings.find_violation(policy_.max_moved)) {
    set_mode(Mode::keep, findings.has_fault()
                             ? "kept the model: a feature has changed abruptly"
                             : concat("kept the model: ", format_percent(compute_moved_fraction(findings), 1),
                                      " of the rows move without a new fit"));
    outcome_.is_incomplete = true;
  } else if (change_.is_fault_reverted) {
    revert_fault();
  } else if (change_.has_restored_feature) {
    set_mode(Mode::select, "replaced the model: a feature that was constant now varies");
  } else if (baseline_.requires_rescaling) {
    set_mode(Mode::rescale, "replaced the model and its scales: the rows have changed abruptly");
  } else if (change_.has_replaced_category) {
    set_mode(Mode::keep, "kept the model for this run: an unseen category has replaced a known one");
    outcome_.is_incomplete = true;
  } else if (selection_row_count > 0 && selection_row_count < kMinReliableRowCount &&
             findings.row_count >= kOutgrowthFactor * selection_row_count) {
    set_mode(Mode::select, concat("replaced the model: its parameters were selected on only ",
                                  format_count(selection_row_count, "row")));
    is_guarded_ = false;
  }
}

bool ModelUpdater::requires_all_rows() const {
  return last_model_->get_spec().get_method().get_cluster_constraints() != nullptr;
}

void ModelUpdater::restart_from_seeds() {
  if (mode_ != Mode::compare && mode_ != Mode::rescale) return;
  set_mode(Mode::select, "replaced the model: the seed labels have changed");
  is_guarded_ = false;
}

// The last model was fitted on faulty rows, so matching a new fit to it would misplace numbers and names.
void ModelUpdater::revert_fault() {
  const bool has_state = pre_fault_model_->has_state();
  set_mode(has_state ? Mode::restore : Mode::replace,
           concat(has_state ? "restored" : "refitted", " the model of run ", baseline_.pre_fault_run,
                  ": the fault that was accepted after it is gone"));
  last_model_ = pre_fault_model_;
  pre_fault_run_ = 0;
  fit_baseline_ = RunBaseline::parse(previous_.pre_fault_baseline);
  fit_baseline_.requires_rescaling = false;
  // The next run must compare the restored model with a new fit, even on the same rows.
  outcome_.is_incomplete = has_state;
}

std::shared_ptr<const MethodSpec> ModelUpdater::make_fit_spec() const {
  if (!last_model_) return policy_.method_spec;
  return std::make_shared<const MethodSpec>(
      mode_ == Mode::select ? *policy_.method_spec : last_model_->get_spec(), last_model_);
}

PreprocessingOptions ModelUpdater::make_preprocessing_options() const {
  PreprocessingOptions options = make_fit_spec()->get_preprocessing_options();
  if (mode_ == Mode::select) return options;
  if (const ReducedState* reduced = last_model_->get_state().get_reduced_state()) {
    options.reduction = reduced->get_reduction().get_mode();
    if (!options.reduced_dims && mode_ != Mode::rescale)
      options.reduced_dims = reduced->get_reduction().get_encoding().dims();
  } else if (last_model_->has_state()) {
    options.reduction = ReductionMode::none;
  }
  options.adjust_feature_options = [this, adjust_for_method = std::move(options.adjust_feature_options)](
                                       const FeatureTable& table, const TableStatistics& statistics,
                                       std::span<FeatureOptions> entries) {
    if (adjust_for_method) adjust_for_method(table, statistics, entries);
    const std::vector<Feature>& features = last_model_->get_encoding().get_features();
    const bool has_active_feature = !last_model_->get_encoding().get_active_features().empty();
    for (size_t f = 0; f < std::min(entries.size(), features.size()); ++f) {
      const Feature& feature = features[f];
      if (feature.factor == 0) {
        // Standardization would turn the first row that differs into an extreme one.
        if (mode_ == Mode::compare && has_active_feature &&
            !std::ranges::binary_search(change_.activated_features, f))
          entries[f].weight = 0;
      } else if (feature.is_categorical() == entries[f].is_categorical) {
        if (!feature.is_categorical() && !entries[f].transform)
          entries[f].transform = feature.transform.get_kind();
        if (mode_ != Mode::rescale) entries[f].fitted_feature = &feature;
      }
    }
  };
  return options;
}

FitResult ModelUpdater::fit_dataset_for_mode(const Dataset& dataset, std::span<const int32_t> stored,
                                             std::span<const int32_t> predicted) {
  fit_baseline_ = baseline_;
  if (mode_ == Mode::compare) {
    // In a sample, the moves under the last model are unknown, and the two kinds of moves may add up.
    const double max_moved =
        policy_.max_moved -
        (stored.empty() && policy_.max_moved < 1 ? compute_moved_fraction(change_.findings) : 0);
    FitResult fit = select_fit(
        dataset,
        {*last_model_, predicted, stored, max_moved, !change_.activated_features.empty(), violation_},
        fit_baseline_, outcome_);
    if (!fit.state) baseline_ = fit_baseline_;
    fit_baseline_.pre_fault_run = 0;
    return fit;
  }
  const std::shared_ptr<const MethodSpec> spec = make_fit_spec();
  const Method& method = spec->get_method();
  const size_t last_count = last_model_ ? std::max<size_t>(1, last_model_->get_clusters().size()) : 0;
  FitResult fit = mode_ == Mode::replace ? fit_with_last_parameters(*last_model_, dataset, last_count)
                  : spec->get_previous_model()
                      ? fit_with_warm_start(*spec->get_previous_model(), method, dataset)
                      : fit_dataset(method, dataset);
  if (mode_ == Mode::rescale && method.requires_k_selection() &&
      fit.state->get_component_count() < last_count)
    fit = fit_with_last_parameters(*last_model_, dataset, last_count);
  fit_baseline_ = {};
  fit_baseline_.may_have_former_defaults =
      last_model_ && baseline_.may_have_former_defaults && is_same_method(*spec, last_model_->get_spec());
  fit_baseline_.selection_row_count = dataset.row_count;
  fit_baseline_.pre_fault_run = pre_fault_run_;
  record_selection(dataset, fit.selected_method ? spec->delegate_to(fit.selected_method->get_view()) : *spec,
                   fit, fit_baseline_);
  return fit;
}

UpdatedModel ModelUpdater::run_fit(FeatureTable rows, std::span<const int32_t> stored,
                                   std::span<const int32_t> predicted, NoticeCollector& notices) {
  const PreprocessingOptions preprocessing = make_preprocessing_options();
  const bool matches_stored = last_model_ && last_model_ == previous_.model;
  PipelineResult result = refit_predict(
      std::move(rows), make_fit_spec(), matches_stored ? stored : std::span<const int32_t>(), notices,
      {&preprocessing,
       [&](const Dataset& dataset) { return fit_dataset_for_mode(dataset, stored, predicted); }});
  // Assignments without a model are those of a source without usable rows.
  if (!result.model && result.assignments.row_count() > 0)
    outcome_.reason = concat(last_model_ ? "kept the model" : "fitted no model", ": no row can be fitted");
  return {std::move(result.model), extract_clusters(result.assignments), {}, outcome_.is_incomplete};
}

UpdatedModel ModelUpdater::fit_rows(FeatureTable rows, std::span<const int32_t> stored,
                                    std::span<const int32_t> predicted, NoticeCollector& notices) {
  if (mode_ != Mode::compare || requires_all_rows())
    return run_fit(std::move(rows), stored, predicted, notices);
  const Buffer<int32_t> sample_clusters =
      predicted.empty() ? predict_clusters(*last_model_, rows) : Buffer<int32_t>();
  if (predicted.empty()) predicted = sample_clusters;
  Buffer<uint32_t> extreme_rows = find_extreme_rows(*last_model_, rows, predicted);
  // A linked or labeled row must be fitted with the others.
  if (const PartialLabels* labels = rows.get_partial_labels().get()) {
    const auto removed =
        std::ranges::remove_if(extreme_rows, [&](size_t row) { return labels->is_set(row); });
    extreme_rows.resize(extreme_rows.size() - removed.size());
  }
  if (extreme_rows.empty()) return run_fit(std::move(rows), stored, predicted, notices);

  Buffer<uint32_t> ordinary_rows;
  for_each_index({0, rows.row_count()}, 2, [&](size_t row) {
    const size_t extreme_index = row - ordinary_rows.size();
    if (extreme_index == extreme_rows.size() || extreme_rows[extreme_index] != row)
      ordinary_rows.push_back(row);
  });
  const FeatureTable extreme_table = rows.select_rows(extreme_rows);
  rows = rows.select_rows(ordinary_rows);
  UpdatedModel updated = run_fit(std::move(rows), select_clusters(stored, ordinary_rows),
                                 select_clusters(predicted, ordinary_rows), notices);
  outcome_.reason += concat("; ", format_count(extreme_rows.size(), "extreme row"), " left out of the fit");
  if (!updated.model) return updated;
  updated.is_final = true;
  const Buffer<int32_t> ordinary_clusters =
      std::exchange(updated.clusters, Buffer<int32_t>(predicted.size()));
  parallel_for(ordinary_rows.size(), 2,
               [&](size_t i) { updated.clusters[ordinary_rows[i]] = ordinary_clusters[i]; });
  const Buffer<int32_t> extreme_clusters = predict_clusters(*updated.model, extreme_table);
  for_each_index({0, extreme_rows.size()}, 8,
                 [&](size_t i) { updated.clusters[extreme_rows[i]] = extreme_clusters[i]; });
  updated.excluded_sizes = compute_cluster_sizes(*updated.model, extreme_table, extreme_clusters);
  return updated;
}

void ModelUpdater::screen_sample(FeatureTable sample) {
  if (mode_ != Mode::compare || requires_all_rows()) return;
  const RunBaseline last_baseline = baseline_;
  NoticeCollector suppressed_notices;
  if (!fit_rows(std::move(sample), {}, {}, suppressed_notices).model && !outcome_.is_incomplete) {
    mode_ = Mode::keep;
    return;
  }
  baseline_ = last_baseline;
  outcome_ = {};
}

bool ModelUpdater::accept_moves(const GuardFindings& moves) {
  const double moved_fraction = compute_moved_fraction(moves);
  // The selection has estimated the moves on a sample.
  if (mode_ == Mode::compare && moved_fraction > policy_.max_moved && !outcome_.is_abrupt) {
    outcome_.reason = concat("kept the model: a better fit moves ", format_percent(moved_fraction, 1),
                             " of the rows, which exceeds max_moved");
    outcome_.is_incomplete = true;
    return false;
  }
  change_.findings.row_count = moves.row_count;
  change_.findings.moved_count = moves.moved_count;
  baseline_ = fit_baseline_;
  baseline_.features.clear();
  return true;
}

void ModelUpdater::complete_result(GroupRefreshResult& result, NoticeCollector& notices) {
  if (mode_ == Mode::compare && outcome_.is_incomplete && !result.is_refitted)
    notices.add(make_unused_model_notice(outcome_.reason));
  if (outcome_.is_incomplete) result.state.fingerprint.reset();
  baseline_.cluster_sizes = result.cluster_sizes;
  result.state.baseline = baseline_.serialize();
  result.reason = std::move(outcome_.reason);
  if (is_guarded_) result.findings = std::move(change_.findings);
}

Buffer<double> compute_cluster_sizes(const Model& model, const FeatureTable& rows,
                                     std::span<const int32_t> clusters) {
  Buffer<double> sizes(model.get_clusters().size(), 0.0);
  for_each_index({0, rows.row_count()}, 32, [&](size_t row) {
    if (const Cluster* cluster = model.find_cluster(clusters[row]))
      sizes[cluster - model.get_clusters().data()] += rows.get_weight(row);
  });
  return sizes;
}

}  // namespace pgc
