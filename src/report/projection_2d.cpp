#include "report/projection_2d.h"

#include <cmath>

#include "linalg/decompositions.h"
#include "preprocessing/reduction/principal_components.h"
#include "preprocessing/reduction/umap.h"
#include "quality/discriminants.h"
#include "quality/one_hot_terms.h"
#include "report/formatting.h"
#include "runtime/error.h"
#include "runtime/execution_context.h"
#include "runtime/limits.h"
#include "runtime/percent.h"
#include "runtime/sort.h"

namespace pgc::report {
namespace {

// Classical MDS is exact up to this many points. Further points are projected from their distances to the
// landmarks (de Silva and Tenenbaum, "Sparse multidimensional scaling using landmark points").
constexpr size_t kMaxLandmarks = 300;

// Lists the terms most correlated with the scores of `weights`, given each term's covariance with the scores
// and its variance.
std::string format_top_loadings(const Buffer<double>& weights, Buffer<double> correlations,
                                std::span<const double> term_variances,
                                const std::vector<OneHotTerm>& terms) {
  const double variance = compute_dot_product(weights, correlations.data());
  Buffer<double> keys;
  for (size_t j = 0; j < terms.size(); ++j) {
    correlations[j] = variance > 0 && term_variances[j] > 0
                          ? correlations[j] / std::sqrt(variance) / std::sqrt(term_variances[j])
                          : 0;
    keys.push_back(-std::abs(correlations[j]));
  }
  std::string text;
  const Buffer<uint32_t> order = argsort(keys.data(), keys.size());
  for (const uint32_t j : std::span(order).first(std::min<size_t>(3, order.size()))) {
    if (std::abs(correlations[j]) >= 0.3)
      append_list_item(text, correlations[j] > 0 ? "+" : "-", terms[j].name);
  }
  return text;
}

// The first principal component of the residuals after regression on the scores of `first`.
Buffer<double> compute_residual_component(const Buffer<double>& first, const Matrix& total) {
  const Buffer<double> covariances = multiply_matrix_vector(total, first.data());
  const double variance = compute_dot_product(first, covariances.data());
  Matrix residual = total;
  for (size_t a = 0; a < total.row_count(); ++a) {
    for (size_t b = 0; b < total.row_count(); ++b)
      residual[a][b] -= covariances[a] * (covariances[b] / variance);
  }
  Buffer<double> weights(decompose_symmetric(residual).vectors.get_row(0));
  normalize_sign(weights);
  const double slope = compute_dot_product(weights, covariances.data()) / variance;
  for (size_t j = 0; j < weights.size(); ++j)
    weights[j] = total.row_count() > 1 ? weights[j] - slope * first[j] : 0;
  return weights;
}

std::string format_fraction(double numerator, double denominator) {
  return denominator > 0 && std::isfinite(denominator)
             ? format_percent(std::clamp(numerator / denominator, 0.0, 1.0))
             : "0%";
}

}  // namespace

Projection2d::Projection2d(const Points& points, Labels labels, const Encoding& encoding,
                           ProjectionMethod method)
    : space_(points.space) {
  const ProgressPhase phase("projecting rows");
  if (method == ProjectionMethod::umap) {
    embedding_ = std::make_shared<const UmapEmbedding>(points, axes_.size(), UmapEmbedding::Purpose::map);
    for (size_t a = 0; a < axes_.size(); ++a) axes_[a].title = concat("UMAP dimension ", a + 1);
    return;
  }
  const bool has_scatter_matrices = get_one_hot_dims(space_) <= limits::kMaxCovarianceFeatures;
  const bool can_use_linear = space_.get_norm() == Norm::euclidean && has_scatter_matrices;
  if (method == ProjectionMethod::mds || (method == ProjectionMethod::automatic && !can_use_linear)) {
    fit_mds(points);
    return;
  }
  if (method == ProjectionMethod::discriminants && !has_scatter_matrices) {
    throw Error(ErrorCode::limit_exceeded,
                concat("too many dimensions for projection 'discriminants': ", get_one_hot_dims(space_)),
                "Use by => 'umap', 'pca' or 'mds'.",
                concat("The number of numeric features and category levels must not exceed ",
                       limits::kMaxCovarianceFeatures, "."));
  }
  if (method == ProjectionMethod::pca || !fit_discriminants(points, labels, encoding, method))
    fit_principal_components(points, encoding);
}

bool Projection2d::fit_discriminants(const Points& points, Labels labels, const Encoding& encoding,
                                     ProjectionMethod method) {
  const Centroids centroids(points, labels);
  const ScatterMatrices scatter(points, labels, centroids);
  const LinearDiscriminantAnalysis discriminants(scatter, centroids);
  if (discriminants.get_function_count() == 0 && method == ProjectionMethod::discriminants) {
    throw Error(ErrorCode::invalid_parameter, "discriminant analysis requires at least two nonempty clusters",
                "Use by => 'pca'.");
  }
  // If a binary or categorical feature determines the cluster, each cluster would project to a single point.
  if (discriminants.get_function_count() == 0 ||
      (method == ProjectionMethod::automatic && !(discriminants.get_eigenvalue(0) < 1000)))
    return false;
  Buffer<double> term_variances;
  for (size_t j = 0; j < scatter.total.row_count(); ++j) term_variances.push_back(scatter.total[j][j]);
  for (size_t a = 0; a < axes_.size(); ++a) {
    ProjectionAxis& axis = axes_[a];
    if (a == discriminants.get_function_count()) {
      axis.weights = compute_residual_component(axes_[0].weights, scatter.total);
      axis.title = "Main remaining direction, in scaled units";
    } else {
      axis.weights = discriminants.compute_coefficients(a);
      axis.title =
          std::isfinite(discriminants.compute_trace())
              ? concat("Discriminant ", a + 1, " (",
                       format_fraction(discriminants.get_eigenvalue(a), discriminants.compute_trace()),
                       " of separation), in standard deviations")
              : concat("Discriminant ", a + 1, ", in standard deviations");
    }
    axis.constant = -compute_dot_product(axis.weights, centroids.grand_mean.data());
    axis.top_loadings =
        format_top_loadings(axis.weights, multiply_matrix_vector(scatter.total, axis.weights.data()),
                            term_variances, get_one_hot_terms(encoding));
  }
  return true;
}

void Projection2d::fit_principal_components(const Points& points, const Encoding& encoding) {
  const PrincipalComponents components(points, space_, axes_.size(), PrincipalComponents::Accuracy::high);
  // The names of many category levels would take much memory, so none is listed.
  const std::vector<OneHotTerm> terms = get_one_hot_dims(space_) <= limits::kMaxFeatures
                                            ? get_one_hot_terms(encoding)
                                            : std::vector<OneHotTerm>();
  for (size_t a = 0; a < axes_.size(); ++a) {
    ProjectionAxis& axis = axes_[a];
    const double variance = a < components.size() ? components.get_variances()[a] : 0;
    axis.weights = a < components.size() ? components.get_direction(a) : Buffer<double>(1, 0);
    axis.constant = -compute_dot_product(axis.weights, components.get_mean().data());
    axis.title = concat("Principal component ", a + 1, " (",
                        format_fraction(variance, components.compute_total_variance()),
                        " of variance), in scaled units");
    Buffer<double> covariances = axis.weights;
    for (double& covariance : covariances) covariance *= variance;
    axis.top_loadings =
        format_top_loadings(axis.weights, std::move(covariances), components.get_input_variances(), terms);
  }
}

void Projection2d::fit_mds(const Points& points) {
  const size_t count = landmark_count_ = std::min(kMaxLandmarks, points.size());
  landmarks_ = Matrix(points.dims(), MetricSpace::get_padded_count(count), 0.0);
  Buffer<double> normalized_weights(std::span(points.weights).first(count));
  double total = 0;
  for_each_index({0, count}, 8 * points.dims(), [&](size_t i) {
    for (size_t j = 0; j < points.dims(); ++j) landmarks_[j][i] = points[i][j];
    total += normalized_weights[i];
  });
  for (double& weight : normalized_weights) weight /= total;

  Matrix gram(count, count);
  Buffer<double> squared_distances;
  for_each_index({0, count}, estimate_point_cost(), [&](size_t i) {
    compute_landmark_distances(points[i], squared_distances);
    gram.set_row(i, squared_distances.data());
  });
  const Buffer<double> means = multiply_matrix_vector(gram, normalized_weights.data());
  const double grand_mean = compute_dot_product(means, normalized_weights.data());
  for (size_t a = 0; a < count; ++a) {
    for (size_t b = 0; b < count; ++b)
      gram[a][b] = (means[a] + means[b] - gram[a][b] - grand_mean) / 2 *
                   std::sqrt(normalized_weights[a] * normalized_weights[b]);
  }
  const EigenDecomposition decomposition = decompose_symmetric(gram);
  for (size_t a = 0; a < 2; ++a) {
    ProjectionAxis& axis = axes_[a];
    axis.weights.assign(count, 0);
    axis.title = concat("Scaling dimension ", a + 1, ", in ",
                        space_.metric == Metric::haversine
                            ? "metres"
                            : concat(get_enum_name(space_.metric, kMetricNames), " distance"));
    if (a >= count || !(decomposition.values[a] > 1e-12 * decomposition.values[0])) continue;
    axis.weights = Buffer<double>(decomposition.vectors.get_row(a));
    normalize_sign(axis.weights);
    for (size_t i = 0; i < count; ++i)
      axis.weights[i] *= -std::sqrt(normalized_weights[i] / decomposition.values[a]) / 2;
    axis.constant = -compute_dot_product(axis.weights, means.data());
  }
}

void Projection2d::compute_landmark_distances(const double* point, Buffer<double>& out) const {
  out.resize(landmarks_.column_count());
  space_.compute_reduced_distances(point, landmarks_[0], landmarks_.column_count(), landmark_count_,
                                   out.data());
  if (space_.is_reduced_distance_squared()) return;
  for (size_t i = 0; i < landmark_count_; ++i) {
    const double distance = space_.to_distance(out[i]);
    out[i] = distance * distance;
  }
}

std::array<double, 2> Projection2d::project_point(const double* point, OneHotEncoder& encoder,
                                                  Buffer<double>& scratch) const {
  if (embedding_) {
    std::array<double, 2> position{};
    embedding_->embed_points(point, 1, position.data());
    return position;
  }
  if (landmark_count_ > 0) compute_landmark_distances(point, scratch);
  const double* inputs = landmark_count_ > 0 ? scratch.data() : encoder(point);
  return {compute_dot_product(axes_[0].weights, inputs) + axes_[0].constant,
          compute_dot_product(axes_[1].weights, inputs) + axes_[1].constant};
}

size_t Projection2d::estimate_point_cost() const {
  if (embedding_) return embedding_->estimate_point_cost();
  const size_t landmark_cost = 32 + space_.dims() * (space_.get_norm() == Norm::minkowski ? 50 : 1);
  return 8 * get_one_hot_dims(space_) + landmark_count_ * landmark_cost;
}

Encoding remove_metric_transform(const Encoding& encoding) {
  PreprocessingOptions options;
  options.missing = encoding.get_missing_policy();
  return {{encoding.get_features(), encoding.has_names(), encoding.get_scaling_mode(), {}, 1}, options};
}

}  // namespace pgc::report
