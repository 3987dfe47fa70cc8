#include "pg/refresh/spi_statements.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/bridge/versions.h"
#include "pg/input/source.h"
#include "pg/refresh/server.h"
#include "runtime/interrupt.h"

namespace pgc::pg {
namespace {

constexpr const char* kBatchName = "batch";

std::string format_qualified_type(Oid type, int32 typmod) {
  return convert_to_utf8(call_postgres([&] {
    return format_type_extended(type, typmod, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
  }));
}

std::string format_type_and_collation(const Attribute& column) {
  std::string text = format_qualified_type(column.type, column.typmod);
  if (column.collation == InvalidOid ||
      column.collation == call_postgres([&] { return get_typcollation(column.type); }))
    return text;
  // This name is qualified unless the search path finds the same collation by it.
  return concat(text, " COLLATE ",
                convert_to_utf8(call_postgres([&] { return generate_collation_name(column.collation); })));
}

// After an error, transaction abort pops the snapshot.
void with_snapshot(Snapshot (*get_snapshot)(), const std::function<void()>& body) {
  call_postgres([&] {
    CommandCounterIncrement();
    PushCopiedSnapshot(get_snapshot());
    UpdateActiveSnapshotCommandId();
  });
  body();
  call_postgres([] { PopActiveSnapshot(); });
}

}  // namespace

std::string quote_sql_identifier(std::string_view name) {
  std::string quoted = "\"";
  for (const char character : name) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

std::string quote_sql_literal(std::string_view text) {
  return convert_to_utf8(call_postgres([&] { return quote_literal_cstr(convert_from_utf8(text)); }));
}

std::string format_column_prefix(std::span<const Attribute> columns, std::string_view prefix) {
  std::string list;
  for (const Attribute& column : columns) list += concat(prefix, quote_sql_identifier(column.name), ", ");
  return list;
}

std::string format_column_list(std::span<const Attribute> columns, std::string_view prefix) {
  const std::string list = format_column_prefix(columns, prefix);
  return list.substr(0, list.rfind(','));
}

std::string format_cast_prefix(std::span<const Attribute> columns) {
  std::string list;
  for (const Attribute& column : columns)
    list += concat(quote_sql_identifier(column.name), "::", format_qualified_type(column.type, -1), ", ");
  return list;
}

std::string format_definition_prefix(std::span<const Attribute> columns) {
  std::string list;
  for (const Attribute& column : columns)
    list += concat(quote_sql_identifier(column.name), " ", format_type_and_collation(column), ", ");
  return list;
}

void with_fresh_snapshot(const std::function<void()>& body) { with_snapshot(GetTransactionSnapshot, body); }

void with_latest_snapshot(const std::function<void()>& body) { with_snapshot(GetLatestSnapshot, body); }

size_t execute_statement(const std::string& statement) {
  const int status = call_postgres([&] { return SPI_execute(convert_from_utf8(statement), false, 0); });
  if (status < 0)
    throw Error(ErrorCode::internal,
                concat("could not execute SPI statement: ", SPI_result_code_string(status)));
  return SPI_processed;
}

void for_each_row(const std::string& query, const RowCallback& callback) {
  class CallbackConsumer final : public Source::RowConsumer {
   public:
    explicit CallbackConsumer(const RowCallback& row_callback) : callback_(row_callback) {}
    void set_row_estimate(double /*estimate*/) override {}
    void consume_row(const Datum* values, const bool* nulls) override { callback_(values, nulls); }

   private:
    const RowCallback& callback_;
  };
  const Source source(call_postgres([&] { return make_text_datum(query); }));
  CallbackConsumer consumer(callback);
  source.scan(source.get_attributes(), consumer);
}

TupleBatch::TupleBatch(std::span<const Oid> types)
    : descriptor_(call_postgres([&] { return CreateTemplateTupleDesc(static_cast<int>(types.size())); })),
      store_(call_postgres([] { return tuplestore_begin_heap(false, false, work_mem); })),
      values_(types.size()),
      nulls_(types.size()) {
  for (size_t c = 1; c <= types.size(); ++c) {
    const std::string name = concat("v", c);
    call_postgres([&] {
      TupleDescInitEntry(descriptor_, static_cast<AttrNumber>(c), name.c_str(), types[c - 1], -1, 0);
    });
  }
  finalize_tuple_descriptor(descriptor_);
}

TupleBatch& TupleBatch::add(Datum value, bool is_null) {
  values_[column_index_] = value;
  nulls_[column_index_] = is_null;
  if (++column_index_ < values_.size()) return *this;
  tuplestore_putvalues(store_, descriptor_, values_.data(), nulls_.data());
  column_index_ = 0;
  ++row_count_;
  return *this;
}

TupleBatch& TupleBatch::add(std::span<const NullableDatum> values) {
  for (const NullableDatum& value : values) add(value.value, value.isnull);
  return *this;
}

size_t TupleBatch::execute_statements(const std::vector<std::string>& statements, size_t row_estimate) && {
  call_postgres([&] {
    auto* relation = static_cast<EphemeralNamedRelation>(palloc0(sizeof(EphemeralNamedRelationData)));
    relation->md.name = pstrdup(kBatchName);
    relation->md.tupdesc = descriptor_;
    relation->md.enrtype = ENR_NAMED_TUPLESTORE;
    relation->md.enrtuples = static_cast<double>(row_estimate);
    relation->reldata = store_;
    SPI_register_relation(relation);
  });
  size_t affected_count = 0;
  for (const std::string& statement : statements) affected_count = execute_statement(statement);
  call_postgres([&] {
    SPI_unregister_relation(kBatchName);
    tuplestore_end(store_);
  });
  return affected_count;
}

void TupleBatch::for_each_row(const RowCallback& callback) && {
  TupleTableSlot* slot =
      call_postgres([&] { return MakeSingleTupleTableSlot(descriptor_, &TTSOpsMinimalTuple); });
  for_each_index({0, row_count_}, kCostPerInterruptCheck / 8, [&](size_t) {
    call_postgres([&] {
      tuplestore_gettupleslot(store_, true, false, slot);
      slot_getallattrs(slot);
    });
    callback(slot->tts_values, slot->tts_isnull);
  });
  call_postgres([&] { ExecDropSingleTupleTableSlot(slot); });
  std::move(*this).discard();
}

void TupleBatch::discard() && {
  call_postgres([&] { tuplestore_end(store_); });
}

std::vector<Oid> get_column_types(std::span<const Attribute> columns,
                                  std::initializer_list<Oid> extra_types) {
  std::vector<Oid> types;
  for (const Attribute& column : columns) types.push_back(column.type);
  types.insert(types.end(), extra_types);
  return types;
}

}  // namespace pgc::pg
