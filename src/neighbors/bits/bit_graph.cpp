#include "neighbors/bits/bit_graph.h"

#include "neighbors/bits/bit_tiles.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

bool is_bit_scan_preferred(InputView points, NeighborSearch search) {
  // This many comparisons of a word take a few seconds.
  constexpr double kMaxCost = 5e9;
  if (!is_search_approximate(points.size(), points.space, search)) return true;
  const auto count = static_cast<double>(points.size());
  return search == NeighborSearch::automatic &&
         count * count * static_cast<double>(BitVectors::get_word_count(points.dims())) <= kMaxCost;
}

}  // namespace

std::optional<NeighborGraph> try_build_bit_graph(InputView points, size_t neighbor_count,
                                                 NeighborSearch search) {
  constexpr size_t kBatchSize = 64;
  if (neighbor_count == 0 || !is_bit_scan_preferred(points, search)) return std::nullopt;
  const std::optional<BitVectors> vectors = BitVectors::try_pack(points);
  if (!vectors) return std::nullopt;
  const ProgressPhase phase("finding nearest neighbors");
  const size_t point_count = points.size();
  const BitTiles tiles(*vectors, make_index_range(point_count));
  NeighborGraph graph = NeighborGraph::allocate_rows(point_count, neighbor_count);
  run_parallel_tasks((point_count + kBatchSize - 1) / kBatchSize, [&](size_t batch) {
    check_for_interrupts();
    const IndexRange queries{batch * kBatchSize, std::min(point_count, (batch + 1) * kBatchSize)};
    for (size_t point = queries.begin; point < queries.end; ++point) graph.get_row(point).clear();
    BitTiles::MatchBuffer buffer;
    InterruptPoller poller;
    for (size_t first = 0; first < point_count; first += BitTiles::kMaxScanSize) {
      const IndexRange range{first, std::min(point_count, first + BitTiles::kMaxScanSize)};
      for (size_t point = queries.begin; point < queries.end; ++point) {
        const NeighborRow row = graph.get_row(point);
        const std::span<const uint64_t> words = vectors->get_words(point);
        const auto matches = tiles.find_matches(
            words, range, vectors->get_max_difference_count(point, row.reduced_distances.back()), buffer);
        for (const auto [other, difference_count] : matches) {
          if (other != point) row.insert(other, vectors->to_reduced_distance(point, other, difference_count));
        }
        poller.add_cost(range.size() * words.size() + matches.size() * (16 + neighbor_count));
      }
    }
  });
  return graph;
}

}  // namespace pgc
