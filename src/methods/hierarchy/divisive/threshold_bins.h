// Bounds the gain of the thresholds of one feature, bin by bin, so that monothetic division sorts only the
// rows of the bins that can hold the best threshold.
#pragma once

#include <vector>

#include "runtime/matrix.h"

namespace pgc::hierarchy {

class ThresholdBins {
 public:
  static constexpr size_t kBinCount = 256;

  ThresholdBins() = default;
  // Each of `rows` has its deviations from the mean, then its weight. `norms` are those of the deviations.
  ThresholdBins(const Matrix& rows, std::span<const double> norms, size_t dim, double min_value,
                double max_value);

  // The greatest gain of a threshold between two bins.
  double get_attained_gain() const { return attained_gain_; }
  // The rows of each bin in which a threshold can have `min_gain`, in ascending order.
  Buffer<uint32_t> select_rows(double min_gain) const;

  size_t get_bin(size_t row) const { return bins_[row]; }
  bool is_last_bin(size_t bin) const { return bin == last_bin_; }
  // The weighted deviations and the weight of the lower bins.
  std::span<const double> get_preceding_sums(size_t bin) const { return sums_.get_row(bin); }

 private:
  Buffer<uint8_t> bins_;
  size_t last_bin_ = 0;
  Matrix sums_;
  Buffer<double> max_gains_;
  double attained_gain_ = 0;
};

// One element for each deviation of `rows`.
std::vector<ThresholdBins> build_threshold_bins(const Matrix& rows);

}  // namespace pgc::hierarchy
