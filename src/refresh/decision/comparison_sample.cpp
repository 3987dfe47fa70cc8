#include "refresh/decision/comparison_sample.h"

#include <cmath>
#include <numeric>

#include "methods/capabilities/density_estimator.h"
#include "methods/capabilities/hierarchy_builder.h"
#include "model/feature_mapping.h"
#include "refresh/decision/partition_fit.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// A partition explains only a few directions, so the loss in further dimensions would only dilute a gain.
constexpr double kMaxLossDims = 4;
constexpr double kMaxLoss = 1e100;

bool has_option(const MethodSpec& method_spec, std::string_view name,
                std::initializer_list<std::string_view> values) {
  const auto option = method_spec.get_canonical_options().get_view().find(name);
  return option && option->is_string() && std::ranges::contains(values, option->get_string());
}

double convert_to_loss(double distance, const MetricSpace& space) {
  return std::fmin(kMaxLoss, space.is_reduced_distance_squared() ? distance * distance : distance);
}

bool has_likelihood_loss(const FittedState& state) {
  return state.get_density_estimator() != nullptr && state.get_reduced_state() == nullptr;
}

// Clamps the largest 0.1% of the magnitudes, and at least one.
Buffer<double> winsorize_values(Buffer<double> values) {
  if (values.size() < 2) return values;
  Buffer<double> magnitudes;
  for (const double value : values) magnitudes.push_back(std::abs(value));
  double* bound = magnitudes.begin() + std::max<size_t>(1, values.size() / 1000);
  std::ranges::nth_element(magnitudes, bound, std::greater());
  for (double& value : values) value = std::clamp(value, -*bound, *bound);
  return values;
}

}  // namespace

bool has_center_loss(const MethodSpec& method_spec) {
  const Method& method = method_spec.get_method();
  const HierarchyBuilder* builder = method.get_hierarchy_builder();
  if (builder == nullptr) return method.get_capabilities().is_iterative;
  return !builder->get_height() && !has_option(method_spec, "linkage", {"single", "genie"});
}

ComparisonSample::ComparisonSample(const Dataset& dataset, const MethodSpec& method_spec)
    : dataset_(dataset),
      has_center_loss_(has_center_loss(method_spec)),
      has_diagonal_covariance_(has_option(method_spec, "covariance", {"diagonal", "spherical"})) {
  const Points& points = dataset.input.get_dense();
  Buffer<uint32_t> row_counts(points.size(), 0);
  uint64_t total_count = 0;
  for_each_index({0, dataset.row_to_point.size()}, 16, [&](size_t row) {
    if (dataset.row_to_point[row] == kNoPoint) return;
    ++row_counts[dataset.row_to_point[row]];
    ++total_count;
  });
  const uint64_t sample_size =
      std::min<uint64_t>(total_count, std::clamp<size_t>(400'000 / points.dims(), 2000, 20'000));
  uint64_t pending = 0;
  for_each_index({0, points.size()}, 4, [&](size_t i) {
    for (pending += row_counts[i] * sample_size; pending >= total_count; pending -= total_count) {
      point_indices_.push_back(i);
      weights_.push_back(points.weights[i] / row_counts[i]);
    }
  });
  const double total_weight = std::accumulate(weights_.begin(), weights_.end(), 0.0);
  for (double& weight : weights_) weight /= total_weight;
}

Buffer<int32_t> ComparisonSample::select_labels(Labels point_labels) const {
  Buffer<int32_t> labels;
  for (const uint32_t point_index : point_indices_) labels.push_back(point_labels[point_index]);
  return labels;
}

double ComparisonSample::compute_loss(const FittedState& state, const double* point, int32_t label,
                                      const MetricSpace& space) const {
  if (!has_center_loss_ || label == kNoise) return label == kNoise ? 1 : 0;
  if (const DensityEstimator* estimator = state.get_density_estimator())
    return std::fmax(-kMaxLoss, std::fmin(kMaxLoss, -estimator->compute_log_density(point)));
  return convert_to_loss(state.compute_distance(point, label), space);
}

// Each fit has its own reduction, so only distances between the unreduced points are comparable.
Buffer<double> ComparisonSample::compute_partition_losses(Labels point_labels) const {
  const Points& points = dataset_.input.get_dense();
  const Matrix centers = compute_label_centers(points, point_labels, count_clusters(point_labels));
  Buffer<double> losses(size());
  parallel_for(size(), 8 * points.dims(), [&](size_t i) {
    const int32_t label = point_labels[point_indices_[i]];
    losses[i] =
        !has_center_loss_ || label == kNoise
            ? static_cast<double>(label == kNoise)
            : convert_to_loss(points.space.compute_distance(points[point_indices_[i]], centers[label]),
                              points.space);
  });
  return losses;
}

Buffer<double> ComparisonSample::compute_losses(const FitResult& fit) const {
  if (dataset_.reduced) return compute_partition_losses(fit.labels);
  const Points& points = dataset_.input.get_dense();
  Buffer<double> losses(size());
  parallel_for(size(), fit.state->estimate_predict_cost(), [&](size_t i) {
    losses[i] =
        compute_loss(*fit.state, points[point_indices_[i]], fit.labels[point_indices_[i]], points.space);
  });
  return losses;
}

// The scaling is the same, but the category levels can differ.
Buffer<double> ComparisonSample::compute_losses(const Model& model, Labels point_labels) const {
  if (dataset_.reduced) return compute_partition_losses(point_labels);
  const Encoding& encoding = model.get_encoding();
  const FeatureMapping to_model(dataset_.encoding, encoding);
  Buffer<double> losses(size());
  const size_t point_cost = 512 + 256 * encoding.get_features().size() +
                            model.get_state().estimate_predict_cost() +
                            2 * encoding.get_metric_transform().estimate_point_cost(encoding.dims());
  parallel_for_blocks(size(), point_cost, [&](IndexRange block) {
    Buffer<double> point(encoding.dims());
    for (size_t i = block.begin; i < block.end; ++i) {
      const uint32_t index = point_indices_[i];
      losses[i] =
          !has_center_loss_ ||
                  try_encode(encoding, to_model.map_point(dataset_.input.get_dense()[index]), point.data())
              ? compute_loss(model.get_state(), point.data(), point_labels[index], encoding.get_space())
              : kMaxLoss;
    }
  });
  return losses;
}

double ComparisonSample::compute_mean(const Buffer<double>& values) const {
  return std::inner_product(values.begin(), values.end(), weights_.begin(), 0.0);
}

double ComparisonSample::compute_mean_loss(const Buffer<double>& losses) const {
  return compute_mean(has_center_loss_ ? winsorize_values(losses) : losses);
}

// For a likelihood, this is the reduction of a normal distribution's variance that would gain as much.
double ComparisonSample::compute_reduction(double before, double after, const FittedState& state) const {
  if (!has_center_loss_) return before - after;
  const auto dims = static_cast<double>(dataset_.encoding.dims());
  if (has_likelihood_loss(state)) return -std::expm1(2 * (after - before) / std::min(dims, kMaxLossDims));
  return before == after ? 0
                         : (before - after) / (std::abs(before - after) +
                                               std::min(before, after) * std::min(1.0, kMaxLossDims / dims));
}

LossGain ComparisonSample::compute_gain(const Buffer<double>& last_losses, const FitResult& fit) const {
  Buffer<double> differences = compute_losses(fit);
  const double fit_loss = compute_mean_loss(differences);
  for (size_t i = 0; i < size(); ++i) differences[i] = last_losses[i] - differences[i];
  differences = winsorize_values(std::move(differences));
  const double mean = compute_mean(differences);
  double variance = 0;
  for (size_t i = 0; i < size(); ++i) variance += std::pow(weights_[i] * (differences[i] - mean), 2);

  // Akaike's estimate of the advantage of a fit on its own training rows.
  const auto dims = static_cast<double>(dataset_.encoding.dims());
  const double clusters_per_row = static_cast<double>(fit.state->get_component_count()) /
                                  static_cast<double>(dataset_.row_to_point.size());
  const double optimism = clusters_per_row * (!has_likelihood_loss(*fit.state) ? 2 * fit_loss
                                              : has_diagonal_covariance_       ? 2 * dims + 1
                                                                               : (dims + 1) * (dims + 2) / 2);
  const double corrected_gain = mean > 0 ? std::max(0.0, mean - optimism) : mean;
  const double last_loss = fit_loss + corrected_gain;
  return {compute_reduction(!has_likelihood_loss(*fit.state) ? std::max(0.0, last_loss) : last_loss, fit_loss,
                            *fit.state),
          mean > 2 * std::sqrt(variance)};
}

}  // namespace pgc
