// k-means that minimizes det W or maximizes tr(B W^-1) (Friedman and Rubin, 1967). Neither criterion changes
// the order of partitions under a linear map of the features.
#include "methods/kmeans/criteria/criterion.h"

#include <cmath>

#include "linalg/decompositions.h"
#include "linalg/matrix_products.h"
#include "linalg/scatter_matrix.h"
#include "methods/kmeans/criteria/criterion_partition.h"
#include "methods/kmeans/criteria/metric_state.h"
#include "methods/kmeans/initial_partition.h"
#include "runtime/random.h"

namespace pgc::kmeans {
namespace {

constexpr std::array<std::string_view, 3> kCriterionNames{"trace_w", "det_w", "trace_b_w_inv"};
constexpr size_t kMaxCriterionIterations = 300;
// Above this, single transfers change the loss too little to be worth a serial pass.
constexpr size_t kMaxTransferPointCount = 50'000;

// The points in the coordinates of CriterionPartition, and the map to them.
class WhitenedPoints {
 public:
  explicit WhitenedPoints(const Points& input) : input_(input) {
    const size_t dims = input.dims();
    mean_ = parallel_sums(input.size(), 8 + dims, dims + 1, [&](IndexRange block, double* sums) {
      for (size_t i = block.begin; i < block.end; ++i)
        accumulate_weighted_point(input[i], input.weights[i], dims, sums);
    });
    total_weight_ = mean_.back();
    for (double& value : mean_) value /= total_weight_;
    Matrix covariance = compute_scatter_matrix(input.size(), dims, [&](size_t i, double* vector) {
      const double root = std::sqrt(input.weights[i] / total_weight_);
      for (size_t j = 0; j < dims; ++j) vector[j] = root * (input[i][j] - mean_[j]);
    });
    // With the ridge, a constant or linearly dependent feature maps to 0.
    for (size_t j = 0; j < dims; ++j)
      covariance[j][j] = covariance[j][j] > 0 ? covariance[j][j] * (1 + 1e-11) : 1;
    std::optional<Matrix> factor = factor_cholesky(covariance);
    if (!factor) throw Error(ErrorCode::data_exception, "covariance matrix of the features is singular");
    factor_ = std::move(*factor);
    whitening_ = invert_lower_triangular(factor_);
    points_ = Points(whiten_rows(input.coords), input.weights);
    parallel_for(input.size(), 4, [&](size_t i) { points_.weights[i] /= total_weight_; });
  }

  const Points& get_input() const { return input_; }
  const Points& get_points() const { return points_; }

  Matrix whiten_rows(const Matrix& rows) const {
    const MetricState map(Matrix(1, input_.dims(), 0.0), whitening_);
    Matrix whitened(rows.row_count(), input_.dims());
    parallel_for_blocks(rows.row_count(), map.estimate_predict_cost(), [&](IndexRange block) {
      Buffer<double> deviation(input_.dims());
      for (size_t i = block.begin; i < block.end; ++i) {
        for (size_t j = 0; j < deviation.size(); ++j) deviation[j] = rows[i][j] - mean_[j];
        map.map_point(deviation.data(), whitened[i]);
      }
    });
    return whitened;
  }

  // In the coordinates of the input. The metric has determinant 1, so that the distances of two models are
  // comparable.
  std::unique_ptr<MetricState> make_state(const Matrix& whitened_centers, const Matrix& metric_factor) const {
    Matrix centers = multiply_matrices(whitened_centers, transpose_matrix(factor_));
    for_each_index({0, centers.row_count()}, input_.dims(), [&](size_t c) {
      for (size_t j = 0; j < input_.dims(); ++j) centers[c][j] += mean_[j];
    });
    Matrix factor = multiply_matrices(metric_factor, whitening_);
    const double scale = std::exp(-compute_log_determinant(factor) / static_cast<double>(input_.dims()));
    for (double& value : factor.get_values()) value *= scale;
    return std::make_unique<MetricState>(std::move(centers), std::move(factor));
  }

  // In the coordinates of the input. Removes the ridge unless W is singular.
  double compute_objective(Matrix within, Criterion criterion) const {
    const auto dims = static_cast<double>(input_.dims());
    const Matrix ridge_factor = factor_cholesky(within).value();
    for (size_t j = 0; j < input_.dims(); ++j) within[j][j] -= kWithinRidge;
    const Matrix factor = factor_cholesky(within).value_or(ridge_factor);
    if (criterion == Criterion::det_w) {
      return std::min(std::numeric_limits<double>::max(),
                      std::exp(2 * (compute_log_determinant(factor) + compute_log_determinant(factor_)) +
                               dims * std::log(total_weight_)));
    }
    const Matrix inverse = invert_lower_triangular(factor);
    return compute_dot_product(inverse.get_values(), inverse[0]) - dims;
  }

 private:
  static double compute_log_determinant(const Matrix& triangular) {
    double sum = 0;
    for (size_t j = 0; j < triangular.row_count(); ++j) sum += std::log(triangular[j][j]);
    return sum;
  }

  const Points& input_;
  double total_weight_ = 0;
  Buffer<double> mean_;
  // The Cholesky factor of the covariance matrix, and its inverse.
  Matrix factor_;
  Matrix whitening_;
  Points points_;
};

Buffer<int32_t> predict_all_labels(const FittedState& state, const Points& points) {
  Buffer<int32_t> labels(points.size());
  parallel_for(points.size(), state.estimate_predict_cost(),
               [&](size_t i) { labels[i] = state.predict_label(points[i]); });
  return labels;
}

// Whitening shrinks the directions that separate the clusters, so some searches start from k-means on the
// input. The optima of k-means are few, so others start from random partitions.
Buffer<int32_t> make_start_labels(const WhitenedPoints& whitened, size_t k, size_t start, uint64_t seed) {
  if (start % 3 < 2)
    return compute_initial_partition(start % 3 == 0 ? whitened.get_input() : whitened.get_points(), k, seed,
                                     false)
        .labels;
  SplitMix64 random(seed);
  Buffer<int32_t> labels(whitened.get_points().size());
  for_each_index({0, labels.size()}, 32,
                 [&](size_t i) { labels[i] = static_cast<int32_t>(random.next_below(k)); });
  return labels;
}

// The best of several local searches.
std::unique_ptr<MetricState> search_sample(const Points& sample, Criterion criterion, size_t k,
                                           uint64_t seed) {
  const size_t start_count = std::clamp<size_t>(24'000 / sample.size(), 24, 96);
  const WhitenedPoints whitened(sample);
  Buffer<double> losses(start_count);
  std::vector<std::unique_ptr<MetricState>> states(start_count);
  run_parallel_tasks(start_count, [&](size_t start) {
    CriterionPartition partition(whitened.get_points(), criterion,
                                 make_start_labels(whitened, k, start, mix64(seed + start)), k);
    partition.run_reassignments(1e-4, 30);
    partition.run_transfers(1e-5, sample.size() <= 1024 ? 100 : 3);
    losses[start] = partition.get_loss();
    states[start] = whitened.make_state(partition.compute_centers(), partition.compute_metric_factor());
  });
  return std::move(states[std::ranges::min_element(losses) - losses.begin()]);
}

class CriterionKMeans final : public Method {
 public:
  CriterionKMeans(OptionReader& options, Criterion criterion) : Method(options, {}), criterion_(criterion) {
    options.store_option("criterion", get_enum_name(criterion, kCriterionNames));
    require_metric(format_criterion(), {Metric::euclidean});
    for (const std::string_view name :
         {"init", "algorithm", "min_size", "max_size", "min_share", "max_share", "max_radius"}) {
      const std::optional<JsonView> option = options.find_option(name);
      if (!option || (option->is_string() && option->get_string_view() == "auto")) continue;
      throw Error(ErrorCode::invalid_parameter,
                  concat("cannot use ", format_quoted(name), " with ", format_criterion()),
                  "Omit one of the two options.");
    }
  }

  size_t estimate_bytes(InputView points, size_t k) const override {
    return (points.size() + 64 * k) * (8 * points.dims() + 16);
  }

  bool is_better(const FitResult& a, const FitResult& b) const override {
    return criterion_ == Criterion::det_w ? a.objective < b.objective : a.objective > b.objective;
  }

  FitResult fit(InputView input, const FitContext& context) const override {
    validate_space(input.space);
    const Points& points = input.get_dense();
    const size_t k = context.start != nullptr ? context.k : std::min(context.k, points.size());
    const WhitenedPoints whitened(points);
    CriterionPartition partition(whitened.get_points(), criterion_, select_initial_labels(points, context, k),
                                 k);

    const size_t max_iterations = get_iteration_options().max_iterations.value_or(kMaxCriterionIterations);
    const bool is_small = points.size() <= kMaxTransferPointCount;
    const double tolerance = get_iteration_options().tolerance.value_or(is_small ? 0 : 1e-5);
    size_t iteration_count = partition.run_reassignments(tolerance, max_iterations);
    if (is_small) iteration_count += partition.run_transfers(tolerance, max_iterations - iteration_count);

    FitResult fit = make_result(whitened, partition.compute_centers(), partition.compute_metric_factor());
    fit.iterations = iteration_count;
    fit.converged = iteration_count < max_iterations;
    return fit;
  }

  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override {
    validate_space(encoding.get_space());
    return load_metric_state(saved, encoding.dims());
  }

 private:
  std::string format_criterion() const {
    return concat("criterion '", get_enum_name(criterion_, kCriterionNames), "'");
  }

  void validate_space(const MetricSpace& space) const {
    check_covariance_size(space.dims(), format_criterion().c_str());
    if (space.categories.empty()) return;
    throw Error(ErrorCode::invalid_parameter,
                concat("cannot use ", format_criterion(), " with categorical features"),
                "Exclude those features, or use the default criterion.");
  }

  Buffer<int32_t> select_initial_labels(const Points& points, const FitContext& context, size_t k) const {
    if (!context.start_labels.empty() && std::ranges::min(context.start_labels) >= 0)
      return Buffer<int32_t>(context.start_labels);
    if (context.start != nullptr) {
      Matrix identity(points.dims(), points.dims(), 0.0);
      for (size_t j = 0; j < points.dims(); ++j) identity[j][j] = 1;
      return predict_all_labels(MetricState(*context.start, std::move(identity)), points);
    }
    // The leading points are a random sample.
    const size_t sample_size = std::min(points.size(), std::max<size_t>(3000, 32 * (k + points.dims())));
    return predict_all_labels(
        *search_sample(points.select_subset(make_index_range(sample_size)), criterion_, k, context.seed),
        points);
  }

  // The labels are the state's predictions, and every center has a point.
  FitResult make_result(const WhitenedPoints& whitened, const Matrix& centers,
                        const Matrix& metric_factor) const {
    std::unique_ptr<MetricState> state = whitened.make_state(centers, metric_factor);
    Buffer<int32_t> labels = predict_all_labels(*state, whitened.get_input());
    const CriterionPartition partition(whitened.get_points(), criterion_, labels, centers.row_count());
    if (const Matrix used = partition.compute_centers(); used.row_count() < centers.row_count())
      return make_result(whitened, used, metric_factor);
    return {.state = std::move(state),
            .labels = std::move(labels),
            .objective = whitened.compute_objective(partition.get_within_scatter(), criterion_)};
  }

  Criterion criterion_;
};

}  // namespace

std::unique_ptr<Method> create_criterion_method(OptionReader& options) {
  // The default is not stored, so that a method equals its stored form of before this option existed.
  const std::optional<JsonView> option = options.find_option("criterion");
  const auto criterion = static_cast<Criterion>(option ? option->parse_enum(kCriterionNames) : 0);
  return criterion == Criterion::trace_w ? nullptr : std::make_unique<CriterionKMeans>(options, criterion);
}

}  // namespace pgc::kmeans
