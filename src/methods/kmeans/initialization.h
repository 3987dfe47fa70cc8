// Selection of initial centers: weighted random sampling and greedy k-means++ (Arthur and Vassilvitskii,
// 2007). Parameters: k and the random generator.
#pragma once

#include "methods/kmeans/partition.h"
#include "runtime/random.h"

namespace pgc::kmeans {

// Samples k points without replacement, with probability proportional to weight.
Matrix sample_random_centers(const Points& points, size_t k, SplitMix64& random);

// Greedy k-means++: for each center, samples candidate_count_ points in proportion to their weighted cost
// under the current centers, and selects the one that minimizes the objective.
class KMeansPlusPlus {
 public:
  KMeansPlusPlus(const AssignmentBackend& backend, size_t k);

  static size_t estimate_bytes(size_t point_count) {
    return round_up_to_tiles(point_count) * 11 * sizeof(float);
  }

  Matrix select_centers(size_t k, SplitMix64& random);
  // Returns the centers of `partition` and `extra_count` new ones. Call it immediately after
  // partition.compute_objective().
  Matrix add_centers(const Partition& partition, size_t extra_count, SplitMix64& random);

 private:
  void compute_cumulative_costs();
  void add_center(Matrix& centers, SplitMix64& random);
  uint32_t sample_candidate(SplitMix64& random) const;

  const AssignmentBackend& backend_;
  size_t candidate_count_;
  Buffer<float> weights_;
  // The approximate cost of each point, and the cumulative weighted cost by tile.
  Buffer<float> costs_;
  Buffer<double> cumulative_tile_costs_;
  // The values of costs_ and cumulative_tile_costs_ that would result from selecting each candidate.
  Buffer<float> candidate_costs_;
  Matrix candidate_totals_;
};

}  // namespace pgc::kmeans
