// The checks on column values: they reject columns that were probably not intended as the features they would
// become.
#pragma once

#include "preprocessing/preprocessing_options.h"
#include "preprocessing/table_statistics.h"
#include "table/column_selection.h"
#include "table/feature_table.h"

namespace pgc {

// If `table` is a sample, `value_counts` has the population's count of non-missing values for each feature.
std::vector<ColumnProblem> find_column_problems(const FeatureTable& table,
                                                const PreprocessingOptions& options,
                                                std::span<const size_t> value_counts = {});
// Throws one error for all of those problems. Returns the statistics of `table` under `options` if the checks
// have computed them.
std::optional<TableStatistics> validate_feature_columns(const FeatureTable& table,
                                                        const PreprocessingOptions& options,
                                                        std::span<const size_t> value_counts = {});

// Whether an option names the column or one of its elements, which shows that it is intended as a feature.
bool is_named_in_options(std::string_view column_name, const PreprocessingOptions& options);
// Whether a numeric column is categorical because of its name.
bool is_code_column(const Column& column, const PreprocessingOptions& options);

// The maximum number of distinct codes of a categorical feature in this column.
size_t get_category_limit(const Column& column, const PreprocessingOptions& options);

}  // namespace pgc
