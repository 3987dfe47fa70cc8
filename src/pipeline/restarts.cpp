#include "pipeline/restarts.h"

#include "model/reduced_state.h"
#include "runtime/execution_context.h"
#include "runtime/random.h"

namespace pgc {
namespace {

Matrix encode_initial_centers(const Matrix& start, const Encoding& encoding) {
  if (start.column_count() != encoding.get_features().size()) {
    throw Error(
        ErrorCode::invalid_parameter,
        concat("\"start\" has ", format_count(start.column_count(), "value"),
               " per center, but the input has ", format_count(encoding.get_features().size(), "feature")),
        "Specify one center per row, with one value per feature.");
  }
  for (const Feature& feature : encoding.get_features()) {
    if (feature.is_categorical() && feature.levels->is_text()) {
      throw Error(ErrorCode::invalid_parameter,
                  concat("cannot use \"start\" with text feature ", format_quoted(feature.name)),
                  "Omit \"start\", or exclude the feature.");
    }
  }
  Matrix encoded(start.row_count(), encoding.dims());
  for_each_index({0, start.row_count()},
                 encoding.get_metric_transform().estimate_point_cost(start.column_count()),
                 [&](size_t c) { encoding.encode(start[c], encoded[c]); });
  return encoded;
}

}  // namespace

FitResult fit_with_restarts(const Method& method, const Dataset& dataset, InputView points, size_t k) {
  const IterationOptions& options = method.get_iteration_options();
  const size_t center_count = options.start ? k : std::min(k, points.size());
  if (dataset.reduced) {
    // The start is in the data's units, so fit_dataset() cannot pass on the reduced dataset alone.
    const Matrix start = dataset.reduced->reduction->reduce_points(
        encode_initial_centers(options.start.value(), dataset.encoding));
    return fit_reduced(method, dataset, [&](const Dataset& reduced) {
      budget::require_available(method.estimate_bytes(reduced.input, k));
      return method.fit(reduced.input, {reduced, k, options.seed, &start});
    });
  }
  validate_center_count(center_count, points.dims());
  budget::require_available(method.estimate_bytes(points, center_count));
  const ProgressPhase phase("fitting");
  if (options.start) {
    const Matrix start = encode_initial_centers(*options.start, dataset.encoding);
    return method.fit(points, {dataset, k, options.seed, &start});
  }
  SplitMix64 seeds(options.seed);
  FitResult best = method.fit(points, {dataset, k, seeds.next_uint64()});
  for (size_t restart = 1; restart < options.restarts.value_or(method.get_capabilities().default_restarts);
       ++restart) {
    check_for_interrupts();
    FitResult fit = method.fit(points, {dataset, k, seeds.next_uint64()});
    if (method.is_better(fit, best)) best = std::move(fit);
  }
  return best;
}

}  // namespace pgc
