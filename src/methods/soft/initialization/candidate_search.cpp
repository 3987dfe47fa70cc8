#include "methods/soft/initialization/candidate_search.h"

#include <cmath>
#include <mutex>

#include "methods/soft/alternating_optimization.h"
#include "methods/soft/initialization/candidates.h"
#include "preprocessing/coreset.h"
#include "runtime/parallel.h"

namespace pgc::soft {
namespace {

constexpr size_t kMaxRebalanceCount = 4;
// The number of candidates that are optimized on the whole sample, however expensive they are.
constexpr size_t kMinCandidateCount = 4;
constexpr OptimizationOptions kScreeningOptions{.max_iterations = 40, .tolerance = 1e-4};
constexpr OptimizationOptions kCandidateOptions{.max_iterations = 60, .tolerance = 1e-5};

size_t get_screening_sample_size(const FeatureLayout& layout, size_t k) {
  return std::max<size_t>(
      1024, k * std::max<size_t>(128, layout.form == CovarianceForm::full ? 16 * layout.continuous_dims : 0));
}

struct CandidateSchedule {
  size_t candidate_count;
  // Whether candidates are so expensive that those unlikely to improve on the first are stopped early.
  bool use_pruning = false;
  // Whether they are optimized on a smaller sample first, and only the best on the whole sample.
  bool use_screening = false;
};

// Chooses as many candidates as can be evaluated in tens of milliseconds.
CandidateSchedule plan_candidates(const FeatureLayout& layout, size_t point_count, size_t k) {
  constexpr size_t kCycleBudget = 150'000'000;
  constexpr size_t kIterationsPerCandidate = 25;
  constexpr size_t kMinUnscreenedCount = 32;
  constexpr size_t kMinPrunedDims = 16;
  // With too few points to estimate the covariances, fits differ only in how they are clamped.
  if (k == 1 || point_count <= k * (layout.form == CovarianceForm::full ? layout.continuous_dims + 1 : 1))
    return {1};
  const size_t max_candidate_count =
      kCycleBudget / (kIterationsPerCandidate * point_count * k * layout.estimate_cycles());
  if (layout.form == CovarianceForm::spherical)
    return {std::clamp<size_t>(max_candidate_count, 1, kMinCandidateCount)};
  // With many covariance parameters, the losses of local optima are far apart, which makes pruning reliable.
  const bool has_large_covariances =
      layout.form == CovarianceForm::full && layout.continuous_dims >= kMinPrunedDims;
  return {.candidate_count = std::clamp<size_t>(max_candidate_count, kMinCandidateCount, 12),
          .use_pruning = max_candidate_count < (has_large_covariances ? 2 * kMinCandidateCount : 1),
          .use_screening = max_candidate_count >= 2 * kMinCandidateCount &&
                           max_candidate_count < kMinUnscreenedCount &&
                           point_count > 3 * get_screening_sample_size(layout, k)};
}

struct RankedModel {
  SoftState::Pointer model;
  // The penalized loss, and the candidate's index to break ties.
  std::pair<double, size_t> rank;
};

class CandidateSearch {
 public:
  CandidateSearch(const Points& sample, const FeatureLayout& layout, size_t k, uint64_t seed,
                  const StateFactory& create_state)
      : sample_(sample),
        layout_(layout),
        k_(k),
        seed_(seed),
        create_state_(create_state),
        schedule_(plan_candidates(layout, sample.size(), k)),
        candidates_(sample, layout, k, seed, schedule_.candidate_count) {
    // The loss is a sum over the features, so its noise grows with their number.
    if (schedule_.use_pruning)
      options_.tolerance *= static_cast<double>(std::max<size_t>(1, layout.continuous_dims));
  }

  SoftState::Pointer find_best_model() && {
    if (schedule_.use_screening) {
      std::vector<RankedModel> finalists = screen_candidates();
      run_parallel_tasks(finalists.size(), [&](size_t i) {
        evaluate_model(std::move(finalists[i].model), finalists[i].rank.second);
      });
    }
    if (!best_.model) evaluate_all_candidates();
    for (size_t i = 0; schedule_.candidate_count > 1 && i < kMaxRebalanceCount; ++i) {
      const double previous_loss = best_.rank.first;
      if (schedule_.use_pruning) options_.prune_threshold = previous_loss;
      evaluate_initialization(candidates_.propose_rebalance(*best_.model), schedule_.candidate_count + i);
      if (!(best_.rank.first < previous_loss - 10 * options_.tolerance)) break;
    }
    return std::move(best_.model);
  }

 private:
  RankedModel optimize_model(SoftState::Pointer model, size_t candidate_index,
                             const OptimizationOptions& options) const {
    OptimizationResult result = run_alternating_optimization(std::move(model), sample_, options);
    const double penalized_loss = result.loss + result.model->compute_penalty(sample_.size());
    return {std::move(result.model), {penalized_loss, candidate_index}};
  }

  void evaluate_model(SoftState::Pointer model, size_t candidate_index) {
    RankedModel result = optimize_model(std::move(model), candidate_index, options_);
    const std::lock_guard lock(mutex_);
    if (!best_.model || !(best_.rank < result.rank)) best_ = std::move(result);
  }

  void evaluate_initialization(std::optional<Initialization> initialization, size_t candidate_index) {
    if (initialization) evaluate_model(create_state_(std::move(*initialization), sample_), candidate_index);
  }

  void evaluate_all_candidates() {
    const size_t serial_count = schedule_.use_pruning ? 1 : 0;
    if (schedule_.use_pruning) {
      evaluate_initialization(candidates_.create_candidate(0), 0);
      options_.prune_threshold = best_.rank.first;
    }
    run_parallel_tasks(schedule_.candidate_count - serial_count, [&](size_t i) {
      evaluate_initialization(candidates_.create_candidate(serial_count + i), serial_count + i);
    });
  }

  // A candidate's early loss predicts its final loss poorly, so the screening reduces the points rather than
  // the iterations. It ranks on the whole sample, which is less noisy and does not reward overfitting.
  std::vector<RankedModel> screen_candidates() const {
    SplitMix64 random(seed_ + 1);
    const Points points = sample_coreset(sample_, get_screening_sample_size(layout_, k_), random);
    const InitializationCandidates candidates(points, layout_, k_, seed_, schedule_.candidate_count);
    std::vector<RankedModel> models(schedule_.candidate_count);
    run_parallel_tasks(models.size(), [&](size_t i) {
      std::optional<Initialization> initialization = candidates.create_candidate(i);
      if (!initialization || initialization->parameters.get_cluster_count() < k_) return;
      OptimizationResult result = run_alternating_optimization(
          create_state_(std::move(*initialization), points), points, kScreeningOptions);
      models[i] = optimize_model(smooth_frequencies(std::move(result.model)), i,
                                 {.max_iterations = 1, .tolerance = 0});
    });
    std::erase_if(models,
                  [](const RankedModel& ranked) { return !ranked.model || std::isnan(ranked.rank.first); });
    std::ranges::sort(models, {}, &RankedModel::rank);
    models.resize(std::min(models.size(), kMinCandidateCount));
    return models;
  }

  const Points& sample_;
  const FeatureLayout& layout_;
  size_t k_;
  uint64_t seed_;
  const StateFactory& create_state_;
  CandidateSchedule schedule_;
  InitializationCandidates candidates_;
  OptimizationOptions options_ = kCandidateOptions;
  std::mutex mutex_;
  RankedModel best_;
};

}  // namespace

size_t get_search_sample_size(const FeatureLayout& layout, size_t k) {
  return std::max<size_t>(4096, get_screening_sample_size(layout, k));
}

SoftState::Pointer search_candidates(const Points& sample, const FeatureLayout& layout, size_t k,
                                     uint64_t seed, const StateFactory& create_state) {
  return CandidateSearch(sample, layout, k, seed, create_state).find_best_model();
}

SoftState::Pointer smooth_frequencies(SoftState::Pointer model) {
  if (model->get_layout().level_count == 0) return model;
  ClusterParameters parameters = model->get_parameters();
  normalize_frequencies(model->get_layout(), parameters, 0.01);
  return model->with_parameters(std::move(parameters));
}

}  // namespace pgc::soft
