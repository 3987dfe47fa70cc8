#include "pg/multipass/shards.h"

#include <cstring>

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <access/transam.h>
#include <catalog/dependency.h>
#include <catalog/pg_inherits.h>
#include <commands/defrem.h>
#include <commands/extension.h>
#include <foreign/foreign.h>
#include <utils/acl.h>
#include <utils/rls.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

// These may raise a PostgreSQL error.

const char* find_option_value(List* options, const char* name) {
  for (int i = 0; i < list_length(options); ++i) {
    auto* option = static_cast<DefElem*>(list_nth(options, i));
    if (std::strcmp(option->defname, name) == 0) return defGetString(option);
  }
  return nullptr;
}

bool can_use_schema(Oid schema) {
  return DatumGetBool(
      DirectFunctionCall2(has_schema_privilege_id, ObjectIdGetDatum(schema), CStringGetTextDatum("USAGE")));
}

// Reading a partition directly must return the same rows as reading it through its parent.
bool is_directly_readable(Oid relation) {
  return pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
         check_enable_rls(relation, InvalidOid, true) != RLS_ENABLED &&
         can_use_schema(get_rel_namespace(relation));
}

bool is_citus_table(Oid relation) {
  if (get_extension_oid("citus", true) == InvalidOid) return false;
  SPI_connect();
  const int status = SPI_execute(psprintf("SELECT FROM pg_catalog.pg_dist_partition WHERE logicalrelid "
                                          "OPERATOR(pg_catalog.=) %u::pg_catalog.oid",
                                          relation),
                                 true, 1);
  const bool found = status == SPI_OK_SELECT && SPI_processed > 0;
  SPI_finish();
  return found;
}

struct ForeignServerInfo {
  const char* name;
  bool is_postgres;
  // The names in its option "extensions".
  List* extensions;
  bool is_async;
};

ForeignServerInfo get_foreign_server_info(Oid relation) {
  if (get_rel_relkind(relation) != RELKIND_FOREIGN_TABLE) return {};
  const ForeignTable* table = GetForeignTable(relation);
  const ForeignServer* server = GetForeignServer(table->serverid);
  const char* extensions = find_option_value(server->options, "extensions");
  const char* async = find_option_value(table->options, "async_capable");
  if (async == nullptr) async = find_option_value(server->options, "async_capable");
  List* names = NIL;
  if (extensions != nullptr && !SplitIdentifierString(pstrdup(extensions), ',', &names)) names = NIL;
  bool is_async = false;
  if (async != nullptr) parse_bool(async, &is_async);
  return {quote_identifier(server->servername),
          std::strcmp(GetForeignDataWrapper(server->fdwid)->fdwname, "postgres_fdw") == 0, names, is_async};
}

// Null if the type belongs to no extension.
const char* find_extension_name(Oid type) {
  const Oid extension = getExtensionOfObject(TypeRelationId, type);
  return extension != InvalidOid ? get_extension_name(extension) : nullptr;
}

// The following convert PostgreSQL errors to exceptions.

char get_relation_kind(Oid relation) {
  return call_postgres([&] { return get_rel_relkind(relation); });
}

// Why postgres_fdw does not ship an aggregate over `attributes` to the server.
Message explain_local_aggregation(const ForeignServerInfo& server_info,
                                  const std::vector<Attribute>& attributes) {
  const std::string server = convert_to_utf8(server_info.name);
  const std::string prefix = concat("all rows on server ", format_quoted(server), " are fetched because ");
  std::vector<std::string> extensions;
  for (int i = 0; i < list_length(server_info.extensions); ++i)
    extensions.push_back(convert_to_utf8(static_cast<const char*>(list_nth(server_info.extensions, i))));
  std::vector<std::string> missing_extensions;
  const auto require_extension = [&](const std::string& name) {
    if (std::ranges::contains(extensions, name)) return;
    extensions.push_back(name);
    missing_extensions.push_back(format_quoted(name));
  };

  require_extension("pg_clustering");
  for (const Attribute& attribute : attributes) {
    if (attribute.type < FirstGenbkiObjectId) continue;
    const char* extension = call_postgres([&] { return find_extension_name(attribute.type); });
    if (extension == nullptr) {
      return {concat(prefix, "postgres_fdw cannot ship column ", format_quoted(attribute.name), " of type ",
                     format_type_name(attribute.type)),
              "Omit the column, or convert it to a built-in type in a view on each shard.",
              {}};
    }
    require_extension(convert_to_utf8(extension));
  }
  if (missing_extensions.empty()) {
    return {concat(prefix, "the planner does not ship the aggregate to it"),
            "Use a partitioned table, or a foreign table without inheritance children, as the source.",
            {}};
  }
  std::string option;
  for (const std::string& name : extensions) option += concat(option.empty() ? "" : ",", name);
  return {concat(prefix, "its option \"extensions\" lacks ", join_items(missing_extensions)),
          concat("Create the extensions on the server, and set its option \"extensions\" to '", option, "'."),
          {}};
}

}  // namespace

std::vector<Oid> list_distributed_relations(const Source& source) {
  const Oid root = source.get_relation_id();
  if (root == InvalidOid) return {};
  if (call_postgres([&] { return is_citus_table(root); })) return {root};
  std::vector<Oid> relations{root};
  if (get_relation_kind(root) == RELKIND_PARTITIONED_TABLE) {
    const List* inheritors =
        call_postgres([&] { return find_all_inheritors(root, AccessShareLock, nullptr); });
    for (int i = 1; i < list_length(inheritors); ++i) relations.push_back(list_nth_oid(inheritors, i));
  }
  const auto is_postgres = [](Oid relation) {
    return call_postgres([&] { return get_foreign_server_info(relation); }).is_postgres;
  };
  if (std::ranges::none_of(relations, is_postgres)) return {};
  return relations;
}

Shards find_shards(const std::vector<Oid>& relations, const std::vector<Attribute>& attributes,
                   const std::function<bool(const std::string&)>& is_shipped, NoticeCollector& notices) {
  const Oid root = relations.front();
  if (call_postgres([&] { return is_citus_table(root); })) return {{get_qualified_name(root)}, {}};
  if (!call_postgres([&] { return std::ranges::all_of(relations, is_directly_readable); })) {
    notices.add({"all rows on the shards are fetched because of row security or privileges",
                 "Use a role that can read all rows and columns of each partition.",
                 {}});
    return {};
  }

  Shards shards;
  for (const Oid relation : relations) {
    if (get_relation_kind(relation) == RELKIND_PARTITIONED_TABLE) continue;
    const ForeignServerInfo server_info = call_postgres([&] { return get_foreign_server_info(relation); });
    const std::string name = get_qualified_name(relation);
    const bool is_remote = server_info.is_postgres && is_shipped(name);
    (is_remote ? shards.remote : shards.local).push_back(name);
    if (server_info.is_postgres && !is_remote)
      notices.add(explain_local_aggregation(server_info, attributes));
    if (is_remote && !server_info.is_async && relations.size() > 2) {
      notices.add({concat("server ", format_quoted(convert_to_utf8(server_info.name)),
                          " is not scanned concurrently with the other shards"),
                   "Set the server option \"async_capable\" to 'true'.",
                   {}});
    }
  }
  return shards.remote.empty() ? Shards() : shards;
}

}  // namespace pgc::pg
