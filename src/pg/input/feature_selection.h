// Selects the features among columns that the user did not list: by the catalog, then by name and type.
#pragma once

#include "pg/input/field_reader.h"
#include "table/column_selection.h"

namespace pgc::pg {

struct FeatureSelection {
  // A column that `options` names is a feature. `options` may be null.
  FeatureSelection(const std::vector<Attribute>& candidates, const PreprocessingOptions* options);

  // Throws if no feature is left. The problems of columns whose type cannot be clustered are raised by
  // validate_feature_columns, with those of the other columns.
  FieldReader make_reader(const PreprocessingOptions* options) const;

  std::vector<Attribute> features;
  // In the order of `columns.identifiers`.
  std::vector<Attribute> identifiers;
  ColumnSelection columns;
};

// The quoted names, as a list for a message.
std::string format_attribute_names(const std::vector<Attribute>& attributes);

}  // namespace pgc::pg
