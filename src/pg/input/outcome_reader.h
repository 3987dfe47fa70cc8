// Reads the columns of a source that the arguments "describe" and "totals" name.
#pragma once

#include "pg/input/source_reader.h"
#include "report/outcomes.h"

namespace pgc::pg {

class OutcomeReader {
 public:
  // Adds this object to the consumers of `reader`, if an argument names a column. The `missing_values` of
  // `model`, which may be null, apply to those columns too.
  OutcomeReader(const Arguments& arguments, const BoundSource& source, const Model* model,
                SourceReader& reader);
  OutcomeReader(const OutcomeReader&) = delete;
  OutcomeReader& operator=(const OutcomeReader&) = delete;

  bool has_columns() const { return table_.has_value(); }
  // Requires has_columns(), and a row that `labeling` assigns to a cluster.
  std::unique_ptr<report::Outcomes> make_outcomes(const report::RowLabeling& labeling);

 private:
  void add_column(const Attribute& column, bool is_summed);
  void read_row(const Datum* values, const bool* nulls);

  std::vector<Attribute> columns_;
  std::vector<report::OutcomeRoles> roles_;
  PreprocessingOptions options_;
  std::optional<FieldReader> field_reader_;
  std::optional<FeatureTable> table_;
  std::optional<NumericConverter> weight_type_;
  std::string weight_name_;
};

}  // namespace pgc::pg
