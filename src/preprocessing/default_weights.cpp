#include "preprocessing/default_weights.h"

#include <cmath>
#include <numbers>

#include "runtime/parallel.h"

namespace pgc {
namespace {

// Between these fractions of nonzero rows the variance changes gradually from that of a flag to 1, so that
// similar samples get similar weights.
constexpr double kSparseFraction = 0.35;
constexpr double kDenseFraction = 0.45;

}  // namespace

double compute_mismatch_distance(size_t level_count, const PreprocessingOptions& options) {
  if (level_count <= 2) return 1;
  switch (options.metric) {
    case Metric::euclidean:
      return std::numbers::sqrt2;
    case Metric::manhattan:
      return 2;
    case Metric::minkowski:
      return std::pow(2.0, 1 / options.p);
    default:
      return 1;
  }
}

bool can_be_sparse_count(ValueRange range, const Moments& moments) {
  // By the Cauchy-Schwarz inequality, the nonzero fraction is at least mean^2 / (mean^2 + variance).
  return range.min == 0 && range.max == std::floor(range.max) && !moments.is_binary &&
         moments.mean < moments.stddev;
}

Buffer<double> compute_target_variances(const Points& points, size_t dim_count,
                                        std::span<const uint32_t> candidate_dims) {
  Buffer<double> variances(dim_count, 1.0);
  const size_t candidate_count = candidate_dims.size();
  if (candidate_count == 0) return variances;
  // For each candidate: the weight of its zeros, that of its positive values, and the count of non-integers.
  const Buffer<double> sums = parallel_sums(points.size(), 8 * candidate_count, 3 * candidate_count,
                                            [&](IndexRange block, double* partial) {
                                              for (size_t i = block.begin; i < block.end; ++i) {
                                                for (size_t c = 0; c < candidate_count; ++c) {
                                                  const double value = points[i][candidate_dims[c]];
                                                  partial[3 * c] += value == 0 ? points.weights[i] : 0;
                                                  partial[3 * c + 1] += value > 0 ? points.weights[i] : 0;
                                                  partial[3 * c + 2] += value > std::floor(value) ? 1 : 0;
                                                }
                                              }
                                            });
  for (size_t c = 0; c < candidate_count; ++c) {
    const double fraction = sums[3 * c + 1] / (sums[3 * c] + sums[3 * c + 1]);
    if (sums[3 * c + 2] > 0 || !(fraction > 0 && fraction < kDenseFraction)) continue;
    const double sparsity = std::min(1.0, (kDenseFraction - fraction) / (kDenseFraction - kSparseFraction));
    variances[candidate_dims[c]] = std::lerp(1.0, fraction * (1 - fraction), sparsity);
  }
  return variances;
}

}  // namespace pgc
