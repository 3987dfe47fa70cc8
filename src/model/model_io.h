// The text and binary forms of the types cluster.method and cluster.model. The text form is JSON. The binary
// form is a version byte, followed by that JSON in UTF-8 (version 1, only read) or by its binary encoding
// (version 2).
#pragma once

#include <string_view>

#include "runtime/json.h"

namespace pgc {

inline constexpr char kBinaryVersion = 2;

// A model is accepted as a method.
enum class ValueType { method, model };

// The input is loaded and saved again, which validates and canonicalizes it.
Json parse_text(std::string_view utf8, ValueType type);
Json parse_binary(std::string_view bytes, ValueType type);

// The binary form of `saved`.
Buffer<char> encode_binary(const Json& saved);
// A view of the result of encode_binary(). Validates only the version and the total size.
JsonView decode_binary(std::string_view bytes);
// The same, but validates the whole encoding.
JsonView decode_untrusted_binary(std::string_view bytes);

// Throws unless the text of `saved` is within the size limit and the memory budget. Otherwise pg_dump could
// fail on a value that was stored without error.
void require_printable(const Json& saved);

}  // namespace pgc
