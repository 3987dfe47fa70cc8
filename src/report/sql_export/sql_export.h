// cluster.to_sql: the prediction of a model as one SQL expression that needs no extension.
#pragma once

#include "model/model.h"
#include "report/sql_export/text_lookup.h"

namespace pgc::report::sql {

struct ExportOptions {
  // Replaces the names of the model's columns, by position.
  std::optional<std::vector<std::string>> column_names;
  // If empty, the expression has subqueries unless it is about as short without them.
  std::optional<bool> uses_subqueries;
  Charset charset;
};

// The expression is NULL for a row that cluster.predict skips or rejects. Throws if the model has no
// DecisionFunction.
std::string format_prediction(const Model& model, const ExportOptions& options);

}  // namespace pgc::report::sql
