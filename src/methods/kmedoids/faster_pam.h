// FasterPAM (Schubert and Rousseeuw, 2021, arXiv 2008.05171): swaps medoids with other points. One pass over
// the points evaluates a candidate against all k medoids. Distances are computed on demand, not stored.
// Parameters: the candidates, tolerance and max_swap_count.
#pragma once

#include "methods/kmedoids/kmedoids_state.h"

namespace pgc::kmedoids {

class FasterPam {
 public:
  FasterPam(InputView points, Input medoids);

  static size_t estimate_bytes(size_t point_count, size_t dims) {
    return point_count * (dims + 9) * sizeof(double);
  }

  const Input& get_medoids() const { return medoids_; }
  double get_objective() const { return objective_; }
  // Returns the `neighbor_count` points of every cluster that are nearest to its medoid, nearest first. With
  // `include_distant`, a cluster whose nearest points are very close to the medoid also contributes points at
  // geometrically increasing distance ranks.
  Buffer<uint32_t> select_candidates(size_t neighbor_count, bool include_distant) const;

  // Cycles through `candidates` and applies the swaps that lower the objective by more than the fraction
  // `tolerance`. Returns true after a full cycle without a swap, or false if the total swap count would
  // exceed `max_swap_count`.
  bool run_swaps(std::span<const uint32_t> candidates, double tolerance, size_t max_swap_count);
  size_t get_swap_count() const { return swap_count_; }

 private:
  struct Swap {
    double change = 0;
    uint32_t medoid = 0;
    uint32_t candidate = 0;
  };
  // A column-major block of points of one cluster, for the SIMD kernels.
  struct ClusterBlock {
    uint32_t cluster;
    uint32_t point_count;
    size_t first_slot;
  };

  Swap find_best_swap(std::span<const uint32_t> candidates) const;
  void apply_swap(const Swap& swap);
  void build_blocks();

  InputView points_;
  Input medoids_;
  Buffer<NearestMedoids> nearest_;
  double objective_ = 0;
  size_t swap_count_ = 0;
  // Per block, storage_ has the points, and values_ has rows for the two nearest distances and the weights.
  Buffer<ClusterBlock> blocks_;
  InputBlockStorage storage_;
  Buffer<double> values_;
};

}  // namespace pgc::kmedoids
