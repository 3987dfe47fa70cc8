#include "neighbors/center_index.h"

#include <cmath>
#include <limits>

#include "distance/euclidean.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/center_index.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kBlockSize = CenterIndex::CenterBlocks::kBlockSize;
using Tag = hn::CappedTag<double, kBlockSize>;
using Vec = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);

// For each lane, the two lowest costs so far and the index of the center with the lowest.
struct TopTwo {
  Vec best;
  Vec second;
  Vec index;
};

// Processes kVectorCount vectors of centers at once, to hide the latency of the additions.
template <bool kIsManhattan, size_t kVectorCount>
HWY_INLINE void sum_costs(const CenterIndex::CenterBlocks& blocks, size_t first, const double* point,
                          Vec* HWY_RESTRICT sums) {
  const double* columns[kVectorCount];
  for (size_t v = 0; v < kVectorCount; ++v) {
    const size_t center = first + v * kLanes;
    columns[v] = blocks.get_column(center);
    sums[v] = hn::Zero(kTag);
  }
  for (size_t j = 0; j < blocks.numeric_dims; ++j) {
    const Vec x = hn::Set(kTag, point[j]);
    for (size_t v = 0; v < kVectorCount; ++v) {
      const Vec difference = hn::Sub(x, hn::Load(kTag, columns[v] + j * kBlockSize));
      sums[v] =
          kIsManhattan ? hn::Add(hn::Abs(difference), sums[v]) : hn::MulAdd(difference, difference, sums[v]);
    }
  }
  for (size_t c = 0; c < blocks.category_row_offsets.size(); ++c) {
    const size_t row = blocks.get_level_row(c, point);
    for (size_t v = 0; v < kVectorCount; ++v)
      sums[v] = hn::Add(sums[v], hn::Load(kTag, columns[v] + row * kBlockSize));
  }
  if (blocks.prices.empty()) return;
  for (size_t v = 0; v < kVectorCount; ++v)
    sums[v] = hn::Add(sums[v], hn::Load(kTag, blocks.prices.data() + first + v * kLanes));
}

template <bool kIsManhattan, size_t kVectorCount>
HWY_INLINE void compare_centers(const CenterIndex::CenterBlocks& blocks, size_t first, const double* point,
                                TopTwo& top_two) {
  Vec sums[kVectorCount];
  sum_costs<kIsManhattan, kVectorCount>(blocks, first, point, sums);
  for (size_t v = 0; v < kVectorCount; ++v) {
    const Vec index = hn::Set(kTag, static_cast<double>(first + v * kLanes));
    top_two.index = hn::IfThenElse(hn::Lt(sums[v], top_two.best), index, top_two.index);
    top_two.second = hn::Min(top_two.second, hn::Max(top_two.best, sums[v]));
    top_two.best = hn::Min(top_two.best, sums[v]);
  }
}

template <bool kIsManhattan>
NearestTwo find_nearest_two_by_norm(const CenterIndex::CenterBlocks& blocks, const double* point) {
  const size_t center_count = blocks.center_count;
  const Vec infinity = hn::Set(kTag, std::numeric_limits<double>::infinity());
  TopTwo top_two{infinity, infinity, hn::Zero(kTag)};
  size_t first = 0;
  for (; first + 3 * kLanes < center_count; first += 4 * kLanes)
    compare_centers<kIsManhattan, 4>(blocks, first, point, top_two);
  for (; first < center_count; first += kLanes)
    compare_centers<kIsManhattan, 1>(blocks, first, point, top_two);

  HWY_ALIGN static constexpr double kLaneIndices[kBlockSize] = {0, 1, 2, 3, 4, 5, 6, 7};
  const Vec indices = hn::Add(top_two.index, hn::Load(kTag, kLaneIndices));
  const Vec best = hn::MinOfLanes(kTag, top_two.best);
  const Vec index = hn::MinOfLanes(kTag, hn::IfThenElse(hn::Eq(top_two.best, best), indices, infinity));
  const Vec second =
      hn::MinOfLanes(kTag, hn::IfThenElse(hn::Eq(indices, index), top_two.second, top_two.best));
  return {static_cast<int32_t>(hn::GetLane(index)), hn::GetLane(best), hn::GetLane(second)};
}

NearestTwo find_nearest_two(const CenterIndex::CenterBlocks& blocks, const double* point) {
  return blocks.is_manhattan ? find_nearest_two_by_norm<true>(blocks, point)
                             : find_nearest_two_by_norm<false>(blocks, point);
}

void store_center_costs(const CenterIndex::CenterBlocks& blocks, const double* point, double* costs) {
  constexpr size_t kVectorCount = kBlockSize / kLanes;
  for (size_t first = 0; first < blocks.center_count; first += kBlockSize) {
    Vec sums[kVectorCount];
    sum_costs<false, kVectorCount>(blocks, first, point, sums);
    for (size_t v = 0; v < kVectorCount; ++v) hn::StoreU(sums[v], kTag, costs + first + v * kLanes);
  }
}

}  // namespace
}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(find_nearest_two);
HWY_EXPORT(store_center_costs);

void add_center_from_point(const MetricSpace& space, const double* point, Matrix& centers) {
  double* center = centers.add_row();
  encode_one_hot(space, point, center);
  // A numeric coordinate of Gower's distance ranges from 0 to its weight.
  for (size_t j = 0; j < space.numeric_dims && space.accepts_missing_values(); ++j) {
    if (std::isnan(center[j])) center[j] = space.dimension_weights[j] / 2;
  }
}

Matrix make_centers_from_points(const MetricSpace& space, const Matrix& points) {
  Matrix centers(0, get_one_hot_dims(space));
  for_each_index({0, points.row_count()}, centers.column_count(),
                 [&](size_t i) { add_center_from_point(space, points[i], centers); });
  return centers;
}

void CenterIndex::assign(const Matrix& centers, const MetricSpace& space) {
  if (space.accepts_missing_values()) partial_space_ = space;
  blocks_.center_count = centers.row_count();
  blocks_.numeric_dims = space.numeric_dims;
  blocks_.is_manhattan = space.get_norm() == Norm::manhattan;
  blocks_.row_count = space.numeric_dims;
  blocks_.prices.clear();
  blocks_.category_row_offsets.clear();
  for (const Category& category : space.categories) {
    blocks_.category_row_offsets.push_back(blocks_.row_count + 1);
    blocks_.row_count += category.level_count + 1;
  }

  // The padding columns of the last block are at infinite distance from every point.
  constexpr size_t kBlockSize = CenterBlocks::kBlockSize;
  blocks_.values.assign((centers.row_count() + kBlockSize - 1) / kBlockSize * kBlockSize * blocks_.row_count,
                        std::numeric_limits<double>::infinity());
  for_each_index({0, centers.row_count()}, 4 * centers.column_count(), [&](size_t c) {
    double* column = &blocks_.values[blocks_.get_column(c) - blocks_.values.data()];
    for (size_t j = 0; j < space.numeric_dims; ++j, column += kBlockSize) *column = centers[c][j];
    const double* level_values = centers[c] + space.numeric_dims;
    for (const Category& category : space.categories) {
      const double one_hot_value = get_one_hot_value(category);
      double squared_norms = one_hot_value * one_hot_value;
      for (size_t level = 0; level < category.level_count; ++level)
        squared_norms += level_values[level] * level_values[level];
      const auto compute_level_cost = [&](double level_value) {
        return std::max(0.0, blocks_.is_manhattan
                                 ? category.mismatch_distance * (1 - level_value / one_hot_value)
                                 : squared_norms - 2 * one_hot_value * level_value);
      };
      *column = compute_level_cost(0);
      column += kBlockSize;
      for (size_t level = 0; level < category.level_count; ++level, column += kBlockSize)
        *column = compute_level_cost(*level_values++);
    }
  });
}

void CenterIndex::set_prices(std::span<const double> prices) {
  blocks_.prices.assign(MetricSpace::get_padded_count(prices.size()), 0.0);
  std::ranges::copy(prices, blocks_.prices.begin());
}

void CenterIndex::compute_costs(const double* point, double* costs) const {
  HWY_DYNAMIC_DISPATCH(store_center_costs)(blocks_, point, costs);
}

NearestTwo CenterIndex::find_nearest(const double* point) const {
  if (!partial_space_.accepts_missing_values() || !partial_space_.has_missing_value(point)) [[likely]] {
    return HWY_DYNAMIC_DISPATCH(find_nearest_two)(blocks_, point);
  }
  NearestTwo nearest{0, INFINITY, INFINITY};
  for_each_index({0, blocks_.center_count}, 8 * partial_space_.dims(), [&](size_t center) {
    const double cost = compute_partial_cost(point, center);
    nearest.second_cost = std::min(nearest.second_cost, std::max(nearest.cost, cost));
    if (cost < nearest.cost) nearest = {static_cast<int32_t>(center), cost, nearest.second_cost};
  });
  return nearest;
}

double CenterIndex::compute_partial_cost(const double* point, size_t center) const {
  const double* column = blocks_.get_column(center);
  double sum = 0;
  for (size_t j = 0; j < partial_space_.dims(); ++j) {
    if (std::isnan(point[j])) continue;
    sum += j < blocks_.numeric_dims
               ? std::abs(point[j] - column[j * CenterBlocks::kBlockSize])
               : column[blocks_.get_level_row(j - blocks_.numeric_dims, point) * CenterBlocks::kBlockSize];
  }
  return sum * partial_space_.compute_missing_factor(point);
}

double CenterIndex::compute_cost(const double* point, size_t center, const Matrix& centers) const {
  double sum = 0;
  if (blocks_.is_manhattan) {
    if (partial_space_.has_missing_value(point)) return compute_partial_cost(point, center);
    for (size_t j = 0; j < blocks_.numeric_dims; ++j) sum += std::abs(point[j] - centers[center][j]);
  } else {
    sum = compute_squared_distance(point, centers[center], blocks_.numeric_dims);
  }
  for (size_t c = 0; c < blocks_.category_row_offsets.size(); ++c)
    sum += blocks_.get_column(center)[blocks_.get_level_row(c, point) * CenterBlocks::kBlockSize];
  return sum;
}

}  // namespace pgc
#endif
