#include "methods/kmeans/criteria/criterion_partition.h"

#include <cmath>

#include "linalg/decompositions.h"
#include "linalg/linear_combination.h"
#include "linalg/matrix_products.h"
#include "methods/kmeans/criteria/metric_state.h"
#include "runtime/parallel.h"

namespace pgc::kmeans {
namespace {

Matrix factor_scatter(const Matrix& scatter) {
  std::optional<Matrix> factor = factor_cholesky(scatter);
  if (factor) return std::move(*factor);
  throw Error(ErrorCode::data_exception, "within-cluster scatter matrix is singular",
              "Remove linearly dependent features, or use criterion 'trace_w'.");
}

}  // namespace

CriterionPartition::CriterionPartition(const Points& points, Criterion criterion, Buffer<int32_t> labels,
                                       size_t k)
    : points_(points),
      criterion_(criterion),
      labels_(std::move(labels)),
      sums_(k, points.dims()),
      means_(k, points.dims(), 0.0) {
  sum_clusters();
}

void CriterionPartition::sum_clusters() {
  const size_t stride = points_.dims() + 2;
  const Buffer<double> totals = parallel_sums(
      points_.size(), 8 + stride, sums_.get_values().size(), [&](IndexRange block, double* partial) {
        for (size_t i = block.begin; i < block.end; ++i) {
          accumulate_weighted_point(points_[i], points_.weights[i], points_.dims(),
                                    partial + labels_[i] * stride);
          ++partial[(labels_[i] + 1) * stride - 1];
        }
      });
  std::ranges::copy(totals, sums_.get_values().begin());
  update_scatter();
}

void CriterionPartition::update_scatter() {
  const size_t dims = points_.dims();
  within_ = Matrix(dims, dims, 0.0);
  for (size_t j = 0; j < dims; ++j) within_[j][j] = 1 + kWithinRidge;
  for_each_index({0, means_.row_count()}, dims * dims, [&](size_t c) {
    if (sums_.get_point_count(c) == 0) return;
    sums_.compute_mean(c, means_[c]);
    for (size_t i = 0; i < dims; ++i) {
      for (size_t j = 0; j < dims; ++j) within_[i][j] -= sums_.get_sum(c)[i] * means_[c][j];
    }
  });
  const Matrix inverse_factor = invert_lower_triangular(factor_scatter(within_));
  inverse_ = multiply_matrices(transpose_matrix(inverse_factor), inverse_factor);
  mapped_means_ = multiply_matrices(means_, inverse_);
  double log_determinant = 0;
  inverse_trace_ = 0;
  for (size_t j = 0; j < dims; ++j) {
    log_determinant -= 2 * std::log(inverse_factor[j][j]);
    inverse_trace_ += inverse_[j][j];
  }
  loss_ = criterion_ == Criterion::det_w ? log_determinant : -std::log(inverse_trace_);
}

Matrix CriterionPartition::compute_centers() const {
  Matrix centers(0, points_.dims());
  for_each_index({0, means_.row_count()}, points_.dims(), [&](size_t c) {
    if (sums_.get_point_count(c) > 0) centers.add_row(means_[c]);
  });
  return centers;
}

// F'F is the gradient of log det W, which is concave, or of -tr(W^-1), which is too.
Matrix CriterionPartition::compute_metric_factor() const {
  return invert_lower_triangular(
      factor_scatter(criterion_ == Criterion::det_w ? within_ : multiply_matrices(within_, within_)));
}

size_t CriterionPartition::run_reassignments(double tolerance, size_t max_iterations) {
  for (size_t iteration = 1; iteration <= max_iterations; ++iteration) {
    const MetricState state(compute_centers(), compute_metric_factor());
    parallel_for(points_.size(), state.estimate_predict_cost(),
                 [&](size_t i) { labels_[i] = state.predict_label(points_[i]); });
    const double last_loss = loss_;
    sum_clusters();
    check_for_interrupts();
    if (last_loss - loss_ <= tolerance) return iteration;
  }
  return max_iterations;
}

// A transfer replaces W with W - a u u' + b v v', where u and v are the deviations from the two means. The
// determinant lemma and Woodbury's identity give the new loss from u, v and their products with W^-1.
size_t CriterionPartition::find_best_cluster(size_t point, Matrix& scratch) const {
  const size_t dims = points_.dims();
  const size_t source = labels_[point];
  const double weight = points_.weights[point];
  if (sums_.get_point_count(source) < 2 || !(sums_.get_weight(source) > weight * (1 + 1e-9))) return source;
  const double* x = points_[point];
  double* mapped = scratch[0];
  double* mapped_u = scratch[1];
  compute_linear_combination(inverse_[0], dims, {x, dims}, dims, mapped);
  double u_u = 0;
  double mapped_u_u = 0;
  for (size_t j = 0; j < dims; ++j) {
    mapped_u[j] = mapped[j] - mapped_means_[source][j];
    u_u += (x[j] - means_[source][j]) * mapped_u[j];
    mapped_u_u += mapped_u[j] * mapped_u[j];
  }
  const double a = weight * sums_.get_weight(source) / (sums_.get_weight(source) - weight);
  // Relative. A smaller gain may be a rounding error, and would let transfers cycle.
  double best_gain = 1e-9 * std::min(1.0, 1e3 * weight);
  size_t best = source;
  for (size_t c = 0; c < means_.row_count(); ++c) {
    if (c == source) continue;
    double v_v = 0;
    double u_v = 0;
    double mapped_v_v = 0;
    double mapped_u_v = 0;
    for (size_t j = 0; j < dims; ++j) {
      const double v = x[j] - means_[c][j];
      const double mapped_v = mapped[j] - mapped_means_[c][j];
      v_v += v * mapped_v;
      u_v += v * mapped_u[j];
      mapped_v_v += mapped_v * mapped_v;
      mapped_u_v += mapped_v * mapped_u[j];
    }
    const double b = weight * sums_.get_weight(c) / (sums_.get_weight(c) + weight);
    const double determinant_ratio = (1 - a * u_u) * (1 + b * v_v) + a * b * u_v * u_v;
    const double gain = criterion_ == Criterion::det_w
                            ? 1 - determinant_ratio
                            : (a * (1 + b * v_v) * mapped_u_u - b * (1 - a * u_u) * mapped_v_v -
                               2 * a * b * u_v * mapped_u_v) /
                                  determinant_ratio / inverse_trace_;
    if (!(gain > best_gain)) continue;
    best_gain = gain;
    best = c;
  }
  return best;
}

size_t CriterionPartition::run_transfers(double tolerance, size_t max_iterations) {
  const size_t dims = points_.dims();
  Matrix scratch(2, dims);
  InterruptPoller poller;
  for (size_t iteration = 1; iteration <= max_iterations; ++iteration) {
    const double last_loss = loss_;
    for (size_t i = 0; i < points_.size(); ++i) {
      poller.add_cost(64 + dims * (dims + 4 * means_.row_count()));
      const size_t target = find_best_cluster(i, scratch);
      if (std::cmp_equal(target, labels_[i])) continue;
      sums_.remove_point(labels_[i], points_[i], points_.weights[i], points_.space);
      sums_.add_point(target, points_[i], points_.weights[i], points_.space);
      labels_[i] = static_cast<int32_t>(target);
      // Recomputing costs little, since few points move, and accumulates no error.
      update_scatter();
      poller.add_cost(4096 + dims * dims * (dims + means_.row_count()));
    }
    if (last_loss - loss_ <= tolerance) return iteration;
  }
  return max_iterations;
}

}  // namespace pgc::kmeans
