// A pass is one SQL query with a parallel-safe aggregate, so the planner distributes it over workers or
// shards. It runs under the caller's snapshot and search path, and schema-qualifies every name.
#include "pg/multipass/sql_pass_executor.h"

#include "pg/bridge/scoped_setting.h"
#include "pg/bridge/text.h"
#include "pg/input/source_srid.h"
#include "pg/multipass/feature_code.h"
#include "pg/multipass/pass_query.h"
#include "pg/multipass/row_batch.h"
#include "pg/types/model_datum.h"

#pragma GCC visibility push(default)
extern "C" {
#include <optimizer/cost.h>
}
#pragma GCC visibility pop

namespace pgc::pg {
namespace {

// The leader and its parallel workers share one budget, and each has an aggregate state of `state_bytes`.
size_t compute_max_worker_count(size_t state_bytes) {
  // For the batch of rows and the count-min sketch.
  constexpr size_t kFixedBytes = size_t{512} << 10;
  const size_t limit = budget::get_statement_limit();
  const size_t process_count =
      (limit - std::min(limit, budget::get_reserved_bytes())) / (state_bytes + kFixedBytes);
  return std::min<size_t>(max_parallel_workers_per_gather, std::max<size_t>(process_count, 1) - 1);
}

std::string format_union_query(const std::string& select_list, const std::vector<std::string>& relations) {
  std::string query;
  for (const std::string& relation : relations)
    query += concat(query.empty() ? "" : " UNION ALL ", "SELECT ", select_list, " FROM ", relation);
  return query;
}

}  // namespace

SqlPassExecutor::SqlPassExecutor(const Source& source, const ColumnRoles& roles,
                                 const PreprocessingOptions& preprocessing)
    : source_(source),
      roles_(roles),
      reader_(roles.make_feature_reader(nullptr, &preprocessing)),
      table_(reader_.make_table(true)) {
  build_expressions(table_);
}

void SqlPassExecutor::use_shards(const std::vector<Oid>& relations, NoticeCollector& notices) {
  const auto is_pushed_down = [&](const std::string& relation) {
    return PassQuery{format_union_query(format_sample_call(), {relation})}.is_aggregated_remotely() &&
           PassQuery{format_union_query(format_step_call(), {relation}), BYTEAOID}.is_aggregated_remotely();
  };
  shards_ = find_shards(relations, get_used_attributes(), is_pushed_down, notices);
}

FeatureTable SqlPassExecutor::make_compact_table() {
  FeatureTable table = reader_.make_table(true, true);
  // A dictionary is shared with `table_`, which the passes fill.
  if (table.get_columns().size() != 1 || table.get_columns()[0].dictionary) return make_table();
  if (!table.get_columns()[0].has_feature_count) table.set_array_length(0, table_.feature_count());
  return table;
}

void SqlPassExecutor::load_category_digits() {
  exact_categories_.load_digits([](const std::string& query, const auto& consume_value) {
    PassQuery{query}.execute_query(nullptr, consume_value);
  });
}

Buffer<char> SqlPassExecutor::run_sampling_pass(const SamplingPlan& plan) {
  load_category_digits();
  // A process holds its sample with spare capacity, a hash index, and the serialized form.
  const size_t sample_bytes =
      plan.settings.capacity * (table_.feature_count() + PrioritySample::kExtraValueCount) * sizeof(double);
  return run_aggregate(format_sample_call(), BYTEAOID, 4 * sample_bytes,
                       [&] { return make_bytea(plan.save()); });
}

Buffer<char> SqlPassExecutor::run_step_pass(std::string_view model_bytes, size_t state_bytes) {
  return run_aggregate(format_step_call(), BYTEAOID, state_bytes, [&] { return make_bytea(model_bytes); });
}

void SqlPassExecutor::run_local_pass(AggregateState& state) {
  const bool is_sampling = dynamic_cast<SampleAggregate*>(&state) != nullptr;
  if (is_sampling) load_category_digits();
  std::exception_ptr out_of_memory;
  // Sending a row from a parallel worker costs as much as reading it.
  with_setting("max_parallel_workers_per_gather", "0", [&] {
    try {
      stream_rows(concat("SELECT ", features_, ", ", weight_,
                         is_sampling && !texts_.empty() ? concat(", ARRAY[", texts_, "]") : "", " FROM ",
                         source_.format_from_item()),
                  state);
    } catch (const Error& error) {
      // The caller may retry without an abort, which would have restored the setting.
      if (error.get_code() != ErrorCode::out_of_memory) throw;
      out_of_memory = std::current_exception();
    }
  });
  if (out_of_memory) std::rethrow_exception(out_of_memory);
}

std::string SqlPassExecutor::format_sample_call() const {
  return concat("cluster.sample(", features_, ", $1, ", weight_,
                texts_.empty() ? "" : concat(", ARRAY[", texts_, "]"), ")");
}
std::string SqlPassExecutor::format_step_call() const {
  return concat("cluster.binary_step(", features_, ", $1, ", weight_, ")");
}

// Also sets the lengths of the array columns of `table`.
void SqlPassExecutor::build_expressions(FeatureTable& table) {
  std::vector<std::string> parts;
  std::string scalars;
  const auto flush_scalars = [&] {
    if (!scalars.empty()) parts.push_back(concat("ARRAY[", std::exchange(scalars, {}), "]"));
  };
  for (size_t c = 0; c < table.get_columns().size(); ++c) {
    const Attribute& attribute = reader_.get_attributes()[c];
    const std::string column = source_.format_column_reference(attribute);
    if (!table.get_columns()[c].has_feature_count) table.set_array_length(c, query_array_length(column));
    if (is_spatial(table.get_columns()[c].format)) scan_srid(source_, attribute, c, table);
    const ColumnRules& rules = table.get_columns()[c].rules;
    const MissingValues* missing_values = table.get_columns()[c].is_text() || rules.ordinal_levels
                                              ? reader_.get_missing_values().find_values(table, c, 0)
                                              : nullptr;
    if (table.get_columns()[c].is_text()) append_list_item(texts_, column, "::pg_catalog.text");
    if (table.get_columns()[c].dictionary && table.get_columns()[c].dictionary->has_decimals()) {
      append_list_item(scalars, format_feature_code(exact_categories_.add_column(source_, reader_, table, c),
                                                    rules, nullptr));
    } else if (requires_feature_code(rules, missing_values)) {
      append_list_item(scalars, format_feature_code(
                                    attribute.type == MONEYOID ? format_number_expression(attribute) : column,
                                    rules, missing_values));
    } else if (table.get_columns()[c].kind == ColumnKind::scalar || table.get_columns()[c].is_text()) {
      append_list_item(scalars, format_number_expression(attribute));
    } else {
      flush_scalars();
      parts.push_back(concat("cluster.numbers(", column, ", ", table.get_columns()[c].feature_count, ")"));
    }
  }
  flush_scalars();
  for (const std::string& part : parts)
    features_ = features_.empty() ? part : concat("pg_catalog.array_cat(", features_, ", ", part, ")");
  if (roles_.weight) {
    roles_.get_weight_type();
    weight_ = format_number_expression(*roles_.weight);
  }
}

std::string SqlPassExecutor::format_number_expression(const Attribute& attribute) const {
  const std::string column = source_.format_column_reference(attribute);
  const Oid type = attribute.type;
  // Unlike cluster.number on money, this is immutable, so postgres_fdw pushes it down.
  if (type == MONEYOID) return concat("pg_catalog.cash_div_cash(", column, ", '1')");
  const bool has_direct_cast =
      type == FLOAT8OID || type == FLOAT4OID || type == INT2OID || type == INT4OID || type == INT8OID;
  return has_direct_cast ? concat(column, "::pg_catalog.float8") : concat("cluster.number(", column, ")");
}

size_t SqlPassExecutor::query_array_length(const std::string& column) const {
  size_t length = 1;
  const PassQuery query{concat("SELECT pg_catalog.cardinality(cluster.numbers(", column, ")) FROM ",
                               source_.format_from_item(), " WHERE ", column, " IS NOT NULL LIMIT 1")};
  query.execute_query(nullptr, [&](Datum value) { length = DatumGetInt32(value); });
  return length;
}

std::vector<Attribute> SqlPassExecutor::get_used_attributes() const {
  std::vector<Attribute> used = reader_.get_attributes();
  if (roles_.weight && std::ranges::count(used, roles_.weight->index, &Attribute::index) == 0)
    used.push_back(*roles_.weight);
  return used;
}

// Each aggregate retains its sample until the query ends, so the local partitions use a single aggregate.
std::string SqlPassExecutor::format_local_partitions() const {
  std::string columns;
  for (const Attribute& attribute : get_used_attributes())
    append_list_item(columns, source_.format_column_reference(attribute));
  return concat("(", format_union_query(columns, shards_.local), ") AS partitions");
}

// postgres_fdw pushes down a complete aggregate for each branch of a UNION ALL, but never a partial one.
Buffer<char> SqlPassExecutor::run_aggregate(const std::string& aggregate, Oid parameter_type,
                                            size_t state_bytes,
                                            const std::function<Datum()>& make_parameter) const {
  std::vector<std::string> parts = is_sharded() ? shards_.remote : std::vector{source_.format_from_item()};
  if (!shards_.local.empty()) parts.push_back(format_local_partitions());
  std::string query = format_union_query(aggregate, parts);
  if (parts.size() > 1) query = concat("SELECT cluster.merge(summary) FROM (", query, ") AS shards(summary)");
  Buffer<char> bytes;
  with_setting("max_parallel_workers_per_gather", concat(compute_max_worker_count(state_bytes)).c_str(), [&] {
    PassQuery{query, parameter_type}.execute_query(make_parameter,
                                                   [&](Datum value) { bytes.append(get_bytes(value)); });
  });
  return bytes;
}

}  // namespace pgc::pg
