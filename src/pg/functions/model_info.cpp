// cluster.info, cluster.clusters and cluster.centers.
#include "model/center_statistic.h"
#include "model/column_decisions.h"
#include "pg/bridge/result_set.h"
#include "pg/bridge/text.h"
#include "pg/input/numeric_converter.h"
#include "pg/types/model_datum.h"
#include "preprocessing/sparse/sparse_encoding.h"
#include "runtime/limits.h"

namespace pgc::pg {
namespace {

struct InfoFunctionCache {
  explicit InfoFunctionCache(FunctionCallInfo fcinfo) : descriptor(get_result_descriptor(fcinfo)) {}
  TupleDesc descriptor;
};

using StatisticDatums = std::vector<NullableDatum>;

constexpr double kMaxStatistic = std::numeric_limits<double>::max();

// `rows` have equal lengths, or are the lower triangle of a symmetric matrix.
Matrix read_matrix_statistic(std::span<const JsonView> rows) {
  const size_t column_count = rows.back().count_items(1, limits::kMaxFeatures);
  const bool is_triangle = column_count == rows.size() && rows[0].count_items(1, column_count) == 1;
  Matrix matrix(0, column_count);
  for_each_index({0, rows.size()}, 16 * column_count, [&](size_t i) {
    rows[i].read_numbers({matrix.add_row(), is_triangle ? i + 1 : column_count}, -kMaxStatistic,
                         kMaxStatistic, true);
    for (size_t j = 0; is_triangle && j < i; ++j) matrix[j][i] = matrix[i][j];
  });
  return matrix;
}

Datum convert_statistic(JsonView statistic, Oid type) {
  if (type == BOOLOID) return BoolGetDatum(statistic.get_boolean());
  if (type == INT4OID) return Int32GetDatum(statistic.get_integer(0, INT32_MAX));
  if (type == FLOAT8OID) return Float8GetDatum(statistic.get_number());
  if (type == TEXTOID) return call_postgres([&] { return make_text_datum(statistic.get_string_view()); });
  const std::vector<JsonView> items = statistic.get_items(0, 8 * limits::kMaxFeatures);
  if (type == TEXTARRAYOID) {
    std::vector<std::string> texts;
    for (const JsonView item : items) texts.push_back(item.get_string());
    return call_postgres([&] { return make_text_array(texts); });
  }
  // A JSON null becomes a NULL element.
  if (items.empty() || !items[0].is_array()) {
    Buffer<double> elements(items.size());
    statistic.read_numbers(elements, -kMaxStatistic, kMaxStatistic, true);
    return call_postgres([&] { return make_float8_array(elements); });
  }
  const Matrix matrix = read_matrix_statistic(items);
  return call_postgres([&] { return make_float8_array(matrix.get_values(), matrix.row_count()); });
}

// Statistics are only descriptive, so loading a model does not validate them. One that was edited to another
// type becomes NULL.
NullableDatum convert_statistic_or_null(JsonView statistic, Oid type) {
  try {
    return {convert_statistic(statistic, type), false};
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::invalid_parameter) throw;
    return {0, true};
  }
}

// Returns the values of the columns after `last_common_column`, which are looked up in `statistics` by name
// and converted to the column's type.
StatisticDatums get_statistic_datums(const Json* statistics, TupleDesc descriptor,
                                     std::string_view last_common_column) {
  StatisticDatums values;
  bool is_method_specific = false;
  for (int i = 0; i < descriptor->natts; ++i) {
    const auto* column = TupleDescAttr(descriptor, i);
    if (is_method_specific) {
      const auto statistic =
          statistics != nullptr ? statistics->get_view().find(NameStr(column->attname)) : std::nullopt;
      values.push_back(statistic ? convert_statistic_or_null(*statistic, column->atttypid)
                                 : NullableDatum{0, true});
    }
    is_method_specific = is_method_specific || NameStr(column->attname) == last_common_column;
  }
  return values;
}

Json add_column_decisions(const Json& statistics, const Model& model) {
  Json decisions = Json::make_array();
  for (const std::string& line : describe_column_decisions(model)) decisions.push_back(line);
  Json details(statistics.get_view());
  details.set("decisions", std::move(decisions));
  return details;
}

void add_statistic_columns(TupleBuilder& row, const StatisticDatums& statistics) {
  for (const NullableDatum& statistic : statistics) row.add_datum(statistic.value, statistic.isnull);
}

}  // namespace

PGC_SQL_FUNCTION(info) {
  TupleDesc descriptor = get_function_cache<InfoFunctionCache>(fcinfo).descriptor;
  const auto [model, cluster_count] = load_model_summary(PG_GETARG_DATUM(0));
  const FitSummary& summary = model.get_summary();
  std::vector<std::string> features;
  for (const Feature& feature : model.get_encoding().get_features()) features.push_back(feature.name);
  Metric metric = model.get_encoding().get_space().metric;
  if (const SparseEncoding* sparse = model.get_encoding().get_sparse()) {
    features = {model.get_encoding().get_features()[0].column};
    if (sparse->get_kind() != ProjectionKind::components && sparse->is_normalized()) metric = Metric::cosine;
  }
  const Json details = add_column_decisions(summary.statistics, model);
  const StatisticDatums statistics = get_statistic_datums(&details, descriptor, "path");
  const Datum options = make_datum(model.get_spec().get_canonical_options());
  return call_postgres([&] {
    TupleBuilder row;
    row.add_text(model.get_spec().get_name()).add_integer(static_cast<int32_t>(cluster_count));
    row.add_bigint(static_cast<int64_t>(summary.row_counts.fitted_count))
        .add_bigint(static_cast<int64_t>(summary.row_counts.skipped_count));
    row.add_integer(static_cast<int32_t>(summary.iterations))
        .add_boolean(summary.converged)
        .add_float8(summary.objective);
    row.add_text(get_enum_name(model.get_encoding().get_scaling_mode(), kScalingModeNames))
        .add_text_array(features)
        .add_datum(options);
    row.add_text(get_enum_name(metric, kMetricNames))
        .add_text(get_enum_name(summary.path, kExecutionPathNames));
    add_statistic_columns(row, statistics);
    return row.to_datum(descriptor);
  });
}

PGC_SQL_FUNCTION(clusters) {
  ResultSet result(fcinfo);
  const Model model = load_model_clusters(PG_GETARG_DATUM(0));
  for (const Cluster& cluster : model.get_clusters()) {
    check_for_interrupts();
    const StatisticDatums statistics = get_statistic_datums(
        cluster.statistics ? &*cluster.statistics : nullptr, result.get_tuple_descriptor(), "center");
    result.add_rows(1, 0, [&](size_t, TupleBuilder& row) {
      row.add_integer(cluster.number);
      cluster.name ? row.add_text(*cluster.name) : row.add_null();
      add_statistic_columns(
          row.add_float8(cluster.size)
              .add_float8_array(
                  std::span(cluster.center).first(count_visible_features(model.get_encoding()))),
          statistics);
    });
  }
  return 0;
}

PGC_SQL_FUNCTION(centers) {
  ResultSet result(fcinfo);
  const Model model = load_model_clusters(PG_GETARG_DATUM(0));
  const std::span features =
      std::span(model.get_encoding().get_features()).first(count_visible_features(model.get_encoding()));
  std::vector<std::string> statistics;
  for (size_t f = 0; f < features.size(); ++f) statistics.push_back(describe_center_statistic(model, f));
  result.add_rows(model.get_clusters().size() * features.size(), 1024, [&](size_t i, TupleBuilder& row) {
    const Cluster& cluster = model.get_clusters()[i / features.size()];
    const size_t f = i % features.size();
    row.add_integer(cluster.number)
        .add_text(features[f].name)
        .add_float8(cluster.center[f])
        .add_float8(cluster.stddev[f]);
    const bool has_level = features[f].is_categorical() && !std::isnan(cluster.mode_levels[f]);
    const CategoryLevels* levels =
        has_level && features[f].unit == Unit::number ? features[f].levels.get() : nullptr;
    const std::string* text =
        levels != nullptr ? levels->find_text(levels->get_code(static_cast<size_t>(cluster.mode_levels[f])))
                          : nullptr;
    if (text != nullptr) {
      row.add_text(*text);
    } else if (has_level && features[f].levels->find_level(kMissingCode) == cluster.mode_levels[f]) {
      row.add_text(features[f].levels->format_label(static_cast<size_t>(cluster.mode_levels[f])));
    } else if (features[f].is_ordinal() && !std::isnan(cluster.center[f])) {
      row.add_text(features[f].format_nearest_level(cluster.center[f]));
    } else {
      const char* display = format_display_value(cluster.center[f], features[f].unit);
      row.add_datum(display != nullptr ? CStringGetTextDatum(display) : 0, display == nullptr);
    }
    has_level ? row.add_float8(cluster.mode_fractions[f]) : row.add_null();
    row.add_text(statistics[f]);
  });
  return 0;
}

}  // namespace pgc::pg
