#include "pg/refresh/privileges.h"

#include "pg/bridge/scoped_setting.h"
#include "pg/bridge/text.h"
#include "pg/refresh/spi_statements.h"

namespace pgc::pg {
namespace {

using ObjectKind = Target::ObjectKind;

constexpr std::string_view kGranteeName = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END";

// Returns the rows of `query`, whose only column is text, under the latest snapshot.
std::vector<std::string> query_catalog(const std::string& query) {
  std::vector<std::string> texts;
  with_catalog_search_path([&] {
    with_latest_snapshot([&] {
      for_each_row(query,
                   [&](const Datum* values, const bool* /*nulls*/) { texts.push_back(get_text(values[0])); });
    });
  });
  return texts;
}

// `acl` is a FROM item that has the columns of aclexplode; `columns` is an expression such as '(a)', or ''.
std::string format_grant_query(std::string_view acl, std::string_view columns, Oid table) {
  return concat("SELECT format('GRANT %s %s ON %s TO %s%s', privilege_type, ", columns, ", ", table,
                "::oid::regclass, ", kGranteeName,
                ", CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) FROM ", acl);
}

// A condition on `grantee`. What a function or a foreign server returns may depend on the role in ways that
// the catalog does not show.
std::string format_source_access_condition(const Source& source) {
  if (source.get_referenced_relations().empty() || source.calls_user_functions()) return "false";
  std::string relations;
  for (const Oid relation : source.get_referenced_relations())
    relations += concat(relations.empty() ? "" : ",", relation);
  return concat(
      "(SELECT bool_and(has_table_privilege(grantee, s.oid, 'SELECT') AND s.relkind <> 'f'"
      "    AND has_schema_privilege(grantee, s.relnamespace, 'USAGE')"
      "    AND (NOT s.relrowsecurity OR grantee IN (SELECT oid FROM pg_roles WHERE rolbypassrls OR "
      "rolsuper)))"
      "  FROM pg_class s WHERE s.oid = ANY ('{",
      relations, "}'::oid[]))");
}

}  // namespace

// After an error, the abort restores the user.
void execute_as_owner(Oid relation, const std::vector<std::string>& statements) {
  if (statements.empty()) return;
  Oid caller = InvalidOid;
  int security_context = 0;
  GetUserIdAndSecContext(&caller, &security_context);
  call_postgres([&] {
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
    if (tuple == nullptr) elog(ERROR, "cache lookup failed for relation %u", relation);
    const auto* table = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple));
    // A restricted operation cannot create a temporary table. Only this session can use such a target.
    if (table->relpersistence != RELPERSISTENCE_TEMP)
      SetUserIdAndSecContext(table->relowner,
                             security_context | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
    ReleaseSysCache(tuple);
  });
  with_catalog_search_path([&] { std::ranges::for_each(statements, execute_statement); });
  SetUserIdAndSecContext(caller, security_context);
}

void copy_column_privileges(Oid from_table, std::string_view from_column, Oid to_table,
                            std::string_view to_column) {
  execute_as_owner(to_table,
                   query_catalog(format_grant_query(
                       concat("pg_attribute, aclexplode(attacl) WHERE attrelid = ", from_table,
                              "::oid AND attname = ", quote_sql_literal(from_column)),
                       quote_sql_literal(concat("(", quote_sql_identifier(to_column), ")")), to_table)));
}

void copy_history_privileges(const Target& target) {
  const Oid assignments = target.find_oid(ObjectKind::assignments);
  const Oid history = target.find_oid(ObjectKind::history);
  const auto format_acl = [](Oid table) {
    return concat("pg_class c, aclexplode(relacl) WHERE grantee <> relowner AND c.oid = ", table, "::oid");
  };
  std::vector<std::string> statements =
      query_catalog(concat("SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', c.oid::regclass, ",
                           kGranteeName, ") FROM ", format_acl(history)));
  statements.append_range(query_catalog(format_grant_query(format_acl(assignments), "''", history)));
  const std::vector<std::string> row_security = query_catalog(
      concat("SELECT format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', ", history,
             "::oid::regclass) FROM pg_class WHERE relrowsecurity AND oid = ", assignments, "::oid"));
  statements.append_range(row_security);
  execute_as_owner(history, statements);
  for (const std::string& column : query_catalog(concat(
           "SELECT attname::text FROM pg_attribute WHERE attnum > 0 AND attrelid = ", history, "::oid")))
    copy_column_privileges(assignments, column == "valid_from" || column == "valid_to" ? "since" : column,
                           history, column);
  if (row_security.empty()) return;
  send_notice({concat("enabled row security on ", target.get_display_name(ObjectKind::history), ", because ",
                      target.get_display_name(ObjectKind::assignments), " has it"),
               "Create policies on the table for roles other than its owner.",
               {}});
}

void upgrade_view_security(const Target& target) {
  const Oid view = target.get_oid(ObjectKind::view);
  // Empty unless the view needs the upgrade, and is a view of this target.
  const std::string column_dependencies = concat(
      " FROM pg_class v JOIN pg_rewrite r ON r.ev_class = v.oid"
      " JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid"
      "   AND d.refclassid = 'pg_class'::regclass AND d.refobjid IN (",
      target.get_oid(ObjectKind::assignments), "::oid, ", target.get_oid(ObjectKind::clusters),
      "::oid)"
      " JOIN pg_class t ON t.oid = d.refobjid"
      " JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum = d.refobjsubid"
      " LEFT JOIN LATERAL aclexplode(v.relacl) acl ON true"
      " WHERE v.oid = ",
      view,
      "::oid AND v.relkind = 'v'"
      " AND 'security_invoker' NOT IN (SELECT option_name FROM pg_options_to_table(v.reloptions))");
  std::vector<std::string> statements = query_catalog(
      concat("SELECT DISTINCT format('ALTER VIEW %s SET (security_invoker = true)', v.oid::regclass)",
             column_dependencies));
  if (statements.empty()) return;
  statements.append_range(query_catalog(
      concat("SELECT DISTINCT format('GRANT SELECT (%I) ON %s TO %s', a.attname, t.oid::regclass, ",
             kGranteeName, ")", column_dependencies,
             " AND t.relowner = v.relowner AND privilege_type = 'SELECT'"
             " AND NOT has_column_privilege(grantee, t.oid, a.attnum, 'SELECT')")));
  execute_as_owner(view, statements);
}

void restrict_model_column(const Target& target, const Source& source) {
  const std::string table = target.get_qualified_name(ObjectKind::runs);
  const Oid runs = target.find_oid(ObjectKind::runs);
  // A trigger could read the new row.
  const std::string grants =
      concat(" FROM pg_class c, aclexplode(c.relacl) WHERE c.oid = ", runs,
             "::oid AND privilege_type IN ('SELECT', 'TRIGGER') AND grantee NOT IN (c.relowner, ",
             GetUserId(), "::oid) AND NOT ", format_source_access_condition(source));
  const std::vector<std::string> roles =
      query_catalog(concat("SELECT DISTINCT ", kGranteeName, grants, " ORDER BY 1"));
  if (roles.empty()) return;

  std::vector<std::string> statements;
  for (const std::string& role : roles)
    statements.push_back(concat("REVOKE SELECT, TRIGGER ON ", table, " FROM ", role, " CASCADE"));
  // REVOKE also removes column privileges, so those that were granted explicitly are granted again.
  statements.append_range(query_catalog(concat(
      "SELECT DISTINCT format('GRANT SELECT (%I) ON %s TO %s%s', attname, attrelid::regclass, ", kGranteeName,
      ", CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) FROM pg_attribute, LATERAL ("
      "  SELECT grantee, privilege_type, is_grantable FROM aclexplode(attacl)"
      "  UNION SELECT grantee, privilege_type, is_grantable",
      grants,
      " AND attname <> 'model'"
      // The caller may have had its privilege through one of the roles.
      "  UNION SELECT ",
      GetUserId(),
      "::oid, 'SELECT', false FROM pg_class c WHERE c.oid = attrelid AND NOT pg_has_role(c.relowner, 'USAGE')"
      ") acl WHERE attrelid = ",
      runs, "::oid AND attnum > 0 AND NOT attisdropped AND privilege_type = 'SELECT'")));
  execute_as_owner(runs, statements);
  send_notice(
      {concat("revoked table-wide access to ", target.get_display_name(ObjectKind::runs), " from ",
              join_items(roles)),
       concat("To allow access to the models, run GRANT SELECT (model) ON ", table, "."),
       "Column \"model\" contains rows of the source, which these roles cannot read in full. They can still "
       "select the other columns."});
}

}  // namespace pgc::pg
