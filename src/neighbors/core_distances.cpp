#include "neighbors/core_distances.h"

#include <cmath>

#include "neighbors/precomputed_neighbors.h"
#include "neighbors/weighted_selection.h"

namespace pgc {
namespace {

using kd::kLeafSize;
using kd::LaneMask;

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

constexpr double kNotComputed = -1;

Buffer<double> compute_precomputed_core_distances(InputView points, double min_weight) {
  const PrecomputedNeighbors neighbors(points.get_precomputed());
  Buffer<double> core_distances(points.size());
  neighbors.for_each_point([&](size_t point) {
    WeightedSelector selector;
    selector.add_neighbor(0, points.weights[point]);
    neighbors.for_each_neighbor(point, [&](size_t other, double reduced_distance) {
      selector.add_neighbor(reduced_distance, points.weights[other]);
    });
    core_distances[point] = selector.select_threshold(get_weight_threshold(min_weight));
  });
  return core_distances;
}

double sum_weights(const Buffer<double>& weights) {
  return parallel_sum(weights.size(), 1, [&](size_t i) { return weights[i]; });
}

// Nearly all core distances come from top-k lists of fixed length. The others use WeightedSelector.
class KnnSearch {
 public:
  // `is_selected` is indexed by point; if it is empty, all points are selected.
  KnnSearch(const KdTree& tree, const Buffer<double>& weights, double min_weight,
            const Buffer<bool>& is_selected = {})
      : tree_(tree), weight_threshold_(get_weight_threshold(min_weight)) {
    if (!is_selected.empty()) is_selected_ = tree.to_tree_order(is_selected);
    if (min_weight == 0) return;
    const double total_weight = sum_weights(weights);
    result_.core_distances.assign(tree.size(), total_weight >= weight_threshold_ ? kNotComputed : kUnbounded);
    if (result_.core_distances[0] != kNotComputed) return;
    weights_ = tree.to_tree_order(weights);
    expected_neighbor_count_ =
        static_cast<size_t>(std::ceil(min_weight / total_weight * static_cast<double>(tree.size())));
  }

  KnnResult run_search(bool store_lists, kd::ProgressRange progress) && {
    result_.lists.resize(store_lists ? tree_.size() : 0);
    const bool is_top_k_sufficient = expected_neighbor_count_ <= kd::TopKLists::kMaxLength;
    const double split_fraction =
        progress.start_fraction +
        (is_top_k_sufficient ? 0.9 : 0.1) * (progress.end_fraction - progress.start_fraction);
    if (store_lists || is_top_k_sufficient) {
      const size_t length = std::max(kd::TopKLists::kMinLength,
                                     is_top_k_sufficient ? std::bit_ceil(expected_neighbor_count_) : 0);
      kd::for_each_batch(
          tree_, {progress.phase, progress.start_fraction, split_fraction},
          [&](size_t tree_index) { return is_point_selected(tree_index) ? kUnbounded : kd::kFinishedRadius; },
          [&](kd::QueryBatch& batch) { search_top_k(batch, length); });
    }
    if (!result_.core_distances.empty()) {
      kd::for_each_chunk(
          tree_, {progress.phase, split_fraction, progress.end_fraction},
          [&](IndexRange tree_indices, kd::QueryBatch& batch) { search_by_selection(tree_indices, batch); });
    }
    return std::move(result_);
  }

 private:
  bool is_point_selected(size_t tree_index) const { return is_selected_.empty() || is_selected_[tree_index]; }

  void search_top_k(kd::QueryBatch& batch, size_t length) {
    kd::TopKLists lists;
    lists.length = length;
    std::fill_n(lists.reduced_distances.data(), kLeafSize * length, kUnbounded);
    std::fill_n(lists.tree_indices.data(), kLeafSize * length, 0);
    // The radius shrinks to the distance of this many neighbors, so only they are guaranteed to be the
    // nearest.
    const size_t exact_count = std::clamp(expected_neighbor_count_, NeighborList::kLength, length);
    batch.visit_all_leaves([&](size_t leaf, LaneMask active_queries) {
      const LaneMask matched_queries = batch.scan_leaf(leaf, active_queries);
      if (matched_queries == 0) return;
      tree_.get_kernels().update_top_k(batch.get_matches(), matched_queries, leaf * kLeafSize, lists);
      kd::for_each_lane(matched_queries, [&](size_t q) {
        batch.get_radius(q) = kd::get_exclusive_radius(lists.reduced_distances[q * length + exact_count - 1]);
      });
    });

    for (size_t q = 0; q < batch.size(); ++q) {
      const double* reduced_distances = &lists.reduced_distances[q * length];
      const double* tree_indices = &lists.tree_indices[q * length];
      if (!result_.lists.empty()) {
        NeighborList& neighbor_list = result_.lists[batch.get_tree_index(q)];
        std::copy_n(reduced_distances, NeighborList::kLength, neighbor_list.reduced_distances.data());
        for (size_t i = 0; i < NeighborList::kLength; ++i)
          neighbor_list.tree_indices[i] = static_cast<uint32_t>(tree_indices[i]);
      }
      double sum = 0;
      for (size_t i = 0; !weights_.empty() && i < exact_count && sum < weight_threshold_; ++i) {
        sum += weights_[static_cast<uint32_t>(tree_indices[i])];
        if (sum >= weight_threshold_) result_.core_distances[batch.get_tree_index(q)] = reduced_distances[i];
      }
    }
  }

  void search_by_selection(IndexRange tree_indices, kd::QueryBatch& batch) {
    std::array<WeightedSelector, kLeafSize> selectors;
    InterruptPoller poller;
    const auto select_threshold = [&](WeightedSelector& selector) {
      poller.add_cost(16 * selector.size());
      return selector.select_threshold(weight_threshold_);
    };
    const auto get_initial_radius = [&](size_t tree_index) {
      return result_.core_distances[tree_index] == kNotComputed && is_point_selected(tree_index)
                 ? kUnbounded
                 : kd::kFinishedRadius;
    };
    // Returns the queries whose neighbors within `radius` total less than weight_threshold_.
    const auto search_radius = [&](LaneMask queries, double radius) {
      for (size_t q = 0; q < batch.size(); ++q) {
        selectors[q].reset();
        batch.get_radius(q) = (queries & kd::get_lane_bit(q)) != 0 ? radius : kd::kFinishedRadius;
      }
      batch.visit_all_leaves([&](size_t leaf, LaneMask active_queries) {
        kd::for_each_lane(batch.scan_leaf(leaf, active_queries), [&](size_t q) {
          kd::for_each_lane(batch.get_matches().masks[q], [&](size_t lane) {
            selectors[q].add_neighbor(batch.get_matches().reduced_distances[q][lane],
                                      weights_[leaf * kLeafSize + lane]);
          });
          if (selectors[q].requires_pruning(weight_threshold_))
            batch.get_radius(q) = kd::get_exclusive_radius(select_threshold(selectors[q]));
        });
      });
      LaneMask incomplete_queries = 0;
      kd::for_each_lane(queries, [&](size_t q) {
        result_.core_distances[batch.get_tree_index(q)] = select_threshold(selectors[q]);
        incomplete_queries |= LaneMask{std::isinf(result_.core_distances[batch.get_tree_index(q)])} << q;
      });
      return incomplete_queries;
    };
    // Consecutive batches are spatially close, so the core distances of one estimate the radius of the next.
    double radius_estimate = kUnbounded;
    batch.for_each_full_batch(tree_indices, get_initial_radius, [&] {
      if (const LaneMask incomplete_queries = search_radius(batch.get_all_queries(), radius_estimate);
          incomplete_queries != 0)
        search_radius(incomplete_queries, kUnbounded);
      radius_estimate = 0;
      for (size_t q = 0; q < batch.size(); ++q)
        radius_estimate = std::max(radius_estimate, 1.125 * result_.core_distances[batch.get_tree_index(q)]);
    });
  }

  const KdTree& tree_;
  double weight_threshold_;
  // Indexed by tree index. Empty unless core distances are computed.
  Buffer<double> weights_;
  Buffer<bool> is_selected_;
  // The number of points of mean weight that total `min_weight`.
  size_t expected_neighbor_count_ = 0;
  KnnResult result_;
};

}  // namespace

bool has_total_weight(const Buffer<double>& weights, double weight) {
  return sum_weights(weights) >= get_weight_threshold(weight);
}

Buffer<double> compute_core_distances(InputView points, double min_weight, const Buffer<bool>& is_selected) {
  ProgressPhase phase("computing core distances");
  if (points.is_precomputed()) return compute_precomputed_core_distances(points, min_weight);
  const KdTree tree(points.get_dense());
  return tree.to_input_order(
      KnnSearch(tree, points.weights, min_weight, is_selected).run_search(false, {phase}).core_distances);
}

KnnResult find_nearest_neighbors(const KdTree& tree, const Buffer<double>& weights, double min_weight,
                                 kd::ProgressRange progress) {
  return KnnSearch(tree, weights, min_weight).run_search(true, progress);
}

}  // namespace pgc
