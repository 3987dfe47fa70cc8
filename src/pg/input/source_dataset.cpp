#include "pg/input/source_dataset.h"

#include "pg/input/precomputed_source.h"
#include "pipeline/precomputed.h"
#include "preprocessing/feature_checks.h"
#include "preprocessing/reduction/reduction.h"
#include "preprocessing/sparse/sparse_components.h"

namespace pgc::pg {

SourceDataset read_source_dataset(const Arguments& arguments, const PreprocessingOptions& preprocessing,
                                  NoticeCollector& notices) {
  notices.increment_fit_count();
  if (preprocessing.metric == Metric::precomputed) {
    PrecomputedSource source = read_precomputed_source(arguments, preprocessing.requirements);
    const size_t item_count = source.distances->get_item_count();
    SourceDataset result{{},
                         source.keys->make_key_store(get_key_type(arguments)),
                         source.keys->make_key_store(TEXTOID),
                         Buffer<double>(item_count, 1.0)};
    if (item_count > 0) result.dataset.emplace(make_precomputed_dataset(source.distances, preprocessing));
    return result;
  }

  SourceRows rows = read_source(arguments, nullptr, {&preprocessing});
  FeatureTable& table = rows.table;
  validate_feature_columns(table, preprocessing);
  const bool is_sparse = find_sparse_column(table) != nullptr;
  if (is_sparse) table = reduce_sparse_table(table, preprocessing);
  const PreprocessingOptions& options = is_sparse ? make_component_options(preprocessing) : preprocessing;
  const TableStatistics statistics(table, preprocessing.missing, preprocessing.metric);
  notices.add_skipped_rows(table, statistics);
  SourceDataset result{{}, std::move(rows.keys), std::move(rows.labels), Buffer<double>(table.row_count())};
  for_each_index({0, table.row_count()}, 2, [&](size_t row) { result.weights[row] = table.get_weight(row); });
  if (statistics.fitted_count == 0) return result;
  Dataset& dataset = result.dataset.emplace(preprocess_table(table, statistics, options, true));
  if (const std::shared_ptr<ReducedDataset> reduced = reduce_dataset(dataset, options)) {
    reduced->dataset.row_to_point = std::move(dataset.row_to_point);
    dataset = std::move(reduced->dataset);
  }
  return result;
}

}  // namespace pgc::pg
