// Optimal k-means by column generation (du Merle, Hansen, Jaumard and Mladenovic, SIAM J. Sci. Comput. 21,
// 2000). Parameters: k and an incumbent clustering.
//
// For any dual values, the cost of a clustering is the dual objective plus the reduced costs of its clusters.
// The LP relaxation yields duals for which no subset has a negative reduced cost and the dual objective is
// close to the optimum. Few subsets then have a reduced cost small enough to improve on the incumbent, so
// their combinations can be enumerated.
#include <bit>
#include <numeric>
#include <vector>

#include "methods/kmeans/cluster_sums.h"
#include "methods/kmeans/exact/branch_and_bound.h"
#include "methods/kmeans/exact/simplex.h"
#include "runtime/execution_context.h"
#include "runtime/random.h"
#include "runtime/sort.h"

namespace pgc::kmeans {
namespace {

// Tolerance for rounding errors, as a fraction of the incumbent's cost.
constexpr double kCostTolerance = 1e-10;

struct DualSolution {
  Duals duals;
  // True if no subset has a negative reduced cost.
  bool is_feasible;
};

DualSolution solve_relaxation(const PricingProblem& problem, size_t k, const std::vector<Subset>& incumbent,
                              StepLimit& step_limit) {
  RestrictedMasterLp master(problem.get_point_count(), k);
  const auto try_add_column = [&](Subset start) {
    const Subset subset = problem.improve_subset(start, master.get_duals());
    if (problem.compute_reduced_cost(subset, master.get_duals()) >= -kCostTolerance / 2) return false;
    master.pivot_in_column(subset, problem.compute_cost(subset));
    step_limit.add_steps(256);
    return true;
  };
  // Exact pricing is expensive, so it runs only when local search finds no improving column.
  std::vector<Subset> starts = incumbent;
  for (size_t point = 0; point < problem.get_point_count(); ++point) starts.push_back(Subset{1} << point);
  const Subset full_set = (Subset{1} << problem.get_point_count()) - 1;
  SplitMix64 random(0);
  for (;;) {
    bool has_pivoted = false;
    for (const Subset start : starts) has_pivoted |= try_add_column(start);
    for (const Subset start : master.get_basis()) has_pivoted |= start != 0 && try_add_column(start);
    for (size_t attempt = 0; !has_pivoted && attempt < 2000; ++attempt) {
      const Subset base_subset = attempt % 2 == 0 ? starts[random.next_below(starts.size())] : 0;
      const Subset start = (base_subset ^ (random.next_uint64() & random.next_uint64())) & full_set;
      has_pivoted = start != 0 && try_add_column(start);
    }
    if (has_pivoted) continue;
    const size_t previous_count = starts.size();
    problem.enumerate_columns(-kCostTolerance, master.get_duals(), [&](Subset column) {
      starts.push_back(column);
      return starts.size() < previous_count + 16;
    });
    if (starts.size() == previous_count ||
        std::ranges::none_of(std::span(starts).subspan(previous_count), try_add_column))
      return {master.get_duals(), starts.size() == previous_count};
  }
}

class SetPartitionSearch {
 public:
  SetPartitionSearch(const PricingProblem& problem, const DualSolution& solution, size_t k,
                     StepLimit& step_limit)
      : problem_(problem),
        duals_(solution.duals),
        is_dual_feasible_(solution.is_feasible),
        k_(k),
        step_limit_(step_limit),
        columns_by_first_point_(problem.get_point_count()) {}

  std::vector<Subset> solve(const std::vector<Subset>& incumbent) {
    best_ = incumbent;
    best_reduced_cost_ = 1 -
                         std::accumulate(duals_.begin(), duals_.begin() + problem_.get_point_count(), 0.0) -
                         static_cast<double>(k_) * duals_[problem_.get_point_count()];
    // If the duals are infeasible, lower min_reduced_cost_ to the true minimum.
    if (!is_dual_feasible_) {
      problem_.enumerate_columns(-kCostTolerance, duals_, [&](Subset column) {
        min_reduced_cost_ = std::min(min_reduced_cost_, problem_.compute_reduced_cost(column, duals_));
        return true;
      });
    }
    if (!can_improve(0, k_)) return best_;

    problem_.enumerate_columns(best_reduced_cost_ - static_cast<double>(k_ - 1) * min_reduced_cost_, duals_,
                               [&](Subset column) {
                                 step_limit_.add_steps(16);
                                 columns_by_first_point_[std::countr_zero(column)].push_back(
                                     {column, problem_.compute_reduced_cost(column, duals_)});
                                 return true;
                               });
    for (Buffer<CandidateColumn>& candidates : columns_by_first_point_)
      sort_by(candidates, 8, [](const CandidateColumn& a, const CandidateColumn& b) {
        return a.reduced_cost < b.reduced_cost;
      });
    search_covers((Subset{1} << problem_.get_point_count()) - 1, 0);
    return best_;
  }

 private:
  struct CandidateColumn {
    Subset subset;
    double reduced_cost;
  };

  bool can_improve(double reduced_cost, size_t remaining_cluster_count) const {
    return reduced_cost + static_cast<double>(remaining_cluster_count) * min_reduced_cost_ <
           best_reduced_cost_ - 2 * static_cast<double>(k_) * kCostTolerance;
  }

  void search_covers(Subset uncovered, double reduced_cost) {
    const size_t remaining_cluster_count = k_ - selected_.size();
    if (static_cast<size_t>(std::popcount(uncovered)) < remaining_cluster_count) return;
    if (remaining_cluster_count == 1) {
      step_limit_.add_steps(8);
      reduced_cost += problem_.compute_reduced_cost(uncovered, duals_);
      if (!can_improve(reduced_cost, 0)) return;
      best_reduced_cost_ = reduced_cost;
      best_ = selected_;
      best_.push_back(uncovered);
      return;
    }
    size_t tried_count = 0;
    for (const CandidateColumn& candidate : columns_by_first_point_[std::countr_zero(uncovered)]) {
      if (!can_improve(reduced_cost + candidate.reduced_cost, remaining_cluster_count - 1)) break;
      if (tried_count++ % 32 == 0) step_limit_.add_steps(1);
      if ((candidate.subset & ~uncovered) != 0) continue;
      selected_.push_back(candidate.subset);
      search_covers(uncovered ^ candidate.subset, reduced_cost + candidate.reduced_cost);
      selected_.pop_back();
    }
  }

  const PricingProblem& problem_;
  Duals duals_;
  bool is_dual_feasible_;
  size_t k_;
  StepLimit& step_limit_;
  std::vector<Buffer<CandidateColumn>> columns_by_first_point_;
  // Lower bound on the reduced cost of every subset.
  double min_reduced_cost_ = -kCostTolerance;
  std::vector<Subset> selected_;
  std::vector<Subset> best_;
  double best_reduced_cost_ = 0;
};

}  // namespace

Matrix solve_exact(const Points& points, size_t k, const Buffer<int32_t>& labels) {
  const ProgressPhase phase("proving optimality");
  std::vector<Subset> clusters(k, 0);
  for (size_t i = 0; i < points.size(); ++i) clusters[labels[i]] |= Subset{1} << i;
  std::erase(clusters, 0);

  StepLimit step_limit;
  double incumbent_cost = 0;
  const PricingProblem unscaled(points, std::ranges::max(points.weights), step_limit);
  for (const Subset cluster : clusters)
    incumbent_cost += unscaled.compute_cost(cluster) * std::ranges::max(points.weights);
  if (incumbent_cost > 0) {
    const PricingProblem problem(points, incumbent_cost, step_limit);
    const auto branch_result = solve_branch_and_bound(problem, k, step_limit);
    clusters = branch_result ? *branch_result
                             : SetPartitionSearch(problem, solve_relaxation(problem, k, clusters, step_limit),
                                                  k, step_limit)
                                   .solve(clusters);
  }

  ClusterSums sums(clusters.size(), points.dims());
  Matrix centers(clusters.size(), points.dims());
  for (size_t c = 0; c < clusters.size(); ++c) {
    for (size_t i = 0; i < points.size(); ++i) {
      if ((clusters[c] >> i & 1) != 0) sums.add_point(c, points[i], points.weights[i], points.space);
    }
    sums.compute_mean(c, centers[c]);
  }
  return centers;
}

}  // namespace pgc::kmeans
