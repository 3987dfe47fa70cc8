// SQL values as doubles.
#pragma once

#include <optional>

#include "pg/server.h"
#include "table/feature_table.h"

namespace pgc::pg {

// A number as a category.
struct ExactNumber {
  // The value, if a double identifies it. Otherwise the code of `digits`.
  double code;
  // Empty if `code` is the value.
  std::string_view digits = {};
};

class NumericConverter {
 public:
  // Returns nullopt if `type`, which must not be a domain, is not convertible to a number.
  static std::optional<NumericConverter> create_for_type(Oid type);

  Unit get_unit() const;
  TypeClass get_type_class() const;
  uint8_t get_significand_bits() const {
    return type_ == FLOAT4OID ? kFloat4SignificandBits : kFloat8SignificandBits;
  }
  // May raise a PostgreSQL error, and allocate in the current context. `column_name` is for error messages.
  double read_double(Datum value, const std::string& column_name) const {
    return type_ == FLOAT8OID ? DatumGetFloat8(value) : convert_to_double(value, column_name);
  }

  // Whether values that differ in SQL can be read as one double, or equal values as two.
  bool can_type_round() const;
  // The next two may raise a PostgreSQL error, and allocate in the current context. can_value_round is a
  // fast, conservative test: false implies that a double identifies `value`, and it is false for the majority
  // of such values.
  bool can_value_round(Datum value) const;
  // Codes are equal if the values are equal in SQL. So here an interval's year has 360 days.
  ExactNumber read_exact(Datum value, const std::string& column_name) const;

 private:
  explicit NumericConverter(Oid type) : type_(type) {}
  double convert_to_double(Datum value, const std::string& column_name) const;
  const char* format_digits(Datum value) const;

  Oid type_;
};

// Formats `value` for display according to `unit`: a date as a date, a number with six significant digits.
// Returns null for NaN. May raise a PostgreSQL error.
const char* format_display_value(double value, Unit unit);

}  // namespace pgc::pg
