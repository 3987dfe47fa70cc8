#include "pg/refresh/run_history.h"

#include <map>

#include "pg/bridge/text.h"
#include "pg/types/model_datum.h"
#include "refresh/run_baseline.h"

namespace pgc::pg {
namespace {

using ObjectKind = Target::ObjectKind;

[[noreturn]] void throw_missing_model(const Target& target) {
  throw Error(
      ErrorCode::object_not_in_prerequisite_state,
      concat(target.get_display_name(ObjectKind::runs), " is missing the model of the previous run"),
      concat("Restore the last run, and use \"keep_runs\" to limit the history. ", target.get_reset_hint()));
}

Json parse_without_state(Datum model) {
  constexpr std::array<std::string_view, 1> kUnusedKeys{"state"};
  Json json(StoredValue(model, kUnusedKeys).get_view());
  json.set("state", Json());
  return json;
}

// An earlier model as the successor of `last_model`: it must not reuse the numbers that have been assigned
// since, nor bring back names that have been removed.
std::shared_ptr<Model> load_earlier_model(Datum datum, const Model& last_model) {
  Json json = parse_datum(datum);
  if (last_model.get_max_cluster_number() > 0)
    json.set("highest_number", last_model.get_max_cluster_number());
  auto model = std::make_shared<Model>(Model::load(json.get_view()));
  for (const std::vector<Cluster>* clusters : {&model->get_clusters(), &model->get_retired_clusters()})
    for_each_index({0, clusters->size()}, 256,
                   [&](size_t c) { model->rename_cluster((*clusters)[c].number, std::nullopt); });
  return model;
}

}  // namespace

RunHistory::RunHistory(const TargetSchema& schema, GroupIndex& groups) : schema_(schema), groups_(groups) {
  if (!schema.get_target().exists()) return;
  last_run_ = query_max_run();
  read_last_run();
  validate_clusters();
}

void RunHistory::require_latest_run() const {
  if (!schema_.get_target().exists() || !IsolationUsesXactSnapshot()) return;
  with_latest_snapshot([&] {
    if (query_max_run() == last_run_) return;
    throw Error(ErrorCode::serialization_failure,
                concat("could not serialize access due to a concurrent refresh of ",
                       schema_.get_target().get_display_name(ObjectKind::assignments)),
                "Retry the transaction.");
  });
}

int64_t RunHistory::query_max_run() const {
  int64_t max_run = 0;
  for_each_row(
      concat("SELECT pg_catalog.max(run)::bigint FROM ",
             schema_.get_target().get_qualified_name(ObjectKind::runs)),
      [&](const Datum* values, const bool* nulls) { max_run = nulls[0] ? 0 : DatumGetInt64(values[0]); });
  return max_run;
}

void RunHistory::read_last_run() {
  enum RunColumn : uint8_t {
    kGroupNumber,
    kRows,
    kRowsSkipped,
    kMinNonNull,
    kFingerprint,
    kQuality,
    kHasModel,
    kStartTime,
    kFirstGroup
  };
  const std::string query =
      concat("SELECT ", get_group_number_column(),
             ", rows::bigint, rows_skipped::bigint, least_filled::bigint, fingerprint::bigint, "
             "quality::double precision, model IS NOT NULL, started_at::timestamp with time zone, ",
             format_cast_prefix(schema_.get_metadata_group_columns()), "1 FROM ",
             schema_.get_target().get_qualified_name(ObjectKind::runs), " WHERE run", kEquals, last_run_,
             " ORDER BY 1");
  for_each_row(query, [&](const Datum* values, const bool* nulls) {
    const auto get_count = [&](RunColumn column) {
      return nulls[column] ? 0 : std::max<int64_t>(0, DatumGetInt64(values[column]));
    };
    const uint32_t group = groups_.get_group_id(values + kFirstGroup, nulls + kFirstGroup);
    memory_.add_bytes(2 * sizeof(PreviousGroupState));
    previous_groups_.resize(std::max<size_t>(previous_groups_.size(), group + 1));
    PreviousGroupState& previous = previous_groups_[group];
    previous.group_number = DatumGetInt32(values[kGroupNumber]);
    previous.usable_count = std::max<int64_t>(0, get_count(kRows) - get_count(kRowsSkipped));
    previous.has_model = DatumGetBool(values[kHasModel]);
    if (!nulls[kFingerprint]) previous.state.fingerprint = DatumGetUInt64(values[kFingerprint]);
    if (!nulls[kQuality]) previous.state.mean_silhouette = DatumGetFloat8(values[kQuality]);
    if (!nulls[kStartTime]) last_start_time_ = DatumGetTimestampTz(values[kStartTime]);
    previous_counts_ = {previous_counts_.usable_count + previous.usable_count,
                        static_cast<size_t>(get_count(kMinNonNull))};
    max_group_number_ = std::max(max_group_number_, previous.group_number);
  });
}

void RunHistory::validate_clusters() {
  const size_t number_column = schema_.get_group_columns().size();
  for_each_row(
      concat("SELECT ", format_cast_prefix(schema_.get_metadata_group_columns()), get_group_number_column(),
             " FROM ", schema_.get_target().get_qualified_name(ObjectKind::clusters)),
      [&](const Datum* values, const bool* nulls) {
        const uint32_t group = groups_.get_group_id(values, nulls);
        max_group_number_ = std::max(max_group_number_, DatumGetInt32(values[number_column]));
        // Renumbering from 1 would attach the old names to other clusters. A group may be absent from the
        // last run altogether, though.
        if (group < previous_groups_.size() ? !previous_groups_[group].has_model : last_run_ == 0)
          throw_missing_model(schema_.get_target());
      });
}

IndexRange RunHistory::clamp_range(IndexRange groups) const {
  return {std::min(groups.begin, previous_groups_.size()), std::min(groups.end, previous_groups_.size())};
}

std::string RunHistory::format_range_condition(IndexRange groups) const {
  if (!schema_.is_grouped() || groups.size() == previous_groups_.size()) return "true";
  return concat("group_number OPERATOR(pg_catalog.>=) ", get_group_number(groups.begin),
                " AND group_number OPERATOR(pg_catalog.<=) ", get_group_number(groups.end - 1));
}

void RunHistory::for_each_model(IndexRange groups,
                                const std::function<void(size_t, Datum, NullableDatum)>& callback) const {
  const Target& target = schema_.get_target();
  const std::string query =
      concat("SELECT model::cluster.model, ",
             target.needs_migration(ObjectKind::runs) ? "NULL" : schema_.get_added_columns().baseline,
             "::pg_catalog.text, ", format_cast_prefix(schema_.get_metadata_group_columns()), "1 FROM ",
             target.get_qualified_name(ObjectKind::runs), " WHERE run", kEquals, last_run_, " AND ",
             format_range_condition(groups));
  for_each_row(query, [&](const Datum* values, const bool* nulls) {
    const uint32_t group = groups_.get_group_id(values + 2, nulls + 2);
    if (!nulls[0] && group >= groups.begin && group < groups.end)
      callback(group, values[0], {values[1], nulls[1]});
  });
}

void RunHistory::set_model(size_t group, Model model) {
  previous_groups_[group].state.model = previous_groups_[group].model =
      std::make_shared<Model>(std::move(model));
}

void RunHistory::load_models(IndexRange groups) {
  groups = clamp_range(groups);
  if (std::ranges::none_of(
          std::span(previous_groups_).subspan(groups.begin, groups.size()),
          [](const PreviousGroupState& previous) { return previous.has_model && !previous.model; }))
    return;
  for_each_model(groups, [&](size_t group, Datum model, NullableDatum baseline) {
    PreviousGroupState& previous = previous_groups_[group];
    if (previous.model) return;
    if (!baseline.isnull) previous.state.baseline = get_text(baseline.value);
    if (omits_training_rows_) {
      set_model(group, Model::load(parse_without_state(model).get_view()));
      previous.stores_training_rows =
          previous.model->get_spec().get_method().get_capabilities().stores_training_rows;
      if (previous.stores_training_rows) return;
    }
    set_model(group, load_model(model));
    previous.stores_training_rows = previous.model->stores_training_rows();
  });
  load_pre_fault_models(groups);
  read_cluster_names(groups);
}

void RunHistory::load_pre_fault_models(IndexRange groups) {
  // The groups of each run, by group number.
  std::map<int64_t, std::map<int32_t, PreviousGroupState*>> runs;
  for_each_index(groups, 4096, [&](size_t group) {
    PreviousGroupState& previous = previous_groups_[group];
    if (!previous.model || previous.pre_fault_model) return;
    if (const int64_t run = RunBaseline::parse(previous.state.baseline).pre_fault_run; run > 0)
      runs[run][previous.group_number] = &previous;
  });
  for (const auto& [run, states] : runs) {
    std::string group_numbers;
    for (const auto& entry : states) append_list_item(group_numbers, entry.first);
    for_each_row(concat("SELECT ", get_group_number_column(), ", model::cluster.model, ",
                        schema_.get_added_columns().baseline, "::pg_catalog.text FROM ",
                        schema_.get_target().get_qualified_name(ObjectKind::runs), " WHERE run", kEquals, run,
                        " AND model IS NOT NULL AND ", get_group_number_column(), kEquals, "ANY ('{",
                        group_numbers, "}'::integer[])"),
                 [&](const Datum* values, const bool* nulls) {
                   PreviousGroupState& previous = *states.at(DatumGetInt32(values[0]));
                   previous.state.pre_fault_model = previous.pre_fault_model =
                       load_earlier_model(values[1], *previous.model);
                   if (!nulls[2]) previous.state.pre_fault_baseline = get_text(values[2]);
                 });
  }
}

void RunHistory::release_models(IndexRange groups) {
  groups = clamp_range(groups);
  for (PreviousGroupState& previous : std::span(previous_groups_).subspan(groups.begin, groups.size())) {
    previous.state.model = previous.model = nullptr;
    previous.state.pre_fault_model = previous.pre_fault_model = nullptr;
    std::string().swap(previous.state.baseline);
    std::string().swap(previous.state.pre_fault_baseline);
  }
}

void RunHistory::omit_training_rows() {
  release_models({0, previous_groups_.size()});
  omits_training_rows_ = true;
}

void RunHistory::finish_groups(IndexRange groups, std::span<GroupRefreshResult> results) {
  groups = clamp_range(groups);
  release_models(groups);
  // A model that has labeled rows holds a search tree, which would add to the memory of its serialization.
  const auto has_search_tree = [](const GroupRefreshResult& result) {
    return !result.is_refitted && result.state.model && result.state.model->stores_training_rows();
  };
  if (groups.size() == 0 || (!omits_training_rows_ && std::ranges::none_of(results, has_search_tree))) return;
  for_each_model(groups, [&](size_t group, Datum model, NullableDatum /*baseline*/) {
    GroupRefreshResult& result = results[group - groups.begin];
    if (result.is_refitted) return;
    result.state.model = nullptr;
    set_model(group, load_model(model));
    result.state.model = previous_groups_[group].model;
  });
  read_cluster_names(groups);
  release_models(groups);
}

void RunHistory::for_each_stripped_model(const std::function<void(size_t, const Json&)>& callback) const {
  if (!has_training_row_models()) return;
  for_each_model({0, previous_groups_.size()}, [&](size_t group, Datum model, NullableDatum /*baseline*/) {
    if (previous_groups_[group].stores_training_rows) callback(group, parse_without_state(model));
  });
}

void RunHistory::read_cluster_names(IndexRange groups) {
  const std::string query = concat("SELECT ", format_cast_prefix(schema_.get_metadata_group_columns()),
                                   "cluster::integer, name::pg_catalog.text FROM ",
                                   schema_.get_target().get_qualified_name(ObjectKind::clusters), " WHERE ",
                                   format_range_condition(groups));
  const size_t cluster_column = schema_.get_group_columns().size();
  for_each_row(query, [&](const Datum* values, const bool* nulls) {
    const uint32_t group = groups_.get_group_id(values, nulls);
    if (group >= previous_groups_.size() || nulls[cluster_column]) return;
    const int32_t number = DatumGetInt32(values[cluster_column]);
    for (Model* model :
         {previous_groups_[group].model.get(), previous_groups_[group].pre_fault_model.get()}) {
      if (model == nullptr ||
          (model->find_cluster(number) == nullptr &&
           !std::ranges::contains(model->get_retired_clusters(), number, &Cluster::number)))
        continue;
      model->rename_cluster(number, nulls[cluster_column + 1]
                                        ? std::nullopt
                                        : std::optional(get_text(values[cluster_column + 1])));
    }
  });
}

std::optional<size_t> RunHistory::find_largest_group() const {
  const auto largest = std::ranges::max_element(previous_groups_, {}, [](const PreviousGroupState& previous) {
    return std::pair(previous.has_model, previous.usable_count);
  });
  if (largest == previous_groups_.end() || !largest->has_model) return std::nullopt;
  return largest - previous_groups_.begin();
}

int32_t RunHistory::get_group_number(size_t group) const {
  return group < previous_groups_.size()
             ? previous_groups_[group].group_number
             : static_cast<int32_t>(max_group_number_ + 1 + (group - previous_groups_.size()));
}

}  // namespace pgc::pg
