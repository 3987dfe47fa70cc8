#include <algorithm>
#include <ranges>

#include "runtime/error.h"
#include "runtime/json_encoding.h"
#include "runtime/limits.h"

namespace pgc {
namespace {

bool is_equal_ignoring_case(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case,
                            [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a - 'A' + 'a' : a) == b; });
}

size_t count_children(JsonView container) {
  if (is_float_array_type(container.get_type()))
    return container.get_payload().size() / get_item_bytes(container.get_type());
  size_t count = 0;
  for (JsonCursor cursor(container); cursor.has_next(); cursor.read_next()) ++count;
  return count;
}

std::vector<JsonView> read_children(JsonView container, size_t count) {
  // A view is larger than the encoding of a small value.
  constexpr size_t kMinCheckedCount = 4096;
  if (count >= kMinCheckedCount) budget::require_available(count * sizeof(JsonView));
  std::vector<JsonView> children;
  children.reserve(count);
  for (JsonCursor cursor(container); cursor.has_next();) children.push_back(cursor.read_next());
  return children;
}

std::optional<JsonView> find_member(JsonView object, std::string_view key) {
  if (!object.is_object()) object.throw_invalid("a JSON object");
  std::optional<JsonView> found;
  for (JsonCursor cursor(object); cursor.has_next();) {
    const JsonView member = cursor.read_next();
    const auto order = member.get_name() <=> key;
    if (order == 0) found = member;
    if (order >= 0 && object.get_type() == JsonType::object) break;
  }
  return found;
}

// Returns false if an item is null or out of range.
template <class Item>
bool copy_float_items(std::string_view items, std::span<double> numbers, double min_value, double max_value) {
  size_t valid_count = 0;
  for_each_index({0, numbers.size()}, 4, [&](size_t i) {
    numbers[i] = load_unaligned<Item>(&items[i * sizeof(Item)]);
    valid_count += numbers[i] >= min_value && numbers[i] <= max_value ? 1 : 0;
  });
  return valid_count == numbers.size();
}

// Returns false unless `array` is a float array, with every item in range. The sizes are equal.
bool copy_float_array(JsonView array, std::span<double> numbers, double min_value, double max_value) {
  if (!is_float_array_type(array.get_type())) return false;
  const auto copy_items =
      array.get_type() == JsonType::float32_array ? copy_float_items<float> : copy_float_items<double>;
  return copy_items(array.get_payload(), numbers, min_value, max_value);
}

std::string describe_value(JsonView value) {
  if (value.is_string()) return concat("'", truncate_text(value.get_string_view()), "'");
  if (const auto number = decode_number(value)) return concat(*number);
  if (value.is_array()) return concat("an array of ", format_count(count_children(value), "element"));
  if (value.is_object()) return "an object";
  if (value.get_type() == JsonType::bytes) return format_count(value.get_payload().size(), "byte");
  if (value.is_null()) return "null";
  return value.get_boolean() ? "true" : "false";
}

}  // namespace

bool JsonView::is_null() const { return type_ == JsonType::null; }
bool JsonView::is_string() const { return type_ == JsonType::short_string || type_ == JsonType::string; }
bool JsonView::is_array() const { return type_ == JsonType::array || is_float_array_type(type_); }
bool JsonView::is_object() const { return type_ == JsonType::object || type_ == JsonType::unsorted_object; }

void JsonView::throw_invalid(std::string_view expected) const {
  // A name with a space is a description, such as "the value", and is not quoted.
  const std::string subject = name_.contains(' ') ? truncate_text(name_) : format_quoted(name_);
  throw Error(ErrorCode::invalid_parameter,
              concat(subject, " must be ", expected, ", not ", describe_value(*this)));
}

std::optional<JsonView> JsonView::find(std::string_view key) const {
  const auto member = find_member(*this, key);
  return member && member->is_null() ? std::nullopt : member;
}

JsonView JsonView::operator[](std::string_view key) const {
  const auto member = find_member(*this, key);
  if (!member) throw Error(ErrorCode::invalid_parameter, concat(format_quoted(key), " is missing"));
  return *member;
}

std::vector<JsonView> JsonView::get_members() const {
  if (!is_object()) throw_invalid("a JSON object");
  std::vector<JsonView> members = read_children(*this, count_children(*this));
  if (type_ == JsonType::object) return members;
  // Of equal keys, the one that was set last has the highest address. It sorts first, and is kept.
  InterruptPoller poller;
  std::ranges::sort(members, [&](const JsonView& a, const JsonView& b) {
    poller.add_cost(64);
    const auto order = a.name_ <=> b.name_;
    return order != 0 ? order < 0 : a.name_.data() > b.name_.data();
  });
  members.erase(std::ranges::unique(members, {}, &JsonView::name_).begin(), members.end());
  return members;
}

size_t JsonView::count_items(size_t min_size, size_t max_size) const {
  if (is_array()) {
    if (const size_t count = count_children(*this); count >= min_size && count <= max_size) return count;
  }
  throw_invalid(min_size == max_size ? concat("an array of ", format_count(min_size, "element"))
                                     : concat("an array of ", min_size, " to ", max_size, " elements"));
}

std::vector<JsonView> JsonView::get_items(size_t min_size, size_t max_size) const {
  return read_children(*this, count_items(min_size, max_size));
}

bool JsonView::get_boolean() const {
  if (type_ != JsonType::true_value && type_ != JsonType::false_value) throw_invalid("true or false");
  return type_ == JsonType::true_value;
}

std::string_view JsonView::get_string_view() const {
  if (!is_string()) throw_invalid("text");
  return payload_;
}

size_t JsonView::parse_enum(std::span<const std::string_view> names) const {
  for (size_t i = 0; is_string() && i < names.size(); ++i) {
    if (is_equal_ignoring_case(get_string_view(), names[i])) return i;
  }
  std::vector<std::string> choices;
  for (const std::string_view choice : names) choices.push_back(concat("'", choice, "'"));
  throw_invalid(join_items(choices, "or"));
}

int64_t JsonView::get_integer(int64_t min_value, int64_t max_value) const {
  if (is_integer_type(type_)) {
    if (const int64_t value = decode_integer(*this); value >= min_value && value <= max_value) return value;
  }
  throw_invalid(concat("an integer from ", min_value, " to ", max_value));
}

double JsonView::get_number() const {
  const auto number = decode_number(*this);
  if (!number || !std::isfinite(*number)) throw_invalid("a finite number");
  return *number;
}

double JsonView::get_number(double min_value, double max_value) const {
  const auto number = decode_number(*this);
  if (number && *number >= min_value && *number <= max_value) return *number;
  throw_invalid(concat("a number from ", min_value, " to ", max_value));
}

double JsonView::get_number_above(double bound) const {
  if (!(get_number() > bound)) throw_invalid(concat("a number greater than ", bound));
  return get_number();
}

double JsonView::get_number_or_nan() const { return is_null() ? std::nan("") : get_number(); }

Buffer<double> JsonView::get_numbers(size_t min_size, size_t max_size) const {
  constexpr double kMaxNumber = std::numeric_limits<double>::max();
  Buffer<double> numbers(count_items(min_size, max_size));
  if (copy_float_array(*this, numbers, -kMaxNumber, kMaxNumber)) return numbers;
  JsonCursor cursor(*this);
  for (double& number : numbers) number = cursor.read_next().get_number();
  return numbers;
}

void JsonView::read_numbers(std::span<double> numbers, double min_value, double max_value,
                            bool is_null_nan) const {
  count_items(numbers.size(), numbers.size());
  if (copy_float_array(*this, numbers, min_value, max_value)) return;
  JsonCursor cursor(*this);
  for (double& number : numbers) {
    const JsonView item = cursor.read_next();
    number = is_null_nan && item.is_null() ? std::nan("") : item.get_number(min_value, max_value);
  }
}

Matrix JsonView::get_matrix(size_t min_rows, size_t max_rows, size_t column_count, bool is_null_nan) const {
  const std::vector<JsonView> rows = get_items(min_rows, max_rows);
  if (column_count == 0 && !rows.empty()) {
    if (!rows[0].is_array()) throw_invalid("a two-dimensional array of numbers, such as {{1,2},{3,4}}");
    column_count = rows[0].count_items(1, limits::kMaxFeatures);
  }
  Matrix matrix(0, column_count);
  for_each_index({0, rows.size()}, 256 + 16 * column_count, [&](size_t i) {
    rows[i].read_numbers({matrix.add_row(), column_count}, -limits::kMaxMagnitude, limits::kMaxMagnitude,
                         is_null_nan);
  });
  return matrix;
}

}  // namespace pgc
