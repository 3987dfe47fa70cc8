#include "preprocessing/option_reader.h"

#include <algorithm>

#include "runtime/error.h"

namespace pgc {

std::optional<JsonView> OptionReader::find_option(std::string_view name) {
  known_names_.push_back(name);
  return input_.find(name);
}

std::optional<JsonView> OptionReader::read_option(std::string_view name) {
  const auto input = find_option(name);
  if (input) store_option(name, Json(*input));
  return input;
}

std::optional<size_t> OptionReader::read_count(std::string_view name, size_t min_value, size_t max_value) {
  const auto input = read_option(name);
  if (!input) return std::nullopt;
  return input->get_integer(static_cast<int64_t>(min_value), static_cast<int64_t>(max_value));
}

std::optional<double> OptionReader::read_number(std::string_view name, double min_value, double max_value) {
  const auto input = find_option(name);
  if (!input) return std::nullopt;
  store_option(name, input->get_number(min_value, max_value));
  return input->get_number();
}

std::optional<double> OptionReader::read_number_above(std::string_view name, double bound) {
  const auto input = find_option(name);
  if (!input) return std::nullopt;
  store_option(name, input->get_number_above(bound));
  return input->get_number();
}

Json OptionReader::build_canonical() {
  for (const JsonView member : input_.get_members()) {
    if (!member.is_null() && !std::ranges::contains(known_names_, member.get_name())) {
      throw Error(ErrorCode::invalid_parameter,
                  concat("unrecognized method option ", format_quoted(member.get_name())));
    }
  }
  return std::move(canonical_);
}

}  // namespace pgc
