#include "multipass/multipass_fit.h"

#include <cmath>
#include <numeric>

#include "methods/capabilities/distributed_iteration.h"
#include "model/model_io.h"
#include "multipass/memory_plan.h"
#include "multipass/step_aggregate.h"
#include "runtime/execution_context.h"
#include "runtime/random.h"

namespace pgc {
namespace {

void require_same_rows(const RowChecksum& first, const RowChecksum& later) {
  if (first == later) return;
  throw Error(
      ErrorCode::data_exception, "source returned different rows in different scans",
      "Store the rows in a table first, or remove nondeterministic constructs, such as random() or LIMIT "
      "without ORDER BY.",
      concat("The source is scanned several times because it exceeds cluster.max_memory or is sharded.",
             first.row_count == later.row_count
                 ? ""
                 : concat(" The first scan returned ", format_count(first.row_count, "row"),
                          ", and a later scan returned ", later.row_count, ".")));
}

// A log-likelihood has no natural zero, so its gain is relative to the total row weight.
double compute_objective_scale(const Model& model, const StepTotals& totals, double objective) {
  return model.get_state().get_density_estimator() != nullptr
             ? std::accumulate(totals.cluster_sizes.begin(), totals.cluster_sizes.end(), 0.0) * 5
             : std::abs(objective);
}

// Empty if there are no rows.
std::optional<SampleAggregate> run_sampling_pass(PassExecutor& executor, const SamplingPlan& plan,
                                                 bool is_local, bool is_float32) {
  std::optional<SampleAggregate> aggregate;
  if (is_local) {
    executor.run_local_pass(aggregate.emplace(plan, is_float32));
    aggregate->finish_pass();
    if (aggregate->get_checksum().row_count == 0) aggregate.reset();
  } else if (const Buffer<char> bytes = executor.run_sampling_pass(plan); !bytes.empty()) {
    aggregate.emplace(bytes);
  }
  return aggregate;
}

StepTotals run_step_pass(PassExecutor& executor, const std::shared_ptr<const Model>& model,
                         const RowChecksum& checksum) {
  std::optional<StepAggregate> aggregate;
  uint64_t digest = 0;
  if (requires_local_step(*model)) {
    executor.run_local_pass(aggregate.emplace(model, digest));
  } else {
    const Buffer<char> serialized = encode_binary(model->save());
    const std::string_view model_bytes(serialized.data(), serialized.size());
    digest = hash_bytes(model_bytes);
    const Buffer<char> bytes = executor.run_step_pass(model_bytes, estimate_step_aggregate_bytes(*model));
    if (bytes.empty()) require_same_rows(checksum, {});
    aggregate.emplace(bytes);
  }
  require_same_rows(checksum, aggregate->get_checksum());
  return aggregate->compute_totals(*model, digest);
}

struct StepSchedule {
  size_t max_step_count = 0;
  double tolerance = 2e-4;
  bool extrapolates = false;
};

StepSchedule make_step_schedule(const Model& initial_model, size_t sample_size) {
  // The fit of a large sample is close to the optimum, so one or two steps usually reach the tolerance.
  constexpr StepSchedule kHardSchedule{.max_step_count = 4};
  constexpr StepSchedule kSoftSchedule{.max_step_count = 10};
  // From a few dozen rows per cluster, the objective starts several percent too high, and falls slowly.
  constexpr StepSchedule kSmallSampleSchedule{.max_step_count = 20, .extrapolates = true};
  const Method& method = initial_model.get_spec().get_method();
  StepSchedule schedule = initial_model.get_state().get_membership_predictor() != nullptr ? kSoftSchedule
                          : sample_size < kTargetRowsPerCluster * initial_model.get_clusters().size()
                              ? kSmallSampleSchedule
                              : kHardSchedule;
  const IterationOptions& options = method.get_iteration_options();
  if (options.max_iterations) schedule.max_step_count = *options.max_iterations + 1;
  schedule.tolerance = options.tolerance.value_or(schedule.tolerance);
  schedule.extrapolates &= method.get_distributed_iteration()->can_extrapolate();
  return schedule;
}

struct SampleFit {
  std::optional<Model> model;
  SampleSize size = {};
  size_t pass_count = 0;
  RowChecksum checksum = {};
  RowCounts row_counts = {};
  // The passes over all rows only count them.
  bool is_final = false;
};

SampleFit draw_and_fit_sample(PassExecutor& executor, const std::shared_ptr<const MethodSpec>& spec,
                              FeatureTable sample, SampleSize size, NoticeCollector& notices,
                              const SampleFitter& fit_sample) {
  SampleFit fit{.model = {}, .size = size};
  std::optional<SamplingPlan> plan(std::in_place, *spec, sample, size.row_count);
  std::optional<SampleAggregate> aggregate;
  for (; plan; plan = aggregate->plan_next_pass()) {
    aggregate.reset();
    aggregate = run_sampling_pass(executor, *plan, size.is_local, sample.is_float32());
    const RowChecksum checksum = aggregate ? aggregate->get_checksum() : RowChecksum();
    if (fit.pass_count++ > 0) require_same_rows(fit.checksum, checksum);
    fit.checksum = checksum;
    if (!aggregate) {
      // This only validates the options.
      fit_predict(std::move(sample), spec, OutputLevel::none, notices);
      return fit;
    }
  }
  fit.row_counts = aggregate->get_row_counts();
  fit.is_final = aggregate->contains_all_rows();
  std::function<std::optional<Model>(FeatureTable)> fit_rows;
  if (fit_sample) fit_rows = std::bind_back(fit_sample, std::ref(fit.is_final));
  fit.model = std::move(*aggregate).fit(std::move(sample), spec, notices, fit_rows);
  return fit;
}

// The memory of a fit depends on the method and on the encoding, so a sample that fills the budget can prove
// too large. A SampleFitter has side effects, and cannot be repeated.
SampleFit fit_largest_sample(PassExecutor& executor, const std::shared_ptr<const MethodSpec>& spec,
                             NoticeCollector& notices, const SampleFitter& fit_sample) {
  const FeatureTable table = fit_sample ? executor.make_table() : executor.make_compact_table();
  const MemoryPlan memory_plan(*spec, table);
  const NoticeCollector initial_notices = notices;
  for (SampleSize size = memory_plan.select_sample_size(executor.is_sharded());;) {
    try {
      return draw_and_fit_sample(executor, spec, table.select_rows({}), size, notices, fit_sample);
    } catch (const Error& error) {
      const std::optional<SampleSize> reduced_size = memory_plan.reduce_sample_size(size);
      if (error.get_code() != ErrorCode::out_of_memory || !reduced_size || fit_sample) throw;
      size = *reduced_size;
      notices = initial_notices;
    }
  }
}

Model refine_model(PassExecutor& executor, const MethodSpec& spec, SampleFit sample_fit, ProgressPhase& phase,
                   NoticeCollector& notices) {
  const bool is_final = sample_fit.is_final;
  const IterationOptions& options = spec.get_method().get_iteration_options();
  auto model = std::make_shared<const Model>(std::move(sample_fit.model).value());
  const StepSchedule schedule = make_step_schedule(*model, sample_fit.size.row_count);
  double last_objective = std::nan("");
  bool is_extrapolated = false;
  for (size_t step_count = 1;; ++step_count) {
    phase.set_progress(static_cast<double>(step_count) / static_cast<double>(step_count + 2));
    const StepTotals totals = run_step_pass(executor, model, sample_fit.checksum);
    FitResult update = compute_update(*model, totals);
    const double gain = std::abs(update.objective - std::exchange(last_objective, update.objective));
    const double max_gain = schedule.tolerance * compute_objective_scale(*model, totals, update.objective);
    // The last update is not extrapolated, so that the final centers are means.
    const bool is_within_tolerance = gain <= max_gain && !is_extrapolated;
    if (!is_within_tolerance && !is_final && step_count < schedule.max_step_count) {
      is_extrapolated =
          schedule.extrapolates && gain > 2 * max_gain && step_count + 1 < schedule.max_step_count;
      if (is_extrapolated) {
        update = {};
        update = compute_update(*model, totals, true);
      }
      model = std::make_shared<const Model>(apply_update(model, totals, std::move(update)));
      continue;
    }
    const bool converged = is_final ? model->get_summary().converged : is_within_tolerance;
    if (!converged && !is_final && !options.max_iterations) {
      notices.add({concat("fit did not converge in ", step_count, " iterations over the full source"),
                   "Increase \"max_iterations\" to allow more passes.",
                   {}});
    }
    Json statistics = merge_statistics(*model, update);
    statistics.set("passes", sample_fit.pass_count + step_count);
    return finalize_model(
        model, totals,
        {sample_fit.row_counts, model->get_summary().iterations, converged, update.objective,
         std::move(statistics), executor.is_sharded() ? ExecutionPath::sharded : ExecutionPath::streamed},
        !options.start && !spec.get_previous_model());
  }
}

}  // namespace

std::optional<Model> fit_multipass(PassExecutor& executor, const std::shared_ptr<const MethodSpec>& spec,
                                   NoticeCollector& notices, const SampleFitter& fit_sample) {
  try {
    ProgressPhase phase("scanning source");
    SampleFit sample_fit = fit_largest_sample(executor, spec, notices, fit_sample);
    if (!sample_fit.model) return std::nullopt;
    return refine_model(executor, *spec, std::move(sample_fit), phase, notices);
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::out_of_memory) throw;
    throw make_multipass_memory_error(error);
  }
}

}  // namespace pgc
