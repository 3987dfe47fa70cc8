#include "methods/kmeans/constrained/size_constrained.h"

#include <cmath>

#include "methods/kmeans/constrained/balanced_bisection.h"
#include "methods/kmeans/constrained/boundary_search.h"
#include "methods/kmeans/constrained/priced_partition.h"
#include "methods/kmeans/initialization.h"
#include "preprocessing/coreset.h"

namespace pgc::kmeans {
namespace {

// With many clusters, moving much of the weight from the unconstrained `centers` takes long paths, and ends
// in a poor local minimum.
bool is_far_from_feasible(const Points& points, const SizeBounds& bounds, const Matrix& centers) {
  constexpr size_t kMinClusterCount = 100;
  const size_t k = centers.row_count();
  return k >= kMinClusterCount &&
         PricedLabeling(points, {centers, Buffer<double>(k, 0.0)}, bounds).violation >
             0.25 * WeightSummary(points.weights).total;
}

// The best of several trials: from the unconstrained `centers`, from a balanced partition, and from random
// points.
PricedCenters select_best_start(const Points& points, const SizeBounds& bounds, const Matrix& centers,
                                SplitMix64& random) {
  constexpr LloydOptions kStartOptions{
      .max_iterations = 24, .tolerance = 3e-4, .is_trial = true, .use_over_relaxation = true};
  const size_t k = centers.row_count();
  if (is_far_from_feasible(points, bounds, centers))
    return {compute_balanced_centers(points, k), Buffer<double>(k, 0.0)};
  const size_t trial_count =
      std::clamp<size_t>((size_t{1} << 22) / (points.size() * (64 + k * points.dims() / 4)), 2, 8);
  const uint64_t seed = random.next_uint64();
  const auto make_start = [&](size_t trial) {
    if (trial == 0) return centers;
    SplitMix64 trial_random(seed + trial);
    return trial == 1 ? compute_balanced_centers(points, k) : sample_random_centers(points, k, trial_random);
  };
  std::vector<PricedCenters> results(trial_count);
  Buffer<double> objectives(trial_count);
  run_parallel_tasks(trial_count, [&](size_t trial) {
    PricedPartition partition(points, {make_start(trial), Buffer<double>(k, 0.0)}, bounds);
    objectives[trial] = run_lloyd(partition, kStartOptions).objective;
    results[trial] = {partition.get_centers(), partition.get_prices()};
  });
  return std::move(results[std::ranges::min_element(objectives) - objectives.begin()]);
}

// Solves the problem on nested samples, so that each solution leaves few points to move in the next.
PricedCenters estimate_solution(const Points& points, double total_weight, const SizeBounds& bounds,
                                const Matrix& centers, SizeSearch search, SplitMix64& random) {
  const size_t min_sample_size = std::max<size_t>(4096, 64 * centers.row_count());
  if (points.size() <= 2 * min_sample_size) {
    return search == SizeSearch::multi_start
               ? select_best_start(points, bounds, centers, random)
               : PricedCenters{centers, Buffer<double>(centers.row_count(), 0.0)};
  }
  Points sample = sample_coreset(points, std::max(min_sample_size, points.size() / 6), random);
  const double weight_factor = total_weight / WeightSummary(sample.weights).total;
  parallel_for(sample.size(), 1, [&](size_t i) { sample.weights[i] *= weight_factor; });
  PricedPartition partition(sample, estimate_solution(sample, total_weight, bounds, centers, search, random),
                            bounds);
  if (search != SizeSearch::none) {
    // A smaller gain is within the sampling error.
    run_lloyd(partition, {.max_iterations = 60,
                          .tolerance = 0.02 * static_cast<double>(centers.row_count()) /
                                       static_cast<double>(sample.size()),
                          .is_trial = true,
                          .use_over_relaxation = true});
  }
  return {partition.get_centers(), partition.get_prices()};
}

// Converts the solution of the relaxation to one that assigns whole points.
class SolutionRounder {
 public:
  SolutionRounder(PricedPartition& partition, const WeightSummary& summary, const SizeBounds& bounds,
                  double objective, SplitMix64& random)
      : partition_(partition),
        points_(partition.get_points()),
        summary_(summary),
        bounds_(bounds),
        mean_cost_(std::max(0.0, objective) / summary.total),
        mean_size_(summary.total / static_cast<double>(partition.get_prices().size())),
        random_(random) {}

  PricedLabeling round_solution() {
    constexpr size_t kMaxAttemptCount = 8;
    PricedLabeling best = label_points();
    for (size_t attempt = 0; attempt < kMaxAttemptCount && best.violation > 0; ++attempt) {
      // The means of the whole points draw a heavy point into the cluster that has most of it.
      const bool moves_centers = has_heavy_fraction();
      if (!tighten_bounds() && !moves_centers) break;
      partition_.move_centers(moves_centers ? partition_.Partition::compute_optimal_centers()
                                            : Matrix(partition_.get_centers()));
      if (PricedLabeling labeling = label_points(); labeling.violation < best.violation)
        best = std::move(labeling);
    }
    return search_boundaries(points_, bounds_, std::move(best), random_);
  }

 private:
  PricedLabeling label_points() {
    PricedCenters model{partition_.get_centers(), partition_.get_prices()};
    if (!separate_boundary_points(points_, partition_.get_labels(), mean_cost_, model)) {
      partition_.move_centers(perturb_centers());
      model = {partition_.get_centers(), partition_.get_prices()};
      separate_boundary_points(points_, partition_.get_labels(), mean_cost_, model);
    }
    return {points_, std::move(model), bounds_};
  }

  // On a lattice, many points are on one boundary. A random displacement of the centers orders them.
  Matrix perturb_centers() {
    constexpr double kRelativeDisplacement = 1e-5;
    Matrix centers = partition_.get_centers();
    const size_t dims = centers.column_count();
    const double scale = kRelativeDisplacement * std::sqrt(mean_cost_ / static_cast<double>(dims));
    for_each_index({0, centers.row_count()}, 16 * dims, [&](size_t c) {
      for (double& value : centers.get_row(c)) value += scale * (random_.next_uniform() - 0.5);
    });
    return centers;
  }

  bool has_heavy_fraction() const {
    return std::ranges::any_of(partition_.get_fractions(), [&](const PointFraction& fraction) {
      return points_.weights[fraction.point_index] > 0.1 * mean_size_;
    });
  }

  // Narrows the bounds of each cluster that whole points take outside `bounds_`, up to the mean size.
  // Returns false if none can be narrowed.
  bool tighten_bounds() {
    const double max_lower = summary_.are_integers ? std::floor(mean_size_) : mean_size_;
    const double min_upper = summary_.are_integers ? std::ceil(mean_size_) : mean_size_;
    bool is_changed = false;
    for (size_t c = 0; c < partition_.get_bounds().size(); ++c) {
      const double size = partition_.get_sums().get_weight(c);
      if (bounds_.compute_violation(size) == 0) continue;
      SizeBounds& current = partition_.get_bounds()[c];
      const SizeBounds former = current;
      // The next solution may round as far from its bound as this one.
      if (size > bounds_.upper) {
        current.upper = std::max(min_upper, bounds_.upper - 2 * (size - former.upper));
      } else {
        current.lower = std::min(max_lower, bounds_.lower + 2 * (former.lower - size));
      }
      is_changed = is_changed || current.lower != former.lower || current.upper != former.upper;
    }
    return is_changed;
  }

  PricedPartition& partition_;
  const Points& points_;
  const WeightSummary& summary_;
  const SizeBounds& bounds_;
  double mean_cost_;
  double mean_size_;
  SplitMix64& random_;
};

}  // namespace

SizeConstrainedFit fit_size_constrained(const Points& points, const WeightSummary& summary,
                                        const SizeBounds& bounds, const Matrix& centers, SizeSearch search,
                                        const LloydOptions& options, SplitMix64& random) {
  PricedPartition partition(points, estimate_solution(points, summary.total, bounds, centers, search, random),
                            bounds);
  const LloydResult lloyd = run_lloyd(partition, options);
  return {SolutionRounder(partition, summary, bounds, lloyd.objective, random).round_solution(), lloyd};
}

}  // namespace pgc::kmeans
