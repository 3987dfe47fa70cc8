#include "pipeline/cluster_statistics.h"

#include <cmath>

#include "distance/cluster_means.h"
#include "distance/euclidean.h"
#include "preprocessing/angles.h"
#include "quality/cluster_members.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

Matrix compute_mean_centers(InputView points, const FitResult& fit) {
  const size_t numeric_dims = points.space.numeric_dims;
  Matrix means = compute_cluster_means(points, fit.labels, fit.state->get_component_count(), numeric_dims);
  for_each_index({0, points.space.is_on_sphere() ? means.row_count() : 0}, 8 * numeric_dims,
                 [&](size_t c) { normalize_vector(means[c], numeric_dims); });
  return means;
}

// The weight of each component, and the standard deviations of its numeric features in the data's units.
class ClusterDeviations {
 public:
  ClusterDeviations(const Dataset& dataset, const Buffer<int32_t>& labels, const Matrix& centers)
      : encoding_(dataset.encoding),
        numeric_dims_(encoding_.active_numeric_count()),
        stride_(3 * numeric_dims_ + 1) {
    for (size_t j = 0; j < numeric_dims_; ++j) {
      const Feature& feature = encoding_.get_active_feature(j);
      const bool is_nonlinear = feature.transform.get_kind() != Transform::Kind::none;
      if (feature.is_cyclic()) {
        if (feature.transform.get_kind() == Transform::Kind::cosine) cyclic_dims_.push_back(j);
        units_.push_back(feature.period);
        continue;
      }
      if (is_nonlinear) nonlinear_dims_.push_back(j);
      units_.push_back(is_nonlinear ? std::max(dataset.ranges[j].get_length(), 1e-290) : 1 / feature.factor);
    }
    Matrix linear_centers = centers;
    for_each_index({0, linear_centers.row_count()}, estimate_point_cost(),
                   [&](size_t c) { linearize(linear_centers[c]); });
    sums_ = parallel_sums(labels.size(), estimate_point_cost(), centers.row_count() * stride_,
                          [&](IndexRange block, double* sums) {
                            accumulate_block(dataset.input, labels, linear_centers, block, sums);
                          });
  }

  double get_weight(size_t component) const { return sums_[component * stride_ + 3 * numeric_dims_]; }

  double compute_stddev(size_t component, size_t j) const {
    const double* sums = &sums_[component * stride_];
    const double mean = sums[j] / sums[2 * numeric_dims_ + j];
    const double mean_square = sums[numeric_dims_ + j] / sums[2 * numeric_dims_ + j];
    const double variance = mean_square - mean * mean;
    return variance <= 1e-12 * mean_square ? 0 : std::sqrt(variance) * units_[j];
  }

 private:
  bool is_linear() const {
    const Metric metric = encoding_.get_space().metric;
    return nonlinear_dims_.empty() && cyclic_dims_.empty() && metric != Metric::haversine &&
           metric != Metric::mahalanobis;
  }
  size_t estimate_point_cost() const {
    return 8 + 2 * numeric_dims_ +
           (is_linear() ? 0
                        : 40 * nonlinear_dims_.size() + 128 * cyclic_dims_.size() +
                              encoding_.get_metric_transform().estimate_point_cost(numeric_dims_));
  }

  // Makes each coordinate a linear function of its feature, in units that keep squares finite.
  void linearize(double* point) const {
    encoding_.get_metric_transform().apply_inverse(point, numeric_dims_);
    for (const uint32_t j : nonlinear_dims_)
      point[j] = encoding_.get_active_feature(j).decode(point[j]) / units_[j];
    for (const uint32_t j : cyclic_dims_)
      point[j] = point[j + 1] = compute_phase({.sine = point[j + 1], .cosine = point[j]}, 1);
  }

  // Per feature, weighted sums of the deviation from the center, of its square, and of 1 for non-missing
  // values; then the total weight.
  void accumulate_block(InputView points, const Buffer<int32_t>& labels, const Matrix& centers,
                        IndexRange block, double* all_sums) const {
    const size_t numeric_dims = numeric_dims_;
    const std::optional<size_t> longitude = encoding_.get_metric_transform().get_longitude_index();
    const bool is_already_linear = is_linear();
    Buffer<double> copy(is_already_linear ? 0 : points.space.numeric_dims);
    PointReader reader(points);
    for (size_t i = block.begin; i < block.end; ++i) {
      if (labels[i] == kNoise) continue;
      const double* point = reader.read_point(i);
      const double* center = centers[labels[i]];
      if (!is_already_linear) {
        std::copy_n(point, copy.size(), copy.data());
        linearize(copy.data());
        if (longitude)
          copy[*longitude] =
              center[*longitude] + std::remainder(copy[*longitude] - center[*longitude], 360.0);
        for (const uint32_t j : cyclic_dims_)
          copy[j] = copy[j + 1] = center[j] + std::remainder(copy[j] - center[j], 1.0);
        point = copy.data();
      }
      accumulate_deviations(point, center, points.weights[i], numeric_dims, all_sums + labels[i] * stride_);
      all_sums[labels[i] * stride_ + 3 * numeric_dims] += points.weights[i];
    }
  }

  const Encoding& encoding_;
  size_t numeric_dims_;
  size_t stride_;
  Buffer<uint32_t> nonlinear_dims_;
  // The first dimension of each cyclic feature.
  Buffer<uint32_t> cyclic_dims_;
  Buffer<double> units_;
  Buffer<double> sums_;
};

// Processes one cluster at a time, so that memory is not proportional to cluster count times level count.
void compute_category_modes(const Dataset& dataset, const Buffer<int32_t>& labels,
                            std::vector<Cluster>& clusters) {
  const Points& points = dataset.input.get_dense();
  const GroupedIndices members(Labels{labels}, clusters.size());
  // Each categorical feature is read in point order and then summed in member order.
  Buffer<uint32_t> member_indices(points.size());
  Buffer<double> member_weights(members.get_indices().size());
  parallel_for(member_weights.size(), 32, [&](size_t member_index) {
    member_indices[members.get_indices()[member_index]] = member_index;
    member_weights[member_index] = points.weights[members.get_indices()[member_index]];
  });
  parallel_for(points.space.categories.size(), 32 * points.size(), [&](size_t category) {
    const size_t dim = points.space.numeric_dims + category;
    const size_t f = dataset.encoding.get_active_features()[dim];
    const uint32_t missing_level = points.space.categories[category].level_count;
    Buffer<uint32_t> levels(points.size());
    for_each_index({0, points.size()}, 32, [&](size_t i) {
      if (labels[i] == kNoise) return;
      levels[member_indices[i]] =
          std::isnan(points[i][dim]) ? missing_level : static_cast<uint32_t>(points[i][dim]);
    });
    Buffer<double> weights(missing_level, 0.0);
    for_each_index({0, clusters.size()}, 16 * (1 + points.size() / clusters.size()), [&](size_t c) {
      double total = 0;
      for_each_index(members.get_range(c), 8, [&](size_t member_index) {
        if (levels[member_index] == missing_level) return;
        total += member_weights[member_index];
        weights[levels[member_index]] += member_weights[member_index];
      });
      uint32_t mode = 0;
      double max_weight = 0;
      for_each_index(members.get_range(c), 8, [&](size_t member_index) {
        const uint32_t level = levels[member_index];
        const double weight = level == missing_level ? 0 : std::exchange(weights[level], 0.0);
        if (std::pair(weight, mode) <= std::pair(max_weight, level)) return;
        mode = level;
        max_weight = weight;
      });
      clusters[c].mode_levels[f] = total > 0 ? mode : kNaN;
      clusters[c].mode_fractions[f] = max_weight / total;
    });
  });
}

void add_category_statistics(const Dataset& dataset, const Buffer<int32_t>& labels,
                             std::vector<Cluster>& clusters) {
  const std::vector<Feature>& features = dataset.encoding.get_features();
  for_each_index({0, clusters.size()}, 256 + 8 * features.size(), [&](size_t c) {
    for (const Feature& feature : features) {
      const bool is_constant = feature.is_categorical() && feature.levels->size() == 1;
      clusters[c].mode_levels.push_back(is_constant ? 0 : kNaN);
      clusters[c].mode_fractions.push_back(is_constant ? 1 : kNaN);
    }
  });
  if (!clusters.empty() && !dataset.input.get_view().space.categories.empty())
    compute_category_modes(dataset, labels, clusters);
  for_each_index({0, clusters.size()}, 8 * features.size(), [&](size_t c) {
    for (size_t f = 0; f < features.size(); ++f) {
      if (std::isnan(clusters[c].mode_levels[f]) || features[f].levels->is_text()) continue;
      clusters[c].center[f] = features[f].levels->get_value(static_cast<size_t>(clusters[c].mode_levels[f]));
    }
  });
}

// Precomputed input has no feature values, so only the sizes are known.
std::vector<Cluster> compute_precomputed_statistics(const Dataset& dataset, FitResult& fit) {
  const size_t feature_count = dataset.encoding.get_features().size();
  budget::require_available(fit.state->get_component_count() * sizeof(Cluster));
  std::vector<Cluster> clusters(fit.state->get_component_count());
  for_each_index({0, clusters.size()}, 128 * feature_count, [&](size_t c) {
    clusters[c].component = static_cast<int32_t>(c);
    clusters[c].center.assign(feature_count, kNaN);
    clusters[c].stddev.assign(feature_count, kNaN);
    if (!fit.component_statistics.empty()) clusters[c].statistics = std::move(fit.component_statistics[c]);
  });
  const InputView points = dataset.input;
  for_each_index({0, points.size()}, 8, [&](size_t i) {
    if (fit.labels[i] != kNoise) clusters[fit.labels[i]].size += points.weights[i];
  });
  return clusters;
}

}  // namespace

std::vector<Cluster> compute_cluster_statistics(const Dataset& dataset, FitResult& fit) {
  if (dataset.input.get_view().is_precomputed()) return compute_precomputed_statistics(dataset, fit);
  const Encoding& encoding = dataset.encoding;
  const Matrix means = fit.centers.row_count() == 0 ? compute_mean_centers(dataset.input, fit) : Matrix();
  const Matrix& centers = fit.centers.row_count() == 0 ? means : fit.centers;
  const ClusterDeviations deviations(dataset, fit.labels, centers);

  budget::require_available(centers.row_count() * sizeof(Cluster));
  std::vector<Cluster> clusters(centers.row_count());
  const size_t feature_count = encoding.get_features().size();
  for_each_index({0, clusters.size()},
                 128 * feature_count + encoding.get_metric_transform().estimate_point_cost(feature_count),
                 [&](size_t c) {
                   Cluster& cluster = clusters[c];
                   cluster.component = static_cast<int32_t>(c);
                   cluster.size = deviations.get_weight(c);
                   cluster.center = encoding.decode(centers[c]);
                   for (const double value : cluster.center)
                     cluster.stddev.push_back(std::isnan(value) ? kNaN : 0);
                   for (size_t j = 0; j < encoding.active_numeric_count(); ++j)
                     cluster.stddev[encoding.get_active_features()[j]] = deviations.compute_stddev(c, j);
                   if (!fit.component_statistics.empty())
                     cluster.statistics = std::move(fit.component_statistics[c]);
                 });
  if (std::ranges::any_of(encoding.get_features(), &Feature::is_categorical))
    add_category_statistics(dataset, fit.labels, clusters);
  return clusters;
}

}  // namespace pgc
