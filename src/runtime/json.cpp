// Builds a value in its binary encoding. The encoding is a function of the value alone: each number and array
// has the narrowest type that is exact, however it was constructed.
#include "runtime/json.h"

#include <algorithm>

#include "runtime/json_encoding.h"
#include "runtime/json_text.h"

namespace pgc {
namespace {

template <class Item>
void append_float_items(Buffer<char>& payload, std::span<const double> numbers) {
  char* output = payload.append_uninitialized(numbers.size() * sizeof(Item));
  for_each_index({0, numbers.size()}, 8, [&](size_t i) {
    const auto item = static_cast<Item>(normalize_number(numbers[i]));
    std::memcpy(output + i * sizeof item, &item, sizeof item);
  });
}

bool are_exact_floats(std::span<const double> numbers) {
  bool is_exact = true;
  for_each_block({0, numbers.size()}, 8, [&](IndexRange block) {
    is_exact = is_exact && std::ranges::all_of(numbers.subspan(block.begin, block.size()), is_exact_float);
  });
  return is_exact;
}

}  // namespace

template <class T>
void Json::set_scalar(JsonType type, T value) {
  type_ = type;
  inline_size_ = sizeof value;
  std::memcpy(inline_payload_.data(), &value, sizeof value);
}

Json::Json() = default;
Json::Json(bool value) : type_(value ? JsonType::true_value : JsonType::false_value) {}

Json::Json(int64_t value) {
  if (std::in_range<int8_t>(value)) {
    set_scalar(JsonType::int8, static_cast<int8_t>(value));
  } else if (std::in_range<int32_t>(value)) {
    set_scalar(JsonType::int32, static_cast<int32_t>(value));
  } else {
    set_scalar(JsonType::int64, value);
  }
}

Json::Json(double value) {
  if (!std::isfinite(value)) return;
  value = normalize_number(value);
  is_exact_float(value) ? set_scalar(JsonType::float32, static_cast<float>(value))
                        : set_scalar(JsonType::float64, value);
}

Json::Json(std::string_view text)
    : Json(JsonView(text.size() <= UINT8_MAX ? JsonType::short_string : JsonType::string, text, {})) {}

Json::Json(std::span<const double> numbers) : type_(JsonType::array) {
  if (numbers.empty()) return;
  type_ = are_exact_floats(numbers) ? JsonType::float32_array : JsonType::float64_array;
  type_ == JsonType::float32_array ? append_float_items<float>(payload_, numbers)
                                   : append_float_items<double>(payload_, numbers);
}

Json::Json(const Matrix& matrix) : type_(JsonType::array) {
  for_each_index({0, matrix.row_count()}, 256 + 16 * matrix.column_count(),
                 [&](size_t i) { push_back(matrix.get_row(i)); });
}

Json::Json(JsonView source) : type_(source.get_type()) {
  const std::string_view payload = source.get_payload();
  if (type_ == JsonType::float64) {
    // An item of a float64 array may be exact as a float32.
    *this = make_unvalidated(decode_number(source).value());
  } else if (type_ <= JsonType::short_string && payload.size() <= inline_payload_.size()) {
    inline_size_ = static_cast<uint8_t>(payload.size());
    std::ranges::copy(payload, inline_payload_.begin());
  } else {
    payload_.append(payload);
  }
}

Json::Json(JsonType type, Buffer<char> payload) : type_(type), payload_(std::move(payload)) {}
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json Json::make_object() { return {JsonType::object, {}}; }
Json Json::make_array() { return {JsonType::array, {}}; }

Json Json::make_unvalidated(double value) {
  Json json(value);
  if (!std::isfinite(value)) json.set_scalar(JsonType::float64, value);
  return json;
}

JsonView Json::get_view(std::string_view name) const {
  return {type_,
          inline_size_ > 0 ? std::string_view(inline_payload_.data(), inline_size_)
                           : std::string_view(payload_.data(), payload_.size()),
          name};
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the argument's memory is freed after the call.
Json& Json::set(std::string_view key, Json value) {
  // `key` may point into this object, whose payload is about to move.
  const Json key_copy(key);
  type_ = JsonType::unsorted_object;
  JsonEncoder(key_copy.get_view()).append_to(payload_);
  JsonEncoder(value.get_view()).append_to(payload_);
  return *this;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the argument's memory is freed after the call.
Json& Json::push_back(Json item) {
  const JsonView view = item.get_view();
  const bool can_pack = view.is_null() || (is_float_type(item.type_) && std::isfinite(*decode_number(view)));
  if (can_pack && (payload_.empty() || is_float_array_type(type_))) {
    append_number(view.get_number_or_nan());
    return *this;
  }
  if (is_float_array_type(type_)) unpack_numbers();
  type_ = JsonType::array;
  JsonEncoder(view).append_to(payload_);
  return *this;
}

void Json::append_number(double number) {
  if (payload_.empty()) type_ = JsonType::float32_array;
  if (type_ == JsonType::float32_array && !is_exact_float(number)) {
    Buffer<double> numbers(payload_.size() / sizeof(float));
    get_view().read_numbers(numbers, -std::numeric_limits<float>::max(), std::numeric_limits<float>::max(),
                            true);
    payload_.clear();
    type_ = JsonType::float64_array;
    append_float_items<double>(payload_, numbers);
  }
  type_ == JsonType::float32_array ? append_float_items<float>(payload_, {&number, 1})
                                   : append_float_items<double>(payload_, {&number, 1});
}

// Converts a float array to a general array.
void Json::unpack_numbers() {
  Buffer<char> items;
  for (JsonCursor cursor(get_view()); cursor.has_next();)
    JsonEncoder(Json(cursor.read_next().get_number_or_nan()).get_view()).append_to(items);
  payload_ = std::move(items);
}

Buffer<char> Json::serialize() const {
  Buffer<char> text(measure_json_text(get_view()));
  text.resize(print_json_text(get_view(), text.data()));
  return text;
}

}  // namespace pgc
