// Solves successively longer suffixes of the point order. The cost of a union is at least the sum of the
// costs of its parts, so the optimum of the unlabeled suffix is a lower bound for the search.
#include "methods/kmeans/exact/branch_and_bound.h"

#include <limits>
#include <numeric>

namespace pgc::kmeans {
namespace {

constexpr size_t kMaxBranchCount = 3;
constexpr size_t kMaxNodeCount = 15'000'000;

using PointValues = std::array<double, kMaxExactPoints>;

// Each point is the farthest from its predecessors, so that every subrange of the order spans the data.
std::vector<size_t> compute_farthest_first_order(const PricingProblem& problem) {
  std::vector<size_t> order(problem.get_point_count());
  std::iota(order.begin(), order.end(), 0);
  PointValues min_pair_costs;
  min_pair_costs.fill(std::numeric_limits<double>::infinity());
  for (auto next = order.begin(); next != order.end(); ++next) {
    std::iter_swap(
        next, std::ranges::max_element(next, order.end(), {}, [&](size_t a) { return min_pair_costs[a]; }));
    for (const size_t a : order)
      min_pair_costs[a] = std::min(min_pair_costs[a], problem.get_pair_cost(a, *next));
  }
  return order;
}

class BranchAndBound {
 public:
  BranchAndBound(const PricingProblem& problem, size_t k, StepLimit& step_limit)
      : problem_(problem),
        order_(compute_farthest_first_order(problem)),
        k_(k),
        step_limit_(step_limit),
        best_(k) {}

  std::optional<std::vector<Subset>> solve() {
    for (size_t first_index = order_.size(); first_index-- > 0;) {
      extend_incumbent(order_[first_index]);
      search_labels(first_index, 0, 0);
      if (node_count_ > kMaxNodeCount) return std::nullopt;
      suffix_min_[first_index] = best_cost_;
    }
    std::erase(best_, 0);
    return best_;
  }

 private:
  struct PartialCluster {
    Subset members = 0;
    double weight = 0;
    double pair_cost_sum = 0;
    double cost = 0;
  };

  void extend_incumbent(size_t point) {
    const auto compute_cost_increase = [&](Subset cluster) {
      return cluster == 0
                 ? 0
                 : problem_.compute_cost(cluster | Subset{1} << point) - problem_.compute_cost(cluster);
    };
    *std::ranges::min_element(best_, {}, compute_cost_increase) |= Subset{1} << point;
    best_cost_ = 0;
    for (const Subset cluster : best_) best_cost_ += cluster == 0 ? 0 : problem_.compute_cost(cluster);
  }

  void search_labels(size_t index, size_t used_cluster_count, double cost) {
    if (index == order_.size()) {
      best_cost_ = cost;
      for (size_t c = 0; c < k_; ++c) best_[c] = clusters_[c].members;
      return;
    }
    if (++node_count_ > kMaxNodeCount) return;
    step_limit_.add_steps(1);
    const size_t point = order_[index];
    for (size_t c = 0; c < std::min(used_cluster_count + 1, k_); ++c) {
      const PartialCluster before = clusters_[c];
      PartialCluster& after = clusters_[c];
      after.pair_cost_sum += problem_.sum_pair_costs(point, before.members);
      after.members |= Subset{1} << point;
      after.weight += problem_.get_weight(point);
      after.cost = after.pair_cost_sum / after.weight;
      const double new_cost = cost + (after.cost - before.cost);
      if (new_cost + suffix_min_[index + 1] < best_cost_)
        search_labels(index + 1, std::max(used_cluster_count, c + 1), new_cost);
      after = before;
    }
  }

  const PricingProblem& problem_;
  std::vector<size_t> order_;
  size_t k_;
  StepLimit& step_limit_;
  std::array<PartialCluster, kMaxBranchCount> clusters_{};
  std::vector<Subset> best_;
  double best_cost_ = 0;
  size_t node_count_ = 0;
  // The optimal cost of the suffix of order_ that starts at each index.
  std::array<double, kMaxExactPoints + 1> suffix_min_{};
};

}  // namespace

std::optional<std::vector<Subset>> solve_branch_and_bound(const PricingProblem& problem, size_t k,
                                                          StepLimit& step_limit) {
  return k <= kMaxBranchCount ? BranchAndBound(problem, k, step_limit).solve() : std::nullopt;
}

}  // namespace pgc::kmeans
