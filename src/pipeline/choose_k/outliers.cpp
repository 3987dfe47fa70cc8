#include "pipeline/choose_k/outliers.h"

#include <cmath>

#include "pipeline/choose_k/observations.h"
#include "pipeline/fit_extension.h"
#include "preprocessing/rescaling.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// Reorders `values`.
double select_quantile(Buffer<double>& values, double fraction) {
  double* quantile = &values[std::lround(fraction * static_cast<double>(values.size() - 1))];
  std::nth_element(values.begin(), quantile, values.end());
  return *quantile;
}

// Euclidean distances over the numeric dimensions, each divided by the range of its central 90%. Unlike the
// scale of the dataset, that range does not depend on the outliers.
class RobustDistance {
 public:
  explicit RobustDistance(const Observations& sample)
      : medians_(sample.points.space.numeric_dims), factors_(medians_.size()) {
    // Wide points average the error of the quantiles over their dimensions.
    const size_t stride = medians_.size() > 64 ? 1 + sample.size() / 256 : 1;
    parallel_for(medians_.size(), 64 * sample.size() / stride, [&](size_t dim) {
      Buffer<double> values;
      for (size_t i = 0; i < sample.size(); i += stride) values.push_back(sample[i][dim]);
      medians_[dim] = select_quantile(values, 0.5);
      const double range = select_quantile(values, 0.95) - select_quantile(values, 0.05);
      // A dimension that is almost always constant has no scale by which to judge its other values.
      factors_[dim] = std::isfinite(1 / range) ? 1 / range : 0;
    });
  }

  // A missing coordinate contributes nothing.
  double compute_squared_distance(const double* a, const double* b) const {
    double sum = 0;
    for (size_t dim = 0; dim < factors_.size(); ++dim) {
      const double difference = (a[dim] - b[dim]) * factors_[dim];
      sum += std::isnan(difference) ? 0 : difference * difference;
    }
    return sum;
  }
  // To the coordinate-wise median.
  double compute_squared_radius(const double* point) const {
    return compute_squared_distance(point, medians_.data());
  }

 private:
  Buffer<double> medians_;
  Buffer<double> factors_;
};

// An outlier lies over 2.5 times as far from the median as 95% of the rows do, and has too few neighbors
// within half that distance to form a cluster.
Buffer<uint32_t> find_outliers(const Dataset& dataset) {
  constexpr size_t kMinSampleSize = 20;
  constexpr double kSquaredRadiusFactor = 2.5 * 2.5;
  constexpr size_t kMinClusterSize = 8;
  const InputView points = dataset.input;
  const Observations sample =
      draw_complete_observations(points, dataset.encoding, get_observation_limit(points));
  if (sample.size() < kMinSampleSize) return {};
  const RobustDistance distance(sample);
  const size_t cost = 8 + 4 * points.dims();
  Buffer<double> squared_radii(sample.size());
  parallel_for(sample.size(), cost,
               [&](size_t i) { squared_radii[i] = distance.compute_squared_radius(sample[i]); });
  Buffer<double> scratch = squared_radii;
  const double threshold = kSquaredRadiusFactor * select_quantile(scratch, 0.95);
  if (threshold == 0) return {};
  // By the triangle inequality, only these can be neighbors of a point beyond the threshold.
  Buffer<uint32_t> distant_indices;
  for (size_t i = 0; i < sample.size(); ++i) {
    if (4 * squared_radii[i] > threshold) distant_indices.push_back(i);
  }

  Buffer<bool> is_outlier(points.size());
  parallel_for_blocks(points.size(), cost, [&](IndexRange block) {
    InterruptPoller poller;
    PointReader reader(points);
    for (size_t i = block.begin; i < block.end; ++i) {
      const double* point = reader.read_point(i);
      const double squared_radius = distance.compute_squared_radius(point);
      is_outlier[i] = squared_radius > threshold;
      for (size_t j = 0, neighbor_count = 0; is_outlier[i] && j < distant_indices.size(); ++j) {
        poller.add_cost(cost);
        if (4 * distance.compute_squared_distance(point, sample[distant_indices[j]]) < squared_radius)
          is_outlier[i] = ++neighbor_count < kMinClusterSize;
      }
    }
  });
  Buffer<uint32_t> outlier_indices;
  for_each_index({0, points.size()}, 2, [&](size_t i) {
    if (is_outlier[i]) outlier_indices.push_back(i);
  });
  return outlier_indices;
}

// The range of each numeric coordinate, excluding NaN.
Buffer<ValueRange> compute_coordinate_ranges(const Points& points) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Buffer<ValueRange> ranges(points.space.numeric_dims, {kInfinity, -kInfinity});
  for_each_index({0, points.size()}, 4 * points.dims(), [&](size_t i) {
    for (size_t dim = 0; dim < ranges.size(); ++dim)
      ranges[dim] = {std::min(ranges[dim].min, points[i][dim]), std::max(ranges[dim].max, points[i][dim])};
  });
  return ranges;
}

// A feature's offset shows whether its scale came from the moments or from the range of this dataset.
Buffer<Rescaling> compute_rescalings(const Dataset& dataset, const Points& inliers) {
  const Buffer<ValueRange> ranges = compute_coordinate_ranges(inliers);
  const Buffer<Moments> moments = compute_moments(inliers, ranges);
  const bool is_standard = dataset.encoding.get_scaling_mode() == ScalingMode::standard;
  Buffer<Rescaling> rescalings(ranges.size(), {});
  for (size_t dim = 0; dim < ranges.size(); ++dim) {
    const Feature& feature = dataset.encoding.get_active_feature(dim);
    if (feature.is_cyclic() || dataset.moments[dim].is_binary) continue;
    Rescaling rescaling;
    if (is_standard && feature.offset == dataset.moments[dim].mean) {
      rescaling = {moments[dim].mean, dataset.moments[dim].stddev * feature.factor / moments[dim].stddev};
    } else if (!is_standard && feature.offset == feature.transform.apply(dataset.ranges[dim].min)) {
      rescaling = {ranges[dim].min, feature.encode(dataset.ranges[dim].max) / ranges[dim].get_length()};
    }
    // Beyond this factor, the coordinates of the inliers differ only by rounding.
    constexpr double kMaxFactor = 1e12;
    if (rescaling.factor > 1 && rescaling.factor < kMaxFactor &&
        std::isfinite(rescaling.factor * feature.factor))
      rescalings[dim] = rescaling;
  }
  return rescalings;
}

}  // namespace

ExtremeFeatures::ExtremeFeatures(InputView unique_rows) {
  constexpr double kMinRangeRatio = 1e6;
  constexpr size_t kProbeCount = 32;
  const size_t dims = unique_rows.dims();
  Buffer<double> max_offsets(dims, 0.0);
  Buffer<double> medians(dims, 0.0);
  Buffer<double> spreads(dims, 0.0);
  const Points probes =
      unique_rows.select_subset(make_index_range(std::min(kProbeCount, unique_rows.size())));
  for_each_index({0, dims}, 64 * kProbeCount, [&](size_t dim) {
    Buffer<double> values;
    for (size_t i = 0; i < probes.size(); ++i) {
      if (std::isfinite(probes[i][dim])) values.push_back(probes[i][dim]);
    }
    if (values.empty()) return;
    medians[dim] = select_quantile(values, 0.5);
    spreads[dim] = select_quantile(values, 0.85) - select_quantile(values, 0.15);
  });
  PointReader reader(unique_rows);
  for_each_index({0, unique_rows.size()}, 2 * dims, [&](size_t i) {
    const double* row = reader.read_point(i);
    for (size_t dim = 0; dim < dims; ++dim)
      max_offsets[dim] = std::max(max_offsets[dim], std::abs(row[dim] - medians[dim]));
  });
  for (uint32_t dim = 0; dim < dims; ++dim) {
    // A feature that is mostly one value has no spread, and is typically a count.
    if (max_offsets[dim] > kMinRangeRatio * (spreads[dim] > 0 ? spreads[dim] : 1)) dims_.push_back(dim);
  }
  values_ = Matrix(unique_rows.size(), dims_.size());
  for_each_index({0, dims_.empty() ? 0 : unique_rows.size()}, 4 * dims_.size(), [&](size_t i) {
    const double* row = reader.read_point(i);
    for (size_t j = 0; j < dims_.size(); ++j) values_[i][j] = row[dims_[j]];
  });
}

void ExtremeFeatures::encode_into(Dataset& dataset) const {
  Matrix& coords = dataset.input.get_dense().coords;
  for (size_t j = 0; j < dims_.size() && dims_[j] < dataset.encoding.active_numeric_count(); ++j) {
    const Feature& feature = dataset.encoding.get_active_feature(dims_[j]);
    for_each_index({0, feature.is_cyclic() ? 0 : coords.row_count()}, 32, [&](size_t i) {
      if (std::isfinite(values_[i][j])) coords[i][dims_[j]] = feature.encode(values_[i][j]);
    });
  }
}

void exclude_outliers_from_scaling(Dataset& dataset, const PreprocessingOptions& options,
                                   const ExtremeFeatures& extreme_features) {
  const Encoding& encoding = dataset.encoding;
  const ScalingMode mode = encoding.get_scaling_mode();
  if ((mode != ScalingMode::standard && mode != ScalingMode::range) ||
      dataset.input.get_view().is_precomputed() || !encoding.get_metric_transform().is_identity() ||
      encoding.active_numeric_count() == 0)
    return;
  const Inliers inliers(dataset);
  if (inliers.get_points().size() == dataset.input.size()) return;
  rescale_dataset(dataset, compute_rescalings(dataset, inliers.get_points().get_dense()), options);
  extreme_features.encode_into(dataset);
}

Inliers::Inliers(const Dataset& dataset) : all_points_(dataset.input) {
  if (all_points_.is_precomputed()) return;
  outlier_indices_ = find_outliers(dataset);
  if (outlier_indices_.empty()) return;
  points_ = all_points_.is_compact() ? Input(all_points_.get_compact().select_subset(list_indices()))
                                     : Input(all_points_.select_subset(list_indices()));
}

void Inliers::label_outliers(FitResult& fit) const {
  if (!outlier_indices_.empty()) extend_fit(all_points_, list_indices(), fit);
}

std::optional<Message> Inliers::make_notice() const {
  if (outlier_indices_.empty()) return std::nullopt;
  return Message{concat("ignored ", format_count(outlier_indices_.size(), "outlier"),
                        " while choosing \"k\" and fitting"),
                 "Specify \"k\" to fit all rows.",
                 "An outlier is assigned to a cluster as a new row would be."};
}

Buffer<uint32_t> Inliers::list_indices() const {
  Buffer<uint32_t> indices;
  indices.reserve(all_points_.size() - outlier_indices_.size());
  size_t next = 0;
  for_each_index({0, all_points_.size()}, 4, [&](size_t i) {
    if (next < outlier_indices_.size() && outlier_indices_[next] == i) {
      ++next;
    } else {
      indices.push_back(i);
    }
  });
  return indices;
}

}  // namespace pgc
