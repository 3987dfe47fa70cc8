#include "preprocessing/reduction/principal_components.h"

#include <cmath>
#include <numeric>

#include "distance/one_hot.h"
#include "linalg/decompositions.h"
#include "linalg/linear_combination.h"
#include "linalg/scatter_matrix.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/random.h"

namespace pgc {
namespace {

// Orthonormalizes the rows by the modified Gram-Schmidt process. A linearly dependent row becomes 0.
void orthonormalize_rows(Matrix& vectors) {
  const size_t length = vectors.column_count();
  for (size_t i = 0; i < vectors.row_count(); ++i) {
    check_for_interrupts();
    const std::span<double> vector = vectors.get_row(i);
    double max_magnitude = 0;
    for (const double value : vector) max_magnitude = std::max(max_magnitude, std::abs(value));
    for (double& value : vector) value = max_magnitude > 0 ? value / max_magnitude : 0;
    // The second round removes the error that cancellation leaves in the first.
    for_each_index({0, 2 * i}, 2 * length, [&](size_t step) {
      const double* previous = vectors[step % i];
      const double coefficient = compute_dot_product(vector, previous);
      for (size_t j = 0; j < length; ++j) vector[j] -= coefficient * previous[j];
    });
    const double norm = std::sqrt(compute_dot_product(vector, vector.data()));
    for (double& value : vector) value = norm > 1e-13 ? value / norm : 0;
  }
}

// The sum over the rows of `coords` of fraction * (row - mean)(row - mean)', in one-hot coordinates.
Matrix compute_covariance(const Matrix& coords, const MetricSpace& space, std::span<const double> fractions,
                          std::span<const double> mean) {
  return compute_scatter_matrix(coords.row_count(), mean.size(), [&](size_t i, double* vector) {
    encode_one_hot(space, coords[i], vector);
    const double factor = std::sqrt(fractions[i]);
    for (size_t j = 0; j < mean.size(); ++j) vector[j] = factor * (vector[j] - mean[j]);
  });
}

}  // namespace

void normalize_sign(std::span<double> vector) {
  const double largest = *std::ranges::max_element(
      vector, [](double a, double b) { return std::abs(a) < std::abs(b) * (1 - 1e-9); });
  for (double& value : vector) value = largest < 0 ? -value : value;
}

PrincipalComponents::PrincipalComponents(const Points& points, const MetricSpace& space, size_t max_count,
                                         Accuracy accuracy)
    : space_(space) {
  const double total_weight = parallel_sum(points.size(), 1, [&](size_t i) { return points.weights[i]; });
  Buffer<double> fractions(points.size());
  parallel_for(points.size(), 4, [&](size_t i) { fractions[i] = points.weights[i] / total_weight; });
  compute_input_moments(points, fractions);
  const size_t count = std::min(max_count, mean_.size());
  if (accuracy == Accuracy::low) {
    iterate_subspace(points, fractions, count, 3);
  } else if (mean_.size() > limits::kMaxCovarianceFeatures) {
    // Additional vectors accelerate the convergence of the last components.
    iterate_subspace(points, fractions, std::min(count + 16, limits::kMaxCovarianceFeatures), 8);
    truncate(count);
  } else {
    EigenDecomposition decomposition =
        decompose_symmetric(compute_covariance(points.coords, space_, fractions, mean_));
    for (size_t c = 0; c < count; ++c) normalize_sign(decomposition.vectors.get_row(c));
    set_basis(decomposition.vectors, count);
    variances_.append(std::span(decomposition.values).first(count));
  }
  const double rounding_error = 1e-14 * compute_total_variance();
  for (double& variance : variances_) variance = variance > rounding_error ? variance : 0;
}

PrincipalComponents::PrincipalComponents(JsonView saved, const MetricSpace& space) : space_(space) {
  const size_t dims = get_one_hot_dims(space);
  mean_.append(saved["mean"].get_matrix(1, 1, dims).get_values());
  const Matrix directions = saved["directions"].get_matrix(1, limits::kMaxCovarianceFeatures, dims);
  set_basis(directions, directions.row_count());
}

void PrincipalComponents::save(Json& saved) const {
  Json directions = Json::make_array();
  for_each_index({0, size()}, 64 * mean_.size(), [&](size_t c) { directions.push_back(get_direction(c)); });
  saved.set("mean", std::move(Json::make_array().push_back(mean_))).set("directions", std::move(directions));
}

void PrincipalComponents::compute_input_moments(const Points& points, std::span<const double> fractions) {
  const size_t dims = get_one_hot_dims(space_);
  const size_t numeric_dims = space_.numeric_dims;
  mean_ = parallel_sums(points.size(), 8 + space_.dims(), dims + 1, [&](IndexRange block, double* sums) {
    for (size_t i = block.begin; i < block.end; ++i)
      accumulate_one_hot(space_, points[i], fractions[i], dims, sums);
  });
  mean_.resize(dims);
  input_variances_ = parallel_sums(
      points.size(), 8 + 2 * numeric_dims, 3 * numeric_dims, [&](IndexRange block, double* sums) {
        for (size_t i = block.begin; i < block.end; ++i)
          accumulate_deviations(points[i], mean_.data(), fractions[i], numeric_dims, sums);
      });
  std::copy_n(input_variances_.begin() + numeric_dims, numeric_dims, input_variances_.begin());
  input_variances_.resize(numeric_dims);
  for (const Category& category : space_.categories) {
    for_each_index({0, category.level_count}, 8, [&](size_t) {
      const double mean = mean_[input_variances_.size()];
      input_variances_.push_back(std::max(0.0, mean * (get_one_hot_value(category) - mean)));
    });
  }
}

// Randomized subspace iteration (Halko, Martinsson and Tropp, 2011), then a Rayleigh-Ritz step.
void PrincipalComponents::iterate_subspace(const Points& points, std::span<const double> fractions,
                                           size_t count, size_t iteration_count) {
  const size_t dims = mean_.size();
  Matrix directions(count, dims);
  SplitMix64 random(0);
  for_each_index({0, dims}, 8 * count, [&](size_t j) {
    for (size_t c = 0; c < count; ++c) directions[c][j] = random.next_uniform() - 0.5;
  });
  set_basis(directions, count);
  for (size_t iteration = 0; iteration < iteration_count; ++iteration) {
    directions = multiply_covariance(points, fractions);
    orthonormalize_rows(directions);
    set_basis(directions, count);
  }
  EigenDecomposition decomposition = decompose_symmetric(compute_covariance(
      project_points(points.coords), {.numeric_dims = count}, fractions, Buffer<double>(count, 0.0)));
  Matrix rotated(count, dims);
  parallel_for(count, count * dims, [&](size_t c) {
    compute_linear_combination(directions[0], dims, decomposition.vectors.get_row(c), dims, rotated[c]);
    normalize_sign(rotated.get_row(c));
  });
  set_basis(rotated, count);
  variances_ = std::move(decomposition.values);
}

// The covariance matrix times each basis vector, as rows.
Matrix PrincipalComponents::multiply_covariance(const Points& points,
                                                std::span<const double> fractions) const {
  // A tile of the points stays in the cache while it is combined for each basis vector.
  constexpr size_t kTileRows = 32;
  constexpr size_t kTileColumns = 128;
  const size_t numeric_dims = space_.numeric_dims;
  Matrix scores = project_points(points.coords);
  parallel_for(points.size(), size(), [&](size_t i) {
    for (double& score : scores.get_row(i)) score *= fractions[i];
  });
  // The weighted scores sum to 0, so the points need not be centered.
  Matrix products(size(), mean_.size(), 0.0);
  parallel_for(
      (numeric_dims + kTileColumns - 1) / kTileColumns, points.size() * size() * 32, [&](size_t tile) {
        const size_t first_column = tile * kTileColumns;
        const size_t column_count = std::min(kTileColumns, numeric_dims - first_column);
        std::array<double, kTileRows> coefficients;
        std::array<double, kTileColumns> partial;
        const size_t block_count = (points.size() + kTileRows - 1) / kTileRows;
        for_each_index({0, block_count * size()}, kTileRows * (4 + column_count), [&](size_t task) {
          const size_t first_row = task / size() * kTileRows;
          const size_t row_count = std::min(kTileRows, points.size() - first_row);
          const size_t c = task % size();
          for (size_t i = 0; i < row_count; ++i) coefficients[i] = scores[first_row + i][c];
          compute_linear_combination(points[first_row] + first_column, points.dims(),
                                     std::span(coefficients).first(row_count), column_count, partial.data());
          for (size_t j = 0; j < column_count; ++j) products[c][first_column + j] += partial[j];
        });
      });
  if (space_.categories.empty()) return products;
  const size_t row_cost = 16 * space_.categories.size();
  parallel_for(size(), row_cost * points.size(), [&](size_t c) {
    for_each_index({0, points.size()}, row_cost, [&](size_t i) {
      for_each_one_hot_entry(space_, points[i],
                             [&](size_t index, double value) { products[c][index] += value * scores[i][c]; });
    });
  });
  return products;
}

void PrincipalComponents::set_basis(const Matrix& directions, size_t count) {
  basis_ = Matrix(mean_.size(), count);
  for_each_index({0, mean_.size()}, 8 * count, [&](size_t j) {
    for (size_t c = 0; c < count; ++c) basis_[j][c] = directions[c][j];
  });
  compute_category_offsets();
}

void PrincipalComponents::compute_category_offsets() {
  category_offsets_.assign(size(), 0);
  for_each_index({space_.numeric_dims, mean_.size()}, size(), [&](size_t j) {
    for (size_t c = 0; c < size(); ++c) category_offsets_[c] += mean_[j] * basis_[j][c];
  });
}

void PrincipalComponents::truncate(size_t count) {
  Matrix basis(mean_.size(), count);
  for_each_index({0, mean_.size()}, 8 + count, [&](size_t j) { basis.set_row(j, basis_[j]); });
  basis_ = std::move(basis);
  variances_.resize(count);
  compute_category_offsets();
}

Buffer<double> PrincipalComponents::get_direction(size_t component) const {
  Buffer<double> direction(mean_.size());
  for_each_index({0, mean_.size()}, 8, [&](size_t j) { direction[j] = basis_[j][component]; });
  return direction;
}

double PrincipalComponents::compute_total_variance() const {
  return std::accumulate(input_variances_.begin(), input_variances_.end(), 0.0);
}

void PrincipalComponents::project_point(const double* point, Buffer<double>& scratch, double* scores) const {
  scratch.resize(space_.numeric_dims);
  for (size_t j = 0; j < scratch.size(); ++j) scratch[j] = point[j] - mean_[j];
  compute_linear_combination(basis_[0], size(), scratch, size(), scores);
  if (space_.categories.empty()) return;
  for (size_t c = 0; c < size(); ++c) scores[c] -= category_offsets_[c];
  for_each_one_hot_entry(space_, point, [&](size_t index, double value) {
    for (size_t c = 0; c < size(); ++c) scores[c] += value * basis_[index][c];
  });
}

Matrix PrincipalComponents::project_points(const Matrix& coords) const {
  Matrix scores(coords.row_count(), size());
  parallel_for_blocks(coords.row_count(), estimate_point_cost(), [&](IndexRange block) {
    Buffer<double> scratch;
    for (size_t i = block.begin; i < block.end; ++i) project_point(coords[i], scratch, scores[i]);
  });
  return scores;
}

Points PrincipalComponents::replace_numeric_coordinates(const Points& points) const {
  const size_t category_count = points.space.categories.size();
  Points result(Matrix(points.size(), size() + category_count), points.weights);
  result.space = points.space;
  result.space.numeric_dims = size();
  const Matrix scores = project_points(points.coords);
  parallel_for(points.size(), 8 + result.dims(), [&](size_t i) {
    std::copy_n(points[i] + space_.numeric_dims, category_count,
                std::copy_n(scores[i], size(), result.coords[i]));
  });
  return result;
}

}  // namespace pgc
