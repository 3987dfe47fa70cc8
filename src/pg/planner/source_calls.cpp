#include "pg/planner/source_calls.h"

#include <cstring>

namespace pgc::pg {
namespace {

// -1 if the function has no such parameter.
int find_source_parameter(Oid function) {
  if (get_func_namespace(function) != get_namespace_oid("cluster", true) ||
      get_func_support(function) == InvalidOid) {
    return -1;
  }
  HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (tuple == nullptr) elog(ERROR, "cache lookup failed for function %u", function);
  Oid* types = nullptr;
  char** names = nullptr;
  char* modes = nullptr;
  const int count = get_func_arg_info(tuple, &types, &names, &modes);
  ReleaseSysCache(tuple);
  for (int i = 0; i < count && names != nullptr; ++i) {
    if (std::strcmp(names[i], "source") == 0) return i;
  }
  return -1;
}

bool collect_calls(Node* node, void* context) {
  if (node == nullptr) return false;
  if (IsA(node, Query))
    return query_tree_walker(castNode(Query, node), cast_walker(collect_calls), context, 0);
  if (IsA(node, FuncExpr) && get_source_argument(castNode(FuncExpr, node)) != nullptr) {
    auto* calls = static_cast<List**>(context);
    *calls = lappend(*calls, node);
  }
  return expression_tree_walker(node, cast_walker(collect_calls), context);
}

}  // namespace

List* find_source_calls(Node* tree) {
  List* calls = NIL;
  collect_calls(tree, static_cast<void*>(&calls));
  return calls;
}

Node* get_source_argument(const FuncExpr* call) {
  const int parameter = find_source_parameter(call->funcid);
  for (int i = 0; parameter >= 0 && i < list_length(call->args); ++i) {
    auto* argument = get_list_item<Node>(call->args, i);
    if (!IsA(argument, NamedArgExpr)) {
      if (i == parameter) return argument;
    } else if (castNode(NamedArgExpr, argument)->argnumber == parameter) {
      return reinterpret_cast<Node*>(castNode(NamedArgExpr, argument)->arg);
    }
  }
  return nullptr;
}

const Const* evaluate_source(PlannerInfo* root, const FuncExpr* call) {
  Node* source = get_source_argument(call);
  // Evaluating a nested call would run its fit, and reenter the support function.
  if (find_source_calls(source) != NIL) return nullptr;
  PlannerGlobal no_parameters{};
  PlannerInfo no_query{};
  no_query.type = T_PlannerInfo;
  no_query.glob = &no_parameters;
  source = estimate_expression_value(root != nullptr ? root : &no_query, source);
  return IsA(source, Const) && !castNode(Const, source)->constisnull ? castNode(Const, source) : nullptr;
}

}  // namespace pgc::pg
