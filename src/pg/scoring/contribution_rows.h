// The result rows of cluster.contributions.
#pragma once

#include "pg/bridge/result_set.h"
#include "pg/input/field_reader.h"
#include "report/contributions/contributions.h"

namespace pgc::pg {

// A row of the argument `features`.
struct ExplainedRow {
  // Those of the FieldReader that has read `table`. Their indices refer to `values` and `nulls`.
  std::span<const Attribute> attributes;
  const Datum* values;
  const bool* nulls;
  const FeatureTable& table;
  // Null if the model skips the row.
  const double* point;
};

void add_contribution_rows(const Model& model, report::RowExplainer& explainer, const ExplainedRow& row,
                           ResultSet& result);

}  // namespace pgc::pg
