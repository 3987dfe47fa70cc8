#include "runtime/base64.h"

#include <array>
#include <cstring>

#include "runtime/error.h"
#include "runtime/json_encoding.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

constexpr auto kDigitPairs = [] {
  std::array<std::array<char, 2>, 4096> pairs{};
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i] = {kDigits[i / 64], kDigits[i % 64]};
  return pairs;
}();

constexpr uint8_t kInvalidDigit = 0xFF;
constexpr auto kDigitValues = [] {
  std::array<uint8_t, 256> values{};
  values.fill(kInvalidDigit);
  for (size_t i = 0; i < kDigits.size(); ++i) values[kDigits[i]] = i;
  return values;
}();

constexpr size_t get_chunk_count(size_t bytes) { return (bytes + kBase64ChunkBytes - 1) / kBase64ChunkBytes; }
constexpr size_t get_chunk_bytes(size_t chunk_index, size_t total_bytes) {
  return std::min(kBase64ChunkBytes, total_bytes - chunk_index * kBase64ChunkBytes);
}

void encode_triplet(const std::byte* bytes, char* digits) {
  const uint32_t bits = std::to_integer<uint32_t>(bytes[0]) << 16 | std::to_integer<uint32_t>(bytes[1]) << 8 |
                        std::to_integer<uint32_t>(bytes[2]);
  std::memcpy(digits, &kDigitPairs[bits >> 12], 2);
  std::memcpy(digits + 2, &kDigitPairs[bits & 0xFFF], 2);
}

// Returns false if `text` has a character outside the base64 alphabet.
bool decode_chunk(std::string_view text, std::span<std::byte> bytes) {
  uint8_t combined_bits = 0;
  for (size_t offset = 0; offset < bytes.size(); offset += 3) {
    const size_t byte_count = std::min<size_t>(3, bytes.size() - offset);
    uint32_t bits = 0;
    for (size_t i = 0; i <= byte_count; ++i) {
      const uint8_t value = kDigitValues[static_cast<uint8_t>(text[offset / 3 * 4 + i])];
      combined_bits |= value;
      bits |= uint32_t{value} << (18 - 6 * i);
    }
    for (size_t i = 0; i < byte_count; ++i) bytes[offset + i] = static_cast<std::byte>(bits >> (16 - 8 * i));
  }
  return combined_bits != kInvalidDigit;
}

}  // namespace

void write_base64(std::span<const std::byte> bytes, char* digits) {
  const size_t triplet_count = bytes.size() / 3;
  for (size_t i = 0; i < triplet_count; ++i) encode_triplet(&bytes[3 * i], digits + 4 * i);
  if (const size_t remainder = bytes.size() % 3; remainder > 0) {
    std::array<std::byte, 3> last{};
    std::array<char, 4> last_digits{};
    std::copy_n(&bytes[3 * triplet_count], remainder, last.data());
    encode_triplet(last.data(), last_digits.data());
    std::fill(last_digits.begin() + remainder + 1, last_digits.end(), '=');
    std::ranges::copy(last_digits, digits + 4 * triplet_count);
  }
}

Json encode_base64(std::span<const std::byte> bytes) {
  return {JsonType::bytes,
          Buffer<char>(std::span(reinterpret_cast<const char*>(bytes.data()), bytes.size()))};
}

Buffer<std::byte> decode_base64(JsonView encoded, size_t byte_count) {
  const auto throw_invalid_base64 = [&] {
    encoded.throw_invalid(concat(format_count(byte_count, "byte"), " in base64"));
  };
  if (encoded.get_type() == JsonType::bytes) {
    if (encoded.get_payload().size() != byte_count) throw_invalid_base64();
    return Buffer<std::byte>(std::as_bytes(std::span(encoded.get_payload())));
  }
  const std::vector<JsonView> chunks =
      encoded.get_items(get_chunk_count(byte_count), get_chunk_count(byte_count));
  for (size_t i = 0; i < chunks.size(); ++i) {
    if (chunks[i].get_string_view().size() != get_base64_length(get_chunk_bytes(i, byte_count)))
      throw_invalid_base64();
  }
  Buffer<std::byte> bytes(byte_count);
  parallel_for(chunks.size(), 4 * kBase64ChunkBytes, [&](size_t i) {
    if (!decode_chunk(chunks[i].get_string_view(),
                      {&bytes[i * kBase64ChunkBytes], get_chunk_bytes(i, byte_count)}))
      throw_invalid_base64();
  });
  return bytes;
}

}  // namespace pgc
