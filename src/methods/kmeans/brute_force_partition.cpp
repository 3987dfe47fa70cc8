#include "methods/kmeans/brute_force_partition.h"

#include <array>
#include <cmath>

#include "runtime/sort.h"

namespace pgc::kmeans {
namespace {

class BruteForceBackend final : public AssignmentBackend {
 public:
  explicit BruteForceBackend(const Points& points) : AssignmentBackend(points) {
    const double max_distance = parallel_reduce(
        points.size(), 16 + 4 * points.dims(), 1, 0.0,
        [&](IndexRange block, double* block_max) {
          for (size_t i = block.begin; i < block.end; ++i)
            *block_max = std::max(*block_max, points.space.compute_reduced_distance(points[0], points[i]));
        },
        [](double a, double b) { return std::max(a, b); })[0];
    if (max_distance > 0) scale_factor_ = std::ldexp(1.0, std::min(60 - std::ilogb(max_distance), 1000));

    sort_orders_.resize(points.space.numeric_dims);
    for (size_t j = 0; j < sort_orders_.size(); ++j) {
      check_for_interrupts();
      sort_orders_[j] = argsort(points[0] + j, points.size(), points.dims());
    }
    if (!points.has_missing_values()) return;
    partial_weights_.resize(points.size());
    parallel_for(points.size(), 8 + points.dims(), [&](size_t i) {
      partial_weights_[i] = points.weights[i] * points.space.compute_missing_factor(points[i]);
    });
  }

  bool has_missing_values() const { return !partial_weights_.empty(); }
  // By point: the weight of each of its coordinate differences in the objective.
  const Buffer<double>& get_coordinate_weights() const {
    return has_missing_values() ? partial_weights_ : get_points().weights;
  }

  float to_approximate_cost(double cost) const {
    return static_cast<float>(std::min(cost * scale_factor_, 0x1p100));
  }
  // Point indices in ascending order of coordinate `dim`.
  const Buffer<uint32_t>& get_sort_order(size_t dim) const { return sort_orders_[dim]; }

  std::unique_ptr<Partition> create_partition(const Matrix& centers) const override;

  void evaluate_candidates(size_t first_point, const uint32_t* candidates, const float* costs,
                           const float* weights, float* out, size_t stride, double* totals) const override {
    const size_t count = std::min(kTileSize, get_points().size() - first_point);
    Matrix columns(get_points().dims(), kTileSize);
    for (size_t i = 0; i < kTileSize; ++i) {
      const double* point = get_points()[first_point + std::min(i, count - 1)];
      for (size_t j = 0; j < columns.row_count(); ++j) columns[j][i] = point[j];
    }
    std::array<double, kTileSize> reduced_distances;
    for (size_t p = 0; p < FloatPoints::kCandidateCount; ++p, out += stride) {
      get_points().space.compute_reduced_distances(get_points()[candidates[p]], columns[0], kTileSize,
                                                   kTileSize, reduced_distances.data());
      for (size_t i = 0; i < kTileSize; ++i)
        out[i] = std::min(costs[i], to_approximate_cost(reduced_distances[i]));
      for (size_t i = 0; i < count; ++i) totals[p] += out[i] * weights[i];
    }
  }

 private:
  double scale_factor_ = 1;
  std::vector<Buffer<uint32_t>> sort_orders_;
  Buffer<double> partial_weights_;
};

class BruteForcePartition final : public Partition {
 public:
  BruteForcePartition(const BruteForceBackend& backend, const Matrix& centers)
      : Partition(backend.get_points(), centers, 32 + centers.row_count() * backend.get_points().dims() / 4),
        backend_(backend) {
    assign_points();
  }

  std::unique_ptr<Partition> clone() const override { return std::make_unique<BruteForcePartition>(*this); }
  double compute_objective() override { return objective_; }

  void get_approximate_costs(IndexRange range, float* out) const override {
    for (size_t i = range.begin; i < range.end; ++i) *out++ = backend_.to_approximate_cost(compute_cost(i));
  }

  IterationDelta move_centers(const Matrix& centers) override {
    centers_ = centers;
    const double previous_objective = objective_;
    const size_t reassigned_count = assign_points();
    return {reassigned_count, previous_objective - objective_};
  }

  Matrix compute_optimal_centers() const override {
    Matrix centers = Partition::compute_optimal_centers();
    parallel_for(points_.space.numeric_dims, 8 * points_.size(),
                 [&](size_t dim) { move_to_medians(dim, centers); });
    for_each_index({0, centers.row_count()}, centers.column_count(),
                   [&](size_t c) { set_category_modes(centers[c]); });
    return centers;
  }

 private:
  size_t assign_points() {
    index_.assign(centers_, points_.space);
    std::atomic<size_t> reassigned_count{0};
    Buffer<double> objectives(chunks_.size());
    run_parallel_tasks(chunks_.size(), [&](size_t chunk) {
      ClusterSums& sums = chunk_sums_[chunk] = ClusterSums(centers_.row_count(), centers_.column_count());
      size_t chunk_reassigned_count = 0;
      double objective = 0;
      for_each_index(chunks_[chunk], index_.estimate_query_cost() + 4 * points_.dims(), [&](size_t i) {
        const NearestTwo nearest = index_.find_nearest(points_[i]);
        chunk_reassigned_count += std::exchange(labels_[i], nearest.index) != nearest.index ? 1 : 0;
        objective += points_.weights[i] * nearest.cost;
        sums.add_point(nearest.index, points_[i], backend_.get_coordinate_weights()[i], points_.space);
      });
      reassigned_count += chunk_reassigned_count;
      objectives[chunk] = objective;
    });
    merge_sums();
    objective_ = 0;
    for (const double objective : objectives) objective_ += objective;
    return reassigned_count;
  }

  // One pass in ascending order of coordinate `dim` finds every cluster's weighted median. If half the weight
  // falls exactly between two values, the median is their midpoint.
  void move_to_medians(size_t dim, Matrix& centers) const {
    constexpr double kMedianFound = std::numeric_limits<double>::infinity();
    Buffer<double> remaining_weights(centers.row_count());
    for (size_t c = 0; c < centers.row_count(); ++c) remaining_weights[c] = sums_.get_weight(c) / 2;
    const Buffer<double>& weights = backend_.get_coordinate_weights();
    const bool has_missing_values = backend_.has_missing_values();
    if (has_missing_values) {
      // A cluster without a value keeps its coordinate.
      for (size_t c = 0; c < centers.row_count(); ++c) centers[c][dim] = centers_[c][dim];
      remaining_weights.assign(centers.row_count(), 0.0);
      for_each_index({0, points_.size()}, 16, [&](size_t i) {
        if (!std::isnan(points_[i][dim])) remaining_weights[labels_[i]] += weights[i] / 2;
      });
    }
    const Buffer<uint32_t>& order = backend_.get_sort_order(dim);
    for_each_index({0, order.size()}, 16, [&](size_t rank) {
      const size_t i = order[rank];
      if (has_missing_values && std::isnan(points_[i][dim])) return;
      const double previous_remaining = remaining_weights[labels_[i]];
      double& remaining = remaining_weights[labels_[i]] = previous_remaining - weights[i];
      if (remaining > 0) [[likely]] {
        return;
      }
      double& median = centers[labels_[i]][dim];
      median = previous_remaining == 0 ? (median + points_[i][dim]) / 2 : points_[i][dim];
      if (remaining < 0) remaining = kMedianFound;
    });
  }

  void set_category_modes(double* center) const {
    double* frequencies = center + points_.space.numeric_dims;
    for (const Category& category : points_.space.categories) {
      double* mode = std::max_element(frequencies, frequencies + category.level_count);
      frequencies = std::fill_n(frequencies, category.level_count, 0.0);
      *mode = get_one_hot_value(category);
    }
  }

  const BruteForceBackend& backend_;
  double objective_ = 0;
};

std::unique_ptr<Partition> BruteForceBackend::create_partition(const Matrix& centers) const {
  return std::make_unique<BruteForcePartition>(*this, centers);
}

}  // namespace

std::unique_ptr<AssignmentBackend> create_brute_force_backend(const Points& points) {
  return std::make_unique<BruteForceBackend>(points);
}

}  // namespace pgc::kmeans
