// Hartigan's method on candidate lists. In many dimensions distance bounds prune little, so each point
// instead keeps the few clusters that it could join, and a pass compares it with those alone.
#pragma once

#include <array>

#include "methods/kmeans/wide/running_clusters.h"
#include "preprocessing/coreset.h"

namespace pgc::kmeans {

// Copyable, so that a trial can be discarded. The points and the sample must outlive it.
class TransferSearch {
 public:
  // Starts with one cluster.
  TransferSearch(const QuantizedVectors& points, bool is_on_sphere, const WeightedIndices& sample);

  static size_t estimate_bytes(size_t sample_size, size_t cluster_count, size_t dims);

  const RunningClusters& get_clusters() const { return clusters_; }
  // Indexed like the sample.
  std::span<const uint32_t> get_labels() const { return labels_; }
  double compute_objective() const;
  // The estimated CPU cycles of all operations so far.
  size_t get_cost() const { return cost_; }

  // Replaces the sample. Each point joins the nearest cluster, and takes the next nearest as its candidates.
  void assign_sample(const WeightedIndices& sample);
  // Replaces the clusters by those of the points nearest to each of `centers`. Returns whether none is empty.
  bool assign_to_centers(const Matrix& centers);
  // Compares each point with all clusters to renew its candidates.
  void renew_candidates();
  // Runs passes until one lowers the objective by less than the fraction `tolerance`.
  void run_transfers(double tolerance, size_t max_pass_count);
  // The same, but faster, because it drops the candidates that only a later split or merge could need.
  // Returns the pass count.
  size_t finish_transfers(double tolerance, size_t max_pass_count);
  // Bisects the `trial_count` clusters of highest objective, and keeps up to `split_count` of those
  // bisections: the ones that lower it most.
  void split_clusters(size_t trial_count, size_t split_count, SplitMix64& random);
  void merge_clusters(size_t k, SplitMix64& random);

 private:
  static constexpr size_t kMaxCandidateCount = 23;
  static constexpr size_t kRenewedCandidateCount = 15;

  struct CandidateList {
    std::span<const uint32_t> get_clusters() const { return {clusters.data(), count}; }
    // Has no effect if the list is full.
    void append(uint32_t cluster) {
      if (count < kMaxCandidateCount) clusters[count++] = cluster;
    }
    // The same, unless the list contains `cluster`.
    void insert(uint32_t cluster);

    uint32_t count = 0;
    std::array<uint32_t, kMaxCandidateCount> clusters;
  };

  WeightedRow get_point(size_t i) const { return {sample_->indices[i], sample_->weights[i]}; }
  QuantizedVectors quantize_means() const;
  void select_candidates(bool reassigns, double max_cost_ratio);
  void recompute_clusters();
  // Drops the candidates that cost more than `max_cost_ratio` times the lowest cost. Returns the relative
  // gain.
  double run_transfer_pass(double max_cost_ratio);

  const WeightedIndices* sample_;
  RunningClusters clusters_;
  Buffer<uint32_t> labels_;
  // A point's own cluster is not among its candidates.
  Buffer<CandidateList> candidates_;
  // False until the candidates are first selected.
  bool has_candidates_ = false;
  // The objective of a single cluster.
  double total_objective_ = 0;
  size_t cost_ = 0;
};

}  // namespace pgc::kmeans
