#include "pg/bridge/result_set.h"

#include <cstring>

#include "pg/bridge/text.h"

namespace pgc::pg {

Datum make_float8_array(std::span<const double> values, size_t row_count) {
  // construct_md_array() is several times slower than this copy, which a multipass fit makes for every row.
  if (row_count == 0 && !values.empty() &&
      std::ranges::none_of(values, [](double value) { return std::isnan(value); })) {
    const size_t size = ARR_OVERHEAD_NONULLS(1) + values.size_bytes();
    auto* array = static_cast<ArrayType*>(palloc(size));
    SET_VARSIZE(array, size);
    array->ndim = 1;
    array->dataoffset = 0;
    array->elemtype = FLOAT8OID;
    ARR_DIMS(array)[0] = static_cast<int>(values.size());
    ARR_LBOUND(array)[0] = 1;
    std::memcpy(ARR_DATA_PTR(array), values.data(), values.size_bytes());
    return PointerGetDatum(array);
  }
  auto* datums = static_cast<Datum*>(palloc(values.size() * (sizeof(Datum) + sizeof(bool))));
  auto* nulls = reinterpret_cast<bool*>(datums + values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    datums[i] = Float8GetDatum(values[i]);
    nulls[i] = std::isnan(values[i]);
  }
  std::array lengths{static_cast<int>(row_count > 0 ? row_count : values.size()),
                     static_cast<int>(row_count > 0 ? values.size() / row_count : 0)};
  std::array lower_bounds{1, 1};
  return PointerGetDatum(construct_md_array(datums, nulls, row_count > 0 ? 2 : 1, lengths.data(),
                                            lower_bounds.data(), FLOAT8OID, sizeof(double), FLOAT8PASSBYVAL,
                                            TYPALIGN_DOUBLE));
}

TupleBuilder& TupleBuilder::add_float8_array(std::span<const double> values) {
  return add_datum(make_float8_array(values));
}

TupleBuilder& TupleBuilder::add_text(std::string_view value) { return add_datum(make_text_datum(value)); }

TupleBuilder& TupleBuilder::add_text_array(std::span<const std::string> values) {
  return add_datum(make_text_array(values));
}

Datum make_text_array(std::span<const std::string> values) {
  auto* datums = static_cast<Datum*>(palloc(values.size() * sizeof(Datum)));
  std::ranges::transform(values, datums, make_text_datum);
  return PointerGetDatum(
      construct_array(datums, static_cast<int>(values.size()), TEXTOID, -1, false, TYPALIGN_INT));
}

void TupleBuilder::check_column_count(TupleDesc descriptor) const {
  if (static_cast<size_t>(descriptor->natts) != column_count_) {
    throw Error(ErrorCode::internal,
                "the pg_clustering library does not match the extension's SQL definitions",
                "Run ALTER EXTENSION pg_clustering UPDATE.");
  }
}

void TupleBuilder::append_to(Tuplestorestate* tuple_store, TupleDesc descriptor) {
  check_column_count(descriptor);
  tuplestore_putvalues(tuple_store, descriptor, values_.data(), nulls_.data());
}

Datum TupleBuilder::to_datum(TupleDesc descriptor) {
  check_column_count(descriptor);
  return HeapTupleGetDatum(heap_form_tuple(descriptor, values_.data(), nulls_.data()));
}

TupleDesc get_result_descriptor(FunctionCallInfo fcinfo) {
  return call_postgres([&] {
    MemoryContext previous_context = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
    TupleDesc descriptor = nullptr;
    if (get_func_result_type(fcinfo->flinfo->fn_oid, nullptr, &descriptor) != TYPEFUNC_COMPOSITE) {
      elog(ERROR, "return type must be a row type");
    }
    BlessTupleDesc(descriptor);
    MemoryContextSwitchTo(previous_context);
    return descriptor;
  });
}

ResultSet::ResultSet(FunctionCallInfo fcinfo)
    : info_(reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)),
      temporary_context_(create_temporary_context(CurrentMemoryContext)) {
  call_postgres([&] { InitMaterializedSRF(fcinfo, 0); });
}

}  // namespace pgc::pg
