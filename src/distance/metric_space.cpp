#include "distance/metric_space.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "distance/metric_space.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// It must follow highway.h.
#include <hwy/contrib/math/math-inl.h>

#include "distance/norms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {

struct ExactPower {
  template <class Tag>
  static HWY_INLINE hn::Vec<Tag> compute_power(Tag tag, hn::Vec<Tag> base, double p) {
    if (p == std::floor(p)) {
      hn::Vec<Tag> product = base;
      for (int i = 1; i < static_cast<int>(p); ++i) product = hn::Mul(product, base);
      return product;
    }
    // Uses std::pow, because a SIMD pow would round differently on different CPUs.
    HWY_ALIGN double lanes[hn::MaxLanes(Tag())];
    hn::Store(base, tag, lanes);
    for (double& lane : lanes) lane = std::pow(lane, p);
    return hn::Load(tag, lanes);
  }
};

// The arguments for distances from several points to the same columns.
struct DistanceBatch {
  std::span<const double* const> points;
  const double* columns;
  size_t stride;
  size_t count;
  double* out;
  size_t out_stride;
};

template <Norm kNorm, size_t kVectors, size_t kPoints, class Tag>
HWY_INLINE void compute_distance_block(Tag tag, const MetricSpace& space, const DistanceBatch& batch,
                                       size_t point, size_t column) {
  hn::Vec<Tag> sums[kPoints * kVectors];
  VectorNorm<kNorm, Tag, ExactPower>::template compute_reduced_distances<kVectors, kPoints>(
      space, &batch.points[point], 1, batch.columns + column, batch.stride, sums);
  double* out = batch.out + point * batch.out_stride + column;
  const size_t out_stride = batch.out_stride;
#pragma GCC unroll 16
  for (size_t s = 0; s < kPoints * kVectors; ++s)
    hn::StoreU(sums[s], tag, out + s / kVectors * out_stride + s % kVectors * hn::MaxLanes(tag));
}

template <Norm kNorm, size_t kPoints>
HWY_INLINE void compute_distance_rows(const MetricSpace& space, const DistanceBatch& batch, size_t point) {
  constexpr hn::CappedTag<double, 8> kTag;
  constexpr size_t kLanes = hn::MaxLanes(kTag);
  size_t i = 0;
  for (; i + 3 * kLanes < batch.count; i += 4 * kLanes)
    compute_distance_block<kNorm, 4, kPoints>(kTag, space, batch, point, i);
  for (; i < batch.count; i += kLanes)
    compute_distance_block<kNorm, 1, kPoints>(kTag, space, batch, point, i);
}

template <Norm kNorm>
void compute_distance_batch(const MetricSpace& space, const DistanceBatch& batch) {
  size_t point = 0;
  // These norms are memory-bound, so several points reuse each loaded vector.
  if constexpr (kNorm == Norm::euclidean || kNorm == Norm::manhattan || kNorm == Norm::partial_manhattan) {
    constexpr size_t kPoints = HWY_MAX_BYTES >= 64 || HWY_ARCH_ARM_A64 != 0 ? 4 : 2;
    for (; point + kPoints <= batch.points.size(); point += kPoints)
      compute_distance_rows<kNorm, kPoints>(space, batch, point);
  }
  for (; point < batch.points.size(); ++point) {
    // A single point is a column block with one lane.
    batch.count == 1 ? compute_distance_block<kNorm, 1, 1>(hn::CappedTag<double, 1>(), space, batch, point, 0)
                     : compute_distance_rows<kNorm, 1>(space, batch, point);
  }
}

void dispatch_by_norm(const MetricSpace& space, std::span<const double* const> points, const double* columns,
                      size_t stride, size_t count, double* out, size_t out_stride) {
  const DistanceBatch batch{points, columns, stride, count, out, out_stride};
  switch (space.get_kernel_norm()) {
    case Norm::euclidean:
      return compute_distance_batch<Norm::euclidean>(space, batch);
    case Norm::manhattan:
      return compute_distance_batch<Norm::manhattan>(space, batch);
    case Norm::chebyshev:
      return compute_distance_batch<Norm::chebyshev>(space, batch);
    case Norm::minkowski:
      return compute_distance_batch<Norm::minkowski>(space, batch);
    case Norm::jaccard:
      return compute_distance_batch<Norm::jaccard>(space, batch);
    case Norm::partial_manhattan:
      return compute_distance_batch<Norm::partial_manhattan>(space, batch);
  }
}

void convert_to_distances(const MetricSpace& space, double* row, size_t count) {
  constexpr hn::CappedTag<double, 8> kTag;
  using Vec = hn::Vec<hn::CappedTag<double, 8>>;
  const auto transform_row = [&](const auto& convert) HWY_ATTR {
    for (size_t i = 0; i < count; i += hn::Lanes(kTag))
      hn::StoreU(convert(hn::LoadU(kTag, row + i)), kTag, row + i);
  };
  const Vec half = hn::Set(kTag, 0.5);
  if (space.has_arc_distances()) {
    transform_row([&](Vec reduced_distance) HWY_ATTR {
      const Vec sine = hn::Min(hn::Mul(hn::Sqrt(reduced_distance), half), hn::Set(kTag, 1));
      return hn::Mul(hn::Asin(kTag, sine), hn::Set(kTag, 2 * kEarthRadiusMeters));
    });
  } else if (space.is_on_sphere()) {
    transform_row([&](Vec reduced_distance)
                      HWY_ATTR { return hn::Min(hn::Mul(reduced_distance, half), hn::Set(kTag, 2)); });
  } else if (space.get_norm() == Norm::euclidean) {
    transform_row([](Vec reduced_distance) HWY_ATTR { return hn::Sqrt(reduced_distance); });
  } else if (space.get_norm() == Norm::minkowski) {
    for (size_t i = 0; i < count; ++i) row[i] = space.to_distance(row[i]);
  } else if (space.divisor != 1) {
    transform_row([&](Vec reduced_distance)
                      HWY_ATTR { return hn::Div(reduced_distance, hn::Set(kTag, space.divisor)); });
  }
}

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(dispatch_by_norm);
HWY_EXPORT(convert_to_distances);

Norm MetricSpace::get_norm() const {
  switch (metric) {
    case Metric::manhattan:
    case Metric::hamming:
    case Metric::gower:
    case Metric::precomputed:  // Only for the conversions: as for Manhattan, the reduced distance is the
                               // distance.
      return Norm::manhattan;
    case Metric::chebyshev:
      return Norm::chebyshev;
    case Metric::minkowski:
      return p == 1 ? Norm::manhattan : p == 2 ? Norm::euclidean : Norm::minkowski;
    case Metric::jaccard:
      return Norm::jaccard;
    default:
      return Norm::euclidean;
  }
}

bool MetricSpace::has_missing_value(const double* point) const {
  return std::any_of(point, point + dimension_weights.size(), [](double value) { return std::isnan(value); });
}

double MetricSpace::compute_missing_factor(const double* point) const {
  double missing_weight = 0;
  for (size_t j = 0; j < dimension_weights.size(); ++j)
    missing_weight += std::isnan(point[j]) ? dimension_weights[j] : 0;
  return divisor / std::max(divisor - missing_weight, divisor / kMaxMissingFactor);
}

double MetricSpace::compute_reduced_distance(const double* a, const double* b) const {
  double out = 0;
  compute_reduced_distances(a, b, 1, 1, &out);
  return out;
}

void MetricSpace::compute_reduced_distances(std::span<const double* const> points, const double* columns,
                                            size_t stride, size_t count, double* out,
                                            size_t out_stride) const {
  HWY_DYNAMIC_DISPATCH(dispatch_by_norm)(*this, points, columns, stride, count, out, out_stride);
}

void MetricSpace::to_distances(double* reduced_distances, size_t count) const {
  HWY_DYNAMIC_DISPATCH(convert_to_distances)(*this, reduced_distances, count);
}

double MetricSpace::to_distance(double reduced_distance) const {
  if (metric == Metric::cosine || metric == Metric::correlation) return std::min(2.0, reduced_distance / 2);
  if (has_arc_distances())
    return 2 * kEarthRadiusMeters * std::asin(std::min(1.0, std::sqrt(reduced_distance) / 2));
  if (get_norm() == Norm::euclidean) return std::sqrt(reduced_distance);
  return get_norm() == Norm::minkowski ? std::pow(reduced_distance, 1 / p) : reduced_distance / divisor;
}

double MetricSpace::to_reduced_radius(double distance) const {
  // Binary search on the bit patterns, which are ordered like the positive doubles.
  uint64_t low_bits = 0;
  auto high_bits = std::bit_cast<uint64_t>(std::numeric_limits<double>::infinity());
  while (high_bits - low_bits > 1) {
    const uint64_t middle = low_bits + (high_bits - low_bits) / 2;
    (to_distance(std::bit_cast<double>(middle)) <= distance ? low_bits : high_bits) = middle;
  }
  return std::bit_cast<double>(low_bits);
}

}  // namespace pgc
#endif
