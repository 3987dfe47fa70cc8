// cluster.profile and cluster.rules.
#include "report/profile.h"

#include "pg/bridge/result_set.h"
#include "pg/bridge/text.h"
#include "pg/input/common_arguments.h"
#include "pg/input/scored_source.h"

namespace pgc::pg {
namespace {

// Empty unless `feature` is categorical.
Buffer<char> format_frequencies_json(const Feature& feature, const report::FeatureProfile& profile,
                                     IndexRange range) {
  if (!feature.is_categorical()) return {};
  Json frequencies = Json::make_object();
  for (size_t i = range.begin; i < range.end; ++i)
    frequencies.set(feature.levels->format_label(profile.fractions[i].level), profile.fractions[i].fraction);
  return frequencies.serialize();
}

void add_jsonb_column(TupleBuilder& row, const Buffer<char>& text) {
  text.empty() ? row.add_null()
               : row.add_datum(DirectFunctionCall1(
                     jsonb_in, CStringGetDatum(convert_from_utf8({text.data(), text.size()}))));
}

void add_summary_columns(TupleBuilder& row, const report::DescriptiveStatistics& summary) {
  row.add_float8(summary.mean).add_float8(summary.stddev);
  for (const double quartile : summary.quartiles) row.add_float8(quartile);
}

void add_name_column(TupleBuilder& row, const report::ClusteredRows& clustered_rows, size_t cluster_index) {
  const std::string* name = clustered_rows.find_name(cluster_index);
  name != nullptr ? row.add_text(*name) : row.add_null();
}

struct ProfileEntry {
  const report::Profile& profile;
  size_t feature_index;
  bool is_feature;
  report::ClusterTotal total = {};
};

void add_profile_row(ResultSet& result, const ProfileEntry& entry, size_t cluster_index, int32_t rank) {
  const report::Profile& profile = entry.profile;
  const size_t feature_index = entry.feature_index;
  const report::ClusteredRows& clustered_rows = profile.get_clustered_rows();
  const Feature& feature = clustered_rows.get_features()[feature_index];
  const report::FeatureProfile& feature_profile = profile.get_feature(feature_index);
  const report::ClusterFeatureProfile& cluster_profile = feature_profile.clusters[cluster_index];
  const std::string summary = profile.describe_feature(cluster_index, feature_index);
  const std::string category = cluster_profile.top_lift_level
                                   ? feature.levels->format_label(cluster_profile.top_lift_level->level)
                                   : "";
  const Buffer<char> frequencies =
      format_frequencies_json(feature, feature_profile, cluster_profile.fraction_range);
  const Buffer<char> overall_frequencies =
      format_frequencies_json(feature, feature_profile, feature_profile.overall_fraction_range);
  result.add_rows(1, 0, [&](size_t, TupleBuilder& row) {
    row.add_integer(clustered_rows.get_cluster_number(cluster_index))
        .add_integer(rank)
        .add_text(feature.name)
        .add_text(summary);
    row.add_float8(cluster_profile.difference).add_float8(cluster_profile.statistics.weight);
    add_summary_columns(row, cluster_profile.statistics);
    add_summary_columns(row, feature_profile.overall);
    cluster_profile.top_lift_level
        ? row.add_text(category)
              .add_float8(cluster_profile.top_lift_level->fraction)
              .add_float8(feature_profile.overall_fractions[cluster_profile.top_lift_level->level])
        : row.add_null().add_null().add_null();
    add_jsonb_column(row, frequencies);
    add_jsonb_column(row, overall_frequencies);
    add_name_column(row, clustered_rows, cluster_index);
    row.add_boolean(entry.is_feature).add_float8(entry.total.sum).add_float8(entry.total.fraction);
  });
}

// An outcome that is also a feature has only the feature's row.
void add_cluster_profile(ResultSet& result, const report::Profile& profile, const report::Outcomes* outcomes,
                         size_t cluster_index) {
  Buffer<bool> is_listed(outcomes != nullptr ? outcomes->size() : 0, false);
  int32_t rank = 0;
  for (const uint32_t feature_index : profile.rank_cluster_features(cluster_index)) {
    check_for_interrupts();
    ProfileEntry entry{profile, feature_index, true};
    const std::string& name = profile.get_clustered_rows().get_features()[feature_index].name;
    if (const auto outcome_index = outcomes != nullptr ? outcomes->find_column(name) : std::nullopt) {
      is_listed[*outcome_index] = true;
      entry.total = outcomes->get_total(*outcome_index, cluster_index);
    }
    add_profile_row(result, entry, cluster_index, ++rank);
  }
  if (outcomes == nullptr) return;
  for (const uint32_t index : outcomes->get_profile().rank_cluster_features(cluster_index)) {
    check_for_interrupts();
    if (is_listed[index]) continue;
    add_profile_row(result,
                    {outcomes->get_profile(), index, false, outcomes->get_total(index, cluster_index)},
                    cluster_index, ++rank);
  }
}

}  // namespace

PGC_SQL_FUNCTION(profile) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const ExecutionContext context = create_execution_context();
  const ScoredSource source(arguments);
  const report::Profile profile(source.get_clustered_rows());
  for (const uint32_t cluster_index : source.get_clustered_rows().get_nonempty_clusters())
    add_cluster_profile(result, profile, source.find_outcomes(), cluster_index);
  return 0;
}

PGC_SQL_FUNCTION(rules) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const size_t max_conditions = get_count_argument(arguments, "max_features", 1, 10);
  const ExecutionContext context = create_execution_context();
  const ScoredSource source(arguments, ScoredSource::Purpose::rules);
  const report::ClusteredRows& clustered_rows = source.get_clustered_rows();
  const std::vector<report::ClusterRule> rules = report::find_rules(clustered_rows, max_conditions);
  const report::ClauseWriter writer(clustered_rows, source.get_dialect(), rules);
  for (const report::ClusterRule& rule : rules) {
    check_for_interrupts();
    const std::string clause = writer.format_rule(rule);
    result.add_rows(1, 0, [&](size_t, TupleBuilder& row) {
      row.add_integer(clustered_rows.get_cluster_number(rule.cluster_index))
          .add_text(clause)
          .add_float8(rule.precision)
          .add_float8(rule.recall);
      row.add_float8(clustered_rows.get_members().get_weight(rule.cluster_index));
      add_name_column(row, clustered_rows, rule.cluster_index);
    });
  }
  return 0;
}

}  // namespace pgc::pg
