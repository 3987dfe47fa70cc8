#include "methods/factor/varimax.h"

#include <cmath>

#include "runtime/parallel.h"

namespace pgc::factor {
namespace {

void rotate_rows(Matrix& matrix, size_t a, size_t b, double angle) {
  const double cosine = std::cos(angle);
  const double sine = std::sin(angle);
  double* x = matrix[a];
  double* y = matrix[b];
  for (size_t i = 0; i < matrix.column_count(); ++i)
    x[i] = cosine * x[i] + sine * std::exchange(y[i], cosine * y[i] - sine * x[i]);
}

struct PlanarRotation {
  double angle;
  // The increase of the criterion, which is at most 1.
  double gain;
};

// The optimal rotation of the factors `x` and `y`. The `fractions` sum to 1.
PlanarRotation find_planar_rotation(const double* x, const double* y, std::span<const double> fractions) {
  double u_mean = 0;
  double v_mean = 0;
  double difference_mean = 0;
  double product_mean = 0;
  for (size_t i = 0; i < fractions.size(); ++i) {
    const double u = x[i] * x[i] - y[i] * y[i];
    const double v = 2 * x[i] * y[i];
    u_mean += fractions[i] * u;
    v_mean += fractions[i] * v;
    difference_mean += fractions[i] * (u * u - v * v);
    product_mean += fractions[i] * u * v;
  }
  const double sine = 2 * (product_mean - u_mean * v_mean);
  const double cosine = difference_mean - (u_mean * u_mean - v_mean * v_mean);
  return {std::atan2(sine, cosine) / 4, (std::hypot(sine, cosine) - cosine) / 4};
}

// Scales each item's loadings to unit length. Returns the share of each item among those that have loadings.
Buffer<double> normalize_items(Matrix& loadings, std::span<const double> weights) {
  Buffer<double> fractions(weights);
  double total_weight = 0;
  for_each_index({0, weights.size()}, 16 * loadings.row_count(), [&](size_t i) {
    double communality = 0;
    for (size_t c = 0; c < loadings.row_count(); ++c) communality += loadings[c][i] * loadings[c][i];
    const double factor = communality > 1e-24 ? 1 / std::sqrt(communality) : 0;
    for (size_t c = 0; c < loadings.row_count(); ++c) loadings[c][i] *= factor;
    if (factor == 0) fractions[i] = 0;
    total_weight += fractions[i];
  });
  for (double& fraction : fractions) fraction = total_weight > 0 ? fraction / total_weight : 0;
  return fractions;
}

}  // namespace

size_t rotate_by_varimax(Matrix loadings, std::span<const double> weights, Matrix& directions) {
  constexpr double kMinGain = 1e-10;
  const Buffer<double> fractions = normalize_items(loadings, weights);
  for (size_t sweep = 1; sweep < kMaxVarimaxSweepCount; ++sweep) {
    bool has_rotated = false;
    for (size_t b = 1; b < loadings.row_count(); ++b) {
      for_each_index({0, b}, 16 * fractions.size(), [&](size_t a) {
        const PlanarRotation rotation = find_planar_rotation(loadings[a], loadings[b], fractions);
        if (rotation.gain < kMinGain) return;
        rotate_rows(loadings, a, b, rotation.angle);
        rotate_rows(directions, a, b, rotation.angle);
        has_rotated = true;
      });
      check_for_interrupts();
    }
    if (!has_rotated) return sweep;
  }
  return kMaxVarimaxSweepCount;
}

}  // namespace pgc::factor
