// Prints a JSON value as text.
#pragma once

#include "runtime/json.h"

namespace pgc {

// An upper bound on the length of the text. It is computed without formatting any number, unless it would
// then exceed the available memory or limits::kMaxModelBytes. Throws if the text exceeds that limit, or if
// Json::parse() would reject it.
size_t measure_json_text(JsonView value);
// `output` has room for measure_json_text(value) bytes. Returns the length.
size_t print_json_text(JsonView value, char* output);

}  // namespace pgc
