#include "pg/input/feature_selection.h"

#include "pg/bridge/error_boundary.h"
#include "pg/input/column_catalog.h"
#include "preprocessing/column_names.h"
#include "preprocessing/feature_checks.h"

namespace pgc::pg {
namespace {

// Empty unless `attribute` is an identifier.
std::string_view find_identifier_reason(const Attribute& attribute, bool has_default_header) {
  if (const std::string_view reason = find_catalog_identifier(attribute); !reason.empty()) return reason;
  const Oid type = call_postgres([&] { return getBaseType(attribute.type); });
  if (type == UUIDOID) return "type uuid";
  if (type == BOOLOID) return {};
  const bool is_identifier =
      has_default_header ||
      classify_identifier_name(attribute.name, type == FLOAT4OID || type == FLOAT8OID) == IdentifierName::yes;
  return is_identifier ? "identifier name" : "";
}

std::optional<Error> find_type_error(const Attribute& attribute) {
  try {
    const FieldReader reader({attribute}, true);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::datatype_mismatch) throw;
    return error;
  }
}

}  // namespace

std::string format_attribute_names(const std::vector<Attribute>& attributes) {
  std::vector<std::string> names;
  for (const Attribute& attribute : attributes) names.push_back(format_quoted(attribute.name));
  return join_items(names);
}

FeatureSelection::FeatureSelection(const std::vector<Attribute>& candidates,
                                   const PreprocessingOptions* options) {
  std::vector<std::string> names;
  for (const Attribute& attribute : candidates) names.push_back(attribute.name);
  const bool has_default_header = starts_with_default_header(names);
  for (const Attribute& attribute : candidates) {
    check_for_interrupts();
    const std::string_view reason =
        options != nullptr && is_named_in_options(attribute.name, *options)
            ? ""
            : find_identifier_reason(attribute, has_default_header && &attribute == &candidates.front());
    (reason.empty() ? features : identifiers).push_back(attribute);
    if (!reason.empty()) columns.identifiers.push_back({attribute.name, std::string(reason)});
  }
}

FieldReader FeatureSelection::make_reader(const PreprocessingOptions* options) const {
  auto selection = std::make_shared<ColumnSelection>(columns);
  std::vector<Attribute> supported;
  for (const Attribute& attribute : features) {
    if (std::optional<Error> error = find_type_error(attribute)) {
      selection->problems.push_back({format_quoted(attribute.name), std::move(*error)});
    } else {
      supported.push_back(attribute);
    }
  }
  if (supported.empty()) throw_column_problems(selection->problems);
  if (supported.empty() && !identifiers.empty()) {
    throw Error(ErrorCode::invalid_parameter, "at least one feature is required",
                make_identifier_notice(columns).hint,
                concat("The input has only identifier columns: ", format_attribute_names(identifiers), "."));
  }
  FieldReader reader(supported, true, options);
  reader.set_selection(std::move(selection));
  return reader;
}

}  // namespace pgc::pg
