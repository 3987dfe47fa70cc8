// Compares fits whose clusters have any shape: by their noise, their new clusters, and the dense regions that
// their boundaries cross.
#include <cmath>

#include "methods/capabilities/graph_partitioner.h"
#include "refresh/decision/fit_comparison.h"
#include "runtime/percent.h"

namespace pgc {
namespace {

class DensityComparison final : public FitComparison {
 public:
  using FitComparison::FitComparison;

 private:
  // In the fraction of rows that are noise.
  double get_abrupt_increase() const override { return 0.05; }

  // Whether a fraction of `row_count` rows has increased beyond sampling error since the last fit, and the
  // new fit undoes at least half of the increase.
  static bool is_recovered(double at_last_fit, double now, double after_fit, size_t row_count) {
    const double increase = now - at_last_fit;
    return increase > 3 * std::sqrt((now + at_last_fit) / static_cast<double>(row_count)) &&
           now - after_fit > increase / 2;
  }

  // The clusters of `fit` that continue no old cluster, and are too large or too recent to be sampling error.
  Buffer<int32_t> find_born_clusters(const FitResult& fit, const LabelOverlap& overlap) const {
    const double min_fraction =
        std::max(get_statistic(last_, "min_cluster_size"), get_statistic(last_, "min_points")) /
        total_weight_;
    const ClusterMembers members(fit.labels, get_points().weights);
    Buffer<int32_t> born;
    for (int32_t label = 0; std::cmp_less(label, overlap.get_new_count()); ++label) {
      const LabelOverlap::NewCluster& cluster = overlap.get_new_cluster(label);
      const bool is_large = members.get_weight(label) >= std::max(2 * min_fraction, kMinGain) * total_weight_;
      if (!cluster.is_paired && cluster.fraction > 0 &&
          (is_large || has_changed_rows(members.get_members(label))))
        born.push_back(label);
    }
    return born;
  }

  // Adds the new segments, and those `born` clusters of `fit` that were noise, to the last partition.
  void offer_edited_partition(const FitResult& fit, std::span<const int32_t> born,
                              const LabelOverlap& overlap) {
    if (method_.get_k()) return;
    Buffer<int32_t> labels = edit_partition();
    const auto first_label = static_cast<int32_t>(get_last_count() + segments_.size());
    Buffer<bool> was_noise(overlap.get_new_count(), false);
    for (const int32_t label : born)
      was_noise[label] =
          overlap.get_new_cluster(label).noise_fraction >= 0.9 * overlap.get_new_cluster(label).fraction;
    for_each_index({0, fit.labels.size()}, 4, [&](size_t i) {
      const int32_t label = fit.labels[i];
      if (labels[i] == kNoise && label != kNoise && std::cmp_less(label, was_noise.size()) &&
          was_noise[label])
        labels[i] = first_label + label;
    });
    if (segments_.empty() && disappeared_count_ == 0 && !std::ranges::contains(was_noise, true)) return;
    std::optional<FitResult> edited = fit_labels(labels);
    if (!edited) return;
    const size_t remaining_count = get_last_count() - disappeared_count_;
    const size_t segment_count =
        std::max(edited->state->get_component_count(), remaining_count) - remaining_count;
    if (segment_count == 0 && disappeared_count_ == 0) return;
    const double moved_fraction = compute_moved_fraction(edited->labels);
    std::string finding =
        concat("an update of the last partition ", describe_count_change(*edited, segment_count));
    offer_candidate({std::move(*edited), moved_fraction, -moved_fraction, segment_count, std::move(finding)});
  }

  void propose_fits() override {
    const size_t row_count = detector_.get_point_indices().size();
    const double last_cut_fraction = detector_.compute_cut_fraction(last_labels_);
    if (std::isnan(baseline_.noise_fraction)) {
      baseline_.noise_fraction = last_loss_;
      baseline_.cut_fraction = last_cut_fraction;
    }
    const size_t k = std::max<size_t>(1, get_last_count() + segments_.size() - disappeared_count_);
    const GraphPartitioner* partitioner = method_.get_graph_partitioner();
    FitResult fit = partitioner != nullptr ? partitioner->refit(dataset_, last_labels_, k)
                                           : fit_with_last_parameters(last_, dataset_, k);
    const LabelOverlap overlap(sampled_last_labels_, sample_.select_labels(fit.labels), move_weights_);
    const Buffer<int32_t> born = find_born_clusters(fit, overlap);
    const size_t segment_count = std::max(born.size(), count_isolated_segments(fit.labels));
    double explained_moves = 0;
    for (const int32_t label : born) explained_moves += overlap.get_new_cluster(label).fraction;
    const double unexplained_moves = overlap.get_moved_fraction() - explained_moves;
    const double noise_fraction = sample_.compute_mean_loss(sample_.compute_losses(fit));
    const double moved_fraction = compute_moved_fraction(fit.labels);
    const std::string noise_text =
        concat("noise from ", format_percent(last_loss_, 1), " to ", format_percent(noise_fraction, 1));
    rejection_ = concat("a new fit has no reliably new cluster, changes ", noise_text, " and moves ",
                        format_percent(moved_fraction, 1), " of the rows");

    std::string finding = describe_count_change(fit, segment_count);
    const bool has_less_noise =
        is_recovered(baseline_.noise_fraction, last_loss_, noise_fraction, sample_.size()) &&
        last_loss_ - noise_fraction >=
            kMinGain + kGainPerMove * (unexplained_moves - (last_loss_ - noise_fraction));
    const double cut_fraction = detector_.compute_cut_fraction(fit.labels);
    // A boundary through a dense region cuts only a few edges, so less evidence suffices if nothing else
    // changes.
    const bool is_shifted = fit.state->get_component_count() == get_last_count() &&
                            noise_fraction <= last_loss_ + kMinGain &&
                            last_cut_fraction - 2 * std::max(cut_fraction, baseline_.cut_fraction) >
                                0.5 / static_cast<double>(row_count) &&
                            last_cut_fraction - cut_fraction > 2.5 / static_cast<double>(row_count);
    const bool has_fewer_cuts =
        is_shifted || is_recovered(baseline_.cut_fraction, last_cut_fraction, cut_fraction, row_count);
    if (has_less_noise) append_list_item(finding, "reduces ", noise_text);
    if (has_fewer_cuts) append_list_item(finding, "removes a boundary that now crosses a dense region");
    if (inputs_.has_new_dimension) append_list_item(finding, "uses a feature that was constant");
    const bool has_new_clusters = segment_count > 0 || disappeared_count_ > 0;
    const bool is_local = unexplained_moves <= kMaxUnexplainedMoves;
    const bool is_better = has_less_noise || has_fewer_cuts || inputs_.has_new_dimension;
    const bool is_significant = count_isolated_segments(fit.labels) > 0;
    if (!is_local && (has_new_clusters || !segments_.empty())) offer_edited_partition(fit, born, overlap);
    if (is_better || (has_new_clusters && is_local) || (is_significant && !best_))
      offer_candidate(
          {std::move(fit), moved_fraction, -moved_fraction, segment_count, concat("a new fit ", finding)});
    if (!best_ && !segments_.empty() && is_local) offer_edited_partition({}, {}, overlap);
  }
};

}  // namespace

FitResult select_density_fit(const Dataset& dataset, const SelectionInputs& inputs, RunBaseline& baseline,
                             SelectionOutcome& outcome) {
  return DensityComparison(dataset, inputs, baseline).select(outcome);
}

}  // namespace pgc
