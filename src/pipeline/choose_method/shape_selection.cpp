#include "pipeline/choose_method/shape_selection.h"

#include <cmath>
#include <functional>
#include <ranges>

#include "pipeline/choose_k/dependence.h"
#include "pipeline/choose_k/mixture_order.h"
#include "quality/agreement.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// The scan of k continues beyond kDefaultMaxK, up to kMaxScannedK, if the best k is at least kExtensionK.
constexpr size_t kExtensionK = 16;
constexpr size_t kMaxScannedK = 64;
constexpr size_t kMinMeanClusterSize = 8;
// Each further cluster costs an eigenvector, and many clusters are nearly always convex.
constexpr size_t kMaxScannedSpectralK = 12;
// An elbow at k compares the slope before k with that from k to k + kElbowSpan.
constexpr size_t kElbowSpan = 3;

Buffer<size_t> list_k_range(size_t min_k, size_t max_k) {
  Buffer<size_t> ks;
  for (size_t k = min_k; k <= max_k; ++k) ks.push_back(k);
  return ks;
}

// A full covariance needs several points for each of its parameters.
bool can_fit_mixture(const SelectionProblem& problem, size_t observation_count, size_t k) {
  constexpr size_t kMaxDims = 16;
  const size_t dims = problem.points.dims();
  return problem.options.metric == Metric::euclidean && dims <= kMaxDims &&
         k * (dims + 1) * (dims + 2) <= observation_count;
}

// NaN, the score of a candidate that was not evaluated, is the lowest.
double get_information(const Candidate& candidate) {
  return std::fmax(candidate.separation.information, -std::numeric_limits<double>::infinity());
}

// The lowest is the best.
auto get_cut_rank(const Candidate& candidate) {
  return std::tuple(candidate.cut.normalized_cut, candidate.method.kind, candidate.method.parameter);
}

class ShapeComparison {
 public:
  ShapeComparison(const SelectionProblem& problem, const Observations& observations, const Dataset& sample)
      : problem_(problem),
        observations_(observations),
        graph_(build_neighbor_graph(sample.input, CutEvidence::kNeighborCount)),
        dithered_graph_(build_dithered_graph()),
        evidence_(dithered_graph_ ? *dithered_graph_ : graph_, observations.points.space),
        builder_(problem.options, sample, graph_) {}

  std::vector<Candidate> compare() && {
    if (problem_.k) {
      add_candidates({&*problem_.k, 1});
      return std::move(candidates_);
    }
    const size_t max_k = std::max<size_t>(2, observations_.points.size() / kMinMeanClusterSize);
    add_candidates(list_k_range(2, std::min(max_k, kDefaultMaxK)));
    if (max_k > kDefaultMaxK &&
        std::ranges::any_of(list_best_ks(1), [](size_t k) { return k >= kExtensionK; }))
      add_candidates(list_k_range(kDefaultMaxK + 1, std::min(max_k, kMaxScannedK)));
    add_mixtures(list_best_ks(3));
    return std::move(candidates_);
  }

 private:
  using CandidateTask = std::function<std::vector<Candidate>()>;

  // The grid of a rounded feature has gaps that are no evidence, and a repeated point must count repeatedly.
  std::optional<NeighborGraph> build_dithered_graph() const {
    const Points dithered = dither_observations(observations_);
    if (std::ranges::equal(dithered.coords.get_values(), observations_.points.coords.get_values()))
      return std::nullopt;
    return build_neighbor_graph(dithered, CutEvidence::kNeighborCount);
  }

  Buffer<int32_t> label_observations(const Candidate& candidate) const {
    Buffer<int32_t> labels(observations_.size());
    for (size_t i = 0; i < labels.size(); ++i)
      labels[i] = candidate.partition.labels[observations_.point_indices[i]];
    return labels;
  }

  void add_task(CandidateMethod method, std::span<const size_t> ks, std::vector<CandidateTask>& tasks) const {
    tasks.emplace_back([=, this] { return builder_.build_candidates(method, ks); });
  }

  void add_mixture_tasks(std::span<const size_t> ks, std::vector<CandidateTask>& tasks) const {
    for (const size_t& k : ks) {
      if (can_fit_mixture(problem_, observations_.size(), k)) add_task({CandidateKind::em}, {&k, 1}, tasks);
    }
  }

  // `ks` is ascending.
  void add_candidates(std::span<const size_t> ks) {
    std::vector<CandidateTask> tasks;
    const size_t spectral_count =
        problem_.k ? 1 : std::ranges::upper_bound(ks, kMaxScannedSpectralK) - ks.begin();
    add_task({CandidateKind::spectral}, ks.first(spectral_count), tasks);
    tasks.emplace_back([&] { return builder_.build_genie_candidates(ks); });
    if (problem_.options.metric == Metric::euclidean) add_task({CandidateKind::ward}, ks, tasks);
    if (problem_.k) add_mixture_tasks(ks, tasks);
    if (!problem_.k && candidates_.empty()) add_task({CandidateKind::hdbscan}, {}, tasks);
    const CandidateMethod centroid_method = select_centroid_method(problem_.options);
    if (problem_.k) add_task(centroid_method, ks, tasks);
    // k-medoids is quadratic for each k, which is too slow for a scan.
    const Buffer<size_t> kmeans_ks =
        problem_.k || centroid_method.kind != CandidateKind::kmeans
            ? Buffer<size_t>()
            : list_k_range(candidates_.empty() ? 1 : ks.front() + kElbowSpan, ks.back() + kElbowSpan);
    for (const size_t& k : kmeans_ks) add_task(centroid_method, {&k, 1}, tasks);
    run_candidate_tasks(tasks, ks.back());
  }

  void add_mixtures(std::span<const size_t> ks) {
    if (ks.empty()) return;
    std::vector<CandidateTask> tasks;
    add_mixture_tasks(ks, tasks);
    run_candidate_tasks(tasks, std::ranges::max(ks));
  }

  // Scores the separation of a centroid partition only up to `max_k`, beyond which elbows are not known yet.
  void run_candidate_tasks(const std::vector<CandidateTask>& tasks, size_t max_k) {
    std::vector<std::vector<Candidate>> results(tasks.size());
    run_parallel_tasks(tasks.size(), [&](size_t task) { results[task] = tasks[task](); });
    const size_t first_new = candidates_.size();
    for (std::vector<Candidate>& result : results) candidates_.append_range(std::views::as_rvalue(result));
    const std::span<Candidate> added = std::span(candidates_).subspan(first_new);
    run_parallel_tasks(added.size(),
                       [&](size_t i) { added[i].cut = evidence_.score_cut(label_observations(added[i])); });
    run_parallel_tasks(candidates_.size(), [&](size_t i) {
      Candidate& candidate = candidates_[i];
      const bool has_centers = candidate.method.has_centers();
      if (has_centers ? candidate.get_k() <= max_k && std::isnan(candidate.separation.information)
                      : i >= first_new && is_competitive(candidate)) {
        candidate.separation = evidence_.score_separation(label_observations(candidate),
                                                          has_centers && has_elbow(candidate.get_k())
                                                              ? PartitionOrigin::centers_at_elbow
                                                              : candidate.get_origin());
      }
    });
  }

  // On log-log axes, where the objective of k-means on a continuum is nearly linear.
  bool has_elbow(size_t k) const {
    constexpr double kMinSlopeRatio = 2;
    const auto find_objective = [&](size_t cluster_count) {
      const auto found = std::ranges::find_if(candidates_, [&](const Candidate& candidate) {
        return candidate.method.kind == CandidateKind::kmeans && candidate.get_k() == cluster_count;
      });
      return found == candidates_.end() ? kNaN : found->partition.objective;
    };
    const auto compute_slope = [&](size_t coarse_k, size_t fine_k) {
      return std::log(find_objective(coarse_k) / find_objective(fine_k)) /
             std::log(static_cast<double>(fine_k) / static_cast<double>(coarse_k));
    };
    return k > 1 && compute_slope(k - 1, k) > kMinSlopeRatio * compute_slope(k, k + kElbowSpan);
  }

  // The separation costs several times as much as the cut, so most partitions of a scan are rejected by their
  // cut.
  bool is_competitive(const Candidate& candidate) const {
    if (problem_.k || !candidate.method.has_k()) return true;
    const ptrdiff_t max_better_count = candidate.get_k() <= kMaxScannedSpectralK ? 2 : 0;
    return std::ranges::count_if(candidates_, [&](const Candidate& other) {
             return other.get_k() == candidate.get_k() && get_cut_rank(other) < get_cut_rank(candidate);
           }) <= max_better_count;
  }

  // The distinct cluster counts of the best candidates, at most `count`. Omits 1.
  Buffer<size_t> list_best_ks(size_t count) const {
    Buffer<uint32_t> order = make_index_range(candidates_.size());
    std::ranges::stable_sort(order, std::greater(),
                             [&](uint32_t i) { return get_information(candidates_[i]); });
    Buffer<size_t> ks;
    for (const uint32_t i : order) {
      const size_t k = candidates_[i].get_k();
      if (k > 1 && ks.size() < count && !std::ranges::contains(ks, k)) ks.push_back(k);
    }
    return ks;
  }

  const SelectionProblem& problem_;
  const Observations& observations_;
  NeighborGraph graph_;
  std::optional<NeighborGraph> dithered_graph_;
  CutEvidence evidence_;
  CandidateBuilder builder_;
  std::vector<Candidate> candidates_;
};

bool is_nearly_equal(const Candidate& a, const Candidate& b) {
  constexpr double kMinAdjustedRand = 0.95;
  if (a.get_k() != b.get_k()) return false;
  ContingencyTable table;
  for_each_index({0, a.partition.labels.size()}, 32,
                 [&](size_t i) { table.add_pair(a.partition.labels[i], b.partition.labels[i]); });
  return table.compute_agreement().adjusted_rand >= kMinAdjustedRand;
}

// A model of centers is smaller and easier to explain than one that stores rows.
void prefer_centers(MethodSelection& selection) {
  const Candidate& best = selection.get_best();
  const Candidate* simplest = nullptr;
  for (const Candidate& other : selection.candidates) {
    if (other.method.has_centers() && is_nearly_equal(other, best) &&
        (simplest == nullptr || get_cut_rank(other) < get_cut_rank(*simplest)))
      simplest = &other;
  }
  if (simplest == nullptr) return;
  if (!best.method.has_centers())
    selection.reason = "it nearly equals the best partition, with a simpler model";
  selection.best_index = simplest - selection.candidates.data();
}

// Gaussian components can overlap or cross, so that no cut separates them. Selects a mixture with more than
// `min_k` components, and exactly k if it is specified, if the likelihood gives clear evidence for it.
void prefer_mixture(const SelectionProblem& problem, const Observations& observations, size_t min_k,
                    MethodSelection& selection) {
  constexpr CandidateMethod kMixture{CandidateKind::em};
  if (!can_fit_mixture(problem, observations.size(), min_k + 1)) return;
  const std::optional<size_t> k = find_mixture_order(*kMixture.create_trial_method(problem.options),
                                                     problem.dataset, observations, min_k);
  if (!k || (problem.k && k != problem.k)) return;
  select_candidate(kMixture, *k, selection);
  selection.separation = SeparationLevel::overlapping;
  selection.reason = concat("the rows are distributed like a mixture of ", *k, " Gaussian components");
  selection.notices.clear();
}

// The best of many partitions of independent features can be weakly separated by chance.
bool is_chance_partition(const SelectionProblem& problem, const Observations& observations,
                         const MethodSelection& selection) {
  return selection.separation != SeparationLevel::separated &&
         !test_feature_dependence(observations, problem.dataset.encoding).is_significant;
}

void select_with_k(const SelectionProblem& problem, const Observations& observations,
                   MethodSelection& selection) {
  constexpr double kMinDecisiveSeparation = 0.6;
  // With fewer observations the test of dependence can miss clusters, which a specified k presumes.
  constexpr size_t kMinReliableCount = 1000;
  // The test fits several mixtures.
  constexpr size_t kMaxTestedComponentCount = 8;
  const auto best = std::ranges::min_element(selection.candidates, {}, [&](const Candidate& candidate) {
    return std::pair(candidate.get_k() != problem.k, get_cut_rank(candidate));
  });
  const SeparationScores scores = best->separation;
  selection.best_index = best - selection.candidates.begin();
  selection.separation = classify_separation(scores);
  if (observations.size() >= kMinReliableCount && is_chance_partition(problem, observations, selection)) {
    select_centroid_candidate(problem, selection);
    selection.separation = classify_separation(selection.get_best().separation);
    selection.reason = "no feature depends on another, and centers give the simplest segments";
    return;
  }
  selection.reason = "it cuts the fewest edges between neighbors";
  prefer_centers(selection);
  const size_t k = problem.k.value();
  if (scores.separation < kMinDecisiveSeparation && k <= kMaxTestedComponentCount)
    prefer_mixture(problem, observations, k - 1, selection);
}

void select_without_k(const SelectionProblem& problem, const Observations& observations,
                      MethodSelection& selection) {
  const auto best = std::ranges::min_element(selection.candidates, {}, [](const Candidate& candidate) {
    return std::pair(-get_information(candidate), candidate.method.kind);
  });
  selection.best_index = best - selection.candidates.begin();
  selection.separation = classify_separation(best->separation);
  if (selection.separation != SeparationLevel::none &&
      !is_chance_partition(problem, observations, selection)) {
    selection.reason = "it is the finest partition with low density between its clusters";
    return prefer_centers(selection);
  }
  select_centroid_candidate(problem, selection);
  // One cluster means that no feature depends on another.
  if (selection.separation == SeparationLevel::none && selection.get_best().get_k() > 1)
    prefer_mixture(problem, observations, 1, selection);
}

}  // namespace

MethodSelection compare_shape_candidates(const SelectionProblem& problem, const Observations& observations) {
  CandidateSample sample = make_candidate_sample(problem, observations.points, observations.input_indices);
  std::vector<Candidate> candidates = ShapeComparison(problem, observations, sample.dataset).compare();
  return {.sample = std::move(sample), .candidates = std::move(candidates)};
}

void select_shape_candidate(const SelectionProblem& problem, const Observations& observations,
                            MethodSelection& selection) {
  if (problem.k) {
    select_with_k(problem, observations, selection);
  } else {
    select_without_k(problem, observations, selection);
  }
}

}  // namespace pgc
