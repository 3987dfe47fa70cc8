#include "quality/distance_sums.h"

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "quality/distance_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<double, 8>;
using Vec = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr size_t kLaneCount = hn::MaxLanes(kTag);
constexpr size_t kBatchSize = DistanceSums::kBatchSize;
constexpr size_t kVectorCount = 4;

// Processes kReferenceCount references at once to amortize the loads from `columns`.
template <size_t kReferenceCount>
HWY_INLINE void add_euclidean_block(const double* columns, const double* references, const double* weights,
                                    size_t dims, Vec (&sums)[kVectorCount]) {
  Vec squares[kReferenceCount][kVectorCount];
  for (auto& reference_squares : squares) {
    for (Vec& square : reference_squares) square = hn::Zero(kTag);
  }
  for (size_t j = 0; j < dims; ++j) {
    for (size_t r = 0; r < kReferenceCount; ++r) {
      const Vec x = hn::Set(kTag, references[r * dims + j]);
      for (size_t v = 0; v < kVectorCount; ++v) {
        const Vec difference = hn::Sub(x, hn::Load(kTag, columns + j * kBatchSize + v * kLaneCount));
        squares[r][v] = hn::MulAdd(difference, difference, squares[r][v]);
      }
    }
  }
  for (size_t r = 0; r < kReferenceCount; ++r) {
    for (size_t v = 0; v < kVectorCount; ++v)
      sums[v] = hn::MulAdd(hn::Set(kTag, weights[r]), hn::Sqrt(squares[r][v]), sums[v]);
  }
}

void add_euclidean_distances(const double* columns, const Points& references, IndexRange range, double* out) {
  const size_t dims = references.dims();
  for (size_t first = 0; first < kBatchSize; first += kVectorCount * kLaneCount) {
    Vec sums[kVectorCount];
    for (size_t v = 0; v < kVectorCount; ++v) sums[v] = hn::LoadU(kTag, out + first + v * kLaneCount);
    size_t i = range.begin;
    for (; i + 2 <= range.end; i += 2)
      add_euclidean_block<2>(columns + first, references[i], &references.weights[i], dims, sums);
    if (i < range.end)
      add_euclidean_block<1>(columns + first, references[i], &references.weights[i], dims, sums);
    for (size_t v = 0; v < kVectorCount; ++v) hn::StoreU(sums[v], kTag, out + first + v * kLaneCount);
  }
}

void add_distances(const InputBlock& block, const InputView& references, IndexRange range, double* out) {
  const MetricSpace& space = references.space;
  const bool requires_sqrt = space.is_reduced_distance_squared();
  if (requires_sqrt && space.categories.empty())
    return add_euclidean_distances(block.columns, references.get_dense(), range, out);
  const bool is_nonlinear = space.has_arc_distances() || space.get_norm() == Norm::minkowski;
  // For the remaining metrics, the distance is a constant multiple of the reduced distance.
  const double factor = requires_sqrt || is_nonlinear ? 1 : space.to_distance(1);
  HWY_ALIGN double reduced_distances[kBatchSize];
  for (size_t i = range.begin; i < range.end; ++i) {
    block.compute_reduced_distances(references, i, reduced_distances);
    if (is_nonlinear) {
      for (double& value : reduced_distances) value = space.to_distance(value);
    }
    const Vec weight = hn::Set(kTag, references.weights[i] * factor);
    for (size_t offset = 0; offset < kBatchSize; offset += kLaneCount) {
      const Vec value = hn::Load(kTag, reduced_distances + offset);
      hn::StoreU(hn::MulAdd(weight, requires_sqrt ? hn::Sqrt(value) : value, hn::LoadU(kTag, out + offset)),
                 kTag, out + offset);
    }
  }
}

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(add_distances);

DistanceSums::DistanceSums(InputView points, std::span<const uint32_t> query_indices) : storage_(points) {
  storage_.resize(kBatchSize);
  storage_.fill_block(0, kBatchSize, points,
                      [&](size_t lane) { return query_indices[std::min(lane, query_indices.size() - 1)]; });
}

DistanceSums::Sums DistanceSums::sum_distances_to(InputView references, IndexRange range) {
  const MetricSpace& space = references.space;
  // Some metrics require a library call or a lookup per pair.
  const size_t pair_cost = space.get_norm() == Norm::minkowski                        ? 50 * space.dims()
                           : references.is_precomputed() || space.has_arc_distances() ? 50
                                                                                      : 2 + space.dims() / 4;
  Sums sums{};
  for_each_block(range, kBatchSize * pair_cost, [&](IndexRange block) {
    HWY_DYNAMIC_DISPATCH(add_distances)(storage_.get_block(0, kBatchSize, {0, kBatchSize}), references, block,
                                        sums.data());
  });
  poller_.add_cost((range.size() + 4) * kBatchSize * pair_cost);
  return sums;
}

}  // namespace pgc
#endif
