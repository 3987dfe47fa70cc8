// cluster.refresh: locks the target, reads the last run, the target and the source, updates the models, and
// writes the differences. It is one statement, so a run is atomic for other sessions.
#include "pg/bridge/result_set.h"
#include "pg/bridge/settings.h"
#include "pg/bridge/text.h"
#include "pg/input/pair_columns.h"
#include "pg/input/partial_label_reader.h"
#include "pg/input/source_argument.h"
#include "pg/input/source_srid.h"
#include "pg/refresh/assignment_history.h"
#include "pg/refresh/privileges.h"
#include "pg/refresh/refresh_executor.h"
#include "pg/types/model_datum.h"

namespace pgc::pg {
namespace {

// Until ALTER EXTENSION UPDATE, this is the last column of the result.
constexpr int kModelColumnIndex = 10;

struct RefreshCall {
  FunctionCallInfo fcinfo;
  const Arguments& arguments;
  // Null if the rows are only to be scored.
  std::shared_ptr<const MethodSpec> method_spec;
  bool is_dry_run;
};

// The mean over all groups, weighted by their usable row counts.
double compute_mean_quality(const RefreshRun& run) {
  double sum = 0;
  double total_usable_count = 0;
  for (size_t group = 0; group < run.groups.size(); ++group) {
    const double quality = run.groups[group].mean_silhouette;
    if (run.groups.size() == 1) return quality;
    if (std::isnan(quality)) continue;
    const auto usable_count = static_cast<double>(run.change_counts.get_group_counts(group).row_count -
                                                  run.change_counts.get_group_counts(group).skipped_count);
    sum += usable_count * quality;
    total_usable_count += usable_count;
  }
  return sum / total_usable_count;
}

std::string format_reason(const RefreshRun& run, const TargetSchema& schema) {
  if (run.violation)
    return concat(run.violation->text, run.violation->detail.empty() ? "" : ". ", run.violation->detail);
  if (!schema.is_grouped()) return run.reason;
  return concat("new model for ", std::ranges::count(run.groups, true, &GroupSummary::is_refitted), " of ",
                format_count(std::ranges::count(run.groups, true, &GroupSummary::has_model), "group"));
}

void add_run_result(const RefreshRun& run, const TargetSchema& schema, ResultSet& result) {
  const ChangeCounts::Counts& counts = run.change_counts.get_total_counts();
  const Datum model = run.model ? make_datum(run.model->save()) : 0;
  const std::string reason = format_reason(run, schema);
  result.add_rows(1, 0, [&](size_t, TupleBuilder& row) {
    row.add_bigint(run.number)
        .add_datum(TimestampTzGetDatum(run.started_at))
        .add_datum(make_interval_datum(run.duration_microseconds));
    for (const size_t count : {counts.row_count, counts.skipped_count, counts.moved_count, counts.added_count,
                               counts.removed_count})
      row.add_bigint(static_cast<int64_t>(count));
    row.add_boolean(std::ranges::any_of(run.groups, &GroupSummary::is_refitted))
        .add_float8(compute_mean_quality(run));
    row.add_datum(model, !run.model);
    if (result.get_tuple_descriptor()->natts == kModelColumnIndex + 1) return;
    row.add_datum(make_text_datum(reason), reason.empty()).add_boolean(run.violation.has_value());
  });
}

// Whether the source has pairs. A target cannot change that, since its key and models depend on it.
bool is_precomputed_run(const RefreshCall& call, const Target& target, const TargetSettings& previous) {
  const bool is_precomputed =
      call.method_spec && call.method_spec->get_preprocessing_options().metric == Metric::precomputed;
  if (previous.features.empty() || is_precomputed == previous.is_precomputed) return is_precomputed;
  throw Error(ErrorCode::invalid_parameter,
              concat("cannot refresh ", target.get_display_name(Target::ObjectKind::assignments),
                     !call.method_spec ? " with refit => false"
                     : is_precomputed  ? " with metric 'precomputed'"
                                       : " without metric 'precomputed'"),
              call.method_spec ? "Use another \"target\"." : "Pass the method, and omit \"refit\".",
              previous.is_precomputed ? "The target was created from precomputed distances."
                                      : "The target was created from features.");
}

// An item may occur in several groups, so those are part of its key.
std::vector<Attribute> make_item_key(const ColumnRoles& roles, const std::vector<Attribute>& pair_columns) {
  std::vector<Attribute> key = roles.groups;
  key.push_back(get_item_attribute(pair_columns));
  key.back().name = "id";
  return key;
}

void write_run(const TargetSchema& schema, const Source& source, const TargetSettings& settings,
               RefreshRun& run, RunWriter& writer) {
  schema.create_indexes_and_view();
  schema.migrate_tables();
  if (std::ranges::any_of(run.groups, &GroupSummary::stores_training_rows))
    restrict_model_column(schema.get_target(), source);
  writer.write_clusters();
  run.duration_microseconds = std::max<int64_t>(0, GetCurrentTimestamp() - run.started_at);
  writer.write_run(run, settings);
}

void refresh_target(const Target& target, const RefreshCall& call, ResultSet& result) {
  const TimestampTz start_time = GetCurrentTimestamp();
  const TargetSettings previous = TargetSettings::read(target);
  TargetSettings settings = previous;
  settings.apply_options(call.arguments);
  settings.is_precomputed = is_precomputed_run(call, target, previous);

  const Source source = analyze_source(call.arguments);
  const Arguments arguments(complete_arguments(call.fcinfo, target, previous, source));
  const ColumnRoles roles(
      source, arguments,
      settings.is_precomputed ? ColumnRoles::KeyMode::none : ColumnRoles::KeyMode::any_columns,
      call.method_spec ? &call.method_spec->get_preprocessing_options() : nullptr);
  const std::vector<Attribute> pair_columns =
      settings.is_precomputed
          ? select_pair_columns(source, arguments, roles,
                                call.method_spec->get_preprocessing_options().requirements)
          : std::vector<Attribute>();
  if (!settings.is_precomputed) reject_nodes(arguments);
  const std::optional<NodeSource> nodes = analyze_nodes(arguments, roles, pair_columns);
  if (call.method_spec) validate_partial_labels(arguments, *call.method_spec);
  settings.apply_role_columns(arguments);
  if (call.method_spec)
    settings.apply_columns(call.arguments, source, settings.is_precomputed ? pair_columns : roles.features);

  const TargetSchema schema(
      target, settings.is_precomputed ? make_item_key(roles, pair_columns) : roles.get_key_columns(),
      roles.groups);
  if (target.exists()) schema.validate_tables();
  if (settings.has_history) validate_history_table(schema);
  if (!target.exists() && !call.is_dry_run) schema.create_tables();

  GroupIndex groups(schema.get_group_columns());
  RunHistory history(schema, groups);
  if (!call.is_dry_run) history.require_latest_run();
  if (!call.method_spec && !history.find_largest_group()) {
    throw Error(ErrorCode::object_not_in_prerequisite_state,
                concat("cannot refresh ", target.get_display_name(Target::ObjectKind::assignments),
                       " with refit => false because it has no model"),
                "Run once with refit => true.");
  }
  // The intervals of the history table require increasing times, even if the clock has been set back.
  RefreshRun run{.number = history.get_last_run_number() + 1,
                 .started_at = std::max(start_time, history.get_last_start_time() + 1)};
  const bool had_history = previous.has_history && target.has_history();
  std::optional<RunWriter> writer;
  if (!call.is_dry_run)
    writer.emplace(schema, groups, history,
                   TupleDescAttr(result.get_tuple_descriptor(), kModelColumnIndex)->atttypid);
  using Destination = AssignmentDiff::Destination;
  execute_refresh(
      {.policy = {call.method_spec ? resolve_source_metric(call.method_spec, source, roles) : nullptr,
                  settings.max_moved, previous.is_recorded && !settings.has_same_role_columns(previous),
                  history.get_last_run_number()},
       .max_loss = settings.max_loss,
       .destination = call.is_dry_run                       ? Destination::none
                      : had_history && settings.has_history ? Destination::assignments_and_history
                                                            : Destination::assignments,
       .source = source,
       .roles = roles,
       .pair_columns = pair_columns,
       .nodes = nodes,
       .schema = schema,
       .history = history,
       .groups = groups,
       .writer = writer ? &*writer : nullptr},
      run);
  if (writer) {
    if (settings.has_history != had_history)
      had_history ? stop_history(schema, run.started_at) : start_history(schema, run.started_at);
    write_run(schema, source, settings, run, *writer);
  } else {
    run.duration_microseconds = GetCurrentTimestamp() - start_time;
  }
  send_settings_notices(call.arguments, target, previous, settings, roles);
  add_run_result(run, schema, result);
}

}  // namespace

PGC_SQL_FUNCTION(refresh) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  RefreshCall call{
      fcinfo, arguments, nullptr,
      arguments.get_type("dry_run") != InvalidOid && DatumGetBool(arguments.get_required("dry_run"))};
  if (DatumGetBool(arguments.get_required("refit")))
    call.method_spec = require_method(MethodOrModel(arguments.get_required("method")));
  if (!call.is_dry_run) call_postgres([] { PreventCommandIfReadOnly("cluster.refresh()"); });
  const ExecutionContext context = create_execution_context();
  with_spi([&] {
    const Target target(arguments.get_required("target"),
                        call.is_dry_run ? Target::AccessMode::dry_run : Target::AccessMode::write);
    // The statement's snapshot predates any concurrent run whose lock it waited for.
    with_fresh_snapshot([&] { refresh_target(target, call, result); });
  });
  return 0;
}

}  // namespace pgc::pg
