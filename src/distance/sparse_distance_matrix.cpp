#include "distance/sparse_distance_matrix.h"

#include <limits>

#include "runtime/error.h"

namespace pgc {
namespace {

// Stable counting sort of `pairs` by `endpoint`.
void sort_by_endpoint(Buffer<DistanceEntry>& pairs, size_t item_count, uint32_t DistanceEntry::* endpoint) {
  Buffer<size_t> offsets(item_count + 1, 0);
  for_each_index({0, pairs.size()}, 16, [&](size_t i) { ++offsets[pairs[i].*endpoint + 1]; });
  for_each_index({1, item_count}, 1, [&](size_t item) { offsets[item] += offsets[item - 1]; });
  Buffer<DistanceEntry> sorted(pairs.size());
  for_each_index({0, pairs.size()}, 64, [&](size_t i) { sorted[offsets[pairs[i].*endpoint]++] = pairs[i]; });
  pairs = std::move(sorted);
}

// `pairs` must be sorted. A distance expression may round differently in the two directions, so the minimum
// of nearly equal values is kept.
void remove_duplicate_pairs(Buffer<DistanceEntry>& pairs,
                            const std::function<std::string(size_t)>& get_item_name) {
  size_t unique_count = 0;
  InterruptPoller poller;
  for (size_t next = 0; next < pairs.size();) {
    DistanceEntry pair = pairs[next];
    double max_distance = pair.distance;
    for (; next < pairs.size() && pairs[next].a == pair.a && pairs[next].b == pair.b;
         ++next, poller.add_cost(8)) {
      pair.distance = std::min(pair.distance, pairs[next].distance);
      max_distance = std::max(max_distance, pairs[next].distance);
    }
    if (max_distance > pair.distance * (1 + 1e-9)) {
      throw Error(
          ErrorCode::data_exception,
          concat("source has conflicting distances between ", get_item_name(pair.a), " and ",
                 get_item_name(pair.b), ": ", pair.distance, " and ", max_distance),
          "Specify each pair once, as with WHERE a.id < b.id, or combine the two distances with avg or min.");
    }
    if (pair.distance < std::numeric_limits<double>::infinity()) pairs[unique_count++] = pair;
  }
  pairs.resize(unique_count);
  pairs.shrink_to_fit();
}

}  // namespace

void SparseDistanceMatrix::assign(size_t item_count, Buffer<DistanceEntry> pairs) {
  for_each_index({0, pairs.size()}, 8, [&](size_t i) {
    if (pairs[i].a > pairs[i].b) std::swap(pairs[i].a, pairs[i].b);
  });
  sort_by_endpoint(pairs, item_count, &DistanceEntry::b);
  sort_by_endpoint(pairs, item_count, &DistanceEntry::a);
  remove_duplicate_pairs(pairs, get_item_name);

  row_offsets.assign(item_count + 1, 0);
  for_each_index({0, pairs.size()}, 16, [&](size_t i) {
    ++row_offsets[pairs[i].a + 1];
    ++row_offsets[pairs[i].b + 1];
  });
  for_each_index({0, item_count}, 1, [&](size_t item) { row_offsets[item + 1] += row_offsets[item]; });
  neighbors.resize(row_offsets.back());
  distances.resize(row_offsets.back());
  Buffer<size_t> offsets = row_offsets;
  for_each_index({0, pairs.size()}, 128, [&](size_t i) {
    for (const auto& [from, to] : {std::pair(pairs[i].a, pairs[i].b), std::pair(pairs[i].b, pairs[i].a)}) {
      neighbors[offsets[from]] = to;
      distances[offsets[from]++] = pairs[i].distance;
    }
  });
}

SparseDistanceMatrix SparseDistanceMatrix::get_submatrix(IndexRange items) const {
  SparseDistanceMatrix submatrix;
  submatrix.has_distance_column = has_distance_column;
  submatrix.significand_bits = significand_bits;
  submatrix.get_item_name = [get_parent_item_name = get_item_name, items](size_t item) {
    return get_parent_item_name(items.begin + item);
  };
  for_each_index({items.begin, items.end + 1}, 2, [&](size_t item) {
    submatrix.row_offsets.push_back(row_offsets[item] - row_offsets[items.begin]);
  });
  for_each_index({row_offsets[items.begin], row_offsets[items.end]}, 8, [&](size_t i) {
    submatrix.neighbors.push_back(neighbors[i] - items.begin);
    submatrix.distances.push_back(distances[i]);
  });
  return submatrix;
}

double SparseDistanceMatrix::get_distance(size_t a, size_t b) const {
  if (a == b) return 0;
  if (row_offsets[a + 1] - row_offsets[a] == get_item_count() - 1)
    return distances[row_offsets[a] + b - (b > a ? 1 : 0)];
  const uint32_t* end = neighbors.data() + row_offsets[a + 1];
  const uint32_t* found = std::lower_bound(neighbors.data() + row_offsets[a], end, b);
  return found != end && *found == b ? distances[found - neighbors.data()]
                                     : std::numeric_limits<double>::infinity();
}

void SparseDistanceMatrix::require_complete(std::string_view caller_name) const {
  for_each_index({0, get_item_count()}, 2, [&](size_t a) {
    if (row_offsets[a + 1] - row_offsets[a] == get_item_count() - 1) return;
    size_t b = 0;
    while (get_distance(a, b) < std::numeric_limits<double>::infinity()) ++b;
    throw Error(ErrorCode::data_exception,
                concat("source has no distance between ", get_item_name(a), " and ", get_item_name(b)),
                "Specify the distance of every pair, or use DBSCAN, HDBSCAN, or linkage 'single', 'genie' or "
                "'average'.",
                concat(caller_name, " requires all pairwise distances."));
  });
}

}  // namespace pgc
