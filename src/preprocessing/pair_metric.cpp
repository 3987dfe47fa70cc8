#include "preprocessing/pair_metric.h"

#include <cmath>

#include "preprocessing/angles.h"
#include "preprocessing/coordinate_columns.h"
#include "preprocessing/feature_options.h"
#include "runtime/error.h"

namespace pgc {
namespace {

Encoding::Parameters make_unscaled_parameters(const FeatureTable& schema,
                                              const PreprocessingOptions& options) {
  const Metric metric = options.metric;
  if (metric == Metric::gower || (metric == Metric::mahalanobis && !options.covariance)) {
    throw Error(
        ErrorCode::invalid_parameter,
        concat("metric '", get_enum_name(metric, kMetricNames),
               "' requires statistics computed from a data set"),
        metric == Metric::gower
            ? "Fit a model and use cluster.distance, or use metric 'manhattan' with \"feature_weights\"."
            : "Specify \"covariance\", or fit a model and use cluster.distance.");
  }
  const std::vector<FeatureOptions> feature_options =
      resolve_feature_options(schema, TableStatistics(schema, MissingPolicy::skip, metric), options);
  Encoding::Parameters parameters;
  parameters.has_names = schema.has_names();
  double total_weight = 0;
  for (size_t c = 0; c < schema.get_columns().size(); ++c) {
    const Column& column = schema.get_columns()[c];
    for (size_t element = 0; element < column.feature_count; ++element) {
      const FeatureOptions& entry = feature_options[column.first_feature_index + element];
      Feature& feature = parameters.features.emplace_back(make_unfitted_feature(schema, c, element, entry));
      total_weight += entry.weight;
      feature.factor = entry.weight * (feature.is_cyclic() ? compute_radius(feature.period) : 1);
      // One level of the column's type suffices to validate the other row's columns.
      if (!entry.is_categorical) continue;
      StringDictionary dictionary = column.is_text() ? StringDictionary({}, column.rules.folds_text)
                                                     : StringDictionary::make_for_decimals();
      feature.levels = std::make_shared<const CategoryLevels>(
          Buffer<double>(1, column.is_text() ? dictionary.add("") : 0), &dictionary);
    }
  }
  if (total_weight == 0)
    throw Error(ErrorCode::invalid_parameter,
                "\"feature_weights\" must be positive for at least one feature");
  if (metric == Metric::hamming) parameters.divisor = total_weight;
  PositionIndices position_dims;
  if (metric == Metric::haversine) {
    // A feature of weight 0 has no dimension.
    const auto find_dim = [&](size_t feature_index) -> size_t {
      return std::ranges::count_if(std::span(parameters.features).first(feature_index),
                                   [](const Feature& feature) { return feature.factor != 0; });
    };
    const auto [latitude, longitude] = find_position_features(schema, options);
    position_dims = {find_dim(latitude), find_dim(longitude)};
  }
  parameters.metric_transform = MetricTransform(metric, Points(Matrix(0, schema.feature_count()), {}),
                                                options.covariance, position_dims);
  return parameters;
}

}  // namespace

PairMetric::PairMetric(const FeatureTable& schema, const PreprocessingOptions& options)
    : encoding_(make_unscaled_parameters(schema, options), options), points_(2, encoding_.dims()) {}

bool PairMetric::encode(const double* row, double* point) const {
  const MetricSpace& space = encoding_.get_space();
  const size_t feature_count = encoding_.get_features().size();
  if (!is_complete(row, feature_count) || has_zero_norm(row, feature_count, space.metric)) return false;
  encoding_.encode(row, point);
  // Categories are only compared for equality, so the code serves as the level.
  for (size_t j = space.numeric_dims; j < space.dims(); ++j)
    point[j] = row[encoding_.get_active_features()[j]];
  return true;
}

double PairMetric::compute_distance(const double* a, const double* b) {
  if (!encode(a, points_[0]) || !encode(b, points_[1])) return std::nan("");
  const double distance = encoding_.get_space().compute_distance(points_[0], points_[1]);
  if (std::isinf(distance)) throw Error(ErrorCode::out_of_range, "distance between the rows is out of range");
  return distance;
}

}  // namespace pgc
