// cluster.predict, distance, distances, memberships, log_density, strength, outlier_score and contributions:
// the scoring of one row with a model.
#include "methods/capabilities/density_estimator.h"
#include "model/row_scores.h"
#include "model/scoring.h"
#include "pg/bridge/idle.h"
#include "pg/bridge/result_set.h"
#include "pg/input/feature_argument.h"
#include "pg/scoring/contribution_rows.h"
#include "pg/types/decoded_cache.h"
#include "preprocessing/column_matching.h"
#include "preprocessing/sparse/sparse_encoding.h"

namespace pgc::pg {
namespace {

// A model, and the binding of this call site's columns to its features.
class Predictor {
 public:
  explicit Predictor(Datum model_datum) : model_(load_model(model_datum)) {}

  // May raise a PostgreSQL error.
  void read_features(const FeatureArgument& features) {
    if (!binding_ || binding_->type_change_count != features.get_type_change_count() ||
        !binding_->is_reusable) [[unlikely]] {
      binding_ = std::make_unique<Binding>(features, model_);
    }
    binding_->reader.read_row(features.get_values(), features.get_nulls(), binding_->row);
  }

  Assignment score_row(OutputLevel output_level) {
    return validate_row() ? binding_->scorer.score_row(binding_->row, 0, output_level) : Assignment();
  }

  std::optional<double> compute_log_density() {
    const DensityEstimator* estimator = model_.get_state().get_density_estimator();
    if (estimator == nullptr) {
      throw Error(ErrorCode::feature_not_supported,
                  concat("cannot compute a density with a cluster.", model_.get_spec().get_name(), " model"),
                  "Fit the model with cluster.em, or use cluster.distance.");
    }
    const double* point = encode_row();
    return point != nullptr ? std::optional(estimator->compute_log_density(point)) : std::nullopt;
  }

  std::optional<double> compute_score(double (RowScorer::*compute)(const double*)) {
    const double* point = encode_row();
    return point != nullptr ? std::optional((row_scorer_.*compute)(point)) : std::nullopt;
  }

  // Empty if the row is skipped.
  std::optional<Buffer<double>> compute_distances() {
    const report::ClusterCosts costs(model_);
    const double* point = encode_row();
    return point != nullptr ? std::optional(costs.compute_distances(point)) : std::nullopt;
  }

  void add_contributions(const FeatureArgument& features, ResultSet& result) {
    reject_sparse_encoding(model_.get_encoding(), "compute contributions with",
                           "Use cluster.distances or cluster.centers.");
    if (!explainer_) explainer_ = std::make_unique<report::RowExplainer>(model_);
    add_contribution_rows(model_, *explainer_,
                          {binding_->reader.get_attributes(), features.get_values(), features.get_nulls(),
                           binding_->row, encode_row()},
                          result);
  }

 private:
  // Null if the row is skipped.
  const double* encode_row() {
    return validate_row() ? binding_->scorer.encode_row(binding_->row, 0) : nullptr;
  }

  bool validate_row() {
    if (binding_->is_validated) [[likely]] {
      return true;
    }
    if (!validate_columns(model_.get_encoding(), binding_->row)) return false;
    // An untyped NULL matches any feature, but an untyped text in a later row may not.
    binding_->is_validated = std::ranges::none_of(binding_->row.get_columns(), [&](const Column& column) {
      return column.is_literal && is_missing_value(binding_->row[0][column.first_feature_index]);
    });
    return true;
  }

  struct Binding {
    Binding(const FeatureArgument& features, const Model& model)
        : reader(features.get_attributes(), features.has_column_names(), model.get_encoding()),
          row(reader.make_single_row_table()),
          scorer(model),
          type_change_count(features.get_type_change_count()),
          is_reusable(std::ranges::all_of(row.get_columns(), &Column::has_feature_count)) {}

    FieldReader reader;
    FeatureTable row;
    Scorer scorer;
    size_t type_change_count;
    // False if the lengths of arrays come from the row, since the next row may have others.
    bool is_reusable;
    bool is_validated = false;
  };

  Model model_;
  RowScorer row_scorer_{model_};
  std::unique_ptr<report::RowExplainer> explainer_;
  std::unique_ptr<Binding> binding_;
};

struct PredictFunctionCache {
  explicit PredictFunctionCache(FunctionCallInfo fcinfo)
      : features(fcinfo, 1),
        idle_callback(fcinfo, [this](bool is_finished) { models.release_unused(is_finished); }) {}

  FeatureArgument features;
  DecodedCache<Predictor> models;
  IdleCallback idle_callback;
};

Predictor& read_predict_arguments(FunctionCallInfo fcinfo) {
  auto& cache = get_function_cache<PredictFunctionCache>(fcinfo);
  Predictor& predictor = *cache.models.get(PG_GETARG_DATUM(0));
  // Avoids call_postgres, whose overhead is significant here. That is safe because no frame between this one
  // and PostgreSQL has an object with a destructor.
  cache.features.deform_any_type(PG_GETARG_DATUM(1), false);
  predictor.read_features(cache.features);
  return predictor;
}

Datum return_float8(FunctionCallInfo fcinfo, std::optional<double> value) {
  if (!value) PG_RETURN_NULL();
  PG_RETURN_FLOAT8(*value);
}

}  // namespace

PGC_SQL_FUNCTION(predict) {
  const int32_t cluster = read_predict_arguments(fcinfo).score_row(OutputLevel::cluster).cluster;
  if (cluster == kSkippedRow) PG_RETURN_NULL();
  PG_RETURN_INT32(cluster);
}

PGC_SQL_FUNCTION(distance) {
  const Assignment assignment = read_predict_arguments(fcinfo).score_row(OutputLevel::distance);
  if (assignment.cluster == kSkippedRow || std::isnan(assignment.distance)) PG_RETURN_NULL();
  PG_RETURN_FLOAT8(assignment.distance);
}

PGC_SQL_FUNCTION(distances) {
  const std::optional<Buffer<double>> distances = read_predict_arguments(fcinfo).compute_distances();
  if (!distances) PG_RETURN_NULL();
  return call_postgres([&] { return make_float8_array(*distances); });
}

PGC_SQL_FUNCTION(contributions) {
  Predictor& predictor = read_predict_arguments(fcinfo);
  ResultSet result(fcinfo);
  predictor.add_contributions(get_function_cache<PredictFunctionCache>(fcinfo).features, result);
  return 0;
}

PGC_SQL_FUNCTION(memberships) {
  const Assignment assignment = read_predict_arguments(fcinfo).score_row(OutputLevel::memberships);
  if (assignment.memberships.empty()) PG_RETURN_NULL();
  return call_postgres([&] { return make_float8_array(assignment.memberships); });
}

PGC_SQL_FUNCTION(log_density) {
  return return_float8(fcinfo, read_predict_arguments(fcinfo).compute_log_density());
}

PGC_SQL_FUNCTION(strength) {
  return return_float8(fcinfo, read_predict_arguments(fcinfo).compute_score(&RowScorer::compute_strength));
}

PGC_SQL_FUNCTION(outlier_score) {
  return return_float8(fcinfo,
                       read_predict_arguments(fcinfo).compute_score(&RowScorer::compute_outlier_score));
}

}  // namespace pgc::pg
