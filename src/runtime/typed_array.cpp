#include "runtime/typed_array.h"

#include <tuple>

#include "runtime/base64.h"
#include "runtime/json_encoding.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// In order of preference.
using ItemTypes = std::tuple<uint8_t, int16_t, _Float16, int32_t, float, double>;
constexpr std::array<std::string_view, std::tuple_size_v<ItemTypes>> kItemTypeNames{
    "uint8", "int16", "float16", "int32", "float32", "float64"};
constexpr size_t kFloat64Index = kItemTypeNames.size() - 1;

// Returns visit(Item{}) for the type with index `type_index`.
template <size_t kIndex = 0>
auto visit_item_type(size_t type_index, const auto& visit) {
  if constexpr (kIndex < kFloat64Index) {
    if (type_index != kIndex) return visit_item_type<kIndex + 1>(type_index, visit);
  }
  return visit(std::tuple_element_t<kIndex, ItemTypes>{});
}

size_t get_typed_item_bytes(size_t type_index) {
  return visit_item_type(type_index, [](auto item) { return sizeof item; });
}

template <class Item>
bool is_exact_item(double value) {
  if constexpr (std::is_integral_v<Item>) {
    // The bits differ for -0.
    return value >= std::numeric_limits<Item>::min() && value <= std::numeric_limits<Item>::max() &&
           std::bit_cast<uint64_t>(static_cast<double>(static_cast<Item>(value))) ==
               std::bit_cast<uint64_t>(value);
  } else if constexpr (std::is_same_v<Item, _Float16>) {
    constexpr double kMaxFloat16 = 65504;
    return !std::isfinite(value) ||
           (std::abs(value) <= kMaxFloat16 && static_cast<double>(static_cast<_Float16>(value)) == value);
  } else {
    return std::is_same_v<Item, double> || is_exact_float(value);
  }
}

template <class T, class Item>
constexpr bool kCanRepresent =
    std::is_integral_v<T> ? std::is_integral_v<Item> : std::is_same_v<T, Item> || sizeof(Item) < sizeof(T);

template <class T>
size_t select_item_type(std::span<const T> values) {
  const auto is_exact_type = [&]<class Item>(Item) {
    bool is_exact = kCanRepresent<T, Item>;
    for_each_block({0, std::is_same_v<T, Item> ? 0 : values.size()}, 16, [&](IndexRange block) {
      is_exact = is_exact && std::ranges::all_of(values.subspan(block.begin, block.size()),
                                                 [](T value) { return is_exact_item<Item>(value); });
    });
    return is_exact;
  };
  size_t type_index = 0;
  while (!visit_item_type(type_index, is_exact_type)) ++type_index;
  return type_index;
}

}  // namespace

template <class T>
Json encode_typed_array(std::span<const T> values) {
  const size_t type_index = select_item_type(values);
  Buffer<char> bytes(values.size() * get_typed_item_bytes(type_index));
  visit_item_type(type_index, [&]<class Item>(Item) {
    parallel_for(values.size(), 8, [items = bytes.data(), values](size_t i) {
      const auto item = static_cast<Item>(values[i]);
      std::memcpy(items + i * sizeof item, &item, sizeof item);
    });
  });
  Json saved = Json::make_object();
  saved.set("bytes", {JsonType::bytes, std::move(bytes)}).set("type", kItemTypeNames[type_index]);
  return saved;
}

template <class T>
size_t compute_typed_item_bytes(std::span<const T> values) {
  return get_typed_item_bytes(select_item_type(values));
}

TypedArrayReader::TypedArrayReader(JsonView saved, size_t count)
    : saved_(saved),
      type_index_(saved.is_object() ? saved["type"].parse_enum(kItemTypeNames) : kFloat64Index) {
  const JsonView bytes = saved.is_object() ? saved["bytes"].with_name(saved.get_name()) : saved;
  const size_t byte_count = count * get_typed_item_bytes(type_index_);
  const bool is_in_place = bytes.get_type() == JsonType::bytes && bytes.get_payload().size() == byte_count;
  if (!is_in_place) decoded_ = decode_base64(bytes, byte_count);
  items_ = is_in_place ? bytes.get_payload().data() : reinterpret_cast<const char*>(decoded_.data());
}

template <class T>
bool TypedArrayReader::can_read() const {
  return visit_item_type(type_index_, []<class Item>(Item) { return kCanRepresent<T, Item>; });
}

template <class T>
void TypedArrayReader::read_values(std::span<T> values) const {
  if (!can_read<T>()) saved_.throw_invalid(std::is_integral_v<T> ? "integers" : "float32 values");
  visit_item_type(type_index_, [&]<class Item>(Item) {
    parallel_for(values.size(), 8, [items = items_, values](size_t i) {
      values[i] = static_cast<T>(load_unaligned<Item>(items + i * sizeof(Item)));
    });
  });
}

template Json encode_typed_array(std::span<const double>);
template Json encode_typed_array(std::span<const float>);
template Json encode_typed_array(std::span<const int32_t>);
template size_t compute_typed_item_bytes(std::span<const double>);
template size_t compute_typed_item_bytes(std::span<const float>);
template size_t compute_typed_item_bytes(std::span<const int32_t>);
template bool TypedArrayReader::can_read<double>() const;
template bool TypedArrayReader::can_read<float>() const;
template bool TypedArrayReader::can_read<int32_t>() const;
template void TypedArrayReader::read_values(std::span<double>) const;
template void TypedArrayReader::read_values(std::span<float>) const;
template void TypedArrayReader::read_values(std::span<int32_t>) const;

}  // namespace pgc
