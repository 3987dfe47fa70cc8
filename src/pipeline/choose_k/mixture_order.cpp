#include "pipeline/choose_k/mixture_order.h"

#include <cmath>
#include <numbers>

#include "pipeline/restarts.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

bool is_gaussian_dimension(const Encoding& encoding, size_t dim) {
  return encoding.get_active_feature(dim).transform.get_kind() != Transform::Kind::poisson;
}

// Whether a Gaussian dimension repeats a value so often that a component can collapse onto it.
bool has_coarse_dimension(const Observations& observations, const Encoding& encoding) {
  const size_t run_length = std::max<size_t>(8, observations.size() / 12);
  Buffer<double> values(observations.size());
  for (size_t dim = 0; dim < encoding.active_numeric_count(); ++dim) {
    check_for_interrupts();
    if (!is_gaussian_dimension(encoding, dim)) continue;
    for (size_t i = 0; i < values.size(); ++i) values[i] = observations[i][dim];
    std::ranges::sort(values);
    for (size_t i = run_length; i < values.size(); ++i) {
      if (values[i] == values[i - run_length]) return true;
    }
  }
  return false;
}

// Newton's method converges from 0, because the distribution function is convex below it and concave above.
double compute_normal_quantile(double probability) {
  double quantile = 0;
  for (double step = 1; std::abs(step) > 1e-6; quantile -= step) {
    const double density = std::exp(-quantile * quantile / 2) / std::sqrt(2 * std::numbers::pi);
    step = (std::erfc(-quantile / std::numbers::sqrt2) / 2 - probability) / density;
  }
  return quantile;
}

// Gives each Gaussian dimension a standard normal distribution, and keeps the order of its values.
Points compute_normal_scores(const Observations& observations, const Encoding& encoding) {
  const Points dithered = dither_observations(observations);
  Points scores = dithered;
  Buffer<double> quantiles(scores.size());
  for_each_index({0, scores.size()}, 1024, [&](size_t rank) {
    quantiles[rank] =
        compute_normal_quantile((static_cast<double>(rank) + 0.5) / static_cast<double>(scores.size()));
  });
  for (size_t dim = 0; dim < encoding.active_numeric_count(); ++dim) {
    const Buffer<uint32_t> order = argsort(dithered[0] + dim, dithered.size(), dithered.dims());
    for (size_t rank = 0; rank < order.size(); ++rank) {
      scores.coords[order[rank]][dim] =
          is_gaussian_dimension(encoding, dim) ? quantiles[rank] : observations[order[rank]][dim];
    }
  }
  return scores;
}

struct MixtureScore {
  double log_likelihood;
  double bic;
};

MixtureScore score_mixture(const Method& method, const Dataset& dataset, const Points& points, size_t k) {
  const FitResult fit = fit_with_restarts(method, dataset, points, k);
  return {fit.objective, fit.statistics.bic.value_or(std::nan(""))};
}

}  // namespace

std::optional<size_t> find_mixture_order(const Method& method, const Dataset& dataset,
                                         const Observations& observations, size_t mode_count) {
  constexpr size_t kMaxMixtureDims = 32;
  constexpr size_t kMaxAddedCount = 6;
  // Each component that models skew gains a fraction of what the previous one did. After the last true
  // component, the gain drops at once.
  constexpr double kMinGainRatio = 5;
  const Points& points = observations.points;
  if (points.dims() > kMaxMixtureDims || has_coarse_dimension(observations, dataset.encoding))
    return std::nullopt;

  MixtureScore current = score_mixture(method, dataset, points, mode_count);
  double last_gain = 0;
  for (size_t k = mode_count; k <= mode_count + kMaxAddedCount && k < points.size(); ++k) {
    const MixtureScore next = score_mixture(method, dataset, points, k + 1);
    const double gain = next.log_likelihood - current.log_likelihood;
    if (next.bic < current.bic) {
      current = next;
      last_gain = gain;
      continue;
    }
    if (k == mode_count || last_gain < kMinGainRatio * gain) return std::nullopt;
    // The null reference is a Gaussian copula, which has each feature's own distribution and one component.
    const Points scores = compute_normal_scores(observations, dataset.encoding);
    if (score_mixture(method, dataset, scores, k).bic < score_mixture(method, dataset, scores, 1).bic)
      return k;
    break;
  }
  return std::nullopt;
}

}  // namespace pgc
