#include "methods/hierarchy/divisive/threshold_bins.h"

#include <cmath>

#include "distance/euclidean.h"
#include "linalg/decompositions.h"
#include "runtime/parallel.h"

namespace pgc::hierarchy {
namespace {

double compute_norm(const double* vector, size_t dims) {
  return std::sqrt(pgc::compute_dot_product({vector, dims}, vector));
}

}  // namespace

ThresholdBins::ThresholdBins(const Matrix& rows, std::span<const double> norms, size_t dim, double min_value,
                             double max_value)
    : bins_(rows.row_count()),
      sums_(kBinCount + 1, rows.column_count(), 0.0),
      max_gains_(kBinCount, INFINITY) {
  const size_t dims = rows.column_count() - 1;
  const double scale = max_value - min_value > 1e-300 ? (kBinCount - 0.5) / (max_value - min_value) : 0;
  last_bin_ = static_cast<size_t>((max_value - min_value) * scale);
  Buffer<double> path_lengths(kBinCount, 0.0);
  for_each_index({0, rows.row_count()}, 16 + dims, [&](size_t i) {
    const double* row = rows[i];
    const auto bin = static_cast<uint8_t>((row[dim] - min_value) * scale);
    bins_[i] = bin;
    accumulate_weighted_point(row, row[dims], dims, sums_[bin + 1]);
    path_lengths[bin] += row[dims] * norms[i];
  });
  for_each_index({0, kBinCount}, dims, [&](size_t bin) {
    for (size_t j = 0; j <= dims; ++j) sums_[bin + 1][j] += sums_[bin][j];
  });
  const double total_weight = sums_[kBinCount][dims];
  const auto get_factor = [&](size_t bin) {
    const double weight = sums_[bin][dims];
    return std::min(weight, total_weight - weight) > 1e-6 * total_weight
               ? 1 / weight + 1 / (total_weight - weight)
               : INFINITY;
  };
  for_each_index({0, kBinCount}, 8 * dims, [&](size_t bin) {
    // Within a bin, the sum follows a path of known length between its two ends. The factor is convex.
    const double start = compute_norm(sums_[bin], dims);
    const double max_norm = (start + compute_norm(sums_[bin + 1], dims) + path_lengths[bin]) / 2;
    const double max_factor = std::max(get_factor(bin), get_factor(bin + 1));
    if (std::isfinite(max_factor)) max_gains_[bin] = max_norm * max_norm * max_factor;
    if (std::isfinite(get_factor(bin)))
      attained_gain_ = std::max(attained_gain_, start * start * get_factor(bin));
  });
}

Buffer<uint32_t> ThresholdBins::select_rows(double min_gain) const {
  Buffer<uint32_t> selected;
  for_each_index({0, bins_.size()}, 2, [&](size_t i) {
    if (max_gains_[bins_[i]] >= min_gain * (1 - 1e-6)) selected.push_back(i);
  });
  return selected;
}

std::vector<ThresholdBins> build_threshold_bins(const Matrix& rows) {
  const size_t dims = rows.column_count() - 1;
  Buffer<double> norms(rows.row_count());
  // The maximum of each deviation, then that of its negation.
  const Buffer<double> extremes = parallel_reduce(
      rows.row_count(), 16 + 4 * dims, 2 * dims, -INFINITY,
      [&](IndexRange block, double* partial) {
        for (size_t i = block.begin; i < block.end; ++i) {
          norms[i] = compute_norm(rows[i], dims);
          for (size_t j = 0; j < dims; ++j) partial[j] = std::max(partial[j], rows[i][j]);
          for (size_t j = 0; j < dims; ++j) partial[dims + j] = std::max(partial[dims + j], -rows[i][j]);
        }
      },
      [](double a, double b) { return std::max(a, b); });
  std::vector<ThresholdBins> bins(dims);
  parallel_for(dims, rows.row_count() * (16 + dims), [&](size_t dim) {
    bins[dim] = ThresholdBins(rows, norms, dim, -extremes[dims + dim], extremes[dim]);
  });
  return bins;
}

}  // namespace pgc::hierarchy
