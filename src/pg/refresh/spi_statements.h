// Executes the SQL that a refresh generates. It runs under the caller's search path, as the caller's triggers
// expect, so every table, type, function and operator is schema-qualified. Values are never formatted as
// text: they are passed in a TupleBatch. Everything here requires with_spi.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "pg/input/field_reader.h"
#include "runtime/error.h"

namespace pgc::pg {

inline constexpr std::string_view kEquals = " OPERATOR(pg_catalog.=) ";

std::string quote_sql_identifier(std::string_view name);
std::string quote_sql_literal(std::string_view text);
// `"a", "b", ` or `t."a", t."b", `: the prefix of a list, which another item must follow.
std::string format_column_prefix(std::span<const Attribute> columns, std::string_view prefix = {});
// `"a", "b"`.
std::string format_column_list(std::span<const Attribute> columns, std::string_view prefix = {});
// `"a"::integer, `: the casts guarantee the expected types even if a table has been altered.
std::string format_cast_prefix(std::span<const Attribute> columns);
// `"a" integer, "b" pg_catalog.text COLLATE pg_catalog."C", `.
std::string format_definition_prefix(std::span<const Attribute> columns);

// Runs `body` under a new snapshot, if the isolation level allows one, or else the transaction's.
void with_fresh_snapshot(const std::function<void()>& body);
// Runs `body` under a snapshot that includes all committed transactions, at any isolation level.
void with_latest_snapshot(const std::function<void()>& body);

// Returns the number of rows affected.
size_t execute_statement(const std::string& statement);

// Reads under the active snapshot. The callback has the same contract as
// Source::RowConsumer::consume_row.
using RowCallback = std::function<void(const Datum* values, const bool* nulls)>;
void for_each_row(const std::string& query, const RowCallback& callback);

// An ephemeral named relation `batch` with columns v1, v2 and so on. Its rows spill to disk.
class TupleBatch {
 public:
  explicit TupleBatch(std::span<const Oid> types);

  // These fill a row from left to right; the last value appends the row. They may raise a PostgreSQL error.
  TupleBatch& add(Datum value, bool is_null = false);
  TupleBatch& add(std::span<const NullableDatum> values);

  size_t row_count() const { return row_count_; }
  // Executes `statements` and frees the batch. Returns the number of rows that the last one affected.
  // `row_estimate` is the size of the batch for the planner.
  size_t execute_statements(const std::vector<std::string>& statements, size_t row_estimate) &&;
  // Calls `callback` for each row in order, and frees the batch. It must call PostgreSQL through
  // call_postgres.
  void for_each_row(const RowCallback& callback) &&;
  void discard() &&;

 private:
  TupleDesc descriptor_;
  Tuplestorestate* store_;
  Buffer<Datum> values_;
  Buffer<bool> nulls_;
  size_t column_index_ = 0;
  size_t row_count_ = 0;
};

// The types of `columns`, followed by `extra_types`.
std::vector<Oid> get_column_types(std::span<const Attribute> columns, std::initializer_list<Oid> extra_types);

}  // namespace pgc::pg
