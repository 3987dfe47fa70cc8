#include "methods/kmeans/exact/pricing_problem.h"

#include <bit>
#include <cmath>

#include "distance/euclidean.h"
#include "runtime/error.h"

namespace pgc::kmeans {
namespace {

constexpr size_t kMaxStepCount = 300'000'000;

template <class Body>
void for_each_member(Subset subset, const Body& body) {
  for (; subset != 0; subset &= subset - 1) body(static_cast<size_t>(std::countr_zero(subset)));
}

}  // namespace

void StepLimit::add_steps(size_t step_count) {
  poller_.add_cost(64 * step_count);
  step_count_ += step_count;
  if (step_count_ <= kMaxStepCount) return;
  throw Error(
      ErrorCode::limit_exceeded,
      concat("algorithm 'exact' could not prove optimality within the limit of ", kMaxStepCount, " steps"),
      "Use fewer rows, or the default algorithm.");
}

PricingProblem::PricingProblem(const Points& points, double cost_unit, StepLimit& step_limit)
    : point_count_(points.size()), step_limit_(step_limit) {
  const double max_weight = std::ranges::max(points.weights);
  for (size_t a = 0; a < point_count_; ++a) {
    weights_[a] = points.weights[a] / max_weight;
    for (size_t b = 0; b < point_count_; ++b) {
      pair_costs_[a][b] =
          std::min(1e280, weights_[a] * points.weights[b] *
                              compute_squared_distance(points[a], points[b], points.dims()) / cost_unit);
    }
  }
}

double PricingProblem::sum_pair_costs(size_t a, Subset subset) const {
  double sum = 0;
  for_each_member(subset, [&](size_t b) { sum += pair_costs_[a][b]; });
  return sum;
}

double PricingProblem::compute_cost(Subset subset) const {
  double weight = 0;
  double pair_cost_sum = 0;
  for_each_member(subset, [&](size_t a) {
    weight += weights_[a];
    pair_cost_sum += sum_pair_costs(a, subset >> a << a);
  });
  return pair_cost_sum / weight;
}

double PricingProblem::compute_reduced_cost(Subset subset, const Duals& duals) const {
  double reduced_cost = compute_cost(subset) - duals[point_count_];
  for_each_member(subset, [&](size_t a) { reduced_cost -= duals[a]; });
  return reduced_cost;
}

Subset PricingProblem::improve_subset(Subset subset, const Duals& duals) const {
  for (size_t iteration = 0; iteration < 2 * point_count_; ++iteration) {
    PointValues pair_cost_sums{};
    double weight = 0;
    double pair_cost_sum = 0;
    for_each_member(subset, [&](size_t a) {
      weight += weights_[a];
      pair_cost_sum += pair_cost_sums[a];
      for (size_t b = 0; b < point_count_; ++b) pair_cost_sums[b] += pair_costs_[a][b];
    });
    Subset best_bit = 0;
    double best_change = -1e-12;
    for (size_t a = 0; a < point_count_; ++a) {
      const Subset bit = Subset{1} << a;
      const double sign = (subset & bit) != 0 ? -1 : 1;
      const double change = (pair_cost_sum + sign * pair_cost_sums[a]) / (weight + sign * weights_[a]) -
                            pair_cost_sum / weight - sign * duals[a];
      if (subset == bit || !(change < best_change)) continue;
      best_change = change;
      best_bit = bit;
    }
    step_limit_.add_steps(8);
    if (best_bit == 0) break;
    subset ^= best_bit;
  }
  return subset;
}

// Multiplied by the subset's weight, "reduced cost < threshold" states that a quadratic form in the
// membership variables is negative. Subsets are enumerated by first member in descending order, so the
// minimum over the remaining points is always known and bounds the search (Russian doll search).
class PricingProblem::Enumeration {
 public:
  Enumeration(const PricingProblem& problem, double threshold, const Duals& duals,
              const std::function<bool(Subset)>& visit)
      : point_count_(problem.point_count_), step_limit_(problem.step_limit_), visit_(visit) {
    const PointValues& weights = problem.weights_;
    for (size_t a = 0; a < point_count_; ++a) {
      linear_terms_[a] = -weights[a] * (duals[a] + duals[point_count_] + threshold);
      for (size_t b = 0; b < point_count_; ++b)
        quadratic_terms_[a][b] = problem.pair_costs_[a][b] - weights[a] * duals[b] - weights[b] * duals[a];
    }
  }

  void visit_subsets() {
    for (size_t first = point_count_; first-- > 0 && is_running_;) {
      extend_subset(Subset{1} << first, first, linear_terms_[first], PointValues{});
      suffix_min_[first] = min_value_;
    }
  }

 private:
  // `last` is the newest member of `subset`. `previous_cross_terms` contains, for each later point, the sum
  // of its quadratic terms with the members before `last`.
  void extend_subset(Subset subset, size_t last, double value, const PointValues& previous_cross_terms) {
    step_limit_.add_steps(1);
    if (value < 0) {
      min_value_ = std::min(min_value_, value);
      is_running_ = visit_(subset);
    }
    PointValues cross_terms;
    PointValues negative_suffix_sums;
    double negative_sum = 0;
    for (size_t b = point_count_; b-- > last + 1;) {
      cross_terms[b] = previous_cross_terms[b] + quadratic_terms_[last][b];
      // Branch-free min(cross_terms[b], 0).
      negative_suffix_sums[b] = negative_sum += (cross_terms[b] - std::abs(cross_terms[b])) / 2;
    }
    for (size_t next = last + 1; next < point_count_ && is_running_; ++next) {
      if (value + negative_suffix_sums[next] + suffix_min_[next] >= 0) break;
      extend_subset(subset | Subset{1} << next, next, value + cross_terms[next] + linear_terms_[next],
                    cross_terms);
    }
  }

  size_t point_count_;
  StepLimit& step_limit_;
  const std::function<bool(Subset)>& visit_;
  PointValues linear_terms_{};
  std::array<PointValues, kMaxExactPoints> quadratic_terms_{};
  PointValues suffix_min_{};
  double min_value_ = 0;
  bool is_running_ = true;
};

void PricingProblem::enumerate_columns(double threshold, const Duals& duals,
                                       const std::function<bool(Subset)>& visit) const {
  Enumeration(*this, threshold, duals, visit).visit_subsets();
}

}  // namespace pgc::kmeans
