#include "pg/bridge/arguments.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"

namespace pgc::pg {

Signature::Signature(FunctionCallInfo fcinfo) {
  Oid* types = nullptr;
  char** names = nullptr;
  function_name_ = call_postgres([&] {
    HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
    if (function == nullptr) elog(ERROR, "cache lookup failed for function %u", fcinfo->flinfo->fn_oid);
    char* modes = nullptr;
    get_func_arg_info(function, &types, &names, &modes);
    ReleaseSysCache(function);
    return get_func_name(fcinfo->flinfo->fn_oid);
  });
  for (int i = 0; i < fcinfo->nargs; ++i) {
    names_.emplace_back(names != nullptr ? names[i] : "");
    types_.push_back(types[i]);
  }
}

size_t Arguments::get_index(std::string_view name) const {
  size_t i = 0;
  while (i < signature_.size() && signature_.get_name(i) != name) ++i;
  return i;
}

std::optional<Datum> Arguments::find(std::string_view name) const {
  const size_t i = get_index(name);
  if (i == signature_.size() || fcinfo_->args[i].isnull) return std::nullopt;
  return fcinfo_->args[i].value;
}

Datum Arguments::get_required(std::string_view name) const {
  const auto value = find(name);
  if (!value) throw Error(ErrorCode::null_value, concat(format_quoted(name), " must not be NULL"));
  return *value;
}

Oid Arguments::get_type(std::string_view name) const {
  const size_t i = get_index(name);
  return i == signature_.size() ? InvalidOid : signature_.get_type(i);
}

std::optional<std::string> Arguments::find_text(std::string_view name) const {
  const auto value = find(name);
  return value ? std::optional(get_text(*value)) : std::nullopt;
}

std::optional<std::vector<std::string>> Arguments::find_texts(std::string_view name) const {
  const auto value = find(name);
  return value ? std::optional(get_texts(*value, name)) : std::nullopt;
}

}  // namespace pgc::pg
