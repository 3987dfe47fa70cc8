// Weighted mean, standard deviation and skewness of every dimension, excluding NaN.
#pragma once

#include <span>

#include "distance/input.h"

namespace pgc {

struct ValueRange {
  double min = 0;
  double max = 0;
  double get_length() const { return max - min; }
};

struct Moments {
  double mean = 0;
  double stddev = 0;  // Population standard deviation.
  double skewness = 0;
  bool is_binary = false;

  // Indicates that a few large values will dominate squared distances.
  bool is_heavy_tailed() const { return !is_binary && (skewness > 2 || skewness < -2); }
};

// `ranges` holds the minimum and maximum of the leading dimensions. Values are scaled by their range before
// summation, so no sum can overflow.
Buffer<Moments> compute_moments(InputView points, std::span<const ValueRange> ranges);

}  // namespace pgc
