// Builds the SQL expressions by which a rule refers to a source's features. They depend on the column values
// as well as on the column types.
#pragma once

#include "pg/input/field_reader.h"
#include "report/rule_sql.h"

namespace pgc::pg {

class DialectBuilder {
 public:
  // The feature columns come first in `attributes`.
  void observe_row(std::span<const Attribute> attributes, const Datum* values, const bool* nulls);
  // `table` has the observed rows, in the same order.
  report::SqlDialect build_dialect(const FeatureTable& table, const Encoding& encoding) const;

 private:
  struct ObservedColumn {
    explicit ObservedColumn(const Attribute& source);
    void observe_number(Datum value);
    void observe_array(Datum value);
    void observe_text(Datum value, size_t row_index);
    void add_spellings(const FeatureTable& table, const Column& column, const Feature& feature,
                       report::SqlDialect& dialect) const;
    std::string format_element(const Column& column, size_t element_index) const;
    report::ColumnExpression build_operand(const Column& column, size_t element_index,
                                           const Feature& feature) const;
    void adapt_text_operand(const Feature& feature, report::ColumnExpression& operand) const;

    Attribute attribute;
    bool is_array = false;
    // The base type (never a domain) of the column, or of its elements if it is an array.
    Oid type = InvalidOid;
    std::optional<NumericConverter> number_type;
    bool is_text = false;
    bool is_enum = false;
    bool has_null = false;
    // The distinct texts, and the index of the first row of each.
    StringDictionary spellings;
    Buffer<size_t> spelling_rows;
    bool has_non_finite = false;
    bool has_rounded = false;
    // The shape of the first array observed. Empty until then.
    std::vector<int> dimension_lengths;
    std::vector<int> lower_bounds;
    bool has_mixed_bounds = false;
  };

  std::vector<ObservedColumn> columns_;
  size_t row_count_ = 0;
};

}  // namespace pgc::pg
