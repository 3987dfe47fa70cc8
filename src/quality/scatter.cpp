#include "quality/scatter.h"

#include <cmath>

#include "distance/euclidean.h"
#include "distance/one_hot.h"
#include "linalg/decompositions.h"
#include "linalg/scatter_accumulator.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// Represents point - center, in one-hot coordinates.
struct WeightedDifference {
  const double* point = nullptr;
  const double* center = nullptr;
  double weight = 0;
};

// get_difference(i, encoder) returns the i-th WeightedDifference.
template <class GetDifference>
Matrix sum_outer_products(size_t count, const MetricSpace& space, const GetDifference& get_difference) {
  const size_t dims = get_one_hot_dims(space);
  const size_t size = ScatterAccumulator::get_triangle_size(dims);
  const Buffer<double> sums =
      parallel_sums(count, 16 + size / 8, size, [&](IndexRange block, double* partial) {
        OneHotEncoder encoder(space);
        ScatterAccumulator accumulator(dims, block.size());
        for (size_t i = block.begin; i < block.end; ++i) {
          const WeightedDifference difference = get_difference(i, encoder);
          if (difference.weight == 0) continue;
          const double sqrt_weight = std::sqrt(difference.weight);
          double* scaled = accumulator.append_vector(partial);
          for (size_t j = 0; j < dims; ++j)
            scaled[j] = sqrt_weight * (difference.point[j] - difference.center[j]);
        }
        accumulator.flush(partial);
      });
  Matrix matrix(dims, dims, 0.0);
  add_triangle(sums.data(), dims, matrix[0]);
  return matrix;
}

}  // namespace

Centroids::Centroids(const Points& points, Labels labels) {
  const size_t cluster_count = count_clusters(labels);
  const size_t dims = get_one_hot_dims(points.space);
  const Buffer<double> sums = parallel_sums(
      points.size(), 8 + points.dims(), cluster_count * (dims + 1), [&](IndexRange block, double* partial) {
        for (size_t i = block.begin; i < block.end; ++i) {
          if (labels[i] >= 0)
            accumulate_one_hot(points.space, points[i], points.weights[i], dims,
                               partial + labels[i] * (dims + 1));
        }
      });
  means = Matrix(cluster_count, dims, 0.0);
  one_hot_squared_norms.assign(cluster_count, 0);
  grand_mean.assign(dims, 0);
  for_each_index({0, cluster_count}, 8 * dims, [&](size_t c) {
    const double* sum = &sums[c * (dims + 1)];
    weights.push_back(sum[dims]);
    if (sum[dims] == 0) return;
    ++nonempty_count;
    total_weight += sum[dims];
    for (size_t j = 0; j < dims; ++j) {
      means[c][j] = sum[j] / sum[dims];
      grand_mean[j] += sum[j];
    }
    const std::span<const double> one_hot_means = means.get_row(c).subspan(points.space.numeric_dims);
    one_hot_squared_norms[c] = compute_dot_product(one_hot_means, one_hot_means.data());
  });
  for (double& mean : grand_mean) mean = nonempty_count > 0 ? mean / total_weight : 0;
}

double Centroids::compute_squared_distance(size_t cluster_index, const MetricSpace& space,
                                           const double* point) const {
  const double* mean = means[cluster_index];
  double active_mean_squares = 0;
  double squared_differences = 0;
  for_each_one_hot_entry(space, point, [&](size_t index, double value) {
    active_mean_squares += mean[index] * mean[index];
    squared_differences += (value - mean[index]) * (value - mean[index]);
  });
  return pgc::compute_squared_distance(point, mean, space.numeric_dims) + squared_differences +
         std::max(0.0, one_hot_squared_norms[cluster_index] - active_mean_squares);
}

SumsOfSquares::SumsOfSquares(const Points& points, Labels labels, const Centroids& centroids) {
  const size_t dims = centroids.means.column_count();
  const size_t cluster_count = centroids.means.row_count();
  radii = parallel_sums(
      points.size(), 24 + points.dims(), cluster_count + 1, [&](IndexRange block, double* partial) {
        double squares = 0;
        for (size_t i = block.begin; i < block.end; ++i) {
          if (labels[i] < 0) continue;
          const double squared = centroids.compute_squared_distance(labels[i], points.space, points[i]);
          squares += points.weights[i] * squared;
          partial[labels[i]] += points.weights[i] * std::sqrt(squared);
        }
        partial[cluster_count] += squares;
      });
  within = radii[cluster_count];
  radii.resize(cluster_count);
  for_each_index({0, cluster_count}, 16 + dims, [&](size_t c) {
    radii[c] /= centroids.weights[c];
    between += centroids.weights[c] *
               compute_squared_distance(centroids.means[c], centroids.grand_mean.data(), dims);
  });
}

ScatterMatrices::ScatterMatrices(const Points& points, Labels labels, const Centroids& centroids)
    : within(sum_outer_products(points.size(), points.space,
                                [&](size_t i, OneHotEncoder& encoder) {
                                  return labels[i] < 0 ? WeightedDifference()
                                                       : WeightedDifference{encoder(points[i]),
                                                                            centroids.means[labels[i]],
                                                                            points.weights[i]};
                                })),
      between(sum_outer_products(centroids.means.row_count(), points.space,
                                 [&](size_t c, OneHotEncoder& /*encoder*/) {
                                   return WeightedDifference{centroids.means[c], centroids.grand_mean.data(),
                                                             centroids.weights[c]};
                                 })),
      total(within) {
  for (size_t i = 0; i < total.get_values().size(); ++i) total.get_values()[i] += between.get_values()[i];
}

Buffer<double> multiply_matrix_vector(const Matrix& matrix, const double* vector) {
  Buffer<double> product(matrix.row_count());
  for_each_index({0, matrix.row_count()}, 4 * matrix.column_count(),
                 [&](size_t i) { product[i] = compute_dot_product(matrix.get_row(i), vector); });
  return product;
}

}  // namespace pgc
