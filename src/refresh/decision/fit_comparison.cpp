#include "refresh/decision/fit_comparison.h"

#include <map>

#include "model/feature_mapping.h"
#include "refresh/decision/partition_fit.h"
#include "runtime/percent.h"

namespace pgc {
namespace {

// A cluster has disappeared if it has at most this fraction of its former share of the rows.
constexpr double kMaxRemainingFraction = 0.02;
constexpr double kMinDisappearedRowCount = 10;

}  // namespace

double get_statistic(const Model& model, std::string_view name) {
  const auto value = model.get_summary().statistics.get_view().find(name);
  try {
    return value ? value->get_number(0, std::numeric_limits<double>::max()) : 0;
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::invalid_parameter) throw;
    return 0;
  }
}

void record_fit(const ComparisonSample& sample, const SegmentDetector& detector, const FitResult& fit,
                RunBaseline& baseline) {
  baseline.noise_fraction = baseline.mean_loss = sample.compute_mean_loss(sample.compute_losses(fit));
  baseline.cut_fraction = detector.compute_cut_fraction(fit.labels);
}

FitComparison::FitComparison(const Dataset& dataset, const SelectionInputs& inputs, RunBaseline& baseline)
    : dataset_(dataset),
      inputs_(inputs),
      last_(inputs.last_model),
      method_(last_.get_spec().get_method()),
      baseline_(baseline),
      sample_(dataset, last_.get_spec()),
      detector_(sample_),
      last_labels_(compute_last_labels()),
      sampled_last_labels_(sample_.select_labels(last_labels_)),
      stored_labels_(inputs.stored_clusters.empty() ? last_labels_ : map_to_points(inputs.stored_clusters)),
      last_losses_(sample_.compute_losses(last_, last_labels_)),
      last_loss_(sample_.compute_mean_loss(last_losses_)) {
  for (size_t i = 0; i < sample_.size(); ++i)
    move_weights_.push_back(inputs.stored_clusters.empty() ? sample_.get_weight(i)
                                                           : 1 / static_cast<double>(sample_.size()));
  data_moved_fraction_ = compute_moved_fraction(last_labels_);
  find_new_segments();
  find_disappeared_clusters();
}

FitResult FitComparison::select(SelectionOutcome& outcome) && {
  propose_fits();
  outcome.is_abrupt =
      sample_.compute_reduction(last_loss_, baseline_.mean_loss, last_.get_state()) > get_abrupt_increase();
  outcome.is_abrupt |= inputs_.violation.has_value();
  baseline_.mean_loss = last_loss_;
  if (!best_ && excessive_ && outcome.is_abrupt) best_ = std::exchange(excessive_, std::nullopt);
  const auto describe_candidate = [](const CandidateFit& candidate) {
    return concat(candidate.finding, ", and moves ", format_percent(candidate.moved_fraction, 1),
                  " of the rows");
  };
  if (!best_) {
    outcome.is_incomplete = excessive_.has_value();
    outcome.reason =
        excessive_ ? concat("kept the model: ", describe_candidate(*excessive_), ", which exceeds max_moved")
                   : concat("kept the model: ", rejection_);
    return {};
  }
  outcome.is_incomplete = best_->is_partial;
  outcome.is_truncated = !best_->fit.converged && best_->fit.iterations <= kPartialIterationCounts.front();
  outcome.reason = concat("replaced the model: ", describe_candidate(*best_),
                          best_->is_partial ? "; it is a partial step within max_moved" : "");
  record_fit(sample_, detector_, best_->fit, baseline_);
  if (method_.requires_k_selection()) best_->fit.statistics.selected_parameter = SelectedParameter::k;
  return std::move(best_->fit);
}

Buffer<int32_t> FitComparison::map_to_points(std::span<const int32_t> clusters) const {
  Buffer<int32_t> labels(get_points().size(), kNewRowLabel);
  for_each_index({0, clusters.size()}, 32, [&](size_t row) {
    const uint32_t point = dataset_.row_to_point[row];
    if (point == kNoPoint || clusters[row] == kSkippedRow) return;
    const Cluster* cluster = last_.find_cluster(clusters[row]);
    labels[point] = std::max(labels[point], cluster != nullptr ? cluster->component : kNoise);
  });
  return labels;
}

Buffer<int32_t> FitComparison::compute_last_labels() const {
  Buffer<int32_t> labels = map_to_points(inputs_.predicted_clusters);
  const int32_t fallback = method_.get_capabilities().has_k ? 0 : kNoise;
  for_each_index({0, labels.size()}, 1, [&](size_t i) {
    if (labels[i] == kNewRowLabel) labels[i] = fallback;
  });
  return labels;
}

double FitComparison::compute_moved_fraction(Labels labels) const {
  return LabelOverlap(sample_.select_labels(stored_labels_), sample_.select_labels(labels), move_weights_)
      .get_moved_fraction();
}

Matrix FitComparison::compute_last_centers() const {
  Matrix centers = compute_label_centers(get_points(), last_labels_, get_last_count());
  const FeatureMapping to_dataset(last_.get_encoding(), dataset_.encoding);
  Buffer<double> point(centers.column_count());
  for_each_index({0, get_last_count()},
                 256 + dataset_.encoding.get_metric_transform().estimate_point_cost(point.size()),
                 [&](size_t c) {
                   const Cluster& cluster = last_.get_clusters()[c];
                   if (try_encode(dataset_.encoding, to_dataset.map_center(cluster), point.data()) &&
                       is_complete(point.data(), point.size()))
                     centers.set_row(cluster.component, point.data());
                 });
  return centers;
}

void FitComparison::find_new_segments() {
  const Matrix centers = compute_last_centers();
  for (Segment& segment : detector_.find_segments(last_labels_, centers)) {
    Buffer<uint32_t> point_indices;
    for (const uint32_t i : segment.members) point_indices.push_back(detector_.get_point_indices()[i]);
    if (baseline_.known_segments ? !SegmentDetector::is_known(segment, *baseline_.known_segments)
                                 : has_changed_rows(point_indices))
      segments_.push_back(std::move(segment));
  }
  if (!baseline_.known_segments)
    baseline_.known_segments = detector_.summarize_segments(last_labels_, centers);
}

void FitComparison::find_disappeared_clusters() {
  Buffer<double> fractions(get_last_count(), 0.0);
  for_each_index({0, get_points().size()}, 4, [&](size_t i) {
    total_weight_ += get_points().weights[i];
    if (last_labels_[i] >= 0) fractions[last_labels_[i]] += get_points().weights[i];
  });
  double former_weight = get_statistic(last_, "noise");
  for (const Cluster& cluster : last_.get_clusters()) former_weight += cluster.size;
  is_disappeared_.assign(get_last_count(), false);
  for (const Cluster& cluster : last_.get_clusters()) {
    const double former_fraction = cluster.size / former_weight;
    // With a k, a small cluster stays as an empty one, because it would not be detected when it returns.
    const bool is_large = !method_.get_capabilities().has_k ||
                          former_fraction * static_cast<double>(detector_.get_point_indices().size()) >=
                              kMinDisappearedRowCount;
    if (!is_large || fractions[cluster.component] > kMaxRemainingFraction * former_fraction * total_weight_)
      continue;
    is_disappeared_[cluster.component] = true;
    ++disappeared_count_;
  }
}

Buffer<int32_t> FitComparison::edit_partition() const {
  Buffer<int32_t> labels = last_labels_;
  detector_.label_segments(segments_, static_cast<int32_t>(get_last_count()), labels);
  const Matrix centers = disappeared_count_ > 0 ? compute_last_centers() : Matrix();
  for_each_index({0, disappeared_count_ > 0 ? labels.size() : 0}, 4 + get_last_count(), [&](size_t i) {
    if (labels[i] < 0 || std::cmp_greater_equal(labels[i], get_last_count()) || !is_disappeared_[labels[i]])
      return;
    // A distance is NaN if a value is missing, and then the first other cluster is taken.
    std::optional<std::pair<double, int32_t>> nearest;
    for (int32_t c = 0; method_.get_capabilities().has_k && std::cmp_less(c, get_last_count()); ++c) {
      const std::pair candidate(get_points().space.compute_reduced_distance(get_points()[i], centers[c]), c);
      if (!is_disappeared_[c] && (!nearest || candidate < *nearest)) nearest = candidate;
    }
    if (nearest || !method_.get_capabilities().has_k) labels[i] = nearest ? nearest->second : kNoise;
  });
  return labels;
}

size_t FitComparison::count_isolated_segments(Labels labels) const {
  if (segments_.empty()) return 0;
  std::map<int32_t, size_t> cluster_sizes;
  for (const uint32_t point_index : detector_.get_point_indices()) ++cluster_sizes[labels[point_index]];
  return std::ranges::count_if(segments_, [&](const Segment& segment) {
    std::map<int32_t, size_t> counts;
    for (const uint32_t i : segment.members) ++counts[labels[detector_.get_point_indices()[i]]];
    return std::ranges::any_of(counts, [&](const auto& entry) {
      return entry.first != kNoise && 2 * entry.second > segment.members.size() &&
             3 * entry.second > 2 * cluster_sizes[entry.first];
    });
  });
}

std::string FitComparison::describe_count_change(const FitResult& fit, size_t new_segment_count) const {
  std::string text =
      new_segment_count == 0 ? "" : concat("finds ", format_count(new_segment_count, "new segment"));
  if (disappeared_count_ > 0)
    append_list_item(text, "retires ", format_count(disappeared_count_, "cluster"), " without rows");
  if (fit.state->get_component_count() != get_last_count())
    append_list_item(text, "has ", format_count(fit.state->get_component_count(), "cluster"), " instead of ",
                     get_last_count());
  return text;
}

void FitComparison::offer_candidate(CandidateFit candidate) {
  const bool is_excessive = candidate.moved_fraction > inputs_.max_moved;
  std::optional<CandidateFit>& slot = is_excessive ? excessive_ : best_;
  if (!slot || std::pair(candidate.new_segment_count, candidate.score) >
                   std::pair(slot->new_segment_count, slot->score))
    slot = std::move(candidate);
}

std::optional<FitResult> FitComparison::fit_labels(const Buffer<int32_t>& labels,
                                                   std::optional<size_t> max_iterations) const {
  const JsonView statistics = last_.get_summary().statistics.get_view();
  if (!max_iterations) return fit_partition(method_, dataset_, labels, statistics);
  Json overrides = Json::make_object();
  overrides.set(
      "max_iterations",
      std::min(*max_iterations, method_.get_iteration_options().max_iterations.value_or(*max_iterations)));
  return fit_partition(last_.get_spec().override_options(overrides.get_view()).get_method(), dataset_, labels,
                       statistics);
}

}  // namespace pgc
