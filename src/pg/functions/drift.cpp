// cluster.drift.
#include "model/drift.h"

#include "pg/bridge/result_set.h"
#include "pg/input/common_arguments.h"
#include "preprocessing/sparse/sparse_encoding.h"

namespace pgc::pg {

PGC_SQL_FUNCTION(drift) {
  // The conventional PSI threshold of a moderate change.
  constexpr double kMinDescribedSeverity = 0.1;
  // A batch of this size stays in the CPU cache.
  constexpr size_t kDriftBatchBytes = size_t{2} << 20;

  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const ExecutionContext context = create_execution_context();
  const Model model = get_model_argument(arguments);
  const BoundSource source(arguments);
  DriftAccumulator accumulator(model);
  SourceReader(source.get_source(), source.get_roles(), &model.get_encoding(), nullptr)
      .read_in_batches({.max_bytes = std::min(budget::get_statement_limit() / 8, kDriftBatchBytes)},
                       [&](const FeatureTable& batch) { accumulator.add_batch(batch); });

  const std::vector<FeatureDrift> features = accumulator.compute_drift();
  result.add_rows(count_visible_features(model.get_encoding()), 0, [&](size_t f, TupleBuilder& row) {
    const FeatureDrift& drift = features[f];
    row.add_text(drift.feature)
        .add_float8(drift.psi)
        .add_float8(drift.mean_shift)
        .add_float8(drift.unseen_share);
    row.add_float8(drift.missing_share).add_float8(drift.training_missing_share);
    const bool is_described = drift.fault != DriftFault::none || drift.severity >= kMinDescribedSeverity;
    is_described ? row.add_text(drift.description) : row.add_null();
  });
  return 0;
}

}  // namespace pgc::pg
