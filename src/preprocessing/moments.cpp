#include "preprocessing/moments.h"

#include <cmath>

#include "runtime/parallel.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "preprocessing/moments.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

// `scaling` has four rows: each dimension's origin, scale factor, minimum and maximum. Adds to five rows of
// `sums`: weighted powers 0 to 3 of the scaled deviation from the origin, and the count of values strictly
// between the minimum and maximum.
void accumulate_powers(InputView points, IndexRange block, const Matrix& scaling, double* sums) {
  const size_t dims = scaling.column_count();
  const size_t stride = points.dims();
  PointReader reader(points);
  // A block of 32 rows stays in cache while each vector of dimensions is accumulated.
  for (size_t first = block.begin; first < block.end; first += 32) {
    const IndexRange rows{first, std::min(block.end, first + 32)};
    const double* coords = reader.read_points(rows);
    size_t j = 0;
    const auto accumulate_vectors = [&](auto tag) HWY_ATTR {
      for (; j + hn::Lanes(tag) <= dims; j += hn::Lanes(tag)) {
        decltype(hn::Zero(tag)) totals[5];
        for (size_t row = 0; row < 5; ++row) totals[row] = hn::LoadU(tag, sums + row * dims + j);
        for (size_t i = first; i < rows.end; ++i) {
          const auto x = hn::LoadU(tag, coords + (i - first) * stride + j);
          const auto deviation = hn::IfThenZeroElse(
              hn::IsNaN(x),
              hn::Mul(hn::Sub(x, hn::LoadU(tag, scaling[0] + j)), hn::LoadU(tag, scaling[1] + j)));
          auto term = hn::IfThenZeroElse(hn::IsNaN(x), hn::Set(tag, points.weights[i]));
          for (size_t power = 0; power < 4; ++power, term = hn::Mul(term, deviation))
            totals[power] = hn::Add(totals[power], term);
          const auto is_interior =
              hn::And(hn::Gt(x, hn::LoadU(tag, scaling[2] + j)), hn::Lt(x, hn::LoadU(tag, scaling[3] + j)));
          totals[4] = hn::Add(totals[4], hn::IfThenElseZero(is_interior, hn::Set(tag, 1)));
        }
        for (size_t row = 0; row < 5; ++row) hn::StoreU(totals[row], tag, sums + row * dims + j);
      }
    };
    accumulate_vectors(hn::CappedTag<double, 8>());
    accumulate_vectors(hn::CappedTag<double, 2>());
    accumulate_vectors(hn::CappedTag<double, 1>());
  }
}

}  // namespace
}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(accumulate_powers);

Buffer<Moments> compute_moments(InputView points, std::span<const ValueRange> ranges) {
  const size_t dims = ranges.size();
  Matrix scaling(4, dims);
  double* origin = scaling[0];
  double* scale_factors = scaling[1];
  for (size_t j = 0; j < dims; ++j) {
    origin[j] = scaling[2][j] = ranges[j].min;
    scaling[3][j] = ranges[j].max;
    // A power of two, so that scaling is exact.
    scale_factors[j] = ranges[j].get_length() > 0 ? std::ldexp(1.0, -std::ilogb(ranges[j].get_length())) : 1;
  }
  const auto compute_power_sums = [&](size_t point_count) {
    return parallel_sums(point_count, 4 + dims, 5 * dims, [&](IndexRange block, double* sums) {
      HWY_DYNAMIC_DISPATCH(accumulate_powers)(points, block, scaling, sums);
    });
  };
  const auto move_origin_to_mean = [&](const Buffer<double>& sums) {
    for (size_t j = 0; j < dims; ++j) {
      if (sums[j] > 0)
        origin[j] =
            std::clamp(origin[j] + sums[dims + j] / sums[j] / scale_factors[j], ranges[j].min, ranges[j].max);
    }
  };

  // Power sums are accurate only about an origin near the mean. The first 1024 points, a random sample,
  // nearly always provide one.
  move_origin_to_mean(compute_power_sums(std::min<size_t>(points.size(), 1024)));
  Buffer<double> sums = compute_power_sums(points.size());
  for (size_t j = 0; j < dims; ++j) {
    if (sums[dims + j] * (sums[dims + j] / sums[j]) <= 0.5 * sums[2 * dims + j]) continue;
    move_origin_to_mean(sums);
    sums = compute_power_sums(points.size());
    break;
  }

  Buffer<Moments> moments(dims);
  for (size_t j = 0; j < dims; ++j) {
    const auto get_raw_moment = [&](size_t power) { return sums[power * dims + j] / sums[j]; };
    const double deviation = get_raw_moment(1);
    const double variance = std::max(0.0, get_raw_moment(2) - deviation * deviation);
    const double third_moment =
        get_raw_moment(3) - 3 * deviation * variance - deviation * deviation * deviation;
    moments[j] = {.stddev = std::sqrt(variance) / scale_factors[j],
                  .skewness = variance > 0 ? third_moment / variance / std::sqrt(variance) : 0,
                  .is_binary = sums[4 * dims + j] == 0};
  }
  move_origin_to_mean(sums);
  for (size_t j = 0; j < dims; ++j) moments[j].mean = origin[j];
  return moments;
}

}  // namespace pgc
#endif
