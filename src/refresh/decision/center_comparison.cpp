// Compares fits by their loss around the cluster centers.
#include <cmath>

#include "refresh/decision/fit_comparison.h"
#include "refresh/decision/partition_fit.h"
#include "runtime/percent.h"

namespace pgc {
namespace {

// A fit in which a new segment is a cluster must reduce the loss by this, however many rows it moves.
constexpr double kMinSegmentGain = 0.005;
// If a new tree reduces the loss by this, the last partition is refined even if that tree is rejected.
constexpr double kStaleGain = 0.15;

class CenterComparison final : public FitComparison {
 public:
  using FitComparison::FitComparison;

 private:
  // Relative to the loss of the last run.
  double get_abrupt_increase() const override { return 0.15; }

  void offer_center_fit(std::optional<FitResult> fit, bool is_partial = false) {
    if (!fit) return;
    const LossGain gain = sample_.compute_gain(last_losses_, *fit);
    max_gain_ = std::max(max_gain_, gain.fraction);
    const double moved_fraction = compute_moved_fraction(fit->labels);
    const size_t segment_count = count_isolated_segments(fit->labels);
    const size_t cluster_count = fit->state->get_component_count();
    const double move_cost = kGainPerMove * std::max(0.0, moved_fraction - data_moved_fraction_);
    const double required_gain = segment_count > 0 ? kMinSegmentGain : kMinGain + move_cost;
    const bool is_auto = method_.requires_k_selection();
    // More clusters always reduce the loss.
    if ((is_auto || method_.get_cluster_constraints() != nullptr) && !inputs_.violation &&
        cluster_count + (is_auto ? disappeared_count_ : 0) > get_last_count() + segment_count) {
      if (rejection_.empty() && method_.get_cluster_constraints() != nullptr)
        rejection_ = "a new fit needs more clusters";
      return;
    }
    const bool is_better = gain.fraction >= required_gain && (gain.is_significant || segment_count > 0);
    const bool is_smaller = is_auto && disappeared_count_ > 0 && cluster_count < get_last_count() &&
                            move_cost <= kGainPerMove * kMaxUnexplainedMoves;
    const std::string gain_text = concat(gain.fraction < 0 ? "increases" : "reduces", " the loss by ",
                                         format_percent(std::abs(gain.fraction), 1));
    if (!is_better && !is_smaller && !inputs_.has_new_dimension && !inputs_.violation) {
      if (!rejection_.empty() && gain.fraction - required_gain <= rejection_margin_) return;
      rejection_margin_ = gain.fraction - required_gain;
      rejection_ = concat(
          "a new fit ", gain_text, " and moves ", format_percent(moved_fraction, 1), " of the rows, ",
          rejection_margin_ < 0 ? concat("which requires a reduction of ", format_percent(required_gain, 1))
                                : "but the reduction is within sampling error");
      return;
    }
    std::string finding = describe_count_change(*fit, segment_count);
    append_list_item(finding, inputs_.has_new_dimension ? "uses a feature that was constant" : gain_text);
    // Among fits that find a segment, few moves matter more than the
    // loss.
    double score = gain.fraction - (segment_count > 0 ? 4 : 1) * move_cost;
    // Of the fits that restore a constraint, one must not win by having more clusters.
    if (inputs_.violation)
      score -= 2 * static_cast<double>(cluster_count) / static_cast<double>(get_last_count());
    offer_candidate({std::move(*fit), moved_fraction, score, segment_count,
                     concat(inputs_.violation ? *inputs_.violation + "; " : "", "a new fit ", finding),
                     is_partial});
  }

  // With at most `max_iterations` iterations of the method, or of Lloyd's algorithm for a hierarchical
  // method.
  void offer_partial_fit(Buffer<int32_t> labels, size_t max_iterations, bool is_partial) {
    const bool is_iterative = method_.get_capabilities().is_iterative;
    for (size_t i = 0; !is_iterative && i < max_iterations; ++i) reassign_to_centroids(get_points(), labels);
    std::optional<FitResult> fit =
        fit_labels(labels, is_iterative ? std::optional(max_iterations) : std::nullopt);
    if (fit) fit->notices.clear();
    offer_center_fit(std::move(fit), is_partial);
  }

  size_t count_labels(Labels labels) const {
    return ClusterMembers(labels, get_points().weights).get_nonempty_cluster_count();
  }

  void offer_partition(const Buffer<int32_t>& labels) {
    offer_center_fit(fit_labels(labels));
    if (method_.get_capabilities().is_iterative) offer_partial_fit(labels, 1, false);
  }

  void propose_changed_count() {
    const Buffer<int32_t> labels = edit_partition();
    const MethodCapabilities& capabilities = method_.get_capabilities();
    if (capabilities.can_warm_start || !capabilities.is_iterative) return offer_partition(labels);
    offer_center_fit(fit_with_last_parameters(last_, dataset_, count_labels(labels)));
  }

  // With a specified k, two clusters must merge for each new segment.
  void propose_swaps() {
    const Buffer<int32_t> edited = edit_partition();
    if (count_labels(edited) < get_last_count()) return;
    for (const MergeRule rule : {MergeRule::lowest_cost, MergeRule::smallest_cluster}) {
      Buffer<int32_t> labels = edited;
      merge_clusters(dataset_, labels, get_last_count(), count_labels(edited) - get_last_count(), rule);
      if (count_labels(labels) == get_last_count()) offer_partition(labels);
      if (best_) return;
    }
  }

  void propose_fits() override {
    const bool is_iterative = method_.get_capabilities().is_iterative;
    const bool is_auto = method_.requires_k_selection();
    const size_t k = is_auto ? std::max<size_t>(1, get_last_count() - disappeared_count_) : get_last_count();
    if (!segments_.empty() || (is_auto && disappeared_count_ > 0)) {
      is_auto ? propose_changed_count() : propose_swaps();
      if (best_ || (is_auto && excessive_)) return;
    }
    // A start from the partition would lose a cluster that has no rows.
    const bool is_complete = count_labels(last_labels_) == k;
    if (is_iterative && is_complete) offer_center_fit(fit_labels(last_labels_));
    offer_center_fit(fit_with_last_parameters(last_, dataset_, k));
    // A new tree differs from the last by chance, and its moves can outweigh any gain.
    const bool is_stale = !is_iterative && max_gain_ >= kStaleGain;
    for (const size_t max_iterations : kPartialIterationCounts) {
      if (best_ || (!excessive_ && !is_stale) || !is_complete) return;
      offer_partial_fit(last_labels_, max_iterations, true);
    }
  }

  // The gain of the fit that `rejection_` describes, minus its required gain.
  double rejection_margin_ = 0;
  double max_gain_ = 0;
};

}  // namespace

FitResult select_center_fit(const Dataset& dataset, const SelectionInputs& inputs, RunBaseline& baseline,
                            SelectionOutcome& outcome) {
  return CenterComparison(dataset, inputs, baseline).select(outcome);
}

}  // namespace pgc
