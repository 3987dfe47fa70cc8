#include "report/outcomes.h"

#include "linalg/reproducible_sums.h"
#include "preprocessing/dataset.h"
#include "runtime/parallel.h"

namespace pgc::report {
namespace {

// `cluster_rows` groups the rows of `table`. The last element of the result is the overall sum.
Buffer<double> sum_column(const FeatureTable& table, size_t column, const GroupedIndices& cluster_rows) {
  const size_t cluster_count = cluster_rows.group_count();
  ReproducibleSums sums(cluster_count + 1);
  TermBuffer overall_terms(sums, cluster_count, 1);
  for_each_index({0, cluster_count}, 256, [&](size_t c) {
    const std::span<const uint32_t> rows = cluster_rows.get_members(c);
    TermBuffer terms(sums, c, 1);
    for_each_index({0, rows.size()}, 32, [&](size_t i) {
      const double value = table[rows[i]][column];
      if (std::isfinite(value)) *terms.append_row() = *overall_terms.append_row() = value;
    });
    terms.flush();
  });
  overall_terms.flush();
  return sums.get_totals();
}

}  // namespace

Outcomes::Outcomes(const FeatureTable& table, Encoding encoding, std::vector<OutcomeRoles> roles,
                   const RowLabeling& labeling)
    : encoding_(std::move(encoding)),
      roles_(std::move(roles)),
      clustered_rows_(table, encoding_, labeling),
      profile_(clustered_rows_, Profile::ColumnRole::outcome),
      sums_(size()) {
  const GroupedIndices cluster_rows(table.row_count(), clustered_rows_.get_label_count(), [&](size_t row) {
    return table.get_weight(row) > 0 ? labeling.row_labels[row] : RowLabeling::kNoCluster;
  });
  for (size_t index = 0; index < size(); ++index) column_indices_[get_column(index).name] = index;
  run_parallel_tasks(size(), [&](size_t index) {
    if (roles_[index].is_summed) sums_[index] = sum_column(table, index, cluster_rows);
  });
}

std::optional<size_t> Outcomes::find_column(const std::string& name) const {
  const auto found = column_indices_.find(name);
  return found != column_indices_.end() ? std::optional(found->second) : std::nullopt;
}

ClusterTotal Outcomes::get_total(size_t index, size_t cluster_index) const {
  if (!roles_[index].is_summed) return {};
  const double sum = sums_[index][cluster_index];
  return {sum, get_overall_sum(index) != 0 ? sum / get_overall_sum(index) + 0.0 : kNaN};
}

Encoding fit_descriptive_encoding(const FeatureTable& table, PreprocessingOptions options) {
  options.missing = MissingPolicy::mean;
  // No distance is computed, so the features beside a geometry require no weights.
  if (std::ranges::any_of(table.get_columns(), is_spatial, &Column::format))
    options.scale = ScalingMode::standard;
  const TableStatistics statistics(table, options.missing, options.metric);
  if (statistics.fitted_count == 0) return {Encoding::Parameters(), options};
  return preprocess_table(table, statistics, options, false).encoding;
}

}  // namespace pgc::report
