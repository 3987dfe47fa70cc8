// cluster.assign and cluster.fit_from.
#include "pg/bridge/settings.h"
#include "pg/functions/assignment_row.h"
#include "pg/input/fit_source.h"
#include "pg/input/group_batches.h"
#include "pg/input/partial_label_reader.h"
#include "pg/types/model_datum.h"

namespace pgc::pg {
namespace {

void write_assignments(ResultSet& result, const KeyStore& keys, const Assignments& assignments) {
  ProgressPhase phase("writing rows");
  const size_t row_count = assignments.row_count();
  result.add_rows(row_count, 8 * assignments.get_max_membership_count(), [&](size_t i, TupleBuilder& row) {
    add_assignment_columns(row.add_datum(keys.get_datum(i), keys.is_null(i)), assignments[i]);
    if (i % 1024 == 0) phase.set_progress(static_cast<double>(i) / static_cast<double>(row_count));
  });
}

void write_predictions(ResultSet& result, const BoundSource& source, const Model& model,
                       NoticeCollector& notices) {
  const size_t membership_bytes = model.get_state().get_membership_predictor() != nullptr
                                      ? model.get_max_cluster_number() * sizeof(double)
                                      : 0;
  source.read_in_batches(
      &model.get_encoding(), membership_bytes, [&](const FeatureTable& batch, const KeyStore& keys) {
        write_assignments(result, keys, score_table(model, batch, OutputLevel::memberships, notices));
      });
}

void write_model_assignments(ResultSet& result, const Arguments& arguments, const Model& model,
                             NoticeCollector& notices) {
  if (arguments.find("seed_labels")) {
    throw Error(ErrorCode::invalid_parameter, "cannot use \"seed_labels\" with a model",
                "Omit \"seed_labels\", or pass a method to fit new clusters.");
  }
  validate_partial_labels(arguments, model.get_spec());
  const BoundSource source(arguments);
  if (!source.get_roles().must_link) return write_predictions(result, source, model, notices);
  run_without_fallback([&] {
    const SourceRows rows = source.read_all(&model.get_encoding());
    write_assignments(result, rows.keys.value(),
                      score_table(model, rows.table, OutputLevel::memberships, notices));
  });
}

void write_fitted_rows(ResultSet& result, SourceFit fit) {
  if (fit.path == ExecutionPath::memory) {
    // The model is not needed, and may store the training rows.
    fit.model.reset();
    write_assignments(result, fit.keys.value(), fit.assignments);
  } else if (fit.model) {
    // The fit has already reported the skipped rows.
    NoticeCollector suppressed_notices;
    write_predictions(result, *fit.source, *fit.model, suppressed_notices);
  } else {
    // Every row was skipped.
    fit.source->read_in_batches(nullptr, 0, [&](const FeatureTable& batch, const KeyStore& keys) {
      write_assignments(result, keys, Assignments(batch.row_count(), OutputLevel::memberships));
    });
  }
}

void fit_and_write_rows(ResultSet& result, const Arguments& arguments,
                        const std::shared_ptr<const MethodSpec>& method_spec, NoticeCollector& notices) {
  std::optional<SourceFit> fit;
  try {
    fit = fit_source(arguments, method_spec, OutputLevel::memberships, notices);
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::out_of_memory ||
        arguments.find_texts("group_by").value_or(std::vector<std::string>()).empty() ||
        method_spec->get_preprocessing_options().metric == Metric::precomputed)
      throw;
  }
  if (fit) return write_fitted_rows(result, std::move(*fit));
  notices = {};
  fit_group_batches(arguments, method_spec, notices, std::bind_front(write_assignments, std::ref(result)));
}

}  // namespace

PGC_SQL_FUNCTION(assign) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const MethodOrModel method(arguments.get_required("method"));
  const ExecutionContext context = create_execution_context();
  NoticeCollector notices;
  if (method.model) {
    write_model_assignments(result, arguments, *method.model, notices);
  } else {
    fit_and_write_rows(result, arguments, method.spec, notices);
  }
  send_notices(notices);
  return 0;
}

PGC_SQL_FUNCTION(fit_from) {
  const Arguments arguments(fcinfo);
  const MethodOrModel method(arguments.get_required("method"));
  const auto& method_spec = require_method(method);
  const ExecutionContext context = create_execution_context();
  NoticeCollector notices;
  const SourceFit fit = fit_source(arguments, method_spec, OutputLevel::none, notices);
  send_notices(notices);
  if (!fit.model) PG_RETURN_NULL();
  return make_datum(fit.save_model());
}

}  // namespace pgc::pg
