#include "methods/soft/alternating_optimization.h"

#include <cmath>
#include <limits>

#include "methods/soft/expectation_step.h"

namespace pgc::soft {
namespace {

struct IterationResult {
  double loss;
  SoftState::Pointer next;
};

IterationResult run_iteration(const SoftState& model, const Points& points) {
  const Buffer<double> sums = run_expectation_step(model, points);
  const SufficientStatistics statistics(model.get_layout(), sums);
  return {model.compute_loss(statistics), model.with_parameters(model.update_parameters(statistics))};
}

// Three consecutive iterates. Where clusters overlap, the iterates move slowly along a line for hundreds of
// iterations; SQUAREM extrapolates toward their limit.
struct SquaremIterates {
  const ClusterParameters& first;
  const ClusterParameters& second;
  const ClusterParameters& third;

  // A step length of 1 yields `third`.
  double compute_step_length() const {
    double first_difference_squared = 0;
    double second_difference_squared = 0;
    for (const auto member : {&ClusterParameters::centers, &ClusterParameters::frequencies}) {
      const auto a = (first.*member).get_values(), b = (second.*member).get_values(),
                 c = (third.*member).get_values();
      for_each_index({0, a.size()}, 4, [&](size_t i) {
        first_difference_squared += (b[i] - a[i]) * (b[i] - a[i]);
        second_difference_squared += (c[i] - 2 * b[i] + a[i]) * (c[i] - 2 * b[i] + a[i]);
      });
    }
    return second_difference_squared > 0 ? std::sqrt(first_difference_squared / second_difference_squared)
                                         : 1;
  }

  ClusterParameters extrapolate(double step_length) const {
    ClusterParameters extrapolated = third;
    for (const auto member : {&ClusterParameters::centers, &ClusterParameters::frequencies,
                              &ClusterParameters::covariances, &ClusterParameters::sizes}) {
      const auto a = (first.*member).get_values(), b = (second.*member).get_values();
      const auto c = (extrapolated.*member).get_values();
      // A frequency or prior that reached 0 could not increase again.
      const bool must_be_positive =
          member == &ClusterParameters::frequencies || member == &ClusterParameters::sizes;
      for_each_index({0, a.size()}, 4, [&](size_t i) {
        const double value =
            a[i] + step_length * (2 * (b[i] - a[i]) + step_length * (c[i] - 2 * b[i] + a[i]));
        c[i] = must_be_positive ? std::max(value, c[i] / 4) : value;
      });
    }
    return extrapolated;
  }
};

// With nearly collinear features, the rounding error of the loss exceeds a tight tolerance. The increases of
// a monotone loss measure that error. One increase does not show convergence, because it can hide a slow
// descent.
class StallDetector {
 public:
  // Returns whether the last kMaxStallCount steps together gained less than the rounding error.
  bool add_loss(double loss) {
    constexpr size_t kMaxStallCount = 16;
    constexpr double kMaxRoundingError = 1e-4;
    const double increase = loss - std::exchange(last_loss_, loss);
    if (increase <= kMaxRoundingError) rounding_error_ = std::max(rounding_error_, increase);
    if (loss >= reference_loss_ - rounding_error_ && loss <= reference_loss_ + kMaxRoundingError)
      return ++stall_count_ >= kMaxStallCount;
    reference_loss_ = loss;
    stall_count_ = 0;
    return false;
  }

 private:
  double last_loss_ = std::numeric_limits<double>::infinity();
  double reference_loss_ = std::numeric_limits<double>::infinity();
  double rounding_error_ = 0;
  size_t stall_count_ = 0;
};

// Whether the parameters, and so the memberships, are unchanged. A clamped covariance causes rounding noise
// in the last digits of the loss, so the loss alone would never show convergence.
bool is_fixed_point(const SoftState& before, const SoftState& after) {
  const FeatureLayout& layout = before.get_layout();
  if (layout.form != CovarianceForm::full || layout.has_missing_values) return false;
  const ClusterParameters& a = before.get_parameters();
  const ClusterParameters& b = after.get_parameters();
  if (!std::ranges::equal(a.sizes.get_values(), b.sizes.get_values()) ||
      !std::ranges::equal(a.frequencies.get_values(), b.frequencies.get_values()))
    return false;
  bool is_unchanged = true;
  for_each_index({0, a.get_cluster_count()}, 4 * (layout.get_numeric_dims() + layout.get_covariance_size()),
                 [&](size_t c) {
                   Buffer<double> standard_deviations(layout.get_numeric_dims(), 0.0);
                   for (size_t j = 0; j < layout.continuous_dims; ++j)
                     standard_deviations[j] = std::sqrt(a.covariances[c][layout.get_variance_index(j)]);
                   for (size_t j = 0; j < layout.get_numeric_dims(); ++j)
                     is_unchanged &= std::abs(a.centers[c][j] - b.centers[c][j]) <=
                                     1e-13 * (std::abs(a.centers[c][j]) + standard_deviations[j]);
                   for (size_t i = 0; i < layout.continuous_dims; ++i) {
                     for (size_t j = 0, index = i * layout.continuous_dims; j <= i; ++j, ++index)
                       is_unchanged &= std::abs(a.covariances[c][index] - b.covariances[c][index]) <=
                                       1e-8 * standard_deviations[i] * standard_deviations[j];
                   }
                 });
  return is_unchanged;
}

}  // namespace

OptimizationResult run_alternating_optimization(SoftState::Pointer model, const Points& points,
                                                const OptimizationOptions& options, ProgressPhase* phase) {
  // One small change does not show convergence right after an extrapolation or if the loss is not monotone.
  // In those cases the previous change must also be at most this multiple of the tolerance.
  constexpr double kPreviousChangeFactor = 30;
  constexpr double kMinStepLength = 1.5;
  // Improvements decay, so the remaining iterations rarely gain more than this multiple of the last change.
  constexpr double kRemainingGainFactor = 12;
  const bool is_monotone = model->is_monotone();
  OptimizationResult result{.model = std::move(model), .loss = std::numeric_limits<double>::infinity()};
  double last_change = 0;
  StallDetector stall_detector;
  bool is_pruned = false;
  double max_step_length = 4;
  // Extrapolations to skip. Grows linearly with the number of consecutive failures at step length <= 2.
  size_t backoff_count = 0;
  size_t short_failure_count = 0;
  SoftState::Pointer before;

  // Returns the model that `step` started from.
  const auto accept_step = [&](IterationResult step, bool is_extrapolated) {
    const double change = std::abs(step.loss - std::exchange(result.loss, step.loss));
    const bool is_stalled = is_monotone && stall_detector.add_loss(step.loss);
    result.converged =
        !is_extrapolated &&
        ((change <= options.tolerance && last_change <= kPreviousChangeFactor * options.tolerance) ||
         (options.tolerance > 0 && (is_stalled || is_fixed_point(*result.model, *step.next))));
    is_pruned = options.prune_threshold &&
                result.loss + step.next->compute_penalty(points.size()) - kRemainingGainFactor * change >
                    *options.prune_threshold;
    last_change = is_extrapolated || !is_monotone ? change : 0;
    return std::exchange(result.model, std::move(step.next));
  };
  const auto should_continue = [&] {
    return !result.converged && !is_pruned && result.iterations < options.max_iterations;
  };

  while (should_continue()) {
    SoftState::Pointer last = accept_step(run_iteration(*result.model, points), false);
    ++result.iterations;
    if (phase != nullptr)
      phase->set_progress(static_cast<double>(result.iterations) /
                          static_cast<double>(options.max_iterations));
    if (!options.use_extrapolation || !is_monotone || !should_continue()) continue;
    if (!before) {
      before = std::move(last);
      continue;
    }
    const SoftState::Pointer first = std::move(before);
    const SquaremIterates iterates{first->get_parameters(), last->get_parameters(),
                                   result.model->get_parameters()};
    const double step_length = std::min(iterates.compute_step_length(), max_step_length);
    if (!(step_length >= kMinStepLength)) continue;
    if (backoff_count > 0) {
      --backoff_count;
      continue;
    }
    IterationResult extrapolation =
        run_iteration(*result.model->with_parameters(iterates.extrapolate(step_length)), points);
    ++result.iterations;
    if (extrapolation.loss < result.loss) {
      if (step_length == max_step_length) max_step_length = std::min(4 * max_step_length, 1024.0);
      short_failure_count = 0;
      accept_step(std::move(extrapolation), true);
    } else {
      max_step_length = std::max(2.0, step_length / 4);
      if (step_length <= 2) backoff_count = 2 * short_failure_count++;
    }
  }
  return result;
}

}  // namespace pgc::soft
