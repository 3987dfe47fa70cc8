#include "runtime/json_encoding.h"
#include "runtime/json_text.h"

namespace pgc {
namespace {

void require_canonical(bool is_canonical) {
  if (!is_canonical) throw_invalid_encoding("a value is not in canonical form");
}

// `rebuilt` was constructed from the decoded content of `value`.
void require_same_encoding(JsonView value, const Json& rebuilt) {
  require_canonical(value.get_type() == rebuilt.get_view().get_type() &&
                    value.get_payload() == rebuilt.get_view().get_payload());
}

template <class Item>
void validate_float_array(std::string_view items) {
  bool has_narrowest_type = std::is_same_v<Item, float>;
  for_each_index({0, items.size() / sizeof(Item)}, 8, [&](size_t i) {
    const auto item = load_unaligned<Item>(&items[i * sizeof(Item)]);
    const auto normalized = static_cast<Item>(normalize_number(item));
    using Bits = std::array<char, sizeof(Item)>;
    require_canonical(std::bit_cast<Bits>(item) == std::bit_cast<Bits>(normalized));
    has_narrowest_type = has_narrowest_type || !is_exact_float(item);
  });
  require_canonical(has_narrowest_type && !items.empty());
}

void validate_value(JsonView value, InterruptPoller& poller);

void validate_container(JsonView container, InterruptPoller& poller) {
  bool can_pack = container.is_array() && !container.get_payload().empty();
  std::optional<std::string_view> previous_key;
  for (JsonCursor cursor(container); cursor.has_next();) {
    const JsonView child = cursor.read_next();
    validate_value(child, poller);
    can_pack = can_pack && (child.is_null() || is_float_type(child.get_type()));
    if (!container.is_object()) continue;
    if (previous_key >= child.get_name()) throw_invalid_encoding("keys are not in ascending order");
    previous_key = child.get_name();
  }
  require_canonical(!can_pack);
}

void validate_value(JsonView value, InterruptPoller& poller) {
  const JsonType type = value.get_type();
  const std::string_view payload = value.get_payload();
  if (is_integer_type(type)) require_same_encoding(value, decode_integer(value));
  if (is_float_type(type)) require_same_encoding(value, decode_number(value).value());
  if (type == JsonType::string) require_canonical(payload.size() > UINT8_MAX);
  if (type == JsonType::float32_array) validate_float_array<float>(payload);
  if (type == JsonType::float64_array) validate_float_array<double>(payload);
  if (type == JsonType::array || type == JsonType::object) validate_container(value, poller);
  poller.add_cost(64 + payload.size());
}

}  // namespace

void validate_json_encoding(JsonView value) {
  // Validates the strings, and the depth of the recursion below.
  measure_json_text(value);
  InterruptPoller poller;
  validate_value(value, poller);
}

}  // namespace pgc
