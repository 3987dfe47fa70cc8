// Weighted quickselect (after Hoare, 1961). Collects the neighbors of one point to find its core distance,
// and periodically discards those beyond the current threshold.
#pragma once

#include <limits>

#include "runtime/buffer.h"
#include "runtime/random.h"

namespace pgc {

class WeightedSelector {
 public:
  void reset() {
    neighbors_.clear();
    retained_count_ = 0;
    total_weight_ = 0;
    threshold_ = std::numeric_limits<double>::infinity();
  }
  void add_neighbor(double reduced_distance, double weight) {
    neighbors_.push_back({reduced_distance, weight});
    total_weight_ += weight;
  }
  size_t size() const { return neighbors_.size(); }
  // True if the number of discardable neighbors amortizes a call of select_threshold().
  bool requires_pruning(double min_weight) const {
    return total_weight_ > 2 * min_weight && neighbors_.size() > retained_count_ + retained_count_ / 2;
  }

  // The minimum reduced distance within which the neighbors added so far have a total weight of `min_weight`.
  // Expected linear time.
  double select_threshold(double min_weight) {
    if (neighbors_.size() == retained_count_) return threshold_;
    retained_count_ = neighbors_.size();
    SplitMix64 random(retained_count_);
    double weight_below = 0;
    for (IndexRange remaining{0, retained_count_}; remaining.size() > 0;) {
      const double pivot =
          neighbors_[remaining.begin + ((random.next_uint64() >> 32) * remaining.size() >> 32)]
              .reduced_distance;
      PartitionResult prefix =
          partition_range(remaining, [=](double reduced_distance) { return reduced_distance < pivot; });
      const bool is_pivot_min = prefix.end == remaining.begin;
      if (is_pivot_min)
        prefix =
            partition_range(remaining, [=](double reduced_distance) { return reduced_distance == pivot; });
      if (weight_below + prefix.weight < min_weight) {
        weight_below += prefix.weight;
        remaining.begin = prefix.end;
        // Summed in a different order, a total that reached `min_weight` can be lower by a rounding error.
        if (remaining.size() > 0 || remaining.end == retained_count_) continue;
      } else if (!is_pivot_min) {
        remaining.end = prefix.end;
        continue;
      }
      neighbors_.resize(retained_count_ = prefix.end);
      return threshold_ = pivot;
    }
    return threshold_;
  }

 private:
  struct WeightedDistance {
    double reduced_distance;
    double weight;
  };
  struct PartitionResult {
    size_t end;
    double weight;
  };

  // Moves the elements that satisfy `predicate` to the front. Branchless, because a branch would be
  // mispredicted half of the time.
  template <class Predicate>
  PartitionResult partition_range(IndexRange range, const Predicate& predicate) {
    PartitionResult prefix{range.begin, 0};
    for_each_block(range, 4, [&, neighbors = neighbors_.data()](IndexRange block) {
      size_t end = prefix.end;
      for (size_t i = block.begin; i < block.end; ++i) {
        const WeightedDistance item = neighbors[i];
        neighbors[i] = neighbors[end];
        neighbors[end] = item;
        end += predicate(item.reduced_distance) ? 1 : 0;
      }
      for (; prefix.end < end; ++prefix.end) prefix.weight += neighbors[prefix.end].weight;
    });
    return prefix;
  }

  Buffer<WeightedDistance> neighbors_;
  size_t retained_count_ = 0;
  double total_weight_ = 0;  // Includes discarded neighbors.
  double threshold_ = std::numeric_limits<double>::infinity();
};

}  // namespace pgc
