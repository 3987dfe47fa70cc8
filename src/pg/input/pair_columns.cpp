#include "pg/input/pair_columns.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/source_argument.h"

namespace pgc::pg {
namespace {

constexpr const char* kPairsHint =
    "Select two keys and their distance, as in 'SELECT a.id, b.id, a.name <-> b.name FROM t a JOIN t b ON "
    "a.id < b.id'. If the source has other columns, list these three in \"features\".";

// The type as which a key is read.
Oid get_item_type(const Attribute& key) {
  const Oid type = get_base_type(key);
  return type == INT2OID || type == INT4OID ? INT8OID : type == VARCHAROID ? TEXTOID : type;
}

// A table (id, a, b) of pairs without distances has the same shape as one of distances (a, b, distance).
void reject_pair_identifier(const Source& source, const std::vector<Attribute>& columns) {
  if (!std::ranges::contains(source.get_primary_keys(), columns[0].index) ||
      get_item_type(columns[1]) != get_item_type(columns[2]))
    return;
  throw Error(
      ErrorCode::invalid_parameter,
      concat("primary key ", format_quoted(columns[0].name), " may identify either a pair or an item"),
      R"(List the two keys, and the distance if there is one, in "features".)");
}

const Attribute& select_node_key(const Source& nodes, const std::vector<Attribute>& groups) {
  const auto is_candidate = [&](size_t index) {
    return !std::ranges::contains(groups, nodes.get_attributes()[index].name, &Attribute::name);
  };
  std::vector<size_t> all_columns;
  for (const Attribute& column : nodes.get_attributes()) all_columns.push_back(column.index);
  for (const std::vector<size_t>& columns :
       {all_columns, nodes.get_primary_keys(), nodes.get_composite_key()}) {
    if (std::ranges::count_if(columns, is_candidate) == 1)
      return nodes.get_attributes()[*std::ranges::find_if(columns, is_candidate)];
  }
  throw Error(ErrorCode::invalid_parameter, R"(cannot determine the key column of "nodes")",
              "Select only the key and any group columns, as in nodes => 'SELECT id FROM t'.",
              concat("Its columns are ", format_attribute_names(nodes.get_attributes()), "."));
}

void require_node_type(const Attribute& node_column, const Attribute& pair_column, bool is_same_type) {
  if (is_same_type) return;
  throw Error(ErrorCode::datatype_mismatch,
              concat("column ", format_quoted(node_column.name), R"( of "nodes" has type )",
                     format_type_name(node_column.type), ", but column ", format_quoted(pair_column.name),
                     " of the source has type ", format_type_name(pair_column.type)),
              "Cast one of them in a query.");
}

}  // namespace

Oid get_base_type(const Attribute& attribute) {
  return call_postgres([&] { return getBaseType(attribute.type); });
}

NumericConverter get_distance_converter(const Attribute& distance) {
  if (const auto number = NumericConverter::create_for_type(get_base_type(distance))) return *number;
  throw Error(ErrorCode::datatype_mismatch,
              concat("distance column ", format_quoted(distance.name), " must have a numeric type, not ",
                     format_type_name(distance.type)),
              kPairsHint);
}

// The key columns are often primary keys, or named "id", which would otherwise exclude them from the
// features.
std::vector<Attribute> select_pair_columns(const Source& source, const Arguments& arguments,
                                           const ColumnRoles& roles, InputRequirements requirements) {
  for (const std::string_view option : {"key", "weight"}) {
    if (arguments.find(option))
      throw Error(ErrorCode::invalid_parameter,
                  concat("cannot use ", format_quoted(option), " with metric 'precomputed'"),
                  concat("Omit ", format_quoted(option), "."));
  }
  std::vector<Attribute> columns = roles.features;
  if (!roles.has_explicit_features) {
    const std::vector<std::string> excluded =
        arguments.find_texts("exclude").value_or(std::vector<std::string>());
    columns = source.get_attributes();
    std::erase_if(columns, [&](const Attribute& column) {
      return std::ranges::count(roles.groups, column.index, &Attribute::index) > 0 ||
             std::ranges::count(excluded, column.name) > 0;
    });
  }
  const bool is_distance_optional = requirements.accepts_pairs_without_distance;
  if (columns.size() == 3 && is_distance_optional && !roles.has_explicit_features)
    reject_pair_identifier(source, columns);
  if (columns.size() == 3 || (columns.size() == 2 && is_distance_optional)) return columns;
  throw Error(ErrorCode::invalid_parameter,
              concat("metric 'precomputed' requires ", is_distance_optional ? "2 or 3" : "3",
                     " source columns, not ", columns.size()),
              kPairsHint);
}

Attribute get_item_attribute(const std::vector<Attribute>& pair_columns) {
  const Attribute& a = pair_columns[0];
  const Attribute& b = pair_columns[1];
  Attribute key = a;
  key.type = get_item_type(a);
  if (key.type != get_item_type(b)) {
    throw Error(ErrorCode::datatype_mismatch,
                concat("key columns of a pair must have the same type, not ", format_type_name(a.type),
                       " and ", format_type_name(b.type)),
                kPairsHint);
  }
  if (key.type != a.type || a.typmod != b.typmod) key.typmod = -1;
  return key;
}

std::optional<NodeSource> analyze_nodes(const Arguments& arguments, const ColumnRoles& roles,
                                        const std::vector<Attribute>& pair_columns) {
  if (!arguments.find("nodes")) return std::nullopt;
  NodeSource nodes{analyze_source(arguments, "nodes"), {}};
  const std::vector<Attribute>& attributes = nodes.source.get_attributes();
  for (const Attribute& group : roles.groups) {
    const auto column = std::ranges::find(attributes, group.name, &Attribute::name);
    if (column == attributes.end()) {
      throw Error(ErrorCode::undefined_column,
                  concat("group column ", format_quoted(group.name), R"( does not exist in "nodes")"),
                  "Select the group columns and the key.");
    }
    require_node_type(*column, group, get_base_type(*column) == get_base_type(group));
    nodes.columns.push_back(*column);
  }
  const Attribute& key = select_node_key(nodes.source, roles.groups);
  require_node_type(key, pair_columns[0], get_item_type(key) == get_item_type(pair_columns[0]));
  nodes.columns.push_back(key);
  return nodes;
}

void reject_nodes(const Arguments& arguments) {
  if (!arguments.find("nodes")) return;
  throw Error(ErrorCode::invalid_parameter, R"(cannot use "nodes" without metric 'precomputed')",
              R"(Omit "nodes", or pass a source of pairs and a method with metric => 'precomputed'.)");
}

}  // namespace pgc::pg
