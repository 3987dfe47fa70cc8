#include "methods/resolution.h"

#include <cmath>
#include <numeric>

#include "runtime/parallel.h"

namespace pgc {
namespace {

// The sample's coordinates before the MetricTransform, where each depends on one feature.
class FeatureSample {
 public:
  struct Value {
    double value;  // In input units.
    double coordinate;
    double weight;
  };

  explicit FeatureSample(const Dataset& dataset)
      : encoding_(dataset.encoding),
        size_(std::min(dataset.input.size(), kResolutionSampleSize)),
        points_(dataset.input.get_view().select_subset(make_index_range(size_))) {
    const MetricTransform& transform = encoding_.get_metric_transform();
    parallel_for(
        transform.is_identity() ? 0 : size_, transform.estimate_point_cost(points_.dims()),
        [&](size_t i) { transform.apply_inverse(points_.coords[i], encoding_.active_numeric_count()); });
  }

  // Returns function(dim, values) for each numeric dimension. `values` is in ascending order and not empty.
  template <class Function>
  Buffer<double> map_features(const Function& function) const {
    Buffer<double> results(encoding_.active_numeric_count(), 0.0);
    const Matrix& coords = points_.coords;
    parallel_for(results.size(), 256 * size_, [&](size_t dim) {
      const Feature& feature = encoding_.get_active_feature(dim);
      const size_t first_dim = feature.transform.get_kind() == Transform::Kind::sine ? dim - 1 : dim;
      Buffer<Value> values;
      for (size_t i = 0; i < size_; ++i) {
        const double value = feature.is_cyclic() ? feature.decode_cyclic(coords[i] + first_dim)
                                                 : feature.decode(coords[i][dim]);
        if (std::isfinite(value)) values.push_back({value, coords[i][dim], points_.weights[i]});
      }
      std::ranges::sort(values, {}, [](const Value& entry) { return std::pair(entry.value, entry.weight); });
      if (!values.empty()) results[dim] = function(dim, values);
    });
    return results;
  }

 private:
  const Encoding& encoding_;
  size_t size_;
  Points points_;
};

// For each dimension, the distance between two points that differ only in it, by `differences[dim]` before
// the MetricTransform.
Buffer<double> convert_to_axis_distances(const Encoding& encoding, Buffer<double> differences) {
  const MetricTransform& transform = encoding.get_metric_transform();
  Buffer<double> origin(encoding.dims(), 0.0);
  transform.apply(origin.data(), differences.size());
  parallel_for(differences.size(), transform.estimate_point_cost(encoding.dims()), [&](size_t dim) {
    if (differences[dim] == 0) return;
    Buffer<double> point(encoding.dims(), 0.0);
    // A larger difference is not a valid latitude.
    const std::optional<PositionIndices> position = transform.get_position_dims();
    point[dim] = position && position->contains(dim) ? std::min(90.0, differences[dim]) : differences[dim];
    transform.apply(point.data(), differences.size());
    differences[dim] = encoding.get_space().compute_distance(origin.data(), point.data());
  });
  return differences;
}

bool is_normalized(const MetricSpace& space) {
  return space.metric == Metric::cosine || space.metric == Metric::correlation;
}

// Merges equal values, and removes those that are too rare to be grid values, such as a few unrounded ones.
Buffer<FeatureSample::Value> find_frequent_values(const Buffer<FeatureSample::Value>& values) {
  // Decoding is inexact.
  const double tolerance = 1e-12 * (values.back().value - values[0].value);
  Buffer<FeatureSample::Value> distinct;
  double total_weight = 0;
  for (const FeatureSample::Value& entry : values) {
    total_weight += entry.weight;
    if (distinct.empty() || entry.value - distinct.back().value > tolerance) {
      distinct.push_back(entry);
    } else {
      distinct.back().weight += entry.weight;
    }
  }
  const double min_weight = total_weight * std::min(0.0021, 0.49 / static_cast<double>(distinct.size()));
  distinct.resize(distinct.size() - std::ranges::remove_if(distinct, [&](const FeatureSample::Value& entry) {
                                      return entry.weight < min_weight;
                                    }).size());
  return distinct;
}

// A feature is on a grid if many of its consecutive values are equally far apart. Returns the maximum
// coordinate difference of such a step, which varies under a transform, or 0.
double find_coordinate_step(const Buffer<FeatureSample::Value>& sample) {
  // Fewer values denote groups, like the levels of a category.
  constexpr size_t kMinValueCount = 4;
  const Buffer<FeatureSample::Value> values = find_frequent_values(sample);
  if (values.size() < kMinValueCount) return 0;
  Buffer<double> differences(values.size() - 1);
  for (size_t i = 0; i < differences.size(); ++i) differences[i] = values[i + 1].value - values[i].value;
  Buffer<double> sorted = differences;
  std::ranges::sort(sorted);
  const double step = sorted[sorted.size() / 4];
  size_t step_count = 0;
  double coordinate_step = 0;
  for (size_t i = 0; i < differences.size(); ++i) {
    if (std::abs(differences[i] - step) > 1e-3 * step) continue;
    ++step_count;
    coordinate_step = std::max(coordinate_step, std::abs(values[i + 1].coordinate - values[i].coordinate));
  }
  return step_count >= 2 && 4 * step_count >= differences.size() ? coordinate_step : 0;
}

// The spacing of floating-point numbers at `magnitude`, which bounds the error of a difference.
double compute_ulp(double magnitude, int significand_bits) {
  return magnitude > 0 ? std::ldexp(1.0, std::ilogb(magnitude) + 1 - significand_bits) : 0;
}

// The maximum error of the difference between two coordinates of `feature`.
double estimate_coordinate_error(const Feature& feature, ValueRange range, int significand_bits,
                                 const Buffer<FeatureSample::Value>& values) {
  // No decimal distance survives a nonlinear transform.
  if (feature.transform.get_kind() != Transform::Kind::none) return 0;
  const auto get_magnitude = [](double a, double b) { return std::max(std::abs(a), std::abs(b)); };
  // An outlier must not determine the tolerance between all other rows.
  const size_t tail_count = values.size() < 3 ? 0 : (values.size() + 9) / 10;
  const double bulk_magnitude =
      get_magnitude(values[tail_count].value, values[values.size() - 1 - tail_count].value);
  double magnitude = 0;
  const auto include_value = [&](double value) {
    if (bulk_magnitude == 0 || std::abs(value) <= 256 * bulk_magnitude)
      magnitude = get_magnitude(magnitude, value);
  };
  include_value(range.min);
  include_value(range.max);
  for (const FeatureSample::Value& entry : values) include_value(entry.value);

  const double spread = std::min(range.get_length(), 2 * magnitude);
  const double scaling_error = feature.factor == 1 ? 0 : 4 * compute_ulp(spread, kFloat8SignificandBits);
  const bool is_exact = compute_ulp(magnitude, significand_bits) <= 1 &&
                        std::ranges::all_of(values, [&](const FeatureSample::Value& entry) {
                          return std::abs(entry.value - std::round(entry.value)) <= scaling_error;
                        });
  return ((is_exact ? 0 : compute_ulp(magnitude, significand_bits)) + scaling_error) * feature.factor;
}

// The maximum error of a distance that the rounding of the input values causes.
double estimate_distance_error(const Dataset& dataset) {
  const Encoding& encoding = dataset.encoding;
  Buffer<double> errors =
      FeatureSample(dataset).map_features([&](size_t dim, const Buffer<FeatureSample::Value>& values) {
        return estimate_coordinate_error(encoding.get_active_feature(dim), dataset.ranges[dim],
                                         dataset.significand_bits[dim], values);
      });
  if (!encoding.get_metric_transform().is_identity()) {
    errors = convert_to_axis_distances(encoding, std::move(errors));
    return std::accumulate(errors.begin(), errors.end(), 0.0);
  }
  const Buffer<double> origin(encoding.dims(), 0.0);
  while (errors.size() < origin.size()) errors.push_back(0);
  return encoding.get_space().compute_distance(origin.data(), errors.data());
}

// The same for the chord between two normalized vectors, whose coordinates have a relative error.
double estimate_chord_error(const Dataset& dataset) {
  const Encoding& encoding = dataset.encoding;
  double max_error = 0;
  for (size_t dim = 0; dim < encoding.active_numeric_count(); ++dim) {
    const ValueRange range = dataset.ranges[dim];
    // Centering removes a common offset, but not its error.
    const bool is_centered =
        encoding.get_space().metric == Metric::correlation || encoding.get_active_feature(dim).offset != 0;
    const double amplification =
        is_centered && range.get_length() > 0 ? 1 + std::abs(range.max) / range.get_length() : 1;
    max_error = std::max(max_error, std::ldexp(amplification, 2 - dataset.significand_bits[dim]));
  }
  return max_error;
}

}  // namespace

Buffer<double> estimate_grid_steps(const Dataset& dataset) {
  const InputView points = dataset.input;
  if (points.is_precomputed() || is_normalized(points.space)) return {};
  return convert_to_axis_distances(
      dataset.encoding, FeatureSample(dataset).map_features(
                            [](size_t, const auto& values) { return find_coordinate_step(values); }));
}

double add_rounding_error(const Dataset& dataset, double distance) {
  // These two cover the arithmetic of a distance. A unit vector has an absolute error.
  constexpr double kRelativeError = 1e-12;
  constexpr double kUnitVectorError = 1e-15;
  // If the input is too imprecise for `length`, the tolerance must not replace it.
  const auto add_error = [](double length, double error) {
    return length * (1 + kRelativeError) + std::min(error, length / 2);
  };
  const InputView points = dataset.input;
  double result = 0;
  if (points.is_precomputed()) {
    result = add_error(distance,
                       compute_ulp(distance, points.get_precomputed().distance_matrix->significand_bits));
  } else if (is_normalized(points.space)) {
    const double chord = add_error(std::sqrt(2 * distance), estimate_chord_error(dataset)) + kUnitVectorError;
    result = chord * chord / 2;
  } else {
    result = add_error(distance, estimate_distance_error(dataset)) +
             (points.space.metric == Metric::haversine ? kUnitVectorError * kEarthRadiusMeters : 0);
  }
  return std::isfinite(result) ? result : distance;
}

}  // namespace pgc
