// Writes the value of a feature as text that a cast to the column's type reads back, whatever DateStyle,
// TimeZone and IntervalStyle are.
#pragma once

#include "pg/input/field_reader.h"
#include "report/contributions/value_grid.h"

namespace pgc::pg {

// For a column, or for each of its elements.
class ValueFormat {
 public:
  ValueFormat(const Attribute& attribute, const Column& column);

  const report::ValueGrid& get_grid() const { return grid_; }
  // `value` is in the units of the feature.
  std::string format_number(double value) const;
  std::string format_level(const CategoryLevels& levels, size_t level) const;

 private:
  std::string format_digits(std::string_view digits) const;

  // Never a domain.
  Oid type_;
  report::ValueGrid grid_;
};

}  // namespace pgc::pg
