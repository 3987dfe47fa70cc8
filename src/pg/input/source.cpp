#include "pg/input/source.h"

#include <map>

#include "pg/bridge/memory_context.h"
#include "pg/bridge/text.h"
#include "runtime/execution_context.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <storage/lmgr.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

constexpr const char* kSourceHint =
    "Pass a single SELECT statement or the name of a table or view. Double-quote a name that contains spaces "
    "or uppercase letters.";

CachedPlanSource* get_plan_source(SPIPlanPtr plan) {
  return static_cast<CachedPlanSource*>(linitial(SPI_plan_get_plan_sources(plan)));
}

SPIPlanPtr prepare_select(const std::string& query) {
  SPIPlanPtr plan =
      call_postgres([&] { return SPI_prepare_cursor(query.c_str(), 0, nullptr, CURSOR_OPT_PARALLEL_OK); });
  // Read-only execution alone would not reject a second statement.
  if (plan == nullptr || !SPI_is_cursor_plan(plan) ||
      !IsA(get_plan_source(plan)->raw_parse_tree->stmt, SelectStmt)) {
    throw Error(ErrorCode::invalid_parameter,
                "\"source\" must be a table, a view, or a single SELECT statement", kSourceHint);
  }
  return plan;
}

void add_source_hint(ErrorData* error) {
  if (error->hint != nullptr) return;
  if (error->sqlerrcode == ERRCODE_SYNTAX_ERROR) error->hint = const_cast<char*>(kSourceHint);
  if (error->sqlerrcode == ERRCODE_UNDEFINED_TABLE) {
    error->hint = const_cast<char*>(
        "Schema-qualify the table name, and double-quote it if it contains uppercase letters. In a "
        "materialized view, pass a regclass, as in 'customers'::regclass.");
  }
}

// The column count of the primary key that includes `entry`, or 0.
size_t count_primary_key_columns(const TargetEntry* entry) {
  if (entry->resorigtbl == InvalidOid) return 0;
  return call_postgres([&] {
    Oid constraint = InvalidOid;
    const Bitmapset* key = get_primary_key_attnos(entry->resorigtbl, true, &constraint);
    return bms_is_member(entry->resorigcol - FirstLowInvalidHeapAttributeNumber, key) ? bms_num_members(key)
                                                                                      : 0;
  });
}

// Passes rows from the executor to a consumer without copying them.
struct SourceReceiver {
  DestReceiver callbacks;
  Source::RowConsumer* consumer;
  ProgressPhase* phase;
  MemoryContext scratch;
  double estimated_row_count;
  size_t row_count;
  // For a query source: the selected attributes, and buffers to gather their values.
  std::span<const Attribute> projection;
  Datum* values;
  bool* nulls;
  std::exception_ptr* out_of_memory;

  // Running out of memory ends the scan cleanly, so that the caller can fall back to another path.
  bool try_receive(TupleTableSlot* slot) {
    MemoryContext context = CurrentMemoryContext;
    try {
      receive_row(slot);
      return true;
    } catch (const Error& error) {
      if (error.get_code() != ErrorCode::out_of_memory) throw;
      MemoryContextSwitchTo(context);
      *out_of_memory = std::current_exception();
      return false;
    }
  }

  void receive_row(TupleTableSlot* slot) {
    slot_getallattrs(slot);
    for (size_t i = 0; i < projection.size(); ++i) {
      values[i] = slot->tts_values[projection[i].index];
      nulls[i] = slot->tts_isnull[projection[i].index];
    }
    with_temporary_context(scratch, [&] {
      projection.empty() ? consumer->consume_row(slot->tts_values, slot->tts_isnull)
                         : consumer->consume_row(values, nulls);
    });
    if (++row_count % 256 != 0) return;
    phase->set_progress(static_cast<double>(row_count) / estimated_row_count);
    check_for_interrupts();
  }
};

double estimate_row_count(SPIPlanPtr plan) {
  return call_postgres([&] {
    CachedPlan* cached_plan = SPI_plan_get_cached_plan(plan);
    const double row_count = static_cast<PlannedStmt*>(linitial(cached_plan->stmt_list))->planTree->plan_rows;
    ReleaseCachedPlan(cached_plan, nullptr);
    return std::max(1.0, row_count);
  });
}

}  // namespace

RangeVar* parse_relation_name(const char* text) {
  List* names = NIL;
  if (!SplitIdentifierString(pstrdup(text), '.', &names) || names == NIL) return nullptr;
  for (int i = 0; i < list_length(names); ++i) {
    lfirst(list_nth_cell(names, i)) = makeString(static_cast<char*>(list_nth(names, i)));
  }
  return makeRangeVarFromNameList(names);
}

Oid find_relation(const char* text, bool missing_ok) {
  const RangeVar* name = parse_relation_name(text);
  return name != nullptr ? RangeVarGetRelid(name, AccessShareLock, missing_ok) : InvalidOid;
}

Datum get_source_text(Datum source, Oid type) {
  if (type != REGCLASSOID) return source;
  const Oid relation = DatumGetObjectId(source);
  const bool exists = call_postgres([&] {
    LockRelationOid(relation, AccessShareLock);
    return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relation));
  });
  if (!exists)
    throw Error(ErrorCode::undefined_table, concat("source relation with OID ", relation, " does not exist"));
  const std::string name = get_qualified_name(relation);
  return call_postgres([&] { return CStringGetTextDatum(name.c_str()); });
}

Source::Source(Datum source) {
  try {
    query_ = call_postgres([&] { return TextDatumGetCString(source); });
    if (const Oid relation = call_postgres([&] { return find_relation(query_.c_str(), false); })) {
      relation_id_ = relation;
      relation_ = get_qualified_name(relation);
      query_ = concat("SELECT * FROM ", relation_);
    }
    with_spi([&] { analyze_plan(prepare_select(query_)); });
  } catch (const PostgresError& error) {
    if (error.data != nullptr) add_source_hint(error.data);
    throw;
  }
}

void Source::analyze_plan(SPIPlanPtr plan) {
  attributes_ = get_tuple_attributes(get_plan_source(plan)->resultDesc);
  const List* relations = get_plan_source(plan)->relationOids;
  for (int i = 0; i < list_length(relations); ++i)
    referenced_relations_.push_back(list_nth_oid(relations, i));
  calls_user_functions_ = get_plan_source(plan)->invalItems != NIL;
  // Without its semicolons, the query can be used as a subquery.
  const RawStmt* statement = get_plan_source(plan)->raw_parse_tree;
  query_ = query_.substr(statement->stmt_location,
                         statement->stmt_len > 0 ? statement->stmt_len : std::string::npos);
  const List* targets = static_cast<Query*>(llast(get_plan_source(plan)->query_list))->targetList;
  std::map<Oid, std::map<AttrNumber, size_t>> key_parts;
  size_t composite_key_count = 0;
  for (Attribute& attribute : attributes_) {
    if (static_cast<int>(attribute.index) >= list_length(targets)) break;
    const auto* entry = static_cast<TargetEntry*>(list_nth(targets, static_cast<int>(attribute.index)));
    attribute.origin_relation = entry->resorigtbl;
    attribute.origin_column = entry->resorigcol;
    const size_t key_column_count = count_primary_key_columns(entry);
    if (key_column_count == 1) primary_keys_.push_back(attribute.index);
    if (key_column_count < 2) continue;
    auto& parts = key_parts[entry->resorigtbl];
    if (!parts.emplace(entry->resorigcol, attribute.index).second || parts.size() < key_column_count)
      continue;
    ++composite_key_count;
    for (const auto& [column, attribute_index] : parts) composite_key_.push_back(attribute_index);
  }
  if (composite_key_count > 1) composite_key_.clear();
}

std::string Source::format_from_item() const {
  if (!relation_.empty()) return relation_;
  std::string columns;
  for (const Attribute& attribute : attributes_)
    append_list_item(columns, format_column_reference(attribute));
  return concat("(", query_, "\n) AS source(", columns, ")");
}

std::string Source::format_column_reference(const Attribute& attribute) const {
  if (relation_.empty()) return concat("c", attribute.index);
  return call_postgres([&] { return quote_identifier(convert_from_utf8(attribute.name)); });
}

void Source::scan(const std::vector<Attribute>& selected, RowConsumer& consumer) const {
  std::string query = query_;
  if (!relation_.empty()) {
    std::string columns;
    for (const Attribute& attribute : selected) {
      append_list_item(columns, format_column_reference(attribute));
    }
    query = concat("SELECT ", columns, " FROM ", relation_);
  }

  ProgressPhase phase("reading rows");
  Buffer<Datum> values(selected.size());
  Buffer<bool> nulls(selected.size());
  std::exception_ptr out_of_memory;
  with_spi([&] {
    SPIPlanPtr plan = prepare_select(query);
    SourceReceiver receiver{
        .callbacks = *None_Receiver,
        .consumer = &consumer,
        .phase = &phase,
        .scratch = create_temporary_context(CurrentMemoryContext),
        .estimated_row_count = estimate_row_count(plan),
        .row_count = 0,
        .projection = relation_.empty() ? std::span(selected) : std::span<const Attribute>(),
        .values = values.data(),
        .nulls = nulls.data(),
        .out_of_memory = &out_of_memory};
    // With DestNone, SPI would discard the rows.
    receiver.callbacks.mydest = DestTuplestore;
    receiver.callbacks.receiveSlot = [](TupleTableSlot* slot, DestReceiver* self) {
      return call_from_postgres([&] { return reinterpret_cast<SourceReceiver*>(self)->try_receive(slot); });
    };

    // The text is analyzed twice, and another session may have replaced a table in between.
    TupleDesc description = get_plan_source(plan)->resultDesc;
    for (size_t i = 0; i < selected.size(); ++i) {
      const int attribute_index = static_cast<int>(relation_.empty() ? selected[i].index : i);
      if (attribute_index >= description->natts ||
          TupleDescAttr(description, attribute_index)->atttypid != selected[i].type) {
        throw Error(ErrorCode::datatype_mismatch, "source columns changed during the scan");
      }
    }

    consumer.set_row_estimate(receiver.estimated_row_count);
    SPIExecuteOptions options{};
    options.read_only = true;
    options.dest = &receiver.callbacks;
    const int status = call_postgres([&] { return SPI_execute_plan_extended(plan, &options); });
    if (status < 0)
      throw Error(ErrorCode::internal,
                  concat("could not execute source query: ", SPI_result_code_string(status)));
  });
  if (out_of_memory) std::rethrow_exception(out_of_memory);
}

}  // namespace pgc::pg
