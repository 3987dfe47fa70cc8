#include "preprocessing/metric_transform.h"

#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "distance/euclidean.h"
#include "linalg/decompositions.h"
#include "preprocessing/angles.h"
#include "runtime/error.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr double kRadiansPerDegree = std::numbers::pi / 180;

// `points` are standardized, so their mean is 0. With the ridge term, a linearly dependent feature
// contributes nothing to the distance.
Matrix estimate_covariance(const Points& points) {
  const size_t dims = points.dims();
  const Buffer<double> sums = parallel_sums(
      points.size(), dims * (8 + dims / 4), dims * (dims + 1) + 1, [&](IndexRange block, double* partial) {
        for (size_t i = block.begin; i < block.end; ++i) {
          for (size_t j = 0; j < dims; ++j)
            accumulate_weighted_point(points[i], points.weights[i] * points[i][j], j + 1,
                                      partial + j * (dims + 1));
          partial[dims * (dims + 1)] += points.weights[i];
        }
      });
  Matrix covariance(dims, dims);
  for (size_t j = 0; j < dims; ++j) {
    for (size_t l = 0; l <= j; ++l)
      covariance[j][l] = covariance[l][j] = sums[j * (dims + 1) + l] / sums.back();
    covariance[j][j] += 1e-11;
  }
  return covariance;
}

Matrix compute_whitening_matrix(const Matrix& factor) {
  const Matrix inverse = invert_lower_triangular(factor);
  Matrix transposed(factor.row_count(), factor.column_count());
  for (size_t i = 0; i < factor.row_count(); ++i) {
    for (size_t j = 0; j < factor.column_count(); ++j) transposed[j][i] = inverse[i][j];
  }
  return transposed;
}

std::array<double, 3> convert_to_unit_vector(double latitude, double longitude) {
  if (!(std::abs(latitude) <= 90)) {
    throw Error(ErrorCode::out_of_range, concat("latitude ", latitude, " is not between -90 and 90"),
                "Check whether the coordinates are swapped.",
                "Metric 'haversine' reads two features as latitude then longitude, and a point as longitude "
                "then latitude.");
  }
  if (!(std::abs(longitude) <= 360)) {
    throw Error(ErrorCode::out_of_range, concat("longitude ", longitude, " is not between -360 and 360"),
                "Specify coordinates in degrees for metric 'haversine'.");
  }
  const auto [sin_latitude, cos_latitude] = compute_sin_cos(latitude, 360);
  const auto [sin_longitude, cos_longitude] = compute_sin_cos(longitude, 360);
  return {cos_latitude * cos_longitude + 0.0, cos_latitude * sin_longitude + 0.0, sin_latitude};
}

}  // namespace

Normalization normalize_vector(double* values, size_t count) {
  static const std::array<double, limits::kMaxFeatures> origin{};
  // Magnitudes are ordered like their bit patterns, and an integer maximum vectorizes where a floating-point
  // one does not.
  int64_t max_magnitude_bits = 0;
  for (size_t j = 0; j < count; ++j)
    max_magnitude_bits = std::max(max_magnitude_bits, std::bit_cast<int64_t>(values[j]) & INT64_MAX);
  if (max_magnitude_bits == 0) return {};
  const auto max_magnitude = std::bit_cast<double>(max_magnitude_bits);
  // Dividing first gives scalar multiples of a vector identical results, and keeps the squares in range.
  for (size_t j = 0; j < count; ++j) values[j] /= max_magnitude;
  const double inverse_norm = 1 / std::sqrt(compute_squared_distance(values, origin.data(), count));
  for (size_t j = 0; j < count; ++j) values[j] *= inverse_norm;
  return {max_magnitude, inverse_norm};
}

MetricTransform::MetricTransform(Metric metric, const Points& points, const std::optional<Matrix>& covariance,
                                 PositionIndices position_dims)
    : metric_(metric), position_dims_(position_dims) {
  if (metric != Metric::mahalanobis) return;
  check_covariance_size(points.dims(), "metric 'mahalanobis'");
  if (covariance && covariance->row_count() != points.dims()) {
    throw Error(ErrorCode::invalid_parameter,
                concat("\"covariance\" has ", format_count(covariance->row_count(), "row"),
                       ", but the input has ", format_count(points.dims(), "feature")));
  }
  std::optional<Matrix> factor = factor_cholesky(covariance ? *covariance : estimate_covariance(points));
  if (!factor)
    throw Error(ErrorCode::data_exception, "covariance matrix of the features is singular",
                "Remove linearly dependent features.");
  factor_ = std::move(*factor);
  whitening_ = compute_whitening_matrix(factor_);
}

MetricTransform::MetricTransform(Metric metric, JsonView model, size_t numeric_dims) : metric_(metric) {
  if (metric == Metric::haversine) {
    if (numeric_dims < 2) model["features"].throw_invalid("a latitude and a longitude");
    if (const auto saved = model.find("position_dims")) {
      const std::vector<JsonView> dims = saved->get_items(2, 2);
      const auto max_dim = static_cast<int64_t>(numeric_dims) - 1;
      const int64_t first_dim = dims[0].get_integer(0, max_dim - 1);
      position_dims_ = {static_cast<size_t>(first_dim),
                        static_cast<size_t>(dims[1].get_integer(first_dim + 1, max_dim))};
    }
    if (model["longitude_first"].get_boolean()) std::swap(position_dims_.latitude, position_dims_.longitude);
  }
  if (metric != Metric::mahalanobis) return;
  check_covariance_size(numeric_dims, "metric 'mahalanobis'");
  factor_ = model["covariance_factor"].get_matrix(numeric_dims, numeric_dims, numeric_dims);
  whitening_ = compute_whitening_matrix(factor_);
}

void MetricTransform::save(Json& model) const {
  if (metric_ == Metric::haversine) {
    const auto [first_dim, second_dim] = std::minmax(position_dims_.latitude, position_dims_.longitude);
    model.set("longitude_first", first_dim == position_dims_.longitude);
    if (second_dim > 1)
      model.set("position_dims", std::move(Json::make_array().push_back(first_dim).push_back(second_dim)));
  }
  if (metric_ == Metric::mahalanobis) model.set("covariance_factor", factor_);
}

bool MetricTransform::is_identity() const {
  using enum Metric;
  return metric_ != mahalanobis && metric_ != cosine && metric_ != correlation && metric_ != haversine;
}

std::optional<PositionIndices> MetricTransform::get_position_dims() const {
  return metric_ == Metric::haversine ? std::optional(position_dims_) : std::nullopt;
}

std::optional<size_t> MetricTransform::get_longitude_index() const {
  return metric_ == Metric::haversine ? std::optional(position_dims_.longitude) : std::nullopt;
}

void MetricTransform::apply(double* point, size_t numeric_dims) const {
  if (metric_ == Metric::haversine) {
    const auto [latitude_dim, longitude_dim] = position_dims_;
    const auto [x, y, z] = convert_to_unit_vector(point[latitude_dim], point[longitude_dim]);
    const double radius = numeric_dims > 2 ? kEarthRadiusMeters : 1;
    point[std::min(latitude_dim, longitude_dim)] = radius * x;
    point[std::max(latitude_dim, longitude_dim)] = radius * y;
    point[numeric_dims] = radius * z;
  }
  if (metric_ == Metric::correlation) {
    const double mean = std::accumulate(point, point + numeric_dims, 0.0) / static_cast<double>(numeric_dims);
    for (size_t j = 0; j < numeric_dims; ++j) point[j] -= mean;
  }
  if (metric_ == Metric::cosine || metric_ == Metric::correlation) normalize_vector(point, numeric_dims);
  if (metric_ != Metric::mahalanobis) return;
  for (size_t j = numeric_dims; j-- > 0;) {
    const double value = std::exchange(point[j], 0.0);
    for (size_t i = j; i < numeric_dims; ++i) point[i] += whitening_[j][i] * value;
  }
  if (!std::all_of(point, point + numeric_dims,
                   [](double value) { return std::abs(value) <= limits::kMaxMagnitude; })) {
    throw Error(ErrorCode::out_of_range, "row is out of range for the \"covariance\" matrix");
  }
}

void MetricTransform::apply_inverse(double* point, size_t numeric_dims) const {
  if (metric_ == Metric::haversine) {
    const auto [latitude_dim, longitude_dim] = position_dims_;
    const double x = point[std::min(latitude_dim, longitude_dim)];
    const double y = point[std::max(latitude_dim, longitude_dim)];
    point[latitude_dim] = std::atan2(point[numeric_dims], std::hypot(x, y)) / kRadiansPerDegree;
    point[longitude_dim] = std::atan2(y, x) / kRadiansPerDegree;
  }
  if (metric_ != Metric::mahalanobis) return;
  for (size_t i = numeric_dims; i-- > 0;)
    point[i] = std::inner_product(point, point + i + 1, factor_[i], 0.0);
}

}  // namespace pgc
