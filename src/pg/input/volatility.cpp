// The functions that read a value of any type are IMMUTABLE, except for an enum, whose labels can be renamed,
// and for money, whose scale follows lc_monetary. Their planner support function passes such an argument
// through a STABLE function, so that PostgreSQL rejects the call in an index or a generated column.
#include "pg/bridge/error_boundary.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

// All of these may raise a PostgreSQL error.

bool is_mutable_scalar(Oid type) {
  type = getBaseType(type);
  const Oid element = get_element_type(type);
  return (element != InvalidOid ? getBaseType(element) : type) == MONEYOID || type_is_enum(type);
}

// A nested row is not a feature, so only one level is checked.
bool is_mutable_argument(const Node* argument) {
  bool is_mutable = false;
  const Oid type = getBaseType(exprType(argument));
  if (IsA(argument, RowExpr)) {
    const List* fields = reinterpret_cast<const RowExpr*>(argument)->args;
    for (int i = 0; i < list_length(fields); ++i)
      is_mutable |= is_mutable_scalar(exprType(static_cast<Node*>(list_nth(fields, i))));
    return is_mutable;
  }
  if (!type_is_rowtype(type)) return is_mutable_scalar(type);
  TupleDesc descriptor = lookup_rowtype_tupdesc_noerror(type, exprTypmod(argument), true);
  // The fields of this record are unknown until it is evaluated.
  if (descriptor == nullptr) return true;
  for (int i = 0; i < descriptor->natts; ++i) {
    const auto* field = TupleDescAttr(descriptor, i);
    is_mutable |= !field->attisdropped && is_mutable_scalar(field->atttypid);
  }
  ReleaseTupleDesc(descriptor);
  return is_mutable;
}

Oid find_stable_identity(Oid schema) {
  const Oid argument_type = ANYELEMENTOID;
  const Oid function =
      GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("stable_identity"),
                      PointerGetDatum(buildoidvector(&argument_type, 1)), ObjectIdGetDatum(schema));
  if (function == InvalidOid) elog(ERROR, "function cluster.stable_identity(anyelement) does not exist");
  return function;
}

// Null if the call needs no change.
FuncExpr* wrap_mutable_arguments(const FuncExpr* call) {
  FuncExpr* wrapped = nullptr;
  for (int i = 0; i < list_length(call->args); ++i) {
    auto* argument = static_cast<Node*>(list_nth(call->args, i));
    // The second test also keeps an argument from being wrapped twice.
    if (!is_mutable_argument(argument) || contain_mutable_functions(argument)) continue;
    if (wrapped == nullptr) {
      wrapped = makeFuncExpr(call->funcid, call->funcresulttype, list_copy(call->args), call->funccollid,
                             call->inputcollid, COERCE_EXPLICIT_CALL);
    }
    const Oid collation = exprCollation(argument);
    lfirst(list_nth_cell(wrapped->args, i)) =
        makeFuncExpr(find_stable_identity(get_func_namespace(call->funcid)), exprType(argument),
                     lappend(NIL, argument), collation, collation, COERCE_EXPLICIT_CALL);
  }
  return wrapped;
}

}  // namespace

PGC_SQL_FUNCTION(volatility_support) {
  const auto* request = reinterpret_cast<SupportRequestSimplify*>(PG_GETARG_POINTER(0));
  if (!IsA(request, SupportRequestSimplify)) return 0;
  return PointerGetDatum(call_postgres([&] { return wrap_mutable_arguments(request->fcall); }));
}

PGC_SQL_FUNCTION(stable_identity) { return PG_GETARG_DATUM(0); }

}  // namespace pgc::pg
