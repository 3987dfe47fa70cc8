// Binary data in JSON. The binary encoding holds the bytes themselves, and the text an array of short base64
// (RFC 4648) strings, which is exact and much faster to format and parse than decimal numbers.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/json.h"

namespace pgc {

Json encode_base64(std::span<const std::byte> bytes);
// Throws unless `encoded` contains exactly `byte_count` bytes. Checks the length before allocating.
Buffer<std::byte> decode_base64(JsonView encoded, size_t byte_count);

// The bytes per string. Parsing one JSON string is not interruptible, so they are short.
inline constexpr size_t kBase64ChunkBytes = size_t{3} << 14;

constexpr size_t get_base64_length(size_t byte_count) { return (byte_count + 2) / 3 * 4; }
// Writes get_base64_length(bytes.size()) characters to `digits`.
void write_base64(std::span<const std::byte> bytes, char* digits);

}  // namespace pgc
