#include "methods/soft/initialization/candidates.h"

#include <cmath>
#include <numeric>

#include "linalg/decompositions.h"
#include "linalg/linear_combination.h"
#include "methods/kmeans/initial_partition.h"
#include "methods/soft/expectation_step.h"
#include "methods/soft/initialization/split_merge.h"
#include "runtime/parallel.h"
#include "runtime/random.h"

namespace pgc::soft {
namespace {

enum class InitializationSpace {
  original,
  whitened,
  minor_axis,
  single_feature,
  random_direction,
  categories
};

InitializationSpace select_initialization_space(size_t candidate_index) {
  using enum InitializationSpace;
  constexpr std::array kInitialSpaces{original, original, whitened, minor_axis};
  constexpr std::array kRepeatedSpaces{categories, single_feature, whitened,
                                       categories, single_feature, random_direction};
  return candidate_index < kInitialSpaces.size()
             ? kInitialSpaces[candidate_index]
             : kRepeatedSpaces[(candidate_index - kInitialSpaces.size()) % kRepeatedSpaces.size()];
}

// Numeric outliers can take up k-means' clusters and mask the structure of the categorical features.
Points clear_numeric_dims(Points points) {
  for_each_index({0, points.size()}, points.dims(),
                 [&](size_t i) { std::fill_n(points.coords[i], points.space.numeric_dims, 0.0); });
  return points;
}

Points project_onto(const Points& points, const Buffer<double>& direction) {
  Matrix projections(points.size(), 1);
  for_each_index({0, points.size()}, 4 * direction.size(),
                 [&](size_t i) { projections[i][0] = compute_dot_product(direction, points[i]); });
  return {std::move(projections), points.weights};
}

}  // namespace

InitializationCandidates::InitializationCandidates(const Points& points, const FeatureLayout& layout,
                                                   size_t k, uint64_t random_seed, size_t candidate_count)
    : points_(points), k_(k), random_seed_(random_seed) {
  if (layout.has_missing_values) impute_missing();
  if (layout.form != CovarianceForm::spherical && layout.get_numeric_dims() > 1 && candidate_count > 1)
    whiten_points(layout.form);
}

// Imputes the mean for a numeric dimension, and the preceding row's level for a category, which favors no
// level.
void InitializationCandidates::impute_missing() {
  Points& imputed = imputed_.emplace(points_);
  parallel_for(imputed.dims(), 32 * imputed.size(), [&](size_t j) {
    double weight = 0;
    double fill_value = 0;
    for_each_index({0, imputed.size()}, 16, [&](size_t i) {
      if (std::isnan(imputed[i][j])) return;
      weight += imputed.weights[i];
      fill_value = j < imputed.space.numeric_dims
                       ? fill_value + imputed.weights[i] / weight * (imputed[i][j] - fill_value)
                       : imputed[i][j];
    });
    for_each_index({0, imputed.size()}, 16, [&](size_t i) {
      if (std::isnan(imputed[i][j])) imputed.coords[i][j] = fill_value;
      if (j >= imputed.space.numeric_dims) fill_value = imputed[i][j];
    });
  });
}

void InitializationCandidates::whiten_points(CovarianceForm form) {
  const Points& points = get_complete_points();
  const size_t dims = points.space.numeric_dims;
  Buffer<int32_t> single_cluster_labels(points.size(), 0);
  const ClusterParameters overall = initialize_covariances(
      {make_parameters_from_labels(points, single_cluster_labels, 1), single_cluster_labels}, points,
      FeatureLayout(points.space, form), {});
  EigenDecomposition decomposition{Buffer<double>(overall.covariances.get_row(0)), {}};
  if (form == CovarianceForm::full) {
    Matrix covariance(dims, dims);
    std::ranges::copy(overall.covariances.get_row(0), covariance[0]);
    decomposition = decompose_symmetric(covariance);
  }
  // Do not amplify an axis whose variance is rounding noise.
  const double min_variance = form == CovarianceForm::full ? 1e-12 * decomposition.values[0] : 0;
  Buffer<double> scales;
  for (size_t j = 0; j < dims; ++j) {
    scales.push_back(decomposition.values[j] > min_variance ? 1 / std::sqrt(decomposition.values[j]) : 0);
    if (scales[j] > 0) minor_axis_index_ = j;
  }

  Matrix loadings(decomposition.vectors.column_count(), decomposition.vectors.row_count());
  for (size_t j = 0; j < loadings.row_count(); ++j) {
    for (size_t axis = 0; axis < dims; ++axis) loadings[j][axis] = decomposition.vectors[axis][j];
  }
  Points& whitened = whitened_.emplace(points);
  parallel_for_blocks(
      points.size(), 4 * dims + 2 * decomposition.vectors.get_values().size(), [&](IndexRange block) {
        Buffer<double> differences(dims);
        for (size_t i = block.begin; i < block.end; ++i) {
          for (size_t j = 0; j < dims; ++j) differences[j] = points[i][j] - overall.centers[0][j];
          double* rotated = whitened.coords[i];
          if (form == CovarianceForm::full)
            compute_linear_combination(loadings[0], dims, differences, dims, rotated);
          for (size_t j = 0; j < dims; ++j)
            rotated[j] = (form == CovarianceForm::full ? rotated[j] : differences[j]) * scales[j];
        }
      });
}

std::optional<Initialization> InitializationCandidates::create_candidate(size_t candidate_index) const {
  SplitMix64 random(random_seed_ + candidate_index);
  InitializationSpace candidate_space =
      whitened_ ? select_initialization_space(candidate_index) : InitializationSpace::original;
  if (candidate_space == InitializationSpace::categories && points_.space.categories.empty())
    candidate_space = InitializationSpace::original;
  const Points& source = candidate_space == InitializationSpace::original ||
                                 candidate_space == InitializationSpace::single_feature
                             ? get_complete_points()
                             : *whitened_;
  std::optional<Points> transformed;
  if (candidate_space == InitializationSpace::categories) {
    transformed = clear_numeric_dims(get_complete_points());
  } else if (candidate_space != InitializationSpace::original &&
             candidate_space != InitializationSpace::whitened) {
    Buffer<double> direction(source.space.numeric_dims, 0.0);
    if (candidate_space == InitializationSpace::random_direction) {
      for (double& coordinate : direction) coordinate = random.next_uniform() - random.next_uniform();
    } else {
      // Successive single_feature candidates use successive features, so that a small set is covered
      // completely.
      direction[candidate_space == InitializationSpace::minor_axis
                    ? minor_axis_index_
                    : (random_seed_ % direction.size() + candidate_index / 3) % direction.size()] = 1;
    }
    transformed = project_onto(source, direction);
  }
  FitResult partition = kmeans::compute_initial_partition(transformed ? *transformed : source, k_,
                                                          random.next_uint64(), candidate_index == 0);
  const size_t cluster_count = partition.centers.row_count();
  if (candidate_index > 0 && cluster_count < k_) return std::nullopt;
  return Initialization{make_parameters_from_labels(get_complete_points(), partition.labels, cluster_count),
                        std::move(partition.labels), candidate_index};
}

std::optional<Initialization> InitializationCandidates::propose_rebalance(const SoftState& model) const {
  const size_t cluster_count = model.get_component_count();
  if (!whitened_ || cluster_count < 3) return std::nullopt;
  Buffer<int32_t> labels(points_.size());
  run_expectation_step(model, points_, {.with_moments = false, .labels = labels.data()});
  if (replace_smallest_cluster(model, labels))
    return Initialization{make_parameters_from_labels(get_complete_points(), labels, cluster_count),
                          std::move(labels)};
  return propose_split_merge(get_complete_points(), std::move(labels), cluster_count, model.get_layout().form,
                             random_seed_);
}

bool InitializationCandidates::replace_smallest_cluster(const SoftState& model,
                                                        Buffer<int32_t>& labels) const {
  // Relative to the mean cluster weight.
  constexpr double kMinRelativeWeight = 0.1;
  const size_t cluster_count = model.get_component_count();
  const Points& points = get_complete_points();
  Buffer<double> cluster_weights(cluster_count, 0.0);
  for_each_index({0, points.size()}, 4, [&](size_t i) { cluster_weights[labels[i]] += points.weights[i]; });
  const auto smallest =
      static_cast<int32_t>(std::ranges::min_element(cluster_weights) - cluster_weights.begin());
  const auto largest =
      static_cast<int32_t>(std::ranges::max_element(cluster_weights) - cluster_weights.begin());
  if (cluster_weights[smallest] * static_cast<double>(cluster_count) >=
      kMinRelativeWeight * std::accumulate(cluster_weights.begin(), cluster_weights.end(), 0.0))
    return false;

  Points largest_points(points.space);
  for_each_index({0, points.size()}, 8 * points.dims(), [&](size_t i) {
    if (labels[i] == largest) largest_points.add_point(points[i], points.weights[i]);
  });
  const FitResult bisection = kmeans::compute_initial_partition(largest_points, 2, random_seed_, true);
  size_t member_index = 0;
  for_each_index({0, points.size()}, 4 * cluster_count * points.dims(), [&](size_t i) {
    if (labels[i] == largest) {
      if (bisection.labels[member_index++] == 1) labels[i] = smallest;
    } else if (labels[i] == smallest) {
      labels[i] = largest;
      for (int32_t c = 0; c < std::ssize(cluster_weights); ++c) {
        if (c != smallest &&
            model.compute_distance(points[i], c) < model.compute_distance(points[i], labels[i]))
          labels[i] = c;
      }
    }
  });
  return true;
}

}  // namespace pgc::soft
