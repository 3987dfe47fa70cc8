// Selects the clusters that a local search merges to reduce their count.
#pragma once

#include <functional>
#include <span>

#include "runtime/buffer.h"
#include "runtime/random.h"

namespace pgc::kmeans {

struct MergePlan {
  struct Pair {
    uint32_t target;
    uint32_t source;
  };
  // Disjoint pairs.
  Buffer<Pair> merges;
  // After the merges, these move the last clusters into the freed indices, so that most keep their index.
  Buffer<Pair> moves;
};

// Stores the squared distances from each center of `clusters` to all centers, as consecutive rows. Called
// from any thread.
using CenterDistances = std::function<void(IndexRange clusters, double* out)>;

// Selects the pairs whose merging increases the sum of squares least (Ward's criterion), leaving at least k
// clusters. One distance takes `distance_cost` cycles.
MergePlan plan_merges(std::span<const double> weights, size_t k, size_t distance_cost, SplitMix64& random,
                      const CenterDistances& compute_distances);

}  // namespace pgc::kmeans
