#include "pg/input/fit_source.h"

#include "model/default_metric.h"
#include "multipass/memory_plan.h"
#include "pg/input/partial_label_reader.h"
#include "pg/input/precomputed_source.h"
#include "pg/multipass/sql_pass_executor.h"
#include "pipeline/precomputed.h"
#include "preprocessing/feature_checks.h"

namespace pgc::pg {
namespace {

SourceFit fit_precomputed_source(const Arguments& arguments,
                                 const std::shared_ptr<const MethodSpec>& method_spec, OutputLevel detail,
                                 NoticeCollector& notices) {
  const PairOutput output = detail != OutputLevel::none && can_assign_components(*method_spec)
                                ? PairOutput::components
                                : PairOutput::matrix;
  PrecomputedSource source =
      read_precomputed_source(arguments, method_spec->get_preprocessing_options().requirements, output);
  if (detail != OutputLevel::none) {
    Assignments assignments =
        source.distances
            ? assign_precomputed(std::move(source.distances), source.group_starts, method_spec, notices)
            : assign_components(source.components, source.group_starts, method_spec, notices);
    return {.assignments = std::move(assignments),
            .keys = source.keys->make_key_store(get_key_type(arguments))};
  }
  if (source.distances->get_item_count() == 0) return {};
  return {.model = fit_precomputed(source.distances, method_spec, notices)};
}

SourceFit fit_source_in_memory(const BoundSource& source,
                               const std::shared_ptr<const MethodSpec>& method_spec, OutputLevel detail,
                               NoticeCollector& notices) {
  SourceRows rows = source.read_all(
      nullptr, {.preprocessing = &method_spec->get_preprocessing_options(), .allows_float32 = true});
  if (rows.groups) {
    validate_feature_columns(rows.table, method_spec->get_preprocessing_options());
    return {.assignments = fit_predict_groups(rows.table, rows.groups->get_row_group_ids(),
                                              rows.groups->group_count(), method_spec, detail, notices),
            .keys = std::move(rows.keys)};
  }
  PipelineResult result = fit_predict(std::move(rows.table), method_spec, detail, notices);
  return {.model = std::move(result.model),
          .assignments = std::move(result.assignments),
          .keys = std::move(rows.keys)};
}

}  // namespace

Json SourceFit::save_model() const {
  const Model& fitted_model = model.value();
  return fitted_model.get_spec().get_preprocessing_options().metric == Metric::precomputed
             ? fitted_model.save_without_state()
             : fitted_model.save();
}

SourceFit fit_source(const Arguments& arguments, const std::shared_ptr<const MethodSpec>& method_spec,
                     OutputLevel detail, NoticeCollector& notices) {
  validate_partial_labels(arguments, *method_spec);
  if (method_spec->get_preprocessing_options().metric == Metric::precomputed)
    return fit_precomputed_source(arguments, method_spec, detail, notices);
  auto source = std::make_unique<const BoundSource>(arguments, &method_spec->get_preprocessing_options());
  SourceFit fit = fit_source(source->get_source(), source->get_roles(), method_spec, notices,
                             [&] { return fit_source_in_memory(*source, method_spec, detail, notices); });
  if (fit.path != ExecutionPath::memory) fit.source = std::move(source);
  return fit;
}

SourceFit fit_source(const Source& source, const ColumnRoles& roles,
                     const std::shared_ptr<const MethodSpec>& method_spec, NoticeCollector& notices,
                     const std::function<SourceFit()>& fit_in_memory,
                     const std::function<void(PassExecutor&)>& fit_out_of_core) {
  if (roles.has_partial_labels() && roles.groups.empty()) return run_without_fallback(fit_in_memory);
  // UMAP requires the neighbors of every row, and a sparse feature all terms.
  if (method_spec->get_method().get_distributed_iteration() == nullptr || !roles.groups.empty() ||
      method_spec->get_preprocessing_options().reduction == ReductionMode::umap ||
      std::ranges::any_of(roles.features, is_sparse_type, &Attribute::type))
    return fit_in_memory();
  std::optional<SqlPassExecutor> executor;
  if (const std::vector<Oid> relations = list_distributed_relations(source); !relations.empty())
    executor.emplace(source, roles, method_spec->get_preprocessing_options()).use_shards(relations, notices);
  if (!executor || !executor->is_sharded()) {
    const NoticeCollector initial_notices = notices;
    try {
      return fit_in_memory();
    } catch (const Error& error) {
      if (error.get_code() != ErrorCode::out_of_memory) throw;
      notices = initial_notices;
      if (!executor) executor.emplace(source, roles, method_spec->get_preprocessing_options());
      // Rows with many features can exceed the budget even if they are fewer than a sample, so the error
      // states both requirements.
      if (const MemoryPlan plan(*method_spec,
                                fit_out_of_core ? executor->make_table() : executor->make_compact_table());
          !plan.is_feasible())
        throw make_multipass_memory_error(error, plan.format_requirement());
    }
  }
  if (fit_out_of_core) fit_out_of_core(*executor);
  const auto resolved_spec = resolve_default_metric(method_spec, executor->make_table());
  return {.path = executor->is_sharded() ? ExecutionPath::sharded : ExecutionPath::streamed,
          .model = fit_out_of_core ? std::nullopt : fit_multipass(*executor, resolved_spec, notices)};
}

}  // namespace pgc::pg
