// Reads a method's options, and keeps a canonical copy of them for storing.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/json.h"

namespace pgc {

class OptionReader {
 public:
  explicit OptionReader(JsonView input) : input_(input) {}

  // Returns an option and stores it unchanged. The caller validates it.
  std::optional<JsonView> read_option(std::string_view name);
  // Returns an option without storing it. The caller validates it and calls store_option().
  std::optional<JsonView> find_option(std::string_view name);
  void store_option(std::string_view name, Json value) { canonical_.set(name, std::move(value)); }

  // The enumerators are in the order of `names`. A default is stored too, so that stored options keep their
  // meaning.
  template <class Enum>
  Enum read_enum(std::string_view name, std::span<const std::string_view> names, Enum default_value = {}) {
    const auto input = find_option(name);
    const size_t index = input ? input->parse_enum(names) : static_cast<size_t>(default_value);
    store_option(name, names[index]);
    return static_cast<Enum>(index);
  }
  std::optional<size_t> read_count(std::string_view name, size_t min_value, size_t max_value);
  std::optional<double> read_number(std::string_view name, double min_value, double max_value);
  std::optional<double> read_number_above(std::string_view name, double bound);

  // Throws if the input has an option that was never read.
  Json build_canonical();

 private:
  JsonView input_;
  Json canonical_ = Json::make_object();
  std::vector<std::string_view> known_names_;
};

}  // namespace pgc
