#include "pg/input/feature_argument.h"

#include "pg/bridge/error_boundary.h"
#include "pg/input/feature_selection.h"
#include "runtime/error.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <nodes/nodeFuncs.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {

Oid get_argument_collation(FunctionCallInfo fcinfo, int argument_index) {
  return call_postgres([&] {
    const Node* call = fcinfo->flinfo->fn_expr;
    const int context = AggCheckCallContext(fcinfo, nullptr);
    // The first argument of a transition function is the state.
    if (const Aggref* aggregate = AggGetAggref(fcinfo); aggregate != nullptr) {
      const auto* entry = static_cast<TargetEntry*>(list_nth(aggregate->args, argument_index - 1));
      return exprCollation(reinterpret_cast<Node*>(entry->expr));
    }
    if (context != 0 || call == nullptr || !(IsA(call, FuncExpr) || IsA(call, WindowFunc)))
      return PG_GET_COLLATION();
    const List* arguments = IsA(call, FuncExpr) ? reinterpret_cast<const FuncExpr*>(call)->args
                                                : reinterpret_cast<const WindowFunc*>(call)->args;
    return exprCollation(static_cast<Node*>(list_nth(arguments, argument_index)));
  });
}

FeatureArgument::FeatureArgument(FunctionCallInfo fcinfo, int argument_index)
    : context_(fcinfo->flinfo->fn_mcxt) {
  const Oid type = call_postgres([&] { return get_fn_expr_argtype(fcinfo->flinfo, argument_index); });
  if (type == InvalidOid)
    throw Error(ErrorCode::datatype_mismatch, "could not determine the type of \"features\"");
  is_row_ = call_postgres([&] { return type_is_rowtype(type); });
  if (is_row_) {
    if (type != RECORDOID) resolve_row_type(call_postgres([&] { return getBaseType(type); }), -1);
    return;
  }
  attributes_.push_back({"f1", type, get_argument_collation(fcinfo, argument_index), 0});
  // In an aggregate's transition function, the arguments are placeholders without a typmod.
  if (const Node* call = fcinfo->flinfo->fn_expr; IsA(call, FuncExpr)) {
    const List* arguments = reinterpret_cast<const FuncExpr*>(call)->args;
    attributes_[0].typmod =
        call_postgres([&] { return exprTypmod(static_cast<Node*>(list_nth(arguments, argument_index))); });
  }
  values_.resize(1);
  nulls_.resize(1);
}

// PL/pgSQL keeps a function cache for an entire transaction, during which a table can be altered, or a record
// variable assigned another row type.
void FeatureArgument::resolve_row_type(Oid type, int32 typmod) {
  TupleDesc descriptor = call_postgres([&] {
    MemoryContext previous_context = MemoryContextSwitchTo(context_);
    TupleDesc copy = lookup_rowtype_tupdesc_copy(type, typmod);
    MemoryContextSwitchTo(previous_context);
    return copy;
  });
  named_type_ =
      type == RECORDOID ? nullptr : call_postgres([&] { return lookup_type_cache(type, TYPECACHE_TUPDESC); });
  type_version_ = named_type_ != nullptr ? named_type_->tupDesc_identifier : 0;
  std::vector<Attribute> attributes = get_tuple_attributes(descriptor);
  for (Attribute& attribute : attributes) {
    attribute.origin_relation = named_type_ != nullptr ? named_type_->typrelid : InvalidOid;
    attribute.origin_column = static_cast<AttrNumber>(attribute.index + 1);
  }
  if (descriptor_ != nullptr) {
    // tupDesc_identifier can also change while the attributes do not, as after ANALYZE.
    const auto get_key = [](const Attribute& a) { return std::tie(a.name, a.type, a.collation, a.index); };
    if (!std::ranges::equal(attributes, attributes_, {}, get_key, get_key)) ++type_change_count_;
    call_postgres([&] { FreeTupleDesc(std::exchange(descriptor_, nullptr)); });
  }
  attributes_ = std::move(attributes);
  // PostgreSQL names the fields of (a, b) f1 and f2.
  has_column_names_ = type != RECORDOID || std::ranges::any_of(attributes_, [](const Attribute& a) {
                        return a.name != concat("f", a.index + 1);
                      });
  values_.resize(descriptor->natts);
  nulls_.resize(descriptor->natts);
  descriptor_ = descriptor;
}

FieldReader FeatureArgument::make_reader(const PreprocessingOptions* options) const {
  if (!has_column_names_) return {attributes_, false, options};
  return FeatureSelection(attributes_, options).make_reader(options);
}

void FeatureArgument::deform(Datum value, bool is_null) {
  deform_any_type(value, is_null);
  if (type_change_count_ != 0) [[unlikely]] {
    throw Error(ErrorCode::datatype_mismatch, "\"features\" must have the same type in every row",
                "Use the same column names and types in every row.");
  }
}

void FeatureArgument::deform_any_type(Datum value, bool is_null) {
  if (is_null) {
    std::ranges::fill(nulls_, true);
  } else if (!is_row_) {
    values_[0] = value;
    nulls_[0] = false;
  } else {
    HeapTupleData tuple{};
    tuple.t_data = DatumGetHeapTupleHeader(value);
    tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
    const Oid type = HeapTupleHeaderGetTypeId(tuple.t_data);
    const int32 typmod = HeapTupleHeaderGetTypMod(tuple.t_data);
    if (descriptor_ == nullptr || type != descriptor_->tdtypeid || typmod != descriptor_->tdtypmod ||
        (named_type_ != nullptr && named_type_->tupDesc_identifier != type_version_)) [[unlikely]] {
      resolve_row_type(type, typmod);
    }
    heap_deform_tuple(&tuple, descriptor_, values_.data(), nulls_.data());
  }
}

void RowCollector::initialize_table(FeatureTable table) {
  for_each_index({0, pending_weights_.size()}, 4 * table.feature_count(), [&](size_t row) {
    table.add_row(pending_weights_[row]);
    for (size_t column = 0; column < table.get_columns().size(); ++column) table.set_missing(column);
  });
  table_ = std::move(table);
}

FeatureTable& RowCollector::get_table() {
  // If every row was NULL, the rows are treated as NULL arrays.
  if (!table_)
    initialize_table(FeatureTable({{.name = "f1", .kind = ColumnKind::array, .has_feature_count = false}},
                                  false, is_weighted_));
  table_->merge_equal_texts();
  return table_.value();
}

}  // namespace pgc::pg
