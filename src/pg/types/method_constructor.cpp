// The C function that implements every method's constructor. The SQL function's name is the method, and its
// argument names are the options, so a new method requires no change here.
#include <cstring>
#include <map>

#include "pg/bridge/arguments.h"
#include "pg/bridge/memory_context.h"
#include "pg/bridge/text.h"
#include "pg/types/model_datum.h"

namespace pgc::pg {
namespace {

// The only option whose value is a model.
constexpr std::string_view kPreviousOptionName = "previous";

Json convert_numbers_to_json(std::span<const double> numbers) {
  Json list = Json::make_array();
  for_each_index({0, numbers.size()}, 64,
                 [&](size_t i) { list.push_back(Json::make_unvalidated(numbers[i])); });
  return list;
}

Json convert_float8_array_to_json(Datum value, std::string_view option_name) {
  ArrayType* array = call_postgres([&] { return DatumGetArrayTypeP(value); });
  if (call_postgres([&] { return array_contains_nulls(array); })) {
    throw Error(ErrorCode::null_value, concat(format_quoted(option_name), " must not contain NULL"));
  }
  if (ARR_NDIM(array) > 2)
    throw Error(ErrorCode::invalid_parameter,
                concat(format_quoted(option_name), " must have at most 2 dimensions, not ", ARR_NDIM(array)));
  const auto* elements = reinterpret_cast<const double*>(ARR_DATA_PTR(array));
  const size_t length = ARR_NDIM(array) == 0 ? 0 : ARR_DIMS(array)[ARR_NDIM(array) - 1];
  if (ARR_NDIM(array) < 2) return convert_numbers_to_json({elements, length});
  Json rows = Json::make_array();
  for_each_index({0, static_cast<size_t>(ARR_DIMS(array)[0])}, 256 + 16 * length, [&](size_t row) {
    rows.push_back(convert_numbers_to_json({elements + row * length, length}));
  });
  return rows;
}

Json convert_option_to_json(Datum value, Oid type, std::string_view option_name) {
  switch (type) {
    case BOOLOID:
      return DatumGetBool(value);
    case INT4OID:
      return DatumGetInt32(value);
    case INT8OID:
      return DatumGetInt64(value);
    case FLOAT8OID:
      return Json::make_unvalidated(DatumGetFloat8(value));
    case TEXTOID:
      return get_text(value);
    case FLOAT8ARRAYOID:
      return convert_float8_array_to_json(value, option_name);
    case TEXTARRAYOID: {
      Json list = Json::make_array();
      for (const std::string& text : get_texts(value, option_name)) list.push_back(text);
      return list;
    }
    case JSONBOID:
      return Json::parse(convert_to_utf8(
          call_postgres([&] { return DatumGetCString(DirectFunctionCall1(jsonb_out, value)); })));
    default:
      if (option_name == kPreviousOptionName) return parse_datum(value);
      throw Error(ErrorCode::internal,
                  concat("option ", format_quoted(option_name), " has an unsupported type"));
  }
}

// A constructor whose arguments are columns is called for every row, nearly always with the same values.
class ConstructorFunctionCache {
 public:
  explicit ConstructorFunctionCache(FunctionCallInfo fcinfo) : signature_(fcinfo) {
    for (size_t i = 0; i < signature_.size(); ++i) {
      by_value_.push_back(call_postgres([&] { return get_typbyval(signature_.get_type(i)); }));
    }
  }

  Datum construct_method(FunctionCallInfo fcinfo) {
    serialize_arguments(fcinfo);
    const std::string_view arguments(arguments_.data(), arguments_.size());
    if (const auto found = cached_methods_.find(arguments); found != cached_methods_.end())
      return PointerGetDatum(found->second.data());
    if (method_.empty() || !std::ranges::equal(arguments_, last_arguments_)) {
      method_ = {};
      last_arguments_ = arguments_;
      method_ = build_method(fcinfo);
    }
    if (!has_previous_ || cached_bytes_ > budget::get_statement_limit() / 8)
      return call_postgres([&] { return datumCopy(PointerGetDatum(method_.data()), false, -1); });
    const size_t overhead_bytes = arguments.size() + 256;
    cache_memory_.add_bytes(overhead_bytes);
    cached_bytes_ += overhead_bytes + method_.size();
    return PointerGetDatum(cached_methods_.emplace(arguments, std::move(method_)).first->second.data());
  }

 private:
  // Until ALTER EXTENSION UPDATE, a constructor lacks "feature_types", and its default metric is 'euclidean'.
  bool can_omit_metric() const {
    for (size_t i = 0; i < signature_.size(); ++i) {
      if (signature_.get_name(i) == "feature_types") return true;
    }
    return false;
  }

  Buffer<char> build_method(FunctionCallInfo fcinfo) const {
    Json options = Json::make_object();
    options.set("method", signature_.get_function_name());
    for (size_t i = 0; i < signature_.size(); ++i) {
      if (!PG_ARGISNULL(i))
        options.set(signature_.get_name(i), convert_option_to_json(PG_GETARG_DATUM(i), signature_.get_type(i),
                                                                   signature_.get_name(i)));
    }
    if (can_omit_metric()) mark_explicit_options(options);
    // With `previous`, each representation is as large as a model, so each is freed once the next exists.
    std::optional<MethodSpec> spec(std::in_place, options.get_view());
    options = Json();
    options = spec->save();
    spec.reset();
    auto* method = static_cast<char*>(DatumGetPointer(make_datum(std::exchange(options, Json()))));
    Buffer<char> copy(std::span<const char>(method, VARSIZE(method)));
    pfree(method);
    return copy;
  }

  void serialize_arguments(FunctionCallInfo fcinfo) {
    arguments_.clear();
    has_previous_ = false;
    call_postgres([&] {
      for (size_t i = 0; i < signature_.size(); ++i) {
        arguments_.push_back(PG_ARGISNULL(i) ? 0 : 1);
        if (PG_ARGISNULL(i)) continue;
        if (by_value_[i]) {
          std::memcpy(arguments_.append_uninitialized(sizeof(Datum)), &fcinfo->args[i].value, sizeof(Datum));
        } else if (signature_.get_name(i) == kPreviousOptionName) {
          const DatumCacheKey cache_key(PG_GETARG_DATUM(i));
          std::memcpy(arguments_.append_uninitialized(sizeof cache_key), &cache_key, sizeof cache_key);
          has_previous_ = true;
        } else {
          const varlena* detoasted = PG_DETOAST_DATUM_PACKED(PG_GETARG_DATUM(i));
          arguments_.append({reinterpret_cast<const char*>(detoasted), VARSIZE_ANY(detoasted)});
        }
      }
    });
  }

  Signature signature_;
  Buffer<bool> by_value_;
  Buffer<char> arguments_;
  Buffer<char> last_arguments_;
  Buffer<char> method_;
  // A method that contains a model is too large to copy for each row, and a join may supply several in any
  // order. Cached methods are returned without a copy, so none is evicted before the function cache is
  // destroyed.
  bool has_previous_ = false;
  std::map<std::string, Buffer<char>, std::less<>> cached_methods_;
  MemoryReservation cache_memory_;
  size_t cached_bytes_ = 0;
};

}  // namespace

PGC_SQL_FUNCTION(make_method) {
  return get_function_cache<ConstructorFunctionCache>(fcinfo).construct_method(fcinfo);
}

}  // namespace pgc::pg
