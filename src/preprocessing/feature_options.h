// Resolves the options of each feature from the preprocessing options, the metric and the column types.
#pragma once

#include <vector>

#include "preprocessing/encoding.h"
#include "preprocessing/table_statistics.h"

namespace pgc {

// Maps a name in an option, which denotes a column or one element of it, to a range of feature indices.
class FeatureNameIndex {
 public:
  explicit FeatureNameIndex(const FeatureTable& table);
  // Throws if `name` matches no feature.
  IndexRange find(const std::string& name, std::string_view option) const;

 private:
  const FeatureTable& table_;
  std::unordered_map<std::string, IndexRange> ranges_by_name_;
};

// Returns one entry per feature. Throws if the metric does not support a column.
std::vector<FeatureOptions> resolve_feature_options(const FeatureTable& table,
                                                    const TableStatistics& statistics,
                                                    const PreprocessingOptions& options);

// The rules for reading `column` in a fit. `name` is its name in `options`. If the column is an enum,
// get_enum_levels() returns its labels.
ColumnRules resolve_column_rules(
    const Column& column, const std::string& name, const PreprocessingOptions& options,
    const std::function<std::shared_ptr<const CategoryLevels>()>& get_enum_levels);

// A feature with the members that do not depend on the values.
Feature make_unfitted_feature(const FeatureTable& table, size_t column, size_t element,
                              const FeatureOptions& options);

}  // namespace pgc
