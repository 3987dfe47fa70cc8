// Numeric categories in a multipass fit. The passes transfer only their codes, so a separate query fetches
// the digits of the values that a double does not identify.
#pragma once

#include "pg/input/source.h"

namespace pgc::pg {

class ExactCategories {
 public:
  // Runs `query`, and calls `consume` with its single value unless that is NULL.
  using QueryRunner =
      std::function<void(const std::string& query, const std::function<void(Datum)>& consume)>;

  // The float8 expressions for a column's features, separated by commas. The column must have a dictionary of
  // decimals.
  std::string add_column(const Source& source, const FieldReader& reader, const FeatureTable& table,
                         size_t column_index);
  // Fills the dictionaries of the columns added since the last call.
  void load_digits(const QueryRunner& run_query);

 private:
  struct DigitsQuery {
    std::string query;
    std::shared_ptr<StringDictionary> dictionary;
  };

  std::vector<DigitsQuery> pending_queries_;
};

}  // namespace pgc::pg
