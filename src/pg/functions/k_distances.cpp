// cluster.k_distances
#include "methods/capabilities/density_parameters.h"
#include "pg/bridge/result_set.h"
#include "pg/bridge/settings.h"
#include "pg/input/common_arguments.h"
#include "pg/input/source_dataset.h"

namespace pgc::pg {
namespace {

const DensityParameters& require_density_parameters(const MethodSpec& spec) {
  const DensityParameters* parameters = spec.get_method().get_density_parameters();
  if (parameters == nullptr) {
    throw Error(
        ErrorCode::invalid_parameter,
        concat("cluster.k_distances requires DBSCAN or HDBSCAN, not ", spec.get_name()),
        "Pass cluster.dbscan(min_points => 5) with the \"metric\" and \"scale\" of the intended fit.");
  }
  return *parameters;
}

// Adds one result row for each of the duplicate input rows that a point represents.
void add_k_distance_rows(ResultSet& result, const KDistances& curve, const Dataset& dataset) {
  size_t row_count = 0;
  Buffer<uint32_t> duplicate_counts(dataset.input.size(), 0);
  for_each_index({0, dataset.row_to_point.size()}, 16, [&](size_t row) {
    if (dataset.row_to_point[row] == kNoPoint) return;
    ++duplicate_counts[dataset.row_to_point[row]];
    ++row_count;
  });
  double total_weight = 0;
  for_each_index({0, curve.weights.size()}, 4, [&](size_t i) { total_weight += curve.weights[i]; });
  const size_t knee_end_index =
      std::ranges::upper_bound(curve.distances, curve.knee) - curve.distances.begin();

  size_t curve_index = 0;
  size_t emitted_count = 0;
  double cumulative_weight = 0;
  result.add_rows(row_count, 0, [&](size_t rank, TupleBuilder& row) {
    const size_t duplicate_count = duplicate_counts[curve.point_indices[curve_index]];
    const double fraction = static_cast<double>(++emitted_count) / static_cast<double>(duplicate_count);
    row.add_bigint(static_cast<int64_t>(rank + 1)).add_float8(curve.distances[curve_index]);
    row.add_float8((cumulative_weight + fraction * curve.weights[curve_index]) / total_weight)
        .add_boolean(emitted_count == duplicate_count && curve_index + 1 == knee_end_index);
    if (emitted_count < duplicate_count) return;
    cumulative_weight += curve.weights[curve_index++];
    emitted_count = 0;
  });
}

}  // namespace

PGC_SQL_FUNCTION(k_distances) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const std::shared_ptr<const MethodSpec> spec = get_method_argument(arguments);
  const DensityParameters& parameters = require_density_parameters(*spec);
  const ExecutionContext context = create_execution_context();
  NoticeCollector notices;
  const std::optional<Dataset> dataset =
      read_source_dataset(arguments, spec->get_preprocessing_options(), notices).dataset;
  send_notices(notices);
  if (!dataset) return 0;

  const KDistances curve = parameters.compute_k_distances(*dataset);
  const ProgressPhase phase("writing rows");
  add_k_distance_rows(result, curve, *dataset);
  return 0;
}

}  // namespace pgc::pg
