// Reads the input columns of a model in SQL, as FieldReader does, and applies its rules for missing values.
#pragma once

#include "report/sql_export/expression_builder.h"
#include "report/sql_export/text_lookup.h"

namespace pgc::report::sql {

// Consecutive features of the model.
struct InputColumn {
  std::string name;
  IndexRange features;
  // False for an array, point or vector.
  bool is_scalar;
};

// `names` replaces the names of the model's columns, by position.
std::vector<InputColumn> list_input_columns(const Encoding& encoding,
                                            const std::optional<std::vector<std::string>>& names);

// A level is an integer: this for an unseen value, and then one for each of the CategoryLevels.
inline constexpr size_t kUnseenLevel = 1;

struct ReadingOptions {
  // Without subqueries, an array must have one dimension.
  bool allows_subqueries;
  Charset charset;
};

// By feature, its value after imputation, or its level if it is categorical. A value that is still missing is
// NULL. Adds the conditions that exclude the rows which cluster.predict skips or rejects.
std::vector<Number> read_features(const Encoding& encoding, std::span<const InputColumn> columns,
                                  const ReadingOptions& options, ExpressionBuilder& builder);

}  // namespace pgc::report::sql
