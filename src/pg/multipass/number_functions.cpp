// cluster.number and cluster.numbers, with which a pass converts columns of any type exactly as the other SQL
// functions do.
#include "pg/bridge/result_set.h"
#include "pg/bridge/text.h"
#include "pg/input/field_reader.h"
#include "runtime/error.h"

namespace pgc::pg {
namespace {

struct NumberFunctionCache {
  explicit NumberFunctionCache(FunctionCallInfo fcinfo)
      : reader({{.name = "value", .type = get_fn_expr_argtype(fcinfo->flinfo, 0)}}, true),
        row(reader.make_single_row_table()),
        has_fixed_length(row.get_columns()[0].has_feature_count) {}

  // Without `array_length`, an array may have any length.
  std::span<const double> read_numbers(FunctionCallInfo fcinfo, std::optional<size_t> array_length) {
    if (!has_fixed_length &&
        (!row.get_columns()[0].has_feature_count || array_length != row.feature_count())) {
      row = reader.make_single_row_table();
      if (array_length) row.set_array_length(0, *array_length);
    }
    call_postgres([&] { reader.read_row(&fcinfo->args[0].value, &fcinfo->args[0].isnull, row); });
    return {row[0], row.feature_count()};
  }

  FieldReader reader;
  FeatureTable row;
  bool has_fixed_length;
};

struct CategoryFunctionCache {
  explicit CategoryFunctionCache(FunctionCallInfo fcinfo) {
    Oid type = call_postgres([&] { return getBaseType(get_fn_expr_argtype(fcinfo->flinfo, 0)); });
    const Oid element = call_postgres([&] { return get_element_type(type); });
    is_array = element != InvalidOid;
    if (is_array) type = call_postgres([&] { return getBaseType(element); });
    number_type = NumericConverter::create_for_type(type);
    if (!number_type)
      throw Error(ErrorCode::datatype_mismatch,
                  concat("\"value\" must have a numeric type, not ", format_type_name(type)));
  }

  // The code is NaN for a NULL element.
  ExactNumber read_category(FunctionCallInfo fcinfo) const {
    const std::string name = "value";
    return call_postgres([&] {
      NullableDatum element = fcinfo->args[0];
      if (is_array) {
        ArrayType* array = PG_GETARG_ARRAYTYPE_P(0);
        const int element_count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
        const int32 index = PG_GETARG_INT32(1);
        if (element_count != PG_GETARG_INT32(2)) {
          throw Error(ErrorCode::data_exception,
                      concat("\"value\" has ", format_count(element_count, "element"), ", but \"width\" is ",
                             PG_GETARG_INT32(2)),
                      "Use the same number of features in every row.");
        }
        if (index < 1 || index > element_count)
          throw Error(ErrorCode::invalid_parameter,
                      concat("\"element\" must be between 1 and ", element_count, ", not ", index));
        ArrayIterator iterator = array_create_iterator(array, 0, nullptr);
        for (int32 i = 0; i < index; ++i) array_iterate(iterator, &element.value, &element.isnull);
      }
      return element.isnull ? ExactNumber{std::nan("")} : number_type->read_exact(element.value, name);
    });
  }

  bool is_array = false;
  std::optional<NumericConverter> number_type;
};

}  // namespace

PGC_SQL_FUNCTION(number) {
  const std::span<const double> numbers =
      get_function_cache<NumberFunctionCache>(fcinfo).read_numbers(fcinfo, std::nullopt);
  if (numbers.size() != 1)
    throw Error(ErrorCode::datatype_mismatch,
                "cluster.number requires a scalar, but \"value\" has multiple elements",
                "Use cluster.numbers.");
  PG_RETURN_FLOAT8(numbers[0]);
}

PGC_SQL_FUNCTION(numbers) {
  const auto array_length =
      PG_ARGISNULL(1) ? std::nullopt : std::optional<size_t>(std::max(0, PG_GETARG_INT32(1)));
  const std::span<const double> numbers =
      get_function_cache<NumberFunctionCache>(fcinfo).read_numbers(fcinfo, array_length);
  return call_postgres([&] { return make_float8_array(numbers); });
}

PGC_SQL_FUNCTION(category_code) {
  PG_RETURN_FLOAT8(get_function_cache<CategoryFunctionCache>(fcinfo).read_category(fcinfo).code);
}

PGC_SQL_FUNCTION(category_digits) {
  const std::string_view digits =
      get_function_cache<CategoryFunctionCache>(fcinfo).read_category(fcinfo).digits;
  if (digits.empty()) PG_RETURN_NULL();
  return call_postgres([&] { return make_text_datum(digits); });
}

}  // namespace pgc::pg
