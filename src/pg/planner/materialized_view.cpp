#include "pg/planner/materialized_view.h"

#include <set>

#include "pg/bridge/memory_context.h"
#include "pg/bridge/scoped_setting.h"
#include "pg/bridge/text.h"
#include "pg/planner/source_calls.h"

namespace pgc::pg {
namespace {

constexpr const char* kRegclassHint =
    "Pass the source as a regclass, as in 'customers'::regclass. For a query, create a view and pass the "
    "view as a regclass.";

// The state of one CREATE MATERIALIZED VIEW statement.
class ViewCreation {
 public:
  // `query` has its views expanded.
  explicit ViewCreation(Query* query) : search_path_(namespace_search_path) {
    const List* relations = call_postgres([&] {
      List* relation_ids = NIL;
      List* other_items = NIL;
      bool has_row_security = false;
      extract_query_dependencies(reinterpret_cast<Node*>(query), &relation_ids, &other_items,
                                 &has_row_security);
      return relation_ids;
    });
    for (int i = 0; i < list_length(relations); ++i) dependencies_.insert(list_nth_oid(relations, i));
    current = this;
  }
  ViewCreation(const ViewCreation&) = delete;
  ViewCreation& operator=(const ViewCreation&) = delete;
  ~ViewCreation() {
    if (current == this) current = nullptr;
  }

  void check_source(const Source& source, Datum text) {
    // A function that sets its own search_path does so in a restore too.
    if (search_path_ == namespace_search_path) require_qualified_names(text);
    if (dependencies_.contains(source.get_relation_id()))
      dependencies_.insert_range(source.get_referenced_relations());
    for (const Oid relation : source.get_referenced_relations()) check_relation(relation);
  }

  static inline ViewCreation* current = nullptr;

 private:
  static void require_qualified_names(Datum text) {
    try {
      with_catalog_search_path([&] { const Source analyzed(text); });
    } catch (const PostgresError& error) {
      if (error.data == nullptr ||
          ERRCODE_TO_CATEGORY(error.data->sqlerrcode) != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION) {
        throw;
      }
      throw Error(ErrorCode::feature_not_supported,
                  "the source of a materialized view must not depend on search_path",
                  concat(kRegclassHint, " Alternatively, schema-qualify each name."),
                  concat("A restore runs with an empty search_path and would fail: ",
                         convert_to_utf8(error.data->message), "."));
    }
  }

  void check_relation(Oid relation) const {
    const bool is_temporary =
        call_postgres([&] { return get_rel_persistence(relation) == RELPERSISTENCE_TEMP; });
    const bool is_materialized = call_postgres([&] { return get_rel_relkind(relation) == RELKIND_MATVIEW; });
    const std::string name =
        format_quoted(convert_to_utf8(call_postgres([&] { return get_rel_name(relation); })));
    if (is_temporary) {
      throw Error(ErrorCode::feature_not_supported,
                  concat("the source of a materialized view must not read temporary relation ", name),
                  "Store its rows in a permanent table.");
    }
    if (is_materialized && !dependencies_.contains(relation)) {
      throw Error(
          ErrorCode::feature_not_supported,
          concat("the source of a materialized view must not read materialized view ", name, " by name"),
          kRegclassHint, "A restore could populate the two materialized views in the wrong order.");
    }
  }

  std::string search_path_;
  std::set<Oid> dependencies_;
};

Query* expand_views(Node* analyzed) {
  return call_postgres([&] {
    auto* query = static_cast<Query*>(copyObjectImpl(analyzed));
    AcquireRewriteLocks(query, true, false);
    return get_list_item<Query>(QueryRewrite(query), 0);
  });
}

}  // namespace

void require_restorable(const Source& source, Datum text) {
  if (ViewCreation::current != nullptr && InSecurityRestrictedOperation())
    ViewCreation::current->check_source(source, text);
}

// The event trigger at the start of CREATE MATERIALIZED VIEW.
PGC_SQL_FUNCTION(check_materialized_view) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
    throw Error(ErrorCode::feature_not_supported,
                "cannot call event trigger function outside an event trigger");
  const Node* node = reinterpret_cast<EventTriggerData*>(fcinfo->context)->parsetree;
  if (!IsA(node, CreateTableAsStmt)) return 0;
  const auto* statement = reinterpret_cast<const CreateTableAsStmt*>(node);
  // A dump turns check_function_bodies off, and may create the view before its source.
  if (statement->into->skipData && !check_function_bodies) return 0;

  Query* query = expand_views(statement->query);
  // The trigger's own memory context ends before the view is populated, and its parent with the statement.
  auto& creation = create_in_context<ViewCreation>(MemoryContextGetParent(CurrentMemoryContext), query);
  if (!statement->into->skipData) return 0;

  // WITH NO DATA runs no source, so the constant ones are checked here.
  const List* calls = call_postgres([&] { return find_source_calls(reinterpret_cast<Node*>(query)); });
  for (int i = 0; i < list_length(calls); ++i) {
    const Const* source =
        call_postgres([&] { return evaluate_source(nullptr, get_list_item<FuncExpr>(calls, i)); });
    if (source == nullptr) continue;
    const Datum text = get_source_text(source->constvalue, source->consttype);
    creation.check_source(Source(text), text);
  }
  return 0;
}

}  // namespace pgc::pg
