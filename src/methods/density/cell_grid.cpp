#include "methods/density/cell_grid.h"

#include <cmath>

#include "runtime/parallel.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "methods/density/cell_grid.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::density::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// `weights` is null if all weights are 1.
bool has_weight_in_radius(const double* x, const double* y, const double* weights, size_t query,
                          std::span<const IndexRange> candidates, double reduced_radius, double min_weight) {
  constexpr hn::CappedTag<double, 8> kTag;
  const auto query_x = hn::Set(kTag, x[query]);
  const auto query_y = hn::Set(kTag, y[query]);
  auto sums = hn::Zero(kTag);
  for (const IndexRange range : candidates) {
    for (size_t i = range.begin; i < range.end; i += hn::Lanes(kTag)) {
      const auto dx = hn::Sub(hn::LoadU(kTag, x + i), query_x);
      const auto dy = hn::Sub(hn::LoadU(kTag, y + i), query_y);
      const auto is_neighbor =
          hn::And(hn::Le(hn::Add(hn::Mul(dx, dx), hn::Mul(dy, dy)), hn::Set(kTag, reduced_radius)),
                  hn::FirstN(kTag, range.end - i));
      sums =
          hn::Add(sums, hn::IfThenElseZero(is_neighbor, weights == nullptr ? hn::Set(kTag, 1.0)
                                                                           : hn::LoadU(kTag, weights + i)));
    }
    if (hn::GetLane(hn::SumOfLanes(kTag, sums)) >= min_weight) return true;
  }
  return false;
}

}  // namespace pgc::density::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc::density {

HWY_EXPORT(has_weight_in_radius);

std::optional<CellGrid> CellGrid::try_create(const Points& points, double reduced_radius) {
  // The rounding error of a squared distance is not relative near the limits of the exponent.
  if (!(reduced_radius > 1e-290 && reduced_radius < 1e290)) return std::nullopt;
  // The maxima of x, y, -x and -y.
  const Buffer<double> bounds = parallel_reduce(
      points.size(), 4, 4, -std::numeric_limits<double>::infinity(),
      [&](IndexRange block, double* maxima) {
        std::array local{maxima[0], maxima[1], maxima[2], maxima[3]};
        for (size_t i = block.begin; i < block.end; ++i) {
          for (size_t j = 0; j < 2; ++j) {
            local[j] = std::max(local[j], points[i][j]);
            local[2 + j] = std::max(local[2 + j], -points[i][j]);
          }
        }
        std::ranges::copy(local, maxima);
      },
      [](double a, double b) { return std::max(a, b); });

  // Exceeds the rounding error of a cell coordinate below 2^32, which is about 1e-6 cells.
  constexpr double kRoundingMargin = 1 + 1e-4;
  const double cells_per_unit = kRoundingMargin * std::sqrt(2 / reduced_radius);
  const auto to_cell_coordinate = [&](double value, size_t j) {
    return (value + bounds[2 + j]) * cells_per_unit;
  };
  // kReach empty cells on each side make bounds checks unnecessary.
  const double column_count = std::floor(to_cell_coordinate(bounds[0], 0)) + 1 + 2 * kReach;
  const double row_count = std::floor(to_cell_coordinate(bounds[1], 1)) + 1 + 2 * kReach;
  // Limits the key blocks to 8 bytes per point.
  constexpr size_t kMaxKeysPerPoint = 32;
  if (!(column_count * row_count <=
        static_cast<double>(std::min<size_t>(kMaxKeysPerPoint * points.size(), UINT32_MAX))))
    return std::nullopt;

  Buffer<uint32_t> keys(points.size());
  parallel_for(points.size(), 8, [&, stride = static_cast<uint32_t>(column_count)](size_t i) {
    keys[i] = (static_cast<uint32_t>(to_cell_coordinate(points[i][1], 1)) + kReach) * stride +
              static_cast<uint32_t>(to_cell_coordinate(points[i][0], 0)) + kReach;
  });
  return CellGrid(points, reduced_radius, std::move(keys), static_cast<size_t>(column_count),
                  static_cast<size_t>(row_count));
}

CellGrid::CellGrid(const Points& points, double reduced_radius, Buffer<uint32_t> keys, size_t column_count,
                   size_t row_count)
    : reduced_radius_(reduced_radius),
      column_count_(static_cast<int64_t>(column_count)),
      key_blocks_(column_count * row_count / 64 + 1, KeyBlock{}),
      cell_indices_(index_cells(std::move(keys))),
      members_(std::span<const uint32_t>(cell_indices_), get_cell_count() + 1) {
  gather_points(points);
}

// Fills key_blocks_ and cell_keys_, and replaces each of `keys` with its cell index.
Buffer<uint32_t> CellGrid::index_cells(Buffer<uint32_t> keys) {
  for_each_index({0, keys.size()}, 16,
                 [&](size_t i) { key_blocks_[keys[i] / 64].is_nonempty |= uint64_t{1} << keys[i] % 64; });
  for_each_index({0, key_blocks_.size()}, 64, [&](size_t block) {
    key_blocks_[block].preceding_count = cell_keys_.size();
    for (uint64_t bits = key_blocks_[block].is_nonempty; bits != 0; bits &= bits - 1)
      cell_keys_.push_back(64 * block + std::countr_zero(bits));
  });
  parallel_for(keys.size(), 16, [&](size_t i) { keys[i] = count_cells_before(keys[i]); });
  return keys;
}

void CellGrid::gather_points(const Points& points) {
  constexpr size_t kPadding = 8;
  constexpr size_t kPrefetchDistance = 32;
  const auto allocate_column = [&](Buffer<double>& column) {
    column.resize(size() + kPadding);
    std::fill(column.begin() + size(), column.end(), 0);
  };
  allocate_column(x_);
  allocate_column(y_);
  parallel_for(size(), 32, [&](size_t i) {
    __builtin_prefetch(points[get_point_index(std::min(i + kPrefetchDistance, size() - 1))]);
    x_[i] = points[get_point_index(i)][0];
    y_[i] = points[get_point_index(i)][1];
  });
  if (parallel_sum(size(), 1, [&](size_t i) { return std::abs(points.weights[i] - 1); }) == 0) return;
  allocate_column(weights_);
  parallel_for(size(), 32, [&](size_t i) { weights_[i] = points.weights[get_point_index(i)]; });
}

double CellGrid::sum_cell_weights(size_t cell) const {
  if (weights_.empty()) return static_cast<double>(get_points(cell).size());
  double sum = 0;
  for_each_index(get_points(cell), 2, [&](size_t i) { sum += weights_[i]; });
  return sum;
}

bool CellGrid::has_neighbor_weight(size_t grid_index, std::span<const IndexRange> candidates,
                                   double min_weight) const {
  return HWY_DYNAMIC_DISPATCH(has_weight_in_radius)(x_.data(), y_.data(), weights_.data(), grid_index,
                                                    candidates, reduced_radius_, min_weight);
}

}  // namespace pgc::density
#endif
