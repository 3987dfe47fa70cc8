#include "pg/input/column_roles.h"

#include <ranges>

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/source_reader.h"
#include "pg/multipass/pass_query.h"
#include "preprocessing/column_names.h"
#include "preprocessing/feature_checks.h"

namespace pgc::pg {
namespace {

using Names = std::vector<std::string>;

// The `columns` whose values are distinct and not NULL.
std::vector<Attribute> select_unique_columns(const Source& source, std::vector<Attribute> columns) {
  std::erase_if(columns, [](const Attribute& column) {
    return call_postgres([&] { return lookup_type_cache(column.type, TYPECACHE_LT_OPR)->lt_opr; }) ==
           InvalidOid;
  });
  if (columns.empty()) return {};
  std::string flags;
  for (const Attribute& column : columns) {
    // A deterministic collation has the equality of "C", which sorts several times faster.
    const bool is_bytewise = column.collation != InvalidOid &&
                             call_postgres([&] { return get_collation_isdeterministic(column.collation); });
    append_list_item(flags, "(pg_catalog.count(*) OPERATOR(pg_catalog.=) pg_catalog.count(DISTINCT ",
                     source.format_column_reference(column), is_bytewise ? " COLLATE pg_catalog.\"C\"" : "",
                     "))::pg_catalog.text");
  }
  std::vector<Attribute> unique_columns;
  PassQuery{concat("SELECT ARRAY[", flags, "] FROM ", source.format_from_item())}.execute_query(
      nullptr, [&](Datum array) {
        const Names is_unique = get_texts(array, "flags");
        for (size_t i = 0; i < columns.size(); ++i) {
          if (is_unique[i] == "true") unique_columns.push_back(columns[i]);
        }
      });
  return unique_columns;
}

std::optional<ColumnProblem> check_key_type(const Attribute& key, Oid key_type) {
  try {
    const KeyStore keys(key, key_type);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::datatype_mismatch) throw;
    return ColumnProblem{format_quoted(key.name), error};
  }
}

// Gives complete arguments for each candidate, so that following the hint leads to no further error.
std::string format_key_hint(const std::vector<Attribute>& candidates, Oid key_type) {
  Names choices;
  for (const Attribute& candidate : candidates) {
    const bool requires_text = key_type != InvalidOid && check_key_type(candidate, key_type);
    choices.push_back(concat("key => ", format_sql_quoted(candidate.name, '\''),
                             requires_text ? " with key_type => NULL::text" : ""));
  }
  return concat("Specify ", join_items(choices, "or"), ".");
}

}  // namespace

ColumnRoles::ColumnRoles(const Source& source, const Arguments& arguments, KeyMode key_mode,
                         const PreprocessingOptions* preprocessing)
    : attributes_(source.get_attributes()), is_assigned_(attributes_.size(), false) {
  for (const std::string& name : parse_key_names(arguments, key_mode))
    keys_.push_back(assign_role(name, "key"));
  if (keys_.empty()) choose_default_keys(source, key_mode);
  if (const auto name = arguments.find_text("weight")) weight = assign_role(*name, "weight");
  for (const std::string& name : arguments.find_texts("group_by").value_or(Names()))
    groups.push_back(assign_role(name, "group_by"));
  for (const std::string_view option : {"label", "labels"}) {
    if (const auto name = arguments.find_text(option)) label = assign_role(*name, option);
  }
  if (const auto name = arguments.find_text("must_link")) must_link = assign_role(*name, "must_link");
  if (const auto name = arguments.find_text("seed_labels")) seed_labels = assign_role(*name, "seed_labels");
  if (const auto name = arguments.find_text("text")) assign_role(*name, "text");
  for (const std::string_view option : {"describe", "totals"}) {
    for (const std::string& name : arguments.find_texts(option).value_or(Names())) assign_role(name, option);
  }
  select_features(arguments, preprocessing);

  const Oid key_type = arguments.get_type("key_type");
  const bool requires_key = key_mode == KeyMode::any_columns || key_type != InvalidOid;
  const bool has_default_label = !label && arguments.get_type("labels") != InvalidOid;
  if (key_mode == KeyMode::none || (!requires_key && !has_default_label)) return;
  std::optional<ColumnProblem> problem = keys_.empty() ? infer_key(source, key_type) : std::nullopt;
  if (has_default_label && !problem) label = keys_[0];
  if (!problem && key_type != InvalidOid) problem = check_key_type(keys_[0], key_type);
  if (problem && requires_key) throw_key_problem(source, *problem, preprocessing);
}

void ColumnRoles::select_features(const Arguments& arguments, const PreprocessingOptions* preprocessing) {
  const Names excluded = arguments.find_texts("exclude").value_or(Names());
  for (const std::string& name : excluded) assign_role(name, "exclude");
  const std::optional<Names> feature_names = arguments.find_texts("features");
  has_explicit_features = feature_names.has_value();
  for (const std::string& name : feature_names.value_or(Names())) {
    const Attribute& feature = assign_role(name, "features");
    if (!std::ranges::contains(excluded, name)) features.push_back(feature);
  }
  std::ranges::copy_if(attributes_, std::back_inserter(unassigned_),
                       [&](const Attribute& attribute) { return !is_assigned_[attribute.index]; });
  selection_.emplace(unassigned_, preprocessing);
  if (!has_explicit_features) features = selection_->features;
}

// Of two unique identifiers neither is preferred, so that the key does not change when one gains a duplicate.
std::optional<ColumnProblem> ColumnRoles::infer_key(const Source& source, Oid key_type) {
  const std::vector<Attribute>& identifiers = selection_->identifiers;
  std::vector<Attribute> candidates = select_unique_columns(source, identifiers);
  if (candidates.empty()) {
    // Like "id", an identifier can be the key although `exclude` or `features` lists it.
    std::vector<Attribute> listed;
    std::ranges::copy_if(attributes_, std::back_inserter(listed),
                         [&](const Attribute& attribute) { return is_assigned_[attribute.index]; });
    candidates = select_unique_columns(source, FeatureSelection(listed, nullptr).identifiers);
  }
  if (candidates.size() > 1) {
    return ColumnProblem{
        "the key", Error(ErrorCode::ambiguous_column, "key column of the source is ambiguous",
                         format_key_hint(candidates, key_type),
                         concat("The candidate columns are ", format_attribute_names(candidates), "."))};
  }
  if (candidates.empty()) {
    return ColumnProblem{
        "the key",
        Error(ErrorCode::undefined_column, "could not determine the key column of the source",
              "Specify key => 'column', generate a key with 'SELECT row_number() OVER () AS id, * FROM "
              "...', or use the window function cluster.label.",
              identifiers.empty()
                  ? "No source column is a primary key or is named like an identifier."
                  : concat("There are duplicates or NULLs in ", format_attribute_names(identifiers), "."))};
  }
  keys_ = candidates;
  for (const auto& [attribute, omitted] : std::views::zip(identifiers, selection_->columns.identifiers))
    omitted.is_key = attribute.index == keys_[0].index;
  return std::nullopt;
}

void ColumnRoles::throw_key_problem(const Source& source, const ColumnProblem& problem,
                                    const PreprocessingOptions* preprocessing) const {
  std::vector<ColumnProblem> problems{problem};
  if (preprocessing != nullptr) {
    try {
      problems.append_range(find_column_problems(
          SourceReader(source, *this, nullptr, preprocessing).read_all(), *preprocessing));
    } catch (const Error&) {
      // The rows cannot be read, for example within the memory budget. That is reported once there is a key.
      throw Error(problem.error);
    }
  }
  throw_column_problems(problems);
  std::unreachable();
}

NumericConverter ColumnRoles::get_weight_type() const {
  const Attribute& column = weight.value();
  const auto number =
      NumericConverter::create_for_type(call_postgres([&] { return getBaseType(column.type); }));
  if (!number) {
    throw Error(ErrorCode::datatype_mismatch,
                concat("weight column ", format_quoted(column.name), " must have a numeric type, not ",
                       format_type_name(column.type)));
  }
  return *number;
}

FieldReader ColumnRoles::make_feature_reader(const Encoding* encoding,
                                             const PreprocessingOptions* preprocessing) const {
  if (encoding == nullptr)
    return has_explicit_features ? FieldReader(features, true, preprocessing)
                                 : selection_->make_reader(preprocessing);
  if (has_explicit_features) return {features, true, *encoding, true};
  if (encoding->has_names()) return {attributes_, true, *encoding};
  // A positional model may have been fitted on an identifier.
  return {unassigned_.size() == encoding->get_features().size() ? unassigned_ : features, true, *encoding};
}

const Attribute& ColumnRoles::find_attribute(const std::string& name, std::string_view option) const {
  const auto count = std::ranges::count(attributes_, name, &Attribute::name);
  if (count == 0) {
    throw Error(ErrorCode::undefined_column,
                concat("column ", format_quoted(name), " specified in ", format_quoted(option),
                       " does not exist in the source"),
                "", concat("The columns of the source are ", format_attribute_names(attributes_), "."));
  }
  if (count > 1) {
    throw Error(ErrorCode::ambiguous_column,
                concat("source column name ", format_quoted(name), " is ambiguous"),
                "Use AS to assign unique column names.");
  }
  return *std::ranges::find(attributes_, name, &Attribute::name);
}

const Attribute& ColumnRoles::assign_role(const std::string& name, std::string_view option) {
  const Attribute& attribute = find_attribute(name, option);
  is_assigned_[attribute.index] = true;
  return attribute;
}

// An untyped '{a,b}' arrives as text, even where an overload takes an array.
Names ColumnRoles::parse_key_names(const Arguments& arguments, KeyMode key_mode) const {
  const std::optional<Datum> argument = arguments.find("key");
  if (!argument) return {};
  if (arguments.get_type("key") == TEXTARRAYOID) return get_texts(*argument, "key");
  const std::string name = get_text(*argument);
  if (key_mode != KeyMode::any_columns || !name.starts_with('{') ||
      std::ranges::count(attributes_, name, &Attribute::name) > 0) {
    return {name};
  }
  const Datum array = call_postgres([&] {
    Oid input = InvalidOid;
    Oid element = InvalidOid;
    getTypeInputInfo(TEXTARRAYOID, &input, &element);
    return OidInputFunctionCall(input, TextDatumGetCString(*argument), element, -1);
  });
  return get_texts(array, "key");
}

// A join can have several primary keys. One named "id" is then the key; otherwise infer_key decides.
void ColumnRoles::choose_default_keys(const Source& source, KeyMode key_mode) {
  const bool is_composite = key_mode == KeyMode::any_columns && source.get_primary_keys().empty() &&
                            !source.get_composite_key().empty();
  for (const size_t attribute_index : is_composite ? source.get_composite_key() : source.get_primary_keys())
    keys_.push_back(attributes_[attribute_index]);
  const auto is_id = [](const Attribute& attribute) { return attribute.name == "id"; };
  if (keys_.empty()) std::ranges::copy_if(attributes_, std::back_inserter(keys_), is_id);
  if (!is_composite && keys_.size() > 1) std::erase_if(keys_, std::not_fn(is_id));
  if (!is_composite && keys_.size() > 1) keys_.clear();
  for (const Attribute& key : keys_) is_assigned_[key.index] = true;
}

}  // namespace pgc::pg
