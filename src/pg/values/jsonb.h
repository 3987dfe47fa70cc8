// Conversions between JSON text in UTF-8 and jsonb that are cancelable and count against the memory budget.
#pragma once

#include <string_view>

#include "pg/server.h"
#include "runtime/buffer.h"

namespace pgc::pg {

// The contents of the jsonb varlena for a stored object, which has no duplicate keys.
Buffer<char> encode_jsonb(std::string_view utf8);
Buffer<char> serialize_jsonb(Datum value);

}  // namespace pgc::pg
