#include "pipeline/choose_method/community_selection.h"

#include <cmath>

#include "pipeline/choose_k/partition_scan.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr size_t kMaxCommunitySampleSize = 32'768;

CandidateSample draw_community_sample(const SelectionProblem& problem) {
  // Any prefix of the points is a random sample.
  Buffer<uint32_t> indices = make_index_range(std::min(problem.points.size(), kMaxCommunitySampleSize));
  Points points = problem.points.select_subset(indices);
  return make_candidate_sample(problem, std::move(points), std::move(indices));
}

// Each cluster that k-means adds decreases the scatter by a similar factor, until the clusters run out.
// Returns the values of k after which that gain drops, in descending order.
Buffer<size_t> find_scatter_elbows(const SelectionProblem& problem) {
  constexpr size_t kObservationCount = 4096;
  constexpr size_t kMaxK = 16;
  constexpr size_t kFinerCount = 3;
  constexpr double kMinGainRatio = 1.5;
  // Smaller gains vary by chance.
  constexpr double kMinGain = 0.02;
  const Observations observations =
      draw_complete_observations(problem.points, problem.dataset.encoding, kObservationCount);
  Buffer<size_t> ks;
  for (size_t k = 1; k <= std::min(kMaxK + kFinerCount, observations.points.size() / 2); ++k) ks.push_back(k);
  const Buffer<PartitionEvidence> scan = scan_partitions(observations, problem.dataset, ks);
  Buffer<size_t> elbows;
  for (size_t i = 1; i + kFinerCount < scan.size(); ++i) {
    const double gain = std::log(scan[i - 1].scatter / scan[i].scatter);
    const double next_gain = std::log(scan[i].scatter / scan[i + kFinerCount].scatter) / kFinerCount;
    if (gain > std::max(kMinGain, kMinGainRatio * next_gain)) elbows.push_back(scan[i].k);
  }
  std::ranges::reverse(elbows);
  return elbows;
}

class CommunityComparison {
 public:
  // `selection` has a sample.
  CommunityComparison(const SelectionProblem& problem, const Dataset& sample, MethodSelection& selection)
      : problem_(problem),
        point_count_(sample.input.size()),
        graph_(build_neighbor_graph(sample.input, CutEvidence::kNeighborCount)),
        evidence_(graph_, problem.points.space),
        builder_(problem.options, sample, graph_),
        centroid_method_(select_centroid_method(problem.options)),
        selection_(selection) {}

  // The normalized cut would favor a few small, isolated groups over the large clusters.
  void select_with_k(size_t k) {
    add_candidates(builder_.build_candidates(centroid_method_, {&k, 1}));
    add_candidates(builder_.build_candidates({CandidateKind::spectral}, {&k, 1}));
    add_candidates(builder_.build_genie_candidates({&k, 1}));
    const auto best = std::ranges::min_element(selection_.candidates, {}, [&](const Candidate& candidate) {
      return std::pair(candidate.get_k() != k, -candidate.cut.modularity);
    });
    select_index(best - selection_.candidates.begin(), "it has the highest modularity");
    if (is_nearly_as_good(get_candidate(0), *best) && selection_.best_index != 0)
      select_index(0, "it has nearly the highest modularity, with a simpler model");
  }

  void select_without_k() {
    // A lower modularity means that k-means misses the structure of the graph, and its elbow is no evidence.
    constexpr double kMinModularityRatio = 0.75;
    const size_t default_index = add_default_communities();
    select_index(default_index, "the neighbor graph has communities");
    if (selection_.separation == SeparationLevel::none)
      return select_centroid_candidate(problem_, selection_);
    for (const size_t k : find_scatter_elbows(problem_)) {
      const size_t index = add_candidates(builder_.build_candidates(centroid_method_, {&k, 1}));
      if (get_candidate(index).cut.modularity >=
          kMinModularityRatio * get_candidate(default_index).cut.modularity)
        return select_at_elbow(index, default_index);
    }
  }

 private:
  const Candidate& get_candidate(size_t index) const { return selection_.candidates[index]; }

  // At resolution 1, Leiden splits the clusters of a small sample, and merges overlapping ones in a large
  // one.
  size_t add_default_communities() {
    constexpr size_t kMinLargeCount = 10'000;
    constexpr double kMinOverlappingCut = 0.1;
    if (point_count_ < kMinLargeCount) return add_leiden_candidate(0.5);
    const size_t index = add_leiden_candidate(1);
    return get_candidate(index).cut.normalized_cut > kMinOverlappingCut ? add_leiden_candidate(1.25) : index;
  }

  // Returns the index of the first.
  size_t add_candidates(std::vector<Candidate> candidates) {
    run_parallel_tasks(candidates.size(), [&](size_t i) {
      Candidate& candidate = candidates[i];
      candidate.cut = evidence_.score_cut(candidate.partition.labels);
      candidate.separation = evidence_.score_separation(candidate.partition.labels, candidate.get_origin());
    });
    const size_t first_index = selection_.candidates.size();
    for (Candidate& candidate : candidates) selection_.candidates.push_back(std::move(candidate));
    return first_index;
  }

  size_t add_leiden_candidate(double resolution) {
    return add_candidates(builder_.build_candidates({CandidateKind::leiden, resolution}, {}));
  }

  void select_index(size_t index, std::string reason) {
    // In many dimensions a boundary is about as large as a cross-section, even between clear clusters. The
    // communities of a Gaussian stay below this modularity, unless a few directions hold most of its
    // variance.
    constexpr double kMinModularity = 0.65;
    const Candidate& candidate = get_candidate(index);
    selection_.best_index = index;
    selection_.separation = std::max(
        {selection_.separation, classify_separation(candidate.separation),
         candidate.cut.modularity >= kMinModularity ? SeparationLevel::overlapping : SeparationLevel::none});
    selection_.reason = std::move(reason);
  }

  static bool is_nearly_as_good(const Candidate& simple, const Candidate& best) {
    constexpr double kMinModularityRatio = 0.98;
    return simple.cut.modularity >= kMinModularityRatio * best.cut.modularity;
  }

  // Compares the centroid partition with the communities that are closest to it in number.
  void select_at_elbow(size_t centroid_index, size_t leiden_index) {
    constexpr double kMaxCutRatio = 1.75;
    const size_t k = get_candidate(centroid_index).get_k();
    for (const double resolution : {0.5, 0.25}) {
      if (get_candidate(leiden_index).get_k() <= k ||
          get_candidate(leiden_index).method.parameter <= resolution)
        continue;
      const size_t coarser_index = add_leiden_candidate(resolution);
      if (get_candidate(coarser_index).get_k() < k) break;
      leiden_index = coarser_index;
    }
    const Candidate& centroids = get_candidate(centroid_index);
    const Candidate& communities = get_candidate(leiden_index);
    // Modularity grows with the number of clusters, so it compares only equal numbers.
    if (communities.get_k() == k
            ? is_nearly_as_good(centroids, communities)
            : centroids.cut.normalized_cut <= kMaxCutRatio * communities.cut.normalized_cut) {
      select_index(centroid_index, concat("the sum of squares has an elbow at ", k,
                                          ", where the partition agrees with the neighbor graph"));
    } else {
      select_index(leiden_index,
                   concat("the neighbor graph has communities, and the sum of squares an elbow at ", k));
    }
  }

  const SelectionProblem& problem_;
  size_t point_count_;
  NeighborGraph graph_;
  CutEvidence evidence_;
  CandidateBuilder builder_;
  CandidateMethod centroid_method_;
  MethodSelection& selection_;
};

}  // namespace

MethodSelection select_community_candidate(const SelectionProblem& problem) {
  MethodSelection selection;
  const CandidateSample& sample = selection.sample.emplace(draw_community_sample(problem));
  {
    CommunityComparison comparison(problem, sample.dataset, selection);
    if (problem.k) {
      comparison.select_with_k(*problem.k);
    } else {
      comparison.select_without_k();
    }
  }
  return selection;
}

}  // namespace pgc
