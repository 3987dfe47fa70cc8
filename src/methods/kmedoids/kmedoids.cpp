// cluster.kmedoids: k-medoids by FasterPAM (Schubert and Rousseeuw, 2021), initialized on samples as in CLARA
// (Kaufman and Rousseeuw, 1990). Parameters: k, start, seed, restarts, max_iterations (the maximum swap
// count) and tolerance.
#include <numeric>

#include "methods/kmedoids/faster_pam.h"
#include "methods/registry.h"
#include "preprocessing/coreset.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::kmedoids {
namespace {

// The largest point count for which all pairs are evaluated. A larger input is searched on samples.
size_t get_search_sample_size(size_t k) { return std::max<size_t>(1500, 25 * k); }
constexpr size_t kSearchCount = 6;
constexpr size_t kNoLimit = std::numeric_limits<size_t>::max();

Buffer<uint32_t> make_all_indices(InputView points) {
  Buffer<uint32_t> indices(points.size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

// Samples each medoid in proportion to its weighted distance from the previous ones. Returns fewer than k if
// all remaining distances are 0.
Input sample_initial_medoids(InputView points, size_t k, SplitMix64& random) {
  Input medoids = Input::make_empty(points);
  Buffer<double> min_distances(points.size(), std::numeric_limits<double>::infinity());
  Buffer<double> cumulative_costs(points.size());
  while (medoids.size() < k) {
    check_for_interrupts();
    double total = 0;
    for_each_index({0, points.size()}, 4, [&](size_t i) {
      cumulative_costs[i] = total += points.weights[i] * (medoids.size() == 0 ? 1 : min_distances[i]);
    });
    if (total == 0) break;
    const size_t sampled_index =
        std::ranges::upper_bound(cumulative_costs.begin(), cumulative_costs.end() - 1,
                                 random.next_uniform() * total) -
        cumulative_costs.begin();
    medoids.add_point(points, sampled_index, 1);
    parallel_for(points.size(), 32 + 8 * estimate_distance_cost(points), [&](size_t i) {
      min_distances[i] =
          std::min(min_distances[i],
                   points.space.to_distance(points.compute_reduced_distance(i, points, sampled_index)));
    });
  }
  return medoids;
}

// Maps each row of `start`, which has arbitrary coordinates, to the nearest point not yet selected.
Input find_nearest_points(const Points& points, const Matrix& start) {
  Input medoids = Input::make_empty(points);
  Buffer<double> reduced_distances(points.size());
  Buffer<bool> is_selected(points.size(), false);
  for (size_t m = 0; m < std::min(start.row_count(), points.size()); ++m) {
    check_for_interrupts();
    parallel_for(points.size(), 32 + 8 * estimate_distance_cost(points), [&](size_t i) {
      reduced_distances[i] = is_selected[i] ? std::numeric_limits<double>::infinity()
                                            : points.space.compute_reduced_distance(points[i], start[m]);
    });
    const size_t nearest_index = std::ranges::min_element(reduced_distances) - reduced_distances.begin();
    is_selected[nearest_index] = true;
    medoids.add_point(points, nearest_index, 1);
  }
  return medoids;
}

Input sample_if_large(InputView points, size_t sample_size, SplitMix64& random) {
  return points.size() <= sample_size + sample_size / 2 ? Input::make_copy(points)
                                                        : sample_coreset(points, sample_size, random);
}

// Uses all points as candidates if `max_pair_count` allows it. Otherwise uses the neighbors of the medoids,
// which yield nearly all gains, until convergence. Returns false if `max_swap_count` stops it.
bool refine_medoids(FasterPam& pam, InputView points, size_t max_pair_count, double tolerance,
                    size_t max_swap_count) {
  const size_t neighbor_count =
      std::max<size_t>(16, max_pair_count / points.size() / pam.get_medoids().size());
  if (neighbor_count * pam.get_medoids().size() >= points.size())
    return pam.run_swaps(make_all_indices(points), tolerance, max_swap_count);
  // With many points in low dimensions, swaps between nearest neighbors converge slowly, so later rounds
  // include distant candidates.
  for (size_t round = 0, previous_swap_count = kNoLimit;
       std::exchange(previous_swap_count, pam.get_swap_count()) != pam.get_swap_count(); ++round) {
    if (!pam.run_swaps(pam.select_candidates(neighbor_count, round > 0), tolerance, max_swap_count))
      return false;
  }
  return true;
}

// Returns the best result of kSearchCount searches, evaluated on a sample 10 times the size of theirs.
Input search_medoids(InputView points, size_t k, SplitMix64& random) {
  const Input evaluation_sample = sample_if_large(points, 10 * get_search_sample_size(k), random);
  Input best_medoids;
  double min_objective = std::numeric_limits<double>::infinity();
  for (size_t round = 0; round < kSearchCount && min_objective > 0; ++round) {
    const Input sample = sample_if_large(evaluation_sample, get_search_sample_size(k), random);
    Input medoids = sample_initial_medoids(sample, k, random);
    // A sample may contain fewer distinct points than the input.
    if (medoids.size() < k) return sample_initial_medoids(points, k, random);
    FasterPam sample_pam(sample, std::move(medoids));
    sample_pam.run_swaps(make_all_indices(sample), 1e-4 / static_cast<double>(k), kNoLimit);
    FasterPam evaluation_pam(evaluation_sample, sample_pam.get_medoids());
    if (evaluation_sample.size() > sample.size())
      refine_medoids(evaluation_pam, evaluation_sample, 4'000'000, 1e-4 / static_cast<double>(k), kNoLimit);
    if (evaluation_pam.get_objective() >= min_objective) continue;
    min_objective = evaluation_pam.get_objective();
    best_medoids = evaluation_pam.get_medoids();
  }
  // Each swap requires a pass over the points, so most swaps run on a sample of intermediate size.
  if (points.size() < 20 * evaluation_sample.size()) return best_medoids;
  const Input intermediate_sample = sample_coreset(points, 8 * evaluation_sample.size(), random);
  FasterPam intermediate_pam(intermediate_sample, std::move(best_medoids));
  refine_medoids(intermediate_pam, intermediate_sample, 8'000'000, 1e-5 / static_cast<double>(k), kNoLimit);
  return intermediate_pam.get_medoids();
}

class KMedoids : public Method {
 public:
  explicit KMedoids(OptionReader& options)
      : Method(options, {.accepts_precomputed_distances = true,
                         .stores_training_rows = true,
                         .center_statistic = CenterStatistic::medoid}) {
    if (get_iteration_options().start && get_preprocessing_options().metric == Metric::precomputed) {
      throw Error(ErrorCode::invalid_parameter, "cannot use \"start\" with metric 'precomputed'",
                  "Omit \"start\".");
    }
  }

  size_t estimate_bytes(InputView points, size_t /*k*/) const override {
    return FasterPam::estimate_bytes(points.size(), points.dims());
  }

  FitResult fit(InputView points, const FitContext& context) const override {
    points.require_all_distances("k-medoids");
    SplitMix64 random(context.seed);
    FasterPam pam(points, context.start != nullptr ? find_nearest_points(points.get_dense(), *context.start)
                          : points.size() <= context.k ? Input::make_copy(points)
                                                       : search_medoids(points, context.k, random));
    constexpr size_t kMaxPairsPerRound = 64'000'000;
    const double tolerance = get_iteration_options().tolerance.value_or(points.size() > 100'000 ? 1e-6 : 0);
    const bool converged = refine_medoids(pam, points, kMaxPairsPerRound, tolerance,
                                          get_iteration_options().max_iterations.value_or(kNoLimit));
    FitResult fit = make_fit_result(points, pam.get_medoids());
    fit.iterations = pam.get_swap_count();
    fit.converged = converged;
    return fit;
  }

  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override {
    Points medoids(encoding.get_space());
    medoids.coords = saved["medoids"].get_matrix(1, limits::kMaxClusters, encoding.dims(),
                                                 medoids.space.accepts_missing_values());
    medoids.weights.assign(medoids.size(), 1);
    return std::make_unique<KMedoidsState>(std::move(medoids));
  }

 private:
  static FitResult make_fit_result(InputView points, InputView medoids) {
    FitResult fit{.state = points.is_precomputed() ? make_placeholder_state(medoids.size())
                                                   : std::make_unique<KMedoidsState>(medoids.get_dense()),
                  .labels = Buffer<int32_t>(points.size()),
                  .centers = points.is_precomputed() ? Matrix() : medoids.get_dense().coords};
    fit.distances.resize(points.size());
    const MedoidSearch search(medoids);
    fit.objective = parallel_sum(points.size(), search.get_cost(), [&](size_t i) {
      const NearestMedoids nearest = search.find_nearest_two(points, i);
      fit.labels[i] = nearest.first;
      fit.distances[i] = points.space.to_distance(nearest.first_reduced_distance);
      return points.weights[i] * fit.distances[i];
    });

    // Among coincident medoids, only the first is assigned points.
    Buffer<bool> is_used(medoids.size(), false);
    for_each_index({0, points.size()}, 2, [&](size_t i) { is_used[fit.labels[i]] = true; });
    if (std::ranges::count(is_used, false) == 0) return fit;
    Input used_medoids = Input::make_empty(medoids);
    for (size_t m = 0; m < medoids.size(); ++m) {
      if (is_used[m]) used_medoids.add_point(medoids, m, 1);
    }
    return make_fit_result(points, used_medoids);
  }
};

const MethodRegistration kKMedoidsRegistration("kmedoids", create_method<KMedoids>);

}  // namespace
}  // namespace pgc::kmedoids
