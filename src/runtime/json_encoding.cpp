#include "runtime/json_encoding.h"

#include "runtime/error.h"
#include "runtime/limits.h"

namespace pgc {
namespace {

constexpr size_t get_header_bytes(JsonType type) {
  if (type < JsonType::short_string) return 1;
  return type == JsonType::short_string ? 2 : kMaxJsonHeaderBytes;
}

JsonView make_key_view(std::string_view key) {
  return {key.size() <= UINT8_MAX ? JsonType::short_string : JsonType::string, key, {}};
}

size_t get_encoded_bytes(JsonView value) {
  return get_header_bytes(value.get_type()) + value.get_payload().size();
}

char* write_header(JsonType type, size_t payload_bytes, char* output) {
  const auto size = static_cast<uint32_t>(payload_bytes);
  output[0] = static_cast<char>(type);
  if (type == JsonType::short_string) output[1] = static_cast<char>(size);
  if (type > JsonType::short_string) std::memcpy(output + 1, &size, sizeof size);
  return output + get_header_bytes(type);
}

char* write_value(JsonView value, char* output) {
  return copy_bytes(value.get_payload(), write_header(value.get_type(), value.get_payload().size(), output));
}

}  // namespace

char* copy_bytes(std::span<const char> bytes, char* output) {
  for_each_block({0, bytes.size()}, 1, [&](IndexRange block) {
    std::memcpy(output + block.begin, &bytes[block.begin], block.size());
  });
  return output + bytes.size();
}

void throw_invalid_encoding(std::string_view reason) {
  throw Error(ErrorCode::invalid_binary, concat("invalid binary encoding: ", reason));
}

void throw_model_size_limit() {
  throw Error(
      ErrorCode::limit_exceeded,
      concat("model exceeds the maximum size of ", budget::format_bytes(limits::kMaxModelBytes)),
      "Use fewer clusters or features, or use cluster.assign or cluster.label, which store no model.");
}

int64_t decode_integer(JsonView value) {
  const char* bytes = value.get_payload().data();
  if (value.get_type() == JsonType::int8) return load_unaligned<int8_t>(bytes);
  return value.get_type() == JsonType::int32 ? load_unaligned<int32_t>(bytes)
                                             : load_unaligned<int64_t>(bytes);
}

std::optional<double> decode_number(JsonView value) {
  const char* bytes = value.get_payload().data();
  if (value.get_type() == JsonType::float64) return load_unaligned<double>(bytes);
  if (value.get_type() == JsonType::float32) return load_unaligned<float>(bytes);
  if (is_integer_type(value.get_type())) return static_cast<double>(decode_integer(value));
  return std::nullopt;
}

JsonHeader decode_json_header(std::string_view bytes) {
  constexpr std::array<uint8_t, std::to_underlying(JsonType::short_string)> kScalarBytes{0, 0, 0, 1,
                                                                                         4, 8, 4, 8};
  if (bytes.empty()) throw_invalid_encoding("a value is missing");
  const auto type = static_cast<JsonType>(bytes[0]);
  if (type < JsonType::short_string) return {type, 1, kScalarBytes[std::to_underlying(type)]};
  if (type > JsonType::object) throw_invalid_encoding("a value has an unknown type");
  if (bytes.size() < get_header_bytes(type)) throw_invalid_encoding("a size is truncated");
  if (type == JsonType::short_string) return {type, 2, static_cast<uint8_t>(bytes[1])};
  const size_t payload_bytes = load_unaligned<uint32_t>(&bytes[1]);
  if (is_float_array_type(type) && payload_bytes % get_item_bytes(type) != 0)
    throw_invalid_encoding("the size of an array is not a multiple of its item size");
  return {type, kMaxJsonHeaderBytes, payload_bytes};
}

JsonView consume_json_value(std::string_view& bytes, std::string_view name) {
  const JsonHeader header = decode_json_header(bytes);
  if (header.get_total_bytes() > bytes.size()) throw_invalid_encoding("a value is truncated");
  const std::string_view payload(bytes.data() + header.header_bytes, header.payload_bytes);
  bytes.remove_prefix(header.get_total_bytes());
  return {header.type, payload, name};
}

JsonView decode_json(std::string_view bytes, std::string_view name) {
  const JsonView value = consume_json_value(bytes, name);
  if (!bytes.empty()) throw_invalid_encoding("there are bytes after the value");
  return value;
}

JsonView JsonCursor::read_next() {
  poller_.add_cost(64);
  const JsonType type = container_.get_type();
  if (type == JsonType::array) return consume_json_value(remaining_, container_.get_name());
  if (is_float_array_type(type)) {
    const JsonView item(type == JsonType::float32_array ? JsonType::float32 : JsonType::float64,
                        remaining_.substr(0, get_item_bytes(type)), container_.get_name());
    remaining_.remove_prefix(get_item_bytes(type));
    return std::isnan(*decode_number(item)) ? JsonView(JsonType::null, {}, item.get_name()) : item;
  }
  const JsonView key = consume_json_value(remaining_, {});
  if (key.get_type() != make_key_view(key.get_payload()).get_type())
    throw_invalid_encoding("a key has the wrong type");
  return consume_json_value(remaining_, key.get_payload());
}

JsonEncoder::JsonEncoder(JsonView value) : value_(value), payload_bytes_(value.get_payload().size()) {
  if (value.get_type() == JsonType::unsorted_object) {
    sorted_members_ = value.get_members();
    payload_bytes_ = 0;
    for (const JsonView member : sorted_members_)
      payload_bytes_ += get_encoded_bytes(make_key_view(member.get_name())) + get_encoded_bytes(member);
  }
  if (payload_bytes_ > limits::kMaxModelBytes) throw_model_size_limit();
}

size_t JsonEncoder::size() const { return get_header_bytes(value_.get_type()) + payload_bytes_; }

void JsonEncoder::write(char* output) const {
  if (value_.get_type() != JsonType::unsorted_object) {
    write_value(value_, output);
    return;
  }
  output = write_header(JsonType::object, payload_bytes_, output);
  InterruptPoller poller;
  for (const JsonView member : sorted_members_) {
    output = write_value(member, write_value(make_key_view(member.get_name()), output));
    poller.add_cost(64 + member.get_payload().size());
  }
}

void JsonEncoder::append_to(Buffer<char>& output) const {
  // Saves the reallocations of a small container.
  constexpr size_t kInitialCapacity = 192;
  if (output.capacity() == 0) output.reserve(std::max(kInitialCapacity, size()));
  // Each level of a document holds a copy while it is built, so doubling would multiply its memory.
  constexpr size_t kLargeBytes = size_t{64} << 10;
  if (output.size() >= kLargeBytes && output.size() + size() > output.capacity())
    output.reserve(output.size() + std::max(size(), output.size() / 8));
  write(output.append_uninitialized(size()));
}

}  // namespace pgc
