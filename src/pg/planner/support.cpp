// The planner support functions of the SQL functions that take a source.
#include "pg/bridge/error_boundary.h"
#include "pg/input/source.h"
#include "pg/planner/cte_scope.h"
#include "pg/planner/source_calls.h"

namespace pgc::pg {
namespace {

// Only a table's row count is used. A query's estimate could reveal statistics that the user has no privilege
// to read. Returns 0 if the count is unknown.
double estimate_source_rows(Node* argument) {
  if (!IsA(argument, Const) || castNode(Const, argument)->constisnull) return 0;
  const Const* source = castNode(Const, argument);
  const Oid relation = source->consttype == TEXTOID
                           ? find_relation(TextDatumGetCString(source->constvalue), true)
                           : DatumGetObjectId(source->constvalue);
  HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
  if (tuple == nullptr) return 0;
  const double row_count = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple))->reltuples;
  ReleaseSysCache(tuple);
  return row_count;
}

void check_scope(Node* request) {
  if (IsA(request, SupportRequestSimplify))
    reject_sources_naming_ctes(castNode(SupportRequestSimplify, request)->root);
  // A function in the FROM clause of a flattened subquery is simplified before it joins the outer query.
  if (IsA(request, SupportRequestCost))
    reject_sources_naming_ctes(castNode(SupportRequestCost, request)->root);
}

}  // namespace

PGC_SQL_FUNCTION(source_scope_support) {
  check_scope(reinterpret_cast<Node*>(PG_GETARG_POINTER(0)));
  return 0;
}

// For a function that returns a row for each row of its source.
PGC_SQL_FUNCTION(source_support) {
  auto* node = reinterpret_cast<Node*>(PG_GETARG_POINTER(0));
  check_scope(node);
  if (!IsA(node, SupportRequestRows)) return 0;
  SupportRequestRows* request = castNode(SupportRequestRows, node);
  if (!IsA(request->node, FuncExpr)) return 0;
  request->rows = call_postgres([&] {
    Node* source = get_source_argument(castNode(FuncExpr, request->node));
    return source != nullptr ? estimate_source_rows(source) : 0;
  });
  return PointerGetDatum(request->rows > 0 ? request : nullptr);
}

}  // namespace pgc::pg
