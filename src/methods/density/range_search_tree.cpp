#include "methods/density/range_search_tree.h"

#include <cmath>

#include "distance/euclidean.h"
#include "linalg/decompositions.h"
#include "preprocessing/reduction/principal_components.h"

namespace pgc::density {
namespace {

// A projection has a multiple of this many dimensions.
constexpr size_t kProjectionStep = 16;
// The components are fitted to this many points, and evaluated on as many others.
constexpr size_t kProjectionSampleSize = 512;
// Exceeds the relative rounding error of any sum of squares over limits::kMaxFeatures dimensions.
constexpr double kRoundingMargin = 1 + 1e-9;

// 0 if a projection cannot be faster.
size_t get_max_projected_dims(InputView points) {
  constexpr size_t kMinPointCount = 8 * kProjectionSampleSize;
  constexpr size_t kMaxDims = 128;
  if (points.size() < kMinPointCount || points.is_precomputed() || !points.space.categories.empty() ||
      points.space.get_kernel_norm() != Norm::euclidean)
    return 0;
  return std::min(kMaxDims, points.dims() / 4 / kProjectionStep * kProjectionStep);
}

// Element s is the fraction of the pairs of rows that are within `reduced_radius` in their first
// (s + 1) * kProjectionStep columns.
Buffer<double> compute_match_rates(const Matrix& scores, double reduced_radius) {
  const size_t row_count = scores.row_count();
  const size_t step_count = scores.column_count() / kProjectionStep;
  Buffer<double> rates = parallel_sums(
      row_count, row_count * scores.column_count() / 2, step_count, [&](IndexRange block, double* counts) {
        for (size_t a = block.begin; a < block.end; ++a) {
          for (size_t b = 0; b < a; ++b) {
            double sum = 0;
            for (size_t step = 0; step < step_count; ++step) {
              const size_t offset = step * kProjectionStep;
              sum += compute_squared_distance(scores[a] + offset, scores[b] + offset, kProjectionStep);
              if (sum > reduced_radius) break;
              ++counts[step];
            }
          }
        }
      });
  for (double& rate : rates) rate /= static_cast<double>(row_count * (row_count - 1)) / 2;
  return rates;
}

// The components that minimize the estimated time of a search; empty if the full points are about as fast.
std::optional<PrincipalComponents> select_projection(InputView points, double reduced_radius) {
  const size_t max_dims = get_max_projected_dims(points);
  if (max_dims == 0) return std::nullopt;
  const Buffer<uint32_t> indices = make_index_range(2 * kProjectionSampleSize);
  Points sample = points.select_subset(std::span(indices).first(kProjectionSampleSize));
  sample.weights.assign(sample.size(), 1);
  PrincipalComponents components(sample, points.space, max_dims, PrincipalComponents::Accuracy::low);
  sample = points.select_subset(std::span(indices).last(kProjectionSampleSize));
  const Buffer<double> rates = compute_match_rates(components.project_points(sample.coords), reduced_radius);

  // In CPU cycles per pair. A match costs a scan of its leaf in doubles, and a full distance.
  const auto estimate_cost = [&](size_t dims, double match_rate) {
    return 1 + static_cast<double>(dims) / 24 +
           match_rate * static_cast<double>(500 + 12 * dims + 4 * points.dims());
  };
  constexpr double kMinSpeedup = 1.5;
  std::pair<double, size_t> best(estimate_cost(points.dims(), 0) / kMinSpeedup, 0);
  for (size_t step = 0; step < rates.size(); ++step) {
    const size_t dims = (step + 1) * kProjectionStep;
    best = std::min(best, {estimate_cost(dims, rates[step]), dims});
  }
  if (best.second == 0) return std::nullopt;
  components.truncate(best.second);
  return components;
}

// An upper bound of the factor by which the projection can lengthen a vector, by Gershgorin's theorem. It
// exceeds 1 only by rounding error.
double compute_max_gain(const PrincipalComponents& components) {
  Matrix directions(0, components.get_mean().size());
  for (size_t c = 0; c < components.size(); ++c) directions.add_row(components.get_direction(c).data());
  double max_sum = 1;
  for (size_t a = 0; a < directions.row_count(); ++a) {
    check_for_interrupts();
    double sum = 0;
    for (size_t b = 0; b < directions.row_count(); ++b)
      sum += std::abs(compute_dot_product(directions.get_row(a), directions[b]));
    max_sum = std::max(max_sum, sum);
  }
  return std::sqrt(max_sum);
}

}  // namespace

bool is_projection_faster(InputView points, double reduced_radius) {
  return select_projection(points, reduced_radius).has_value();
}

RangeSearchTree::RangeSearchTree(InputView points, double reduced_radius)
    : points_(points), reduced_radius_(reduced_radius) {
  if (try_projection()) return;
  tree_ = points.is_compact()
              ? std::make_unique<KdTree>(points.select_subset(make_index_range(points.size())))
              : std::make_unique<KdTree>(points.get_dense());
}

size_t RangeSearchTree::estimate_bytes(InputView points) {
  return KdTree::estimate_bytes(
      points.size(), points.is_compact() ? MetricSpace{.numeric_dims = kProjectionStep} : points.space);
}

bool RangeSearchTree::try_projection() {
  const std::optional<PrincipalComponents> components = select_projection(points_, reduced_radius_);
  if (!components) return false;
  const size_t dims = points_.dims();
  Matrix scores(points_.size(), components->size());
  const double max_squared_norm = parallel_reduce(
      points_.size(), components->estimate_point_cost(), 1, 0.0,
      [&](IndexRange block, double* maximum) {
        PointReader reader(points_);
        Buffer<double> scratch;
        for (size_t i = block.begin; i < block.end; ++i) {
          const double* point = reader.read_point(i);
          components->project_point(point, scratch, scores[i]);
          *maximum = std::max(*maximum, compute_squared_distance(point, components->get_mean().data(), dims));
        }
      },
      [](double a, double b) { return std::max(a, b); })[0];

  // A score of a point x has an error of at most (dims + 1) * 2^-53 * |x - mean|, and a distance has two
  // points.
  const double max_gain = kRoundingMargin * compute_max_gain(*components);
  const double max_error = max_gain * static_cast<double>(dims + 2) * 0x1p-52 *
                           std::sqrt(static_cast<double>(components->size()) * max_squared_norm);
  // An extreme outlier can make the error exceed the distances between the other points.
  const double sample_distance =
      std::sqrt(std::min(compute_squared_distance(scores[0], scores[1], components->size()),
                         compute_squared_distance(scores[2], scores[3], components->size())));
  if (!(max_error <= 1e-3 * sample_distance)) return false;
  max_gain_ = max_gain;
  max_error_ = max_error;
  tree_ = std::make_unique<KdTree>(scores, MetricSpace{.numeric_dims = components->size()});
  tree_->set_match_filter(this);
  return true;
}

double RangeSearchTree::to_query_radius(double reduced_distance) const {
  if (tree_->get_match_filter() == nullptr) return reduced_distance;
  const double radius = max_gain_ * std::sqrt(reduced_distance) + max_error_;
  return radius * radius;
}

kd::LaneMask RangeSearchTree::filter_matches(size_t tree_index, size_t leaf, kd::LaneMask lanes,
                                             double* reduced_distances) const {
  // A point matches itself at distance 0.
  const kd::LaneMask own_lane =
      tree_index / kd::kLeafSize == leaf ? kd::get_lane_bit(tree_index % kd::kLeafSize) : 0;
  if (lanes == own_lane) return lanes;
  PointReader query_reader(points_);
  PointReader reader(points_);
  const double* query = query_reader.read_point(tree_->get_point_index(tree_index));
  kd::LaneMask matches = lanes & own_lane;
  kd::for_each_lane(lanes & ~own_lane, [&](size_t lane) {
    const double* point = reader.read_point(tree_->get_point_index(leaf * kd::kLeafSize + lane));
    // The SIMD sum is several times faster, but rounds differently from that of a prediction.
    if (compute_squared_distance(query, point, points_.dims()) > kRoundingMargin * reduced_radius_) return;
    reduced_distances[lane] = points_.space.compute_reduced_distance(query, point);
    if (reduced_distances[lane] <= reduced_radius_) matches |= kd::get_lane_bit(lane);
  });
  return matches;
}

}  // namespace pgc::density
