// Construction of the tuples that SQL functions return.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "pg/bridge/memory_context.h"
#include "runtime/interrupt.h"

namespace pgc::pg {

// The values of one tuple, in column order. Adding a value may raise a PostgreSQL error, so do it through
// call_postgres.
class TupleBuilder {
 public:
  TupleBuilder& add_datum(Datum value, bool is_null = false) {
    values_.at(column_count_) = value;
    nulls_[column_count_++] = is_null;
    return *this;
  }
  TupleBuilder& add_null() { return add_datum(0, true); }
  TupleBuilder& add_boolean(bool value) { return add_datum(BoolGetDatum(value)); }
  TupleBuilder& add_integer(int32_t value) { return add_datum(Int32GetDatum(value)); }
  TupleBuilder& add_bigint(int64_t value) { return add_datum(Int64GetDatum(value)); }
  // These two convert NaN, which represents an unknown value in the core, to NULL.
  TupleBuilder& add_float8(double value) { return add_datum(Float8GetDatum(value), std::isnan(value)); }
  TupleBuilder& add_float8_array(std::span<const double> values);
  TupleBuilder& add_text(std::string_view value);
  TupleBuilder& add_text_array(std::span<const std::string> values);

  void append_to(Tuplestorestate* tuple_store, TupleDesc descriptor);
  Datum to_datum(TupleDesc descriptor);

 private:
  void check_column_count(TupleDesc descriptor) const;

  static constexpr size_t kMaxColumnCount = 32;
  std::array<Datum, kMaxColumnCount> values_;
  std::array<bool, kMaxColumnCount> nulls_;
  size_t column_count_ = 0;
};

// These two may raise a PostgreSQL error. If `row_count` > 0, the array has two dimensions.
Datum make_float8_array(std::span<const double> values, size_t row_count = 0);
Datum make_text_array(std::span<const std::string> values);

// The row type that the function returns, allocated to last as long as its call site.
TupleDesc get_result_descriptor(FunctionCallInfo fcinfo);

// The result of a set-returning function.
class ResultSet {
 public:
  explicit ResultSet(FunctionCallInfo fcinfo);

  TupleDesc get_tuple_descriptor() const { return info_->setDesc; }

  // Adds `row_count` rows. fill(i, row) runs inside call_postgres, so it must have no local with a
  // destructor.
  template <class Fill>
  void add_rows(size_t row_count, size_t cost_per_row, const Fill& fill) {
    for_each_block({0, row_count}, 256 + cost_per_row, [&](IndexRange block) {
      call_postgres([&] {
        with_temporary_context(temporary_context_, [&] {
          for (size_t i = block.begin; i < block.end; ++i) {
            TupleBuilder row;
            fill(i, row);
            row.append_to(info_->setResult, info_->setDesc);
          }
        });
      });
    });
  }

 private:
  ReturnSetInfo* info_;
  MemoryContext temporary_context_;
};

}  // namespace pgc::pg
