#include "pg/planner/cte_scope.h"

#include <cstring>

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/source.h"
#include "pg/planner/source_calls.h"

namespace pgc::pg {
namespace {

// The functions in this namespace may raise a PostgreSQL error.

// Whether a raw parse tree refers to the relation whose name is `context`, without a schema and outside the
// scope of a CTE of its own with that name.
bool has_free_reference(Node* node, void* context) {
  if (node == nullptr) return false;
  const auto* name = static_cast<const char*>(context);
  if (IsA(node, RangeVar)) {
    const RangeVar* relation = castNode(RangeVar, node);
    return relation->schemaname == nullptr && std::strcmp(relation->relname, name) == 0;
  }
  const WithClause* with = IsA(node, SelectStmt) ? castNode(SelectStmt, node)->withClause : nullptr;
  bool found = false;
  for (int i = 0; with != nullptr && i < list_length(with->ctes); ++i) {
    const auto* cte = get_list_item<CommonTableExpr>(with->ctes, i);
    found = found || has_free_reference(cte->ctequery, context);
    if (std::strcmp(cte->ctename, name) == 0) return found && !with->recursive;
  }
  if (with == nullptr) return raw_expression_tree_walker(node, cast_walker(has_free_reference), context);
  SelectStmt body = *castNode(SelectStmt, node);
  body.withClause = nullptr;
  return found || has_free_reference(reinterpret_cast<Node*>(&body), context);
}

// Reports the position of a syntax error in the source, not in the calling statement.
void relocate_error(void* source) {
  const int position = geterrposition();
  errposition(0);
  internalerrposition(position);
  internalerrquery(static_cast<const char*>(source));
}

bool has_cte_reference(char* source, char* name) {
  if (RangeVar* relation = parse_relation_name(source))
    return has_free_reference(reinterpret_cast<Node*>(relation), name);
  ErrorContextCallback callback{error_context_stack, relocate_error, source};
  error_context_stack = &callback;
  const List* statements = raw_parser(source, RAW_PARSE_DEFAULT);
  error_context_stack = callback.previous;
  Node* statement = statements != NIL ? get_list_item<RawStmt>(statements, 0)->stmt : nullptr;
  return statement != nullptr && IsA(statement, SelectStmt) && has_free_reference(statement, name);
}

// The planner copies CTEs and views into the statement, so a call is identified by its location in the
// statement's text. What comes from a view has no location.
bool is_in_scope(const FuncExpr* call, const CommonTableExpr* cte, const List* calls_before_scope) {
  if ((call->location < 0) != (cte->location < 0)) return false;
  for (int i = 0; i < list_length(calls_before_scope); ++i) {
    const auto* other = get_list_item<FuncExpr>(calls_before_scope, i);
    if (call->location == other->location &&
        (call->location >= 0 || equal(get_source_argument(call), get_source_argument(other)))) {
      return false;
    }
  }
  return true;
}

// Returns the name of a CTE of `root` that a source refers to, or null if there is none.
const char* find_referenced_cte(PlannerInfo* root) {
  Query* query = root->parse;
  if (query == nullptr || query->cteList == NIL) return nullptr;
  const List* calls = find_source_calls(reinterpret_cast<Node*>(query));
  List* calls_before_scope = NIL;
  for (int c = 0; c < list_length(query->cteList); ++c) {
    const auto* cte = get_list_item<CommonTableExpr>(query->cteList, c);
    if (!query->hasRecursive)
      calls_before_scope = list_concat(calls_before_scope, find_source_calls(cte->ctequery));
    for (int i = 0; i < list_length(calls); ++i) {
      const auto* call = get_list_item<FuncExpr>(calls, i);
      const Const* source =
          is_in_scope(call, cte, calls_before_scope) ? evaluate_source(root, call) : nullptr;
      if (source != nullptr && source->consttype == TEXTOID &&
          has_cte_reference(TextDatumGetCString(source->constvalue), cte->ctename)) {
        return cte->ctename;
      }
    }
  }
  return nullptr;
}

}  // namespace

void reject_sources_naming_ctes(PlannerInfo* root) {
  for (; root != nullptr; root = root->parent_root) {
    const char* name = call_postgres([&] { return find_referenced_cte(root); });
    if (name == nullptr) continue;
    const std::string quoted = convert_to_utf8(call_postgres([&] { return quote_identifier(name); }));
    throw Error(
        ErrorCode::feature_not_supported,
        concat("\"source\" cannot reference ", format_quoted(convert_to_utf8(name)),
               ", a CTE of the calling statement"),
        concat("Use the window form, as in SELECT cluster.label(r, cluster.kmeans(3)) OVER () FROM ", quoted,
               " r, or move the WITH clause into the source. To read a table of that name, schema-qualify "
               "the name."),
        "The source is executed as a separate statement.");
  }
}

}  // namespace pgc::pg
