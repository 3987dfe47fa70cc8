// In an epoch, each vertex moves only itself, against the positions of the previous epoch. Vertices are
// therefore independent, and are the lanes of a vector. Since they are in random order, the negative samples
// of consecutive vertices can be consecutive too, and need no gather.
#include "preprocessing/reduction/umap_layout.h"

#include <array>
#include <numeric>

#include "runtime/parallel.h"
#include "runtime/random.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "preprocessing/reduction/umap_layout.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef PGC_UMAP_LAYOUT_TYPES
#define PGC_UMAP_LAYOUT_TYPES
namespace pgc::umap {

// The vertices of a block fill the widest vector.
constexpr size_t kBlockSize = 16;
// A step applies one edge and kNegativeCount random vertices.
constexpr size_t kStepCount = 8;
constexpr size_t kNegativeCount = 5;
// The edges of this many epochs are sampled at once.
constexpr size_t kEpochsPerSample = 4;
constexpr size_t kSlotCount = kStepCount * kEpochsPerSample;

// Each position is stored twice: by row for gathers, and by column for contiguous loads.
struct Positions {
  // `columns` continues cyclically for one block after the last vertex.
  size_t stride = 0;
  Buffer<float> rows;
  Buffer<float> columns;
};

struct Epoch {
  size_t vertex_count;
  size_t dims;
  float a;
  float b;
  float learning_rate;
  float attraction;
  // The sampled neighbors, indexed by block, slot and lane, from this epoch's first slot.
  const int32_t* samples;
  // Indexed by vertex: the sum of its edge weights, divided by kStepCount.
  const float* step_weights;
  // A negative sample of vertex i is vertex (i + shift) mod vertex_count.
  std::array<std::array<size_t, kNegativeCount>, kStepCount> shifts;
};

}  // namespace pgc::umap
#endif

HWY_BEFORE_NAMESPACE();
namespace pgc::umap::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kBlockSize>;
using Vec = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr hn::RebindToSigned<Tag> kIndexTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);

// The bits of a float are a piecewise linear function of its logarithm (Schraudolph, 1999). The error of a
// few percent is far below the noise of the sampling.
HWY_INLINE Vec approximate_power(Vec base, float exponent) {
  constexpr float kBitsOfOne = 0x3F7A0000;
  const Vec bits = hn::ConvertTo(kTag, hn::BitCast(kIndexTag, base));
  const Vec scaled =
      hn::Add(hn::Mul(bits, hn::Set(kTag, exponent)), hn::Set(kTag, kBitsOfOne * (1 - exponent)));
  return hn::BitCast(kTag, hn::ConvertTo(kIndexTag, scaled));
}

HWY_INLINE Vec clip_gradient(Vec gradient) {
  return hn::Min(hn::Max(gradient, hn::Set(kTag, -4)), hn::Set(kTag, 4));
}

// Fused multiply-adds are avoided, because not every target has them. A kDims of 0 stands for any.
template <size_t kDims>
HWY_INLINE void move_vertices(const Epoch& epoch, const Positions& current, size_t first, Positions& next) {
  constexpr size_t kCapacity = kDims > 0 ? kDims : kMaxUmapDims;
  const size_t dims = kDims > 0 ? kDims : epoch.dims;
  const size_t stride = current.stride;
  Vec position[kCapacity];
  Vec difference[kCapacity];
  Vec gradient[kCapacity];
  for (size_t j = 0; j < dims; ++j) position[j] = hn::LoadU(kTag, &current.columns[j * stride + first]);
  const Vec step_size =
      hn::Mul(hn::LoadU(kTag, epoch.step_weights + first), hn::Set(kTag, epoch.learning_rate));
  const int32_t* samples = epoch.samples + first / kBlockSize * kBlockSize * kSlotCount + first % kBlockSize;
  const auto compute_differences = [&](const auto& load_coordinate) HWY_ATTR {
    Vec squared_distance = hn::Set(kTag, 1e-3F);
    for (size_t j = 0; j < dims; ++j) {
      difference[j] = hn::Sub(position[j], load_coordinate(j));
      squared_distance = hn::Add(squared_distance, hn::Mul(difference[j], difference[j]));
    }
    return squared_distance;
  };
  const Vec a = hn::Set(kTag, epoch.a);
  for (size_t step = 0; step < kStepCount; ++step) {
    const auto indices = hn::LoadU(kIndexTag, samples + step * kBlockSize);
    Vec squared_distance = compute_differences(
        [&](size_t j) HWY_ATTR { return hn::GatherIndex(kTag, current.rows.data() + j, indices); });
    Vec power = hn::Mul(a, approximate_power(squared_distance, epoch.b));
    const auto compute_denominator = [&]() HWY_ATTR {
      return hn::Add(squared_distance, hn::Mul(squared_distance, power));
    };
    Vec coefficient = hn::Div(hn::Mul(hn::Set(kTag, -2 * epoch.b), power), compute_denominator());
    for (size_t j = 0; j < dims; ++j)
      gradient[j] = hn::Mul(hn::Set(kTag, epoch.attraction), hn::Mul(coefficient, difference[j]));
    for (const size_t shift : epoch.shifts[step]) {
      const size_t other = first + shift - (first + shift >= epoch.vertex_count ? epoch.vertex_count : 0);
      squared_distance = compute_differences(
          [&](size_t j) HWY_ATTR { return hn::LoadU(kTag, current.columns.data() + j * stride + other); });
      power = hn::Mul(a, approximate_power(squared_distance, epoch.b));
      coefficient = hn::Div(hn::Set(kTag, 2 * epoch.b), compute_denominator());
      for (size_t j = 0; j < dims; ++j)
        gradient[j] = hn::Add(gradient[j], clip_gradient(hn::Mul(coefficient, difference[j])));
    }
    for (size_t j = 0; j < dims; ++j) position[j] = hn::Add(position[j], hn::Mul(step_size, gradient[j]));
  }
  for (size_t j = 0; j < dims; ++j) {
    float* column = &next.columns[j * stride + first];
    hn::StoreU(position[j], kTag, column);
    for (size_t lane = 0; lane < kLanes; ++lane) next.rows[(first + lane) * dims + j] = column[lane];
  }
}

template <size_t kDims>
HWY_NOINLINE void move_vertex_range(const Epoch& epoch, const Positions& current, IndexRange vertices,
                                    Positions& next) {
  for (size_t first = vertices.begin; first < vertices.end; first += kLanes)
    move_vertices<kDims>(epoch, current, first, next);
}

}  // namespace

void move_blocks(const Epoch& epoch, const Positions& current, IndexRange blocks, Positions& next) {
  const IndexRange vertices{blocks.begin * kBlockSize, std::min(epoch.vertex_count, blocks.end * kBlockSize)};
  if (epoch.dims == 2) return move_vertex_range<2>(epoch, current, vertices, next);
  if (epoch.dims == 4) return move_vertex_range<4>(epoch, current, vertices, next);
  move_vertex_range<0>(epoch, current, vertices, next);
}

}  // namespace pgc::umap::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc::umap {
namespace {

HWY_EXPORT(move_blocks);

// A stronger attraction in the first epochs gathers each cluster before the repulsion can fragment it.
constexpr float kEarlyFraction = 0.25F;
constexpr float kEarlyAttraction = 4;

void extend_columns(size_t vertex_count, size_t dims, Positions& positions) {
  for (size_t j = 0; j < dims; ++j) {
    float* column = &positions.columns[j * positions.stride];
    for (size_t i = vertex_count; i < positions.stride; ++i) column[i] = column[i - vertex_count];
  }
}

// Systematic sampling of each vertex's edges in proportion to their weights. A sample is an index into
// Positions::rows.
void sample_edges(const FuzzyGraph& graph, std::span<const float> step_weights, size_t dims, uint64_t seed,
                  Buffer<int32_t>& samples) {
  parallel_for(graph.offsets.size() - 1, 8 * kSlotCount, [&](size_t i) {
    const uint64_t random = hash_term(seed, i);
    const float slots_per_weight = kEpochsPerSample / step_weights[i];
    // An edge overwrites those before it that start at the same slot, and so have no slot.
    std::array<uint32_t, kSlotCount + 2> slot_edges{};
    float slot_position = static_cast<float>(random >> 48) * 0x1p-16F;
    const size_t first_edge = graph.offsets[i];
    for (size_t e = first_edge; e < graph.offsets[i + 1]; ++e) {
      slot_edges[std::min(static_cast<size_t>(static_cast<int32_t>(slot_position)), kSlotCount)] =
          e - first_edge;
      slot_position += graph.weights[e] * slots_per_weight;
    }
    int32_t* lane_samples = &samples[i / kBlockSize * kBlockSize * kSlotCount + i % kBlockSize];
    uint32_t edge = 0;
    for (size_t slot = 0; slot < kSlotCount; ++slot) {
      edge = std::max(edge, slot_edges[slot]);
      // An odd multiplier permutes the slots, which spreads an edge's samples over the epochs.
      lane_samples[(slot * 13 + random) % kSlotCount * kBlockSize] =
          static_cast<int32_t>(graph.neighbors[first_edge + edge] * dims);
    }
  });
}

}  // namespace
}  // namespace pgc::umap

namespace pgc {

void optimize_layout(const FuzzyGraph& graph, const LayoutOptions& options, Matrix& positions) {
  using namespace umap;
  ProgressPhase phase("optimizing UMAP layout");
  const size_t vertex_count = positions.row_count();
  const size_t dims = positions.column_count();
  const size_t block_count = (vertex_count + kBlockSize - 1) / kBlockSize;
  const size_t stride = (block_count + 1) * kBlockSize;
  Positions current{stride, Buffer<float>(stride * dims, 0), Buffer<float>(stride * dims, 0)};
  Positions next = current;
  Buffer<float> step_weights(stride, 0);
  parallel_for(vertex_count, 64 + 4 * dims, [&](size_t i) {
    for (size_t j = 0; j < dims; ++j)
      current.rows[i * dims + j] = current.columns[j * stride + i] = static_cast<float>(positions[i][j]);
    step_weights[i] = std::accumulate(graph.weights.begin() + graph.offsets[i],
                                      graph.weights.begin() + graph.offsets[i + 1], 0.0F) /
                      kStepCount;
  });
  Buffer<int32_t> samples(block_count * kBlockSize * kSlotCount, 0);
  SplitMix64 random(0);
  for (size_t index = 0; index < options.epoch_count; ++index) {
    check_for_interrupts();
    const float progress = static_cast<float>(index) / static_cast<float>(options.epoch_count);
    phase.set_progress(progress);
    if (index % kEpochsPerSample == 0) sample_edges(graph, step_weights, dims, random.next_uint64(), samples);
    Epoch epoch{.vertex_count = vertex_count,
                .dims = dims,
                .a = options.a,
                .b = options.b,
                .learning_rate = options.learning_rate * (1 - progress),
                .attraction = progress < kEarlyFraction ? kEarlyAttraction : options.attraction,
                .samples = &samples[index % kEpochsPerSample * kStepCount * kBlockSize],
                .step_weights = step_weights.data(),
                .shifts = {}};
    for (auto& step_shifts : epoch.shifts) {
      for (size_t& shift : step_shifts) shift = random.next_below(vertex_count);
    }
    extend_columns(vertex_count, dims, current);
    parallel_for_blocks(block_count, kStepCount * 128 * (2 + dims), [&](IndexRange blocks) {
      HWY_DYNAMIC_DISPATCH(move_blocks)(epoch, current, blocks, next);
    });
    std::swap(current, next);
  }
  parallel_for(vertex_count, 2 * dims,
               [&](size_t i) { std::copy_n(&current.rows[i * dims], dims, positions[i]); });
}

}  // namespace pgc
#endif
