#include "pg/input/column_catalog.h"

#include "pg/bridge/error_boundary.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <access/relation.h>
#include <nodes/nodeFuncs.h>
#include <parser/parsetree.h>
#include <rewrite/prs2lock.h>
#include <rewrite/rewriteHandler.h>
#include <utils/fmgroids.h>
#include <utils/rel.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

// These may raise a PostgreSQL error.

bool is_foreign_key_column(Relation relation, AttrNumber column) {
  const List* keys = RelationGetFKeyList(relation);
  for (int i = 0; i < list_length(keys); ++i) {
    const auto* key = static_cast<const ForeignKeyCacheInfo*>(list_nth(keys, i));
    if (std::ranges::contains(std::span(key->conkey, key->nkeys), column)) return true;
  }
  return false;
}

bool has_sequence_default(Relation relation, AttrNumber column) {
  if (!TupleDescAttr(RelationGetDescr(relation), column - 1)->atthasdef) return false;
  const Node* value = strip_implicit_coercions(build_column_default(relation, column));
  return value != nullptr && IsA(value, FuncExpr) &&
         reinterpret_cast<const FuncExpr*>(value)->funcid == F_NEXTVAL;
}

const char* describe_table_column(Relation relation, AttrNumber column) {
  Oid constraint = InvalidOid;
  if (bms_is_member(column - FirstLowInvalidHeapAttributeNumber,
                    get_primary_key_attnos(RelationGetRelid(relation), true, &constraint)))
    return "primary key";
  if (is_foreign_key_column(relation, column)) return "foreign key";
  if (TupleDescAttr(RelationGetDescr(relation), column - 1)->attidentity != '\0') return "identity column";
  return has_sequence_default(relation, column) ? "serial column" : "";
}

// Null unless `relation` is a view or a materialized view.
const TargetEntry* find_view_target(Relation relation, AttrNumber column) {
  for (int i = 0; relation->rd_rules != nullptr && i < relation->rd_rules->numLocks; ++i) {
    const RewriteRule* rule = relation->rd_rules->rules[i];
    if (rule->event == CMD_SELECT)
      return get_tle_by_resno(static_cast<Query*>(linitial(rule->actions))->targetList, column);
  }
  return nullptr;
}

}  // namespace

std::string_view find_catalog_identifier(const Attribute& attribute) {
  return call_postgres([&] {
    // CREATE OR REPLACE VIEW can make views cyclic.
    constexpr int kMaxViewDepth = 64;
    Oid relation_id = attribute.origin_relation;
    AttrNumber column = attribute.origin_column;
    const char* description = "";
    for (int depth = 0; relation_id != InvalidOid && column > 0 && depth < kMaxViewDepth; ++depth) {
      Relation relation = try_relation_open(std::exchange(relation_id, InvalidOid), AccessShareLock);
      if (relation == nullptr) break;
      if (const TargetEntry* entry = find_view_target(relation, column)) {
        relation_id = entry->resorigtbl;
        column = entry->resorigcol;
      } else if (column <= RelationGetNumberOfAttributes(relation)) {
        description = describe_table_column(relation, column);
      }
      relation_close(relation, AccessShareLock);
    }
    return description;
  });
}

}  // namespace pgc::pg
