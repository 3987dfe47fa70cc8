#include "neighbors/graph/vector_panels.h"

#include <cstring>

#include "runtime/parallel.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/graph/vector_panels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "neighbors/word_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

using ivf::DistanceCode;
using ivf::kPanelSize;

constexpr hn::CappedTag<float, kPanelSize> kFloatTag;
constexpr hn::RebindToSigned<decltype(kFloatTag)> kWordTag;
constexpr size_t kLanes = hn::MaxLanes(kFloatTag);
constexpr size_t kVectors = std::min<size_t>(2, kPanelSize / kLanes);
constexpr size_t kMaxRows = 4;

struct PanelRange {
  const int16_t* values;
  const float* scales;
  const float* squared_norms;
  size_t column_count;
};

template <size_t kRows>
HWY_INLINE void compute_code_rows(const QuantizedVectors& vectors, const uint32_t* queries,
                                  const PanelRange panels, IndexRange columns,
                                  DistanceCode* HWY_RESTRICT out) {
  const size_t dims = (vectors.dims() + 1) / 2 * 2;
  const int16_t* rows[kRows];
  float scales[kRows];
  float squared_norms[kRows];
  for (size_t r = 0; r < kRows; ++r) {
    rows[r] = vectors.get_values(queries[r]);
    scales[r] = 2 * vectors.get_scale(queries[r]);
    squared_norms[r] = vectors.get_squared_norm(queries[r]);
  }
  for (size_t first = columns.begin; first < columns.end; first += kVectors * kLanes) {
    const size_t lane = first % kPanelSize;
    const auto products = multiply_panel<kPanelSize, kVectors>(
        kWordTag, rows, panels.values + (first - lane) * dims + 2 * lane, dims);
#pragma GCC unroll 8
    for (size_t s = 0; s < kRows * kVectors; ++s) {
      const size_t r = s / kVectors;
      const size_t column = first + s % kVectors * kLanes;
      const auto scale = hn::Mul(hn::Set(kFloatTag, scales[r]), hn::LoadU(kFloatTag, panels.scales + column));
      const auto norms =
          hn::Add(hn::Set(kFloatTag, squared_norms[r]), hn::LoadU(kFloatTag, panels.squared_norms + column));
      // Not fused, so that every instruction set yields the same graph.
      const auto distances = hn::Sub(norms, hn::Mul(scale, hn::ConvertTo(kFloatTag, products.get_sums(s))));
      hn::StoreU(hn::Max(hn::BitCast(kWordTag, distances), hn::Zero(kWordTag)), kWordTag,
                 out + r * panels.column_count + column);
    }
  }
}

void compute_panel_codes(const QuantizedVectors& vectors, std::span<const uint32_t> queries,
                         const int16_t* values, const float* scales, const float* squared_norms,
                         size_t column_count, DistanceCode* out) {
  const PanelRange panels{values, scales, squared_norms, column_count};
  // Each block of columns stays in the L1 cache for all queries.
  const size_t block_size = ivf::round_up_to_panels(1 + 8192 / vectors.dims());
  for (size_t first = 0; first < column_count; first += block_size) {
    const IndexRange columns{first, std::min(first + block_size, column_count)};
    size_t q = 0;
    for (; q + kMaxRows <= queries.size(); q += kMaxRows)
      compute_code_rows<kMaxRows>(vectors, &queries[q], panels, columns, out + q * column_count);
    for (; q < queries.size(); ++q)
      compute_code_rows<1>(vectors, &queries[q], panels, columns, out + q * column_count);
  }
}

}  // namespace
}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(compute_panel_codes);

namespace ivf {

void for_each_code_row(std::span<const uint32_t> queries, size_t column_count, size_t distance_cost,
                       const CodeKernel& kernel, const CodeVisitor& visit) {
  constexpr size_t kMaxTileSize = 32;
  const size_t stride = round_up_to_panels(column_count);
  const size_t row_cost = stride * distance_cost;
  const size_t tile_size =
      std::bit_floor(std::clamp<size_t>(8 * kCostPerInterruptCheck / row_cost, 1, kMaxTileSize));
  Buffer<DistanceCode> codes(std::min(tile_size, queries.size()) * stride);
  for (size_t first = 0; first < queries.size(); first += tile_size) {
    const auto tile = queries.subspan(first, std::min(tile_size, queries.size() - first));
    kernel(tile, codes.data());
    for (size_t q = 0; q < tile.size(); ++q) {
      const std::span row(&codes[q * stride], stride);
      std::ranges::fill(row.subspan(column_count), kPaddingCode);
      visit(tile[q], row);
    }
    check_for_interrupts();
  }
}

VectorPanels::VectorPanels(const QuantizedVectors& vectors)
    : VectorPanels(vectors, make_index_range(vectors.size())) {}

VectorPanels::VectorPanels(const QuantizedVectors& vectors, std::span<const uint32_t> rows)
    : scales_(round_up_to_panels(rows.size())), squared_norms_(scales_.size()) {
  const size_t dims = (vectors.dims() + 1) / 2 * 2;
  values_.resize(scales_.size() * dims);
  parallel_for(scales_.size(), 32 + 2 * dims, [&](size_t column) {
    const uint32_t row = rows[std::min(column, rows.size() - 1)];
    const int16_t* source = vectors.get_values(row);
    int16_t* target = &values_[column / kPanelSize * kPanelSize * dims + 2 * (column % kPanelSize)];
    for (size_t j = 0; j < dims; j += 2)
      std::memcpy(target + j * kPanelSize, source + j, 2 * sizeof(int16_t));
    scales_[column] = vectors.get_scale(row);
    squared_norms_[column] = vectors.get_squared_norm(row);
  });
}

void VectorPanels::scan_columns(const QuantizedVectors& vectors, std::span<const uint32_t> queries,
                                IndexRange columns, const CodeVisitor& visit) const {
  const auto compute_tile = [&](std::span<const uint32_t> tile, DistanceCode* out) {
    HWY_DYNAMIC_DISPATCH(compute_panel_codes)
    (vectors, tile, &values_[columns.begin * ((vectors.dims() + 1) / 2 * 2)], &scales_[columns.begin],
     &squared_norms_[columns.begin], round_up_to_panels(columns.size()), out);
  };
  for_each_code_row(queries, columns.size(), vectors.estimate_distance_cost(), std::ref(compute_tile), visit);
}

}  // namespace ivf
}  // namespace pgc
#endif
