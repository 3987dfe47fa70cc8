#include "quality/discriminants.h"

#include <cmath>
#include <optional>

#include "linalg/decompositions.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// A smaller fraction of a variance is rounding error.
constexpr double kMinVarianceFraction = 1e-11;

// A constant coordinate has nonzero scatter from rounding error in its means, which must not count as
// variance.
bool has_variance(const ScatterMatrices& scatter, const Centroids& centroids, size_t j) {
  return std::sqrt(scatter.total[j][j] / centroids.total_weight) > 1e-13 * std::abs(centroids.grand_mean[j]);
}

// Rows r that span the directions in which the points vary, with r' T r = I.
Matrix compute_whitening(const ScatterMatrices& scatter, const Centroids& centroids) {
  const size_t dims = scatter.total.row_count();
  Buffer<double> factors(dims);
  for (size_t j = 0; j < dims; ++j)
    factors[j] = has_variance(scatter, centroids, j) ? 1 / std::sqrt(scatter.total[j][j]) : 0;
  Matrix correlations = scatter.total;
  for (size_t a = 0; a < dims; ++a) {
    for (size_t b = 0; b < dims; ++b) correlations[a][b] = correlations[a][b] * factors[a] * factors[b];
  }
  const EigenDecomposition decomposition = decompose_symmetric(correlations);
  check_for_interrupts();
  Matrix rows(0, dims);
  for (size_t i = 0;
       i < dims && decomposition.values[i] > kMinVarianceFraction * std::max(1.0, decomposition.values[0]);
       ++i) {
    double* row = rows.add_row();
    for (size_t j = 0; j < dims; ++j)
      row[j] = decomposition.vectors[i][j] * factors[j] / std::sqrt(decomposition.values[i]);
  }
  return rows;
}

// The sweep operator (Goodnight, 1979), which is its own inverse. Afterwards the diagonal contains residual
// sums of squares for unselected terms and their reciprocals for selected terms.
void sweep_pivot(Matrix& matrix, size_t pivot) {
  const size_t size = matrix.row_count();
  const double divisor = std::exchange(matrix[pivot][pivot], 1);
  for (double& value : matrix.get_row(pivot)) value /= divisor;
  for (size_t i = 0; i < size; ++i) {
    if (i == pivot) continue;
    const double factor = std::exchange(matrix[i][pivot], 0);
    for (size_t j = 0; j < size; ++j) matrix[i][j] -= factor * matrix[pivot][j];
  }
}

class StepwiseSelector {
 public:
  StepwiseSelector(const ScatterMatrices& scatter, const Centroids& centroids)
      : scatter_(scatter),
        centroids_(centroids),
        within_(scatter.within),
        total_(scatter.total),
        is_selected_(within_.row_count(), false) {}

  // If `is_entering`, the unselected term with the maximum F. Otherwise the selected term with the minimum F.
  std::optional<SelectionStep> find_candidate(bool is_entering) const {
    const auto cluster_count = static_cast<double>(centroids_.nonempty_count);
    const double degrees_of_freedom =
        centroids_.total_weight - cluster_count -
        static_cast<double>(is_entering ? selected_count_ : selected_count_ - 1);
    std::optional<SelectionStep> best;
    for (size_t j = 0; j < is_selected_.size() && degrees_of_freedom > 0; ++j) {
      if (is_selected_[j] == is_entering || (is_entering && is_redundant(j))) continue;
      const double ratio = within_[j][j] / total_[j][j];
      const double partial_lambda = !is_entering ? 1 / ratio : ratio > kMinVarianceFraction ? ratio : 0;
      const double f = partial_lambda > 0
                           ? degrees_of_freedom / (cluster_count - 1) * (1 - partial_lambda) / partial_lambda
                           : kInfinity;
      // Tied terms, such as the two levels of a category, differ only by rounding error. The first is
      // selected.
      if (!best || (is_entering ? f > best->f * (1 + 1e-9) : f < best->f))
        best = {j, is_entering, f, is_entering ? lambda_ * partial_lambda : lambda_ / partial_lambda};
    }
    return best;
  }

  void apply_step(const SelectionStep& step) {
    sweep_pivot(within_, step.term_index);
    sweep_pivot(total_, step.term_index);
    is_selected_[step.term_index] = step.is_entering;
    step.is_entering ? ++selected_count_ : --selected_count_;
    lambda_ = step.wilks_lambda;
  }

 private:
  bool is_redundant(size_t j) const {
    return !has_variance(scatter_, centroids_, j) || total_[j][j] <= 1e-7 * scatter_.total[j][j];
  }

  const ScatterMatrices& scatter_;
  const Centroids& centroids_;
  Matrix within_;
  Matrix total_;
  Buffer<bool> is_selected_;
  size_t selected_count_ = 0;
  double lambda_ = 1;
};

}  // namespace

LinearDiscriminantAnalysis::LinearDiscriminantAnalysis(const ScatterMatrices& scatter,
                                                       const Centroids& centroids)
    : directions_(0, scatter.total.column_count()),
      degrees_of_freedom_(centroids.total_weight - static_cast<double>(centroids.nonempty_count)) {
  // A total weight of at most 1 per cluster indicates fractions, not row counts.
  if (degrees_of_freedom_ <= 0) degrees_of_freedom_ = centroids.total_weight;
  if (centroids.nonempty_count == 0) return;
  const Matrix whitening = compute_whitening(scatter, centroids);
  const size_t rank = whitening.row_count();
  const size_t dims = whitening.column_count();
  if (rank == 0) return;
  Matrix within(rank, rank);
  parallel_for(rank, 8 * dims * dims, [&](size_t i) {
    within.set_row(
        i, multiply_matrix_vector(whitening, multiply_matrix_vector(scatter.within, whitening[i]).data())
               .data());
  });
  const EigenDecomposition decomposition = decompose_symmetric(within);
  check_for_interrupts();
  directions_ = Matrix(rank, dims, 0.0);
  for_each_index({0, rank}, rank * dims, [&](size_t f) {
    const size_t source_index = rank - 1 - f;
    within_fractions_.push_back(decomposition.values[source_index] > kMinVarianceFraction
                                    ? std::min(1.0, decomposition.values[source_index])
                                    : 0);
    for (size_t i = 0; i < rank; ++i) {
      for (size_t j = 0; j < dims; ++j)
        directions_[f][j] += decomposition.vectors[source_index][i] * whitening[i][j];
    }
    // The sign is arbitrary. Make the correlation with the largest magnitude positive.
    const Buffer<double> covariances = multiply_matrix_vector(scatter.total, directions_[f]);
    double dominant_correlation = 0;
    for (size_t j = 0; j < dims; ++j) {
      const double correlation =
          has_variance(scatter, centroids, j) ? covariances[j] / std::sqrt(scatter.total[j][j]) : 0;
      if (std::abs(correlation) > std::abs(dominant_correlation) + 1e-9) dominant_correlation = correlation;
    }
    for (double& value : directions_.get_row(f)) value = dominant_correlation < 0 ? 0 - value : value;
  });
  function_count_ = std::min(rank, centroids.nonempty_count - 1);
}

double LinearDiscriminantAnalysis::get_eigenvalue(size_t function_index) const {
  return within_fractions_[function_index] > 0 ? 1 / within_fractions_[function_index] - 1 : kInfinity;
}

double LinearDiscriminantAnalysis::compute_wilks_lambda(size_t first_function_index) const {
  double product = 1;
  for (size_t f = first_function_index; f < function_count_; ++f) product *= within_fractions_[f];
  return product;
}

double LinearDiscriminantAnalysis::compute_trace() const {
  double sum = 0;
  for (size_t f = 0; f < function_count_; ++f) sum += get_eigenvalue(f);
  return sum;
}

Buffer<double> LinearDiscriminantAnalysis::compute_coefficients(size_t function_index) const {
  Buffer<double> scaled(directions_.get_row(function_index));
  const double factor = std::sqrt(
      degrees_of_freedom_ / (within_fractions_[function_index] > 0 ? within_fractions_[function_index] : 1));
  for (double& value : scaled) value *= factor;
  return scaled;
}

Buffer<double> LinearDiscriminantAnalysis::multiply_precision(const double* vector) const {
  Buffer<double> product(directions_.column_count(), 0);
  for (size_t f = 0; f < directions_.row_count(); ++f) {
    const double coefficient =
        within_fractions_[f] > 0
            ? compute_dot_product(directions_.get_row(f), vector) * degrees_of_freedom_ / within_fractions_[f]
            : kNaN;
    for (size_t j = 0; j < product.size(); ++j) product[j] += coefficient * directions_[f][j];
  }
  return product;
}

Buffer<SelectionStep> select_stepwise(const ScatterMatrices& scatter, const Centroids& centroids,
                                      StepwiseThresholds thresholds) {
  Buffer<SelectionStep> steps;
  if (centroids.nonempty_count < 2) return steps;
  StepwiseSelector selector(scatter, centroids);
  while (steps.size() < 2 * scatter.total.row_count()) {
    check_for_interrupts();
    std::optional<SelectionStep> step = selector.find_candidate(false);
    if (!step || step->f >= thresholds.f_to_remove) step = selector.find_candidate(true);
    if (!step || (step->is_entering && step->f < thresholds.f_to_enter)) break;
    steps.push_back(*step);
    // Infinite F means perfect separation, which no step can improve.
    if (std::isinf(step->f)) break;
    selector.apply_step(*step);
  }
  return steps;
}

}  // namespace pgc
