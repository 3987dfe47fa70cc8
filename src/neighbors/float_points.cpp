#include "neighbors/float_points.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "runtime/parallel.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/float_points.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, 16>;
using Vec = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr hn::RebindToSigned<Tag> kIndexTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);
// Point vectors processed together. With one group of centers, their accumulators fill half of the registers.
constexpr size_t kVectors = kLanes == 16 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr size_t kGroup = PackedCenters::kGroupSize;

void gather_tile(const Matrix& coords, std::span<const uint32_t> indices, const FloatScaling& scaling,
                 float* HWY_RESTRICT tile) {
  const size_t dims = coords.column_count();
  const size_t numeric_dims = scaling.get_numeric_dims();
  const double* origin = scaling.origin.data();
  const double scale_factor = scaling.scale_factor;
  if (indices.size() < kTileSize) std::fill_n(tile, dims * kTileSize, 0.0F);
  for (const uint32_t index : indices) {
    hwy::Prefetch(coords[index]);
    hwy::Prefetch(coords[index] + dims - 1);
  }
  for (size_t lane = 0; lane < indices.size(); ++lane) {
    const double* point = coords[indices[lane]];
    for (size_t j = 0; j < numeric_dims; ++j)
      tile[j * kTileSize + lane] = static_cast<float>((point[j] - origin[j]) * scale_factor);
    for (size_t j = numeric_dims; j < dims; ++j) tile[j * kTileSize + lane] = static_cast<float>(point[j]);
  }
  for (size_t lane = 0; lane < kTileSize; lane += kLanes) {
    Vec squared_norm = hn::Set(kTag, scaling.category_squared_norm);
    for (size_t j = 0; j < numeric_dims; ++j) {
      const Vec x = hn::Load(kTag, tile + j * kTileSize + lane);
      squared_norm = hn::MulAdd(x, x, squared_norm);
    }
    hn::Store(squared_norm, kTag, tile + dims * kTileSize + lane);
  }
}

// Squared distances D are computed as |x|^2 + |c|^2 - 2 x.c. With u = 2^-24, the rounding error of the inputs
// and sums is less than (dims + 5) u (|x| + |c|)^2. That square is at most 2|x|^2 + 2|c|^2 and, since |c| <=
// |x| + sqrt(D), also at most 8|x|^2 + 2D, which is independent of distant centers. An additional 11 u covers
// the arithmetic in this function.
HWY_INLINE Vec compute_error_bound(Vec squared_distances, Vec squared_norm, size_t dims,
                                   const PackedCenters& centers) {
  const Vec norm_bound =
      hn::Mul(hn::Set(kTag, 2), hn::Add(squared_norm, hn::Set(kTag, centers.max_squared_norm)));
  const Vec distance_bound =
      hn::MulAdd(hn::Set(kTag, 8), squared_norm, hn::Mul(hn::Set(kTag, 2), hn::Abs(squared_distances)));
  const Vec relative_error = hn::Set(kTag, static_cast<float>(dims + 16) * 0x1.04p-24F);
  return hn::MulAdd(relative_error, hn::Min(norm_bound, distance_bound), hn::Set(kTag, centers.min_error));
}

using Sums = Vec[kGroup][kVectors];

// `coordinates` has one element for each center of a group.
HWY_INLINE void add_products(const Vec (&x)[kVectors], const float* coordinates, Sums& sums) {
  for (size_t c = 0; c < kGroup; ++c) {
    const Vec coordinate = hn::Set(kTag, coordinates[c]);
    for (size_t v = 0; v < kVectors; ++v) sums[c][v] = hn::MulAdd(x[v], coordinate, sums[c][v]);
  }
}

// A level that did not occur in the fit is -1, and adds nothing to `sums`.
HWY_INLINE void add_category(const float* levels, FloatScaling::ScaledCategory category,
                             const float* level_values, Sums& sums) {
  const Vec one_hot_value = hn::Set(kTag, category.one_hot_value);
  if (category.level_count <= FloatScaling::kMaxScannedLevels) {
    for (uint32_t level = 0; level < category.level_count; ++level) {
      const Vec current_level = hn::Set(kTag, static_cast<float>(level));
      Vec x[kVectors];
      for (size_t v = 0; v < kVectors; ++v)
        x[v] = hn::IfThenElseZero(hn::Eq(hn::Load(kTag, levels + v * kLanes), current_level), one_hot_value);
      add_products(x, level_values + level * kGroup, sums);
    }
    return;
  }
#pragma GCC unroll 4
  for (size_t v = 0; v < kVectors; ++v) {
    const Vec level = hn::Load(kTag, levels + v * kLanes);
    const Vec x = hn::IfThenZeroElse(hn::Lt(level, hn::Zero(kTag)), one_hot_value);
    const auto offsets =
        hn::ConvertTo(kIndexTag, hn::Mul(hn::Max(level, hn::Zero(kTag)), hn::Set(kTag, kGroup)));
#pragma GCC unroll 4
    for (size_t c = 0; c < kGroup; ++c)
      sums[c][v] = hn::MulAdd(x, hn::GatherIndex(kTag, level_values + c, offsets), sums[c][v]);
  }
}

template <bool kHasCategories>
void compute_tile_bounds(const float* tile, const FloatScaling& scaling, const PackedCenters& centers,
                         DistanceBounds out) {
  const size_t dims = scaling.dims();
  const size_t numeric_dims = scaling.get_numeric_dims();
  const size_t one_hot_dims = centers.groups.size() / centers.center_indices.size() - 1;
  for (size_t lane = 0; lane < kTileSize; lane += kVectors * kLanes) {
    Vec best[kVectors];
    Vec second[kVectors];
    hn::Vec<decltype(kIndexTag)> nearest[kVectors];
    for (size_t v = 0; v < kVectors; ++v) {
      best[v] = second[v] = hn::Set(kTag, 0x1p125F);
      nearest[v] = hn::Zero(kIndexTag);
    }

    const float* group = centers.groups.data();
    for (size_t first = 0; first < centers.center_count;
         first += kGroup, group += (one_hot_dims + 1) * kGroup) {
      Sums sums;
      for (size_t c = 0; c < kGroup; ++c) {
        for (size_t v = 0; v < kVectors; ++v) sums[c][v] = hn::Set(kTag, group[one_hot_dims * kGroup + c]);
      }
      // Without categories `numeric_dims` is at least 1; stating that lets the compiler keep `sums` in
      // registers.
      for (size_t j = 0; (j == 0 && !kHasCategories) || j < numeric_dims; ++j) {
        Vec x[kVectors];
        for (size_t v = 0; v < kVectors; ++v) x[v] = hn::Load(kTag, tile + j * kTileSize + lane + v * kLanes);
        add_products(x, group + j * kGroup, sums);
      }
      for (size_t j = numeric_dims, offset = numeric_dims; kHasCategories && j < dims; ++j) {
        const FloatScaling::ScaledCategory category = scaling.categories[j - numeric_dims];
        add_category(tile + j * kTileSize + lane, category, group + offset * kGroup, sums);
        offset += category.level_count;
      }
#pragma GCC unroll 4
      for (size_t c = 0; c < kGroup; ++c) {
        const auto index = hn::Set(kIndexTag, centers.center_indices[first + c]);
#pragma GCC unroll 4
        for (size_t v = 0; v < kVectors; ++v) {
          nearest[v] =
              hn::IfThenElse(hn::RebindMask(kIndexTag, hn::Lt(sums[c][v], best[v])), index, nearest[v]);
          second[v] = hn::Min(second[v], hn::Max(best[v], sums[c][v]));
          best[v] = hn::Min(best[v], sums[c][v]);
        }
      }
    }

#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      const size_t offset = lane + v * kLanes;
      const Vec squared_norm = hn::Load(kTag, tile + dims * kTileSize + offset);
      const Vec nearest_squared = hn::Add(best[v], squared_norm);
      const Vec second_squared = hn::Add(second[v], squared_norm);
      hn::StoreU(nearest[v], kIndexTag, out.nearest + offset);
      hn::StoreU(hn::Sqrt(hn::Add(nearest_squared,
                                  compute_error_bound(nearest_squared, squared_norm, dims, centers))),
                 kTag, out.upper + offset);
      const auto compute_lower_bound = [&](Vec squared_distances) HWY_ATTR {
        return hn::Sqrt(hn::Max(
            hn::Zero(kTag),
            hn::Sub(squared_distances, compute_error_bound(squared_distances, squared_norm, dims, centers))));
      };
      hn::StoreU(compute_lower_bound(second_squared), kTag, out.lower + offset);
      if (out.nearest_lower != nullptr)
        hn::StoreU(compute_lower_bound(nearest_squared), kTag, out.nearest_lower + offset);
    }
  }
}

void dispatch_tile_bounds(const float* tile, const FloatScaling& scaling, const PackedCenters& centers,
                          DistanceBounds out) {
  (scaling.categories.empty() ? compute_tile_bounds<false> : compute_tile_bounds<true>)(tile, scaling,
                                                                                        centers, out);
}

void evaluate_tile_candidates(const float* tile, const FloatScaling& scaling,
                              const std::array<const float*, FloatPoints::kCandidateCount>& candidates,
                              const float* squared_distances, const float* weights, float* out, size_t stride,
                              double* totals) {
  constexpr size_t kProbes = FloatPoints::kCandidateCount;
  const size_t numeric_dims = scaling.get_numeric_dims();
  Vec weighted_sums[kProbes];
  for (Vec& sum : weighted_sums) sum = hn::Zero(kTag);
  for (size_t lane = 0; lane < kTileSize; lane += kVectors * kLanes) {
    Vec sums[kProbes][kVectors];
    for (auto& candidate_sums : sums) {
      for (Vec& sum : candidate_sums) sum = hn::Zero(kTag);
    }
    for (size_t j = 0; j < numeric_dims; ++j) {
      for (size_t p = 0; p < kProbes; ++p) {
        const Vec coordinate = hn::Set(kTag, candidates[p][j * kTileSize]);
        for (size_t v = 0; v < kVectors; ++v) {
          const Vec difference =
              hn::Sub(hn::Load(kTag, tile + j * kTileSize + lane + v * kLanes), coordinate);
          sums[p][v] = hn::MulAdd(difference, difference, sums[p][v]);
        }
      }
    }
    for (size_t j = numeric_dims; j < scaling.dims(); ++j) {
      const float one_hot_value = scaling.categories[j - numeric_dims].one_hot_value;
      const Vec squared_mismatch = hn::Set(kTag, 2 * one_hot_value * one_hot_value);
      for (size_t p = 0; p < kProbes; ++p) {
        const Vec level = hn::Set(kTag, candidates[p][j * kTileSize]);
        for (size_t v = 0; v < kVectors; ++v) {
          const auto is_same_level = hn::Eq(hn::Load(kTag, tile + j * kTileSize + lane + v * kLanes), level);
          sums[p][v] = hn::Add(sums[p][v], hn::IfThenZeroElse(is_same_level, squared_mismatch));
        }
      }
    }
#pragma GCC unroll 4
    for (size_t p = 0; p < kProbes; ++p) {
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) {
        const size_t offset = lane + v * kLanes;
        const Vec min_distances = hn::Min(sums[p][v], hn::LoadU(kTag, squared_distances + offset));
        hn::StoreU(min_distances, kTag, out + p * stride + offset);
        weighted_sums[p] = hn::MulAdd(min_distances, hn::LoadU(kTag, weights + offset), weighted_sums[p]);
      }
    }
  }
  for (size_t p = 0; p < kProbes; ++p) totals[p] += hn::GetLane(hn::SumOfLanes(kTag, weighted_sums[p]));
}

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(gather_tile);
HWY_EXPORT(dispatch_tile_bounds);
HWY_EXPORT(evaluate_tile_candidates);

FloatPoints::FloatPoints(const Points& points)
    : points_(points),
      scaling_(compute_float_scaling(points)),
      term_count_(scaling_.get_numeric_dims()),
      tiles_(round_up_to_tiles(points.size()) * (points.dims() + 1)) {
  for (const FloatScaling::ScaledCategory category : scaling_.categories)
    term_count_ += std::min(category.level_count, FloatScaling::kMaxScannedLevels);

  parallel_for(round_up_to_tiles(points.size()) / kTileSize, 2 * get_floats_per_tile(), [&](size_t tile) {
    std::array<uint32_t, kTileSize> indices{};
    std::iota(indices.begin(), indices.end(), tile * kTileSize);
    gather_tile({indices.data(), std::min(kTileSize, points.size() - tile * kTileSize)},
                &tiles_[tile * get_floats_per_tile()]);
  });
}

void FloatPoints::gather_tile(std::span<const uint32_t> indices, float* tile) const {
  HWY_DYNAMIC_DISPATCH(gather_tile)(points_.coords, indices, scaling_, tile);
}

void FloatPoints::pack_centers(const Matrix& centers, std::span<const uint32_t> selected,
                               PackedCenters& packed) const {
  constexpr size_t kGroup = PackedCenters::kGroupSize;
  constexpr double kMaxCoordinate = 0x1p50;
  const size_t dims = centers.column_count();
  const size_t slot_count = (selected.size() + kGroup - 1) / kGroup * kGroup;
  packed.groups.resize(slot_count * (dims + 1));
  packed.center_indices.resize(slot_count);
  packed.center_count = selected.size();
  packed.max_squared_norm = 0;
  packed.min_error = 0x1p-100F;  // Covers underflow.

  for_each_index({0, slot_count}, 4 * dims, [&](size_t slot) {
    float* column = &packed.groups[slot / kGroup * kGroup * (dims + 1) + slot % kGroup];
    packed.center_indices[slot] = static_cast<int32_t>(selected[std::min(slot, selected.size() - 1)]);
    if (slot >= selected.size()) {
      for (size_t j = 0; j < dims; ++j) column[j * kGroup] = 0;
      column[dims * kGroup] = std::numeric_limits<float>::infinity();
      return;
    }
    double squared_norm = 0;
    for (size_t j = 0; j < dims; ++j) {
      const double origin = j < scaling_.get_numeric_dims() ? scaling_.origin[j] : 0;
      const double x = std::clamp((centers[selected[slot]][j] - origin) * scaling_.scale_factor,
                                  -kMaxCoordinate, kMaxCoordinate);
      column[j * kGroup] = -2 * static_cast<float>(x);
      squared_norm += x * x;
    }
    // A user-specified initial center can exceed the float range, which invalidates every bound.
    if (squared_norm >= kMaxCoordinate * kMaxCoordinate)
      packed.min_error = std::numeric_limits<float>::infinity();
    column[dims * kGroup] = static_cast<float>(squared_norm);
    packed.max_squared_norm = std::max(packed.max_squared_norm, static_cast<float>(squared_norm));
  });
}

void FloatPoints::compute_bounds(const float* tile, const PackedCenters& centers, DistanceBounds out) const {
  HWY_DYNAMIC_DISPATCH(dispatch_tile_bounds)(tile, scaling_, centers, out);
}

void FloatPoints::evaluate_candidates(size_t first_point, const uint32_t* candidates,
                                      const float* squared_distances, const float* weights, float* out,
                                      size_t stride, double* totals) const {
  std::array<const float*, kCandidateCount> columns{};
  for (size_t p = 0; p < kCandidateCount; ++p)
    columns[p] = get_tile(candidates[p]) + candidates[p] % kTileSize;
  HWY_DYNAMIC_DISPATCH(evaluate_tile_candidates)
  (get_tile(first_point), scaling_, columns, squared_distances, weights, out, stride, totals);
}

}  // namespace pgc
#endif
