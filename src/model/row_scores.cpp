#include "model/row_scores.h"

#include <cmath>

#include "methods/capabilities/density_estimator.h"
#include "methods/capabilities/membership_predictor.h"
#include "model/reduced_state.h"
#include "neighbors/nearest_neighbor_classifier.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr size_t kScoredNeighborCount = 15;

// 0 / 0 is 0, since a row that equals a cluster of duplicates is not an outlier.
double divide_distances(double distance, double typical_distance) {
  return distance == 0 ? 0 : distance / typical_distance;
}

// The neighbors of `point` among the stored rows, without the point itself if it is one of them.
class OtherRows {
 public:
  OtherRows(const NearestNeighborClassifier& rows, const double* point)
      : count_(std::min(kScoredNeighborCount, rows.size() / 2)),
        graph_(rows.find_neighbors(point, count_ + 1)),
        first_(graph_.reduced_distances[0] == 0 ? 1 : 0) {}

  std::span<const uint32_t> get_indices() const { return graph_.get_neighbors(0).subspan(first_, count_); }
  double compute_mean_distance(const MetricSpace& space) const {
    double sum = 0;
    for (const double reduced : graph_.get_reduced_distances(0).subspan(first_, count_))
      sum += space.to_distance(reduced);
    return sum / static_cast<double>(count_);
  }

 private:
  size_t count_;
  NeighborGraph graph_;
  size_t first_;
};

struct SampledValue {
  uint32_t point;
  double value;
};

double compute_weighted_median(std::span<SampledValue> sample, std::span<const double> weights) {
  std::ranges::sort(sample, {},
                    [](const SampledValue& entry) { return std::pair(entry.value, entry.point); });
  double remaining_weight = 0;
  for (const SampledValue& entry : sample) remaining_weight += weights[entry.point] / 2;
  for (const SampledValue& entry : sample) {
    remaining_weight -= weights[entry.point] * (1 - 1e-9);
    if (remaining_weight < 0) return entry.value;
  }
  return sample.back().value;
}

}  // namespace

RowScorer::RowScorer(const Model& model)
    : model_(model),
      reduced_state_(model.get_state().get_reduced_state()),
      state_(reduced_state_ != nullptr ? reduced_state_->get_inner_state() : model.get_state()),
      dims_(
          (reduced_state_ != nullptr ? reduced_state_->get_reduction().get_encoding() : model.get_encoding())
              .dims()) {}

double RowScorer::compute_strength(const double* point) {
  if (reduced_state_ == nullptr) return compute_point_strength(point);
  const Reduction::Result reduced = reduced_state_->reduce_point(point);
  return reduced_state_->is_rejected(reduced) ? 0 : compute_point_strength(reduced.coords[0]);
}

double RowScorer::compute_outlier_score(const double* point) {
  if (reduced_state_ == nullptr) return compute_point_outlier_score(point);
  const Reduction::Result reduced = reduced_state_->reduce_point(point);
  // Under any method, since the position of an outlier in an embedding is ordinary.
  const bool is_outlier = !reduced.are_outliers.empty() && reduced.are_outliers[0];
  return is_outlier ? 1 : compute_point_outlier_score(reduced.coords[0]);
}

double RowScorer::compute_point_strength(const double* point) {
  if (const std::optional<double> strength = state_.compute_strength(point)) return *strength;
  if (const MembershipPredictor* predictor = state_.get_membership_predictor()) {
    Buffer<double> memberships(state_.get_component_count());
    int32_t component = 0;
    predictor->predict_memberships(point, 1, memberships.data(), &component);
    return std::clamp(memberships[component], 0.0, 1.0);
  }
  const int32_t component = state_.predict_label(point);
  if (component == kNoise) return 0;
  const NearestNeighborClassifier* rows = state_.get_stored_rows();
  return rows != nullptr ? compute_neighbor_share(*rows, point, component)
                         : compute_center_margin(point, component);
}

double RowScorer::compute_point_outlier_score(const double* point) {
  if (const std::optional<double> score = state_.compute_outlier_score(point)) return *score;
  const NearestNeighborClassifier* rows = state_.get_stored_rows();
  const double ratio =
      rows != nullptr ? compute_neighbor_distance_ratio(*rows, point) : compute_baseline_ratio(point);
  // Increases with the ratio: a typical row has 0.2, and one at twice its distance 0.5.
  return std::isnan(ratio) ? 1 : 1 - 4 / (4 + ratio * ratio);
}

// A cluster with fewer rows than kScoredNeighborCount can still have strength 1.
double RowScorer::compute_neighbor_share(const NearestNeighborClassifier& rows, const double* point,
                                         int32_t component) {
  if (stored_row_counts_.empty()) {
    Buffer<uint32_t> counts(state_.get_component_count(), 0);
    for_each_index({0, rows.size()}, 4, [&](size_t i) {
      if (rows.get_label(i) != kNoise) ++counts[rows.get_label(i)];
    });
    stored_row_counts_ = std::move(counts);
  }
  const size_t count = std::clamp<size_t>(stored_row_counts_[component], 1, kScoredNeighborCount);
  const auto member_count = std::ranges::count(rows.find_neighbors(point, count).neighbors, component,
                                               [&](uint32_t row) { return rows.get_label(row); });
  return static_cast<double>(member_count) / static_cast<double>(count);
}

// The simplified silhouette (Hruschka, de Castro and Campello, 2004).
double RowScorer::compute_center_margin(const double* point, int32_t component) const {
  double other_distance = INFINITY;
  for_each_index({0, state_.get_component_count()}, 16 + 4 * dims_, [&](size_t c) {
    if (std::cmp_not_equal(c, component))
      other_distance = std::min(other_distance, state_.compute_distance(point, static_cast<int32_t>(c)));
  });
  const double distance = state_.compute_distance(point, component);
  return distance < other_distance ? 1 - distance / other_distance : 0;
}

// A simplified local outlier factor (Schubert, Zimek and Kriegel, 2014).
double RowScorer::compute_neighbor_distance_ratio(const NearestNeighborClassifier& rows,
                                                  const double* point) {
  if (rows.size() < 2) return rows.find_nearest(point, 0) ? 0 : INFINITY;
  if (mean_neighbor_distances_.empty()) mean_neighbor_distances_ = Buffer<double>(rows.size(), std::nan(""));
  const OtherRows neighbors(rows, point);
  double sum = 0;
  for (const uint32_t row : neighbors.get_indices()) {
    double& mean_distance = mean_neighbor_distances_[row];
    if (std::isnan(mean_distance))
      mean_distance = OtherRows(rows, rows.get_coords()[row]).compute_mean_distance(rows.get_space());
    sum += mean_distance;
  }
  return divide_distances(neighbors.compute_mean_distance(rows.get_space()),
                          sum / static_cast<double>(neighbors.get_indices().size()));
}

void RowScorer::index_clusters() {
  const std::vector<Cluster>& clusters = model_.get_clusters();
  // Outliers can have a cluster of their own, in which they would be typical.
  constexpr double kMaxRelativeSize = 0.05;
  double total_size = 0;
  for (const Cluster& cluster : clusters) total_size += cluster.size;
  Buffer<double> baselines(clusters.size(), std::nan(""));
  is_small_.resize(clusters.size());
  for (const Cluster& cluster : clusters) {
    baselines[cluster.component] = cluster.outlier_baseline.value_or(std::nan(""));
    is_small_[cluster.component] =
        !cluster.outlier_baseline ||
        cluster.size * static_cast<double>(clusters.size()) < kMaxRelativeSize * total_size;
  }
  if (std::ranges::none_of(clusters,
                           [](const Cluster& cluster) { return cluster.outlier_baseline.has_value(); })) {
    throw Error(
        ErrorCode::object_not_in_prerequisite_state,
        concat("cannot compute an outlier score with this cluster.", model_.get_spec().get_name(), " model"),
        "Refit the model.", "The release that fitted it did not store the spread of its clusters.");
  }
  baselines_ = std::move(baselines);
}

// The distance from the cluster relative to that of its median row.
double RowScorer::compute_baseline_ratio(const double* point) {
  const int32_t component = state_.predict_label(point);
  if (component == kNoise) return INFINITY;
  if (baselines_.empty()) index_clusters();
  int32_t reference = component;
  double min_distance = INFINITY;
  for_each_index({0, is_small_[component] ? baselines_.size() : 0}, 16 + 4 * dims_, [&](size_t c) {
    const double distance = is_small_[c] ? INFINITY : state_.compute_distance(point, static_cast<int32_t>(c));
    if (distance < min_distance) reference = static_cast<int32_t>(c);
    min_distance = std::min(min_distance, distance);
  });
  const DensityEstimator* estimator = state_.get_density_estimator();
  if (estimator == nullptr)
    return divide_distances(state_.compute_distance(point, reference), baselines_[reference]);

  double deficit = baselines_[reference] - estimator->compute_log_density(point);
  if (const MembershipPredictor* predictor = state_.get_membership_predictor();
      predictor != nullptr && reference != component) {
    // Only the density of the reference cluster counts.
    Buffer<double> posteriors(baselines_.size());
    predictor->predict_memberships(point, 1, posteriors.data(), nullptr);
    deficit -= std::log(posteriors[reference]);
  }
  // For a normal distribution, this is about the ratio of the Mahalanobis distances.
  return std::sqrt(std::max(0.0, 1 + 2 * deficit / static_cast<double>(dims_)));
}

void set_outlier_baselines(const Dataset& dataset, const FitResult& fit, std::vector<Cluster>& clusters) {
  const InputView points = dataset.input;
  const FittedState& state = *fit.state;
  if (clusters.empty() || points.is_precomputed() || state.get_stored_rows() != nullptr) return;
  // A reduced state does not expose its rows, but may forward the scores of a density method.
  if (state.get_reduced_state() != nullptr && state.compute_outlier_score(PointReader(points).read_point(0)))
    return;
  // The leading points of a cluster are a random sample.
  const size_t max_count = std::clamp<size_t>(16'384 / clusters.size(), 15, 127);
  Buffer<uint32_t> counts(clusters.size(), 0);
  Buffer<SampledValue> samples(clusters.size() * max_count);
  for_each_index({0, points.size()}, 2, [&](size_t i) {
    const int32_t label = fit.labels[i];
    if (label != kNoise && counts[label] < max_count) samples[label * max_count + counts[label]++].point = i;
  });
  const DensityEstimator* estimator = state.get_density_estimator();
  const size_t point_cost = estimator != nullptr ? state.estimate_predict_cost() : 64 + 4 * points.dims();
  parallel_for(clusters.size(), max_count * point_cost, [&](size_t c) {
    if (counts[c] == 0) return;
    const std::span sample(&samples[c * max_count], counts[c]);
    PointReader reader(points);
    for_each_index({0, sample.size()}, point_cost, [&](size_t i) {
      const double* point = reader.read_point(sample[i].point);
      const double value = estimator != nullptr ? estimator->compute_log_density(point)
                                                : state.compute_distance(point, static_cast<int32_t>(c));
      sample[i].value = std::isnan(value) ? 0 : value;
    });
    const double median = compute_weighted_median(sample, points.weights);
    if (std::isfinite(median)) clusters[c].outlier_baseline = median;
  });
}

}  // namespace pgc
