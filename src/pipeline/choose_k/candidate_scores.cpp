#include "pipeline/choose_k/candidate_scores.h"

#include <cmath>

#include "pipeline/choose_k/labeling_modes.h"
#include "pipeline/choose_k/selection_sample.h"
#include "pipeline/restarts.h"
#include "quality/agreement.h"
#include "quality/imputation.h"
#include "quality/separation.h"
#include "quality/silhouette.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr size_t kSilhouetteSampleSize = 4096;

// A non-iterative method builds a tree, whose cost can be quadratic in the row count.
size_t compute_sample_size(const Method& method, InputView points, size_t max_k) {
  if (points.is_precomputed()) return points.size();
  return method.get_capabilities().is_iterative ? std::max<size_t>(8192, 64 * max_k)
                                                : std::max<size_t>(2048, 8 * max_k);
}

class KEvaluator {
 public:
  KEvaluator(const Method& method, const Dataset& dataset, InputView points, size_t max_k)
      : method_(method),
        hierarchy_builder_(method.get_hierarchy_builder()),
        dataset_(dataset),
        sample_(draw_selection_sample(points, compute_sample_size(method, points, max_k))),
        imputed_(sample_.points) {
    if (has_coordinates()) {
      impute_missing(imputed_.get_dense(), dataset.encoding);
      modes_.emplace(imputed_.get_dense());
    }
    // Built on all points: a sample would give a different tree, and one tree is cut for every k.
    if (hierarchy_builder_ != nullptr)
      tree_ = hierarchy_builder_->build_tree(points, {.cluster_count = max_k});
  }

  const std::shared_ptr<const Hierarchy>& get_tree() const { return tree_; }
  size_t get_sample_size() const { return imputed_.size(); }

  void evaluate(KCandidate& candidate) const {
    const Buffer<int32_t> labels = tree_ ? cut_tree(candidate) : fit_sample(candidate);
    const bool is_distance_defined = imputed_.get_view().space.accepts_missing_values();
    candidate.silhouette =
        estimate_silhouette(is_distance_defined ? sample_.points : imputed_, labels, kSilhouetteSampleSize)
            .mean;
    if (!has_coordinates()) return;
    if (candidate.k > 1) candidate.stability = compute_stability(labels, candidate.k);
    const Points& points = imputed_.get_dense();
    const Centroids centroids(points, labels);
    candidate.scatter = SumsOfSquares(points, labels, centroids).within * sample_.weight_scale;
    candidate.is_separated =
        candidate.k > 1 && modes_.value().count_modes(labels, kClearDipRatio) == candidate.k;
  }

 private:
  bool has_coordinates() const { return !imputed_.get_view().is_precomputed(); }

  // fit_sample() and cut_tree() return the labels of the sample.
  Buffer<int32_t> fit_sample(KCandidate& candidate) const {
    FitResult fit = fit_with_restarts(method_, dataset_, sample_.points, candidate.k);
    candidate.objective = fit.objective * sample_.weight_scale;
    candidate.bic = fit.statistics.bic.value_or(kNaN);
    candidate.is_complete = fit.state->get_component_count() >= candidate.k;
    return std::move(fit.labels);
  }

  Buffer<int32_t> cut_tree(KCandidate& candidate) const {
    const MergeTree& tree = tree_->tree;
    const size_t merge_count = std::max(tree.placeholder_merge_count,
                                        hierarchy_builder_->get_merge_count(tree, imputed_, candidate.k));
    const Buffer<int32_t> all_labels = tree.cut_at_merge_count(merge_count);
    candidate.is_complete = tree.point_count() - merge_count >= candidate.k;
    Buffer<int32_t> labels;
    for (const uint32_t point_index : sample_.point_indices) labels.push_back(all_labels[point_index]);
    return labels;
  }

  double compute_stability(Labels sample_labels, size_t k) const {
    // Two splits of the rows into halves.
    constexpr size_t kHalfSampleCount = 4;
    double sum = 0;
    for (size_t h = 0; h < kHalfSampleCount; ++h) {
      const Points& points = sample_.points.get_dense();
      Points half(points.space);
      Buffer<int32_t> labels;
      for_each_index({0, get_sample_size()}, 16 + half.dims(), [&](size_t i) {
        if ((i >> h / 2) % 2 != h % 2) return;
        half.add_point(points[i], points.weights[i]);
        labels.push_back(sample_labels[i]);
      });
      if (half.size() <= k) return kNaN;
      const FitResult refit = fit_with_restarts(method_, dataset_, half, k);
      ContingencyTable table;
      for_each_index({0, half.size()}, 32, [&](size_t i) { table.add_pair(labels[i], refit.labels[i]); });
      sum += table.compute_agreement().adjusted_rand;
    }
    return sum / kHalfSampleCount;
  }

  const Method& method_;
  const HierarchyBuilder* hierarchy_builder_;
  std::shared_ptr<const Hierarchy> tree_;
  const Dataset& dataset_;
  SelectionSample sample_;
  Input imputed_;
  std::optional<LabelingModes> modes_;
};

}  // namespace

CandidateScores score_candidates(const Method& method, const Dataset& dataset, InputView points,
                                 std::span<const size_t> ks) {
  const KEvaluator evaluator(method, dataset, points, ks.back());
  CandidateScores scores{.sample_size = evaluator.get_sample_size(), .tree = evaluator.get_tree()};
  for (const size_t k : ks) scores.candidates.push_back({k});
  ProgressPhase phase("evaluating values of k");
  std::atomic<size_t> completed_count{0};
  run_parallel_tasks(ks.size(), [&](size_t i) {
    evaluator.evaluate(scores.candidates[ks.size() - 1 - i]);
    phase.set_progress(static_cast<double>(++completed_count) / static_cast<double>(ks.size()));
  });
  return scores;
}

size_t find_elbow(std::span<const KCandidate> candidates) {
  const auto compute_log_scatter = [](const KCandidate& candidate) {
    return std::log(std::isnan(candidate.scatter) ? candidate.objective : candidate.scatter);
  };
  const auto compute_log_k = [](const KCandidate& candidate) {
    return std::log(static_cast<double>(candidate.k));
  };
  while (!candidates.empty() && !std::isfinite(compute_log_scatter(candidates.back())))
    candidates = candidates.first(candidates.size() - 1);
  size_t elbow = 0;
  double max_depth = 0;
  for (size_t i = 1; i + 1 < candidates.size(); ++i) {
    const double fraction = (compute_log_k(candidates[i]) - compute_log_k(candidates[0])) /
                            (compute_log_k(candidates.back()) - compute_log_k(candidates[0]));
    const double depth =
        std::lerp(compute_log_scatter(candidates[0]), compute_log_scatter(candidates.back()), fraction) -
        compute_log_scatter(candidates[i]);
    if (!(depth > max_depth)) continue;
    max_depth = depth;
    elbow = candidates[i].k;
  }
  return elbow;
}

}  // namespace pgc
