// The categorical part of centroids, as sparse vectors of level frequencies. Only levels that occur in a
// cluster are stored, so memory is not proportional to cluster count times level count.
#pragma once

#include <span>

#include "methods/hierarchy/agglomerative/level_buckets.h"

namespace pgc::hierarchy {

class LevelFrequencies {
 public:
  static size_t estimate_bytes(const Points& points);

  // Creates one cluster per point.
  explicit LevelFrequencies(const Points& points);

  size_t sketch_dims() const { return buckets_.bucket_count(); }
  // The contribution of the categories to the squared distance between centroids `a` and `b`.
  double compute_squared_distance(size_t a, size_t b) const;
  // Writes sketch_dims() coordinates to `out` with `stride`. The distance between two sketches is a lower
  // bound on that between their centroids.
  void compute_sketch(size_t cluster, double* out, size_t stride) const;
  // Writes the most frequent level of each category to `out`.
  void compute_modes(size_t cluster, double* out) const;

  // Sets target += coefficient * (source - target) and clears `source`.
  void merge(size_t target, size_t source, double coefficient);
  // Cluster old_indices[i] becomes cluster i.
  void renumber_clusters(std::span<const uint32_t> old_indices);

 private:
  struct LevelFrequency {
    size_t level;  // In the numbering of LevelBuckets.
    double value;  // Scaled like a one-hot coordinate.
  };
  // The range of one cluster in `frequencies_`.
  struct FrequencyList : IndexRange {
    double squared_norm = 0;
  };

  FrequencyList make_list(IndexRange range) const;
  std::span<const LevelFrequency> get_frequencies(size_t cluster) const {
    return {frequencies_.data() + lists_[cluster].begin, lists_[cluster].size()};
  }
  // Calls body(level, value of a, value of b) for each level of either cluster, in ascending order.
  template <class Body>
  void for_each_level(size_t a, size_t b, const Body& body) const;
  void compact_lists();

  LevelBuckets buckets_;
  size_t category_count_;
  // Indexed by cluster. A merge appends its list to `frequencies_`.
  Buffer<FrequencyList> lists_;
  Buffer<LevelFrequency> frequencies_;
};

}  // namespace pgc::hierarchy
