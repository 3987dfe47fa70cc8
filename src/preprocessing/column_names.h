// What the name of a column implies about its contents.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pgc {

// The lower-case words and numbers of a name: "CustomerID_2" has "customer", "id" and "2". "#" is a word.
std::vector<std::string> split_column_name(std::string_view name);

enum class IdentifierName {
  no,
  // As "voucher_number" or "phone": the column is an identifier if its values are distinct.
  possibly,
  yes,
};

// `is_fractional_type` rules out names that are also those of measurements, such as "NO" (nitric oxide).
IdentifierName classify_identifier_name(std::string_view name, bool is_fractional_type);

// Whether the first of `names` is what a CSV reader substitutes for an empty header, and the others are not.
bool starts_with_default_header(std::span<const std::string> names);

bool is_postal_code_name(std::string_view name);
// Whether integers under this name stand for unordered categories, as under "Region" or "payment_type".
bool is_category_code_name(std::string_view name);

// For the SQL in a hint: `name` as an identifier or a string literal, depending on `quote`.
std::string format_sql_quoted(std::string_view name, char quote);

}  // namespace pgc
