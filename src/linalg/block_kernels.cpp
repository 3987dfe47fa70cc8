#include "linalg/block_kernels.h"

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/block_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using BlockTag = hn::CappedTag<float, kBlockAlignment>;
constexpr size_t kBlockLanes = hn::MaxLanes(BlockTag());

// Sums weighted differences rather than subtracting two sums, so that the rounding error is relative to the
// result, which is tiny for a smooth vector.
template <size_t kVectors>
HWY_INLINE void apply_laplacian_tile(const WeightedGraph& graph, size_t node,
                                     RecurrenceCoefficients coefficients, size_t stride, const float* input,
                                     float* output) {
  constexpr BlockTag kTag;
  // With few vectors, one sum per vector would be bound by the latency of the additions.
  constexpr size_t kWays = kVectors <= 2 ? 2 : 1;
  hn::Vec<BlockTag> own[kVectors];
  hn::Vec<BlockTag> sums[2][kVectors];
  for (size_t v = 0; v < kVectors; ++v) {
    own[v] = hn::LoadU(kTag, input + node * stride + v * kBlockLanes);
    sums[0][v] = sums[1][v] = hn::Zero(kTag);
  }
  const auto add_edge = [&](const WeightedEdge& edge, size_t way) HWY_ATTR {
    const float* other = input + edge.neighbor * stride;
    for (size_t v = 0; v < kVectors; ++v) {
      sums[way][v] = hn::MulAdd(hn::Set(kTag, edge.weight),
                                hn::Sub(own[v], hn::LoadU(kTag, other + v * kBlockLanes)), sums[way][v]);
    }
  };
  const std::span<const WeightedEdge> edges = graph.get_edges(node);
  size_t e = 0;
  for (; e + kWays <= edges.size(); e += kWays) {
    for (size_t way = 0; way < kWays; ++way) add_edge(edges[e + way], way);
  }
  if (e < edges.size()) add_edge(edges[e], 0);

  const auto factor = hn::Set(kTag, coefficients.laplacian / static_cast<float>(graph.volumes[node]));
  for (size_t v = 0; v < kVectors; ++v) {
    float* destination = output + node * stride + v * kBlockLanes;
    auto result = hn::MulAdd(factor, hn::Add(sums[0][v], sums[1][v]),
                             hn::Mul(hn::Set(kTag, coefficients.input), own[v]));
    if (coefficients.output != 0)
      result = hn::MulAdd(hn::Set(kTag, coefficients.output), hn::LoadU(kTag, destination), result);
    hn::StoreU(result, kTag, destination);
  }
}

void apply_laplacian_rows(const WeightedGraph& graph, IndexRange nodes, RecurrenceCoefficients coefficients,
                          size_t column_count, const float* input, float* output) {
  for (size_t node = nodes.begin; node < nodes.end; ++node) {
    size_t j = 0;
    for (; j + 4 * kBlockLanes <= column_count; j += 4 * kBlockLanes)
      apply_laplacian_tile<4>(graph, node, coefficients, column_count, input + j, output + j);
    const size_t remaining_vectors = (column_count - j) / kBlockLanes;
    if (remaining_vectors == 3) {
      apply_laplacian_tile<3>(graph, node, coefficients, column_count, input + j, output + j);
    } else if (remaining_vectors == 2) {
      apply_laplacian_tile<2>(graph, node, coefficients, column_count, input + j, output + j);
    } else if (remaining_vectors == 1) {
      apply_laplacian_tile<1>(graph, node, coefficients, column_count, input + j, output + j);
    }
  }
}

template <size_t kRows, size_t kVectors>
HWY_INLINE void multiply_tile(const StridedMatrix& left, size_t first_row, const float* right, size_t stride,
                              float* output) {
  constexpr BlockTag kTag;
  hn::Vec<BlockTag> sums[kRows][kVectors];
  for (auto& row : sums) {
    for (auto& sum : row) sum = hn::Zero(kTag);
  }
  for (size_t l = 0; l < left.column_count; ++l) {
    for (size_t r = 0; r < kRows; ++r) {
      const auto factor =
          hn::Set(kTag, left.values[(first_row + r) * left.row_stride + l * left.column_stride]);
      for (size_t v = 0; v < kVectors; ++v)
        sums[r][v] = hn::MulAdd(factor, hn::LoadU(kTag, right + l * stride + v * kBlockLanes), sums[r][v]);
    }
  }
  for (size_t r = 0; r < kRows; ++r) {
    for (size_t v = 0; v < kVectors; ++v)
      hn::StoreU(sums[r][v], kTag, output + (first_row + r) * stride + v * kBlockLanes);
  }
}

template <size_t kRows>
HWY_INLINE void multiply_rows(const StridedMatrix& left, size_t first_row, const float* right,
                              size_t column_count, float* output) {
  size_t j = 0;
  for (; j + 2 * kBlockLanes <= column_count; j += 2 * kBlockLanes)
    multiply_tile<kRows, 2>(left, first_row, right + j, column_count, output + j);
  if (j < column_count) multiply_tile<kRows, 1>(left, first_row, right + j, column_count, output + j);
}

void multiply_all_rows(StridedMatrix left, const float* right, size_t column_count, float* output) {
  size_t row = 0;
  for (; row + 4 <= left.row_count; row += 4) multiply_rows<4>(left, row, right, column_count, output);
  for (; row < left.row_count; ++row) multiply_rows<1>(left, row, right, column_count, output);
}

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(apply_laplacian_rows);
HWY_EXPORT(multiply_all_rows);

void apply_laplacian(const WeightedGraph& graph, IndexRange nodes, RecurrenceCoefficients coefficients,
                     size_t column_count, const float* input, float* output) {
  HWY_DYNAMIC_DISPATCH(apply_laplacian_rows)(graph, nodes, coefficients, column_count, input, output);
}

void multiply_block(StridedMatrix left, const float* right, size_t column_count, float* output) {
  HWY_DYNAMIC_DISPATCH(multiply_all_rows)(left, right, column_count, output);
}

}  // namespace pgc
#endif
