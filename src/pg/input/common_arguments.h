// Arguments shared by the SQL functions that evaluate and describe a clustering.
#pragma once

#include "model/model.h"
#include "pg/bridge/settings.h"
#include "pg/input/source_reader.h"
#include "runtime/json.h"

namespace pgc::pg {

// The argument "model".
Model get_model_argument(const Arguments& arguments);
// The argument "method", with the default metric of the argument "source". For a model, returns the method
// that fitted it.
std::shared_ptr<const MethodSpec> get_method_argument(const Arguments& arguments);

size_t get_count_argument(const Arguments& arguments, std::string_view name, int64_t min_value,
                          int64_t max_value);
// Returns the index in `names` of the value of argument `name`, compared case-insensitively.
size_t get_enum_argument(const Arguments& arguments, std::string_view name,
                         std::span<const std::string_view> names);

Datum make_text_result(std::string_view utf8);

}  // namespace pgc::pg
