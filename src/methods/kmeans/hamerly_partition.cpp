#include "methods/kmeans/hamerly_partition.h"

#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "methods/kmeans/hamerly_kernels.h"

namespace pgc::kmeans {
namespace {

// Estimated CPU cycles per point. The estimates select a BoundUpdatePlan and never affect the labels.
double estimate_prefilter_cost(size_t center_count, size_t dims) {
  return center_count == 0 ? 0 : 2 + static_cast<double>((center_count + 8) * (dims + 6)) / 32;
}
double estimate_gather_cost(const Points& points) {
  const bool exceeds_cache = points.coords.get_values().size_bytes() > size_t{16} << 20;
  return (exceeds_cache ? 80 : 24) + 2 * static_cast<double>(points.dims());
}
constexpr double kBoundUpdateCost = 2.5;

float round_up_to_float(double distance) {
  return static_cast<float>(std::min(distance, 0x1p120) * (1 + 0x1p-20) + 0x1p-60);
}
float round_down_to_float(double distance) {
  return static_cast<float>(std::min(distance, 0x1p62) * (1 - 0x1p-20));
}

class HamerlyBackend final : public AssignmentBackend {
 public:
  explicit HamerlyBackend(const Points& points) : AssignmentBackend(points), float_points_(points) {}

  std::unique_ptr<Partition> create_partition(const Matrix& centers) const override {
    return std::make_unique<HamerlyPartition>(float_points_, centers);
  }
  void evaluate_candidates(size_t first_point, const uint32_t* candidates, const float* costs,
                           const float* weights, float* out, size_t stride, double* totals) const override {
    float_points_.evaluate_candidates(first_point, candidates, costs, weights, out, stride, totals);
  }

 private:
  FloatPoints float_points_;
};

}  // namespace

// The assignment step for one chunk of points.
class HamerlyPartition::AssignmentPass {
 public:
  AssignmentPass(HamerlyPartition& partition, size_t chunk)
      : partition_(partition),
        float_points_(partition.float_points_),
        range_(partition.chunks_[chunk]),
        sums_(partition.chunk_sums_[chunk]) {}

  size_t get_reassigned_count() const { return reassigned_count_; }
  size_t get_distance_count() const { return distance_count_; }

  void assign_all() {
    for (size_t first_index = range_.begin; first_index < range_.end; first_index += kTileSize) {
      const DistanceBounds bounds{nearest_.data(), &partition_.upper_[first_index],
                                  &partition_.lower_[first_index]};
      compute_bounds(float_points_.get_tile(first_index), partition_.all_packed_, bounds);
      const size_t candidate_count =
          find_reassignment_candidates(bounds, &partition_.labels_[first_index], pending_indices_.data());
      for (size_t i = 0; i < candidate_count && first_index + pending_indices_[i] < range_.end; ++i)
        assign_point(first_index + pending_indices_[i], nearest_[pending_indices_[i]]);
    }
  }

  void assign_candidates(const BoundUpdatePlan& plan) {
    Buffer<float> tile(float_points_.get_floats_per_tile());
    size_t pending_count = 0;
    for (size_t first_index = range_.begin; first_index < range_.end; first_index += kTileSize) {
      const DistanceBounds recomputed{nearest_.data(), upper_.data(), lower_.data(), nearest_lower_.data()};
      if (plan.fast_center_count > 0)
        compute_bounds(float_points_.get_tile(first_index), partition_.fast_packed_, recomputed);
      pending_count += update_bounds({&partition_.labels_[first_index], &partition_.upper_[first_index],
                                      &partition_.lower_[first_index]},
                                     partition_.shifts_, plan.other_shift,
                                     plan.fast_center_count > 0 ? &recomputed : nullptr, first_index,
                                     &pending_indices_[pending_count]);
      poller_.add_cost(4 * kTileSize);
      while (pending_count > 0 && pending_indices_[pending_count - 1] >= range_.end) --pending_count;
      if (pending_count < kTileSize) continue;
      assign_pending(kTileSize, tile.data());
      pending_count -= kTileSize;
      std::copy_n(&pending_indices_[kTileSize], pending_count, pending_indices_.begin());
    }
    if (pending_count > 0) assign_pending(pending_count, tile.data());
  }

 private:
  void compute_bounds(const float* tile, const PackedCenters& centers, DistanceBounds out) {
    float_points_.compute_bounds(tile, centers, out);
    distance_count_ += kTileSize * centers.center_count;
    poller_.add_cost(2 * (centers.center_count + 8) * (float_points_.get_term_count() + 6));
  }

  void assign_pending(size_t count, float* tile) {
    float_points_.gather_tile({pending_indices_.data(), count}, tile);
    compute_bounds(tile, partition_.all_packed_, {nearest_.data(), upper_.data(), lower_.data()});
    for (size_t i = 0; i < count; ++i) {
      partition_.upper_[pending_indices_[i]] = upper_[i];
      partition_.lower_[pending_indices_[i]] = lower_[i];
      assign_point(pending_indices_[i], nearest_[i]);
    }
  }

  // Assigns the label of a point whose bounds were just recomputed.
  void assign_point(size_t point_index, int32_t nearest) {
    const Points& points = float_points_.get_points();
    if (!(partition_.upper_[point_index] < partition_.lower_[point_index])) [[unlikely]] {
      const NearestTwo exact = partition_.index_.find_nearest(points[point_index]);
      nearest = exact.index;
      partition_.upper_[point_index] =
          round_up_to_float(std::sqrt(exact.cost) * float_points_.get_scale_factor());
      partition_.lower_[point_index] =
          round_down_to_float(std::sqrt(exact.second_cost) * float_points_.get_scale_factor());
      distance_count_ += partition_.centers_.row_count();
      poller_.add_cost(2 * partition_.index_.estimate_query_cost());
    }
    const int32_t previous_label = std::exchange(partition_.labels_[point_index], nearest);
    if (previous_label == nearest) return;
    if (previous_label != kUnassigned)
      sums_.remove_point(previous_label, points[point_index], points.weights[point_index], points.space);
    sums_.add_point(nearest, points[point_index], points.weights[point_index], points.space);
    ++reassigned_count_;
  }

  HamerlyPartition& partition_;
  const FloatPoints& float_points_;
  IndexRange range_;
  ClusterSums& sums_;
  InterruptPoller poller_;
  size_t reassigned_count_ = 0;
  size_t distance_count_ = 0;
  std::array<uint32_t, 2 * kTileSize> pending_indices_;
  std::array<int32_t, kTileSize> nearest_;
  std::array<float, kTileSize> upper_;
  std::array<float, kTileSize> lower_;
  std::array<float, kTileSize> nearest_lower_;
};

std::unique_ptr<AssignmentBackend> create_hamerly_backend(const Points& points) {
  return std::make_unique<HamerlyBackend>(points);
}

HamerlyPartition::HamerlyPartition(const FloatPoints& float_points, const Matrix& centers)
    : Partition(float_points.get_points(), centers,
                2 * static_cast<size_t>(
                        estimate_prefilter_cost(centers.row_count(), float_points.get_term_count()))),
      float_points_(float_points),
      upper_(labels_.size()),
      lower_(labels_.size()) {
  assign_points(BoundUpdatePlan());
}

IterationDelta HamerlyPartition::move_centers(const Matrix& centers) {
  const double gain = sums_.compute_gain(centers_, centers);
  const BoundUpdatePlan plan = plan_bound_update(centers);
  centers_ = centers;
  return {assign_points(plan), gain};
}

// Estimates the cost of each plan on the first 256 points, which are a random sample, and returns the plan of
// minimum cost.
HamerlyPartition::BoundUpdatePlan HamerlyPartition::plan_bound_update(const Matrix& centers) {
  const size_t k = centers.row_count();
  const double full_cost = estimate_prefilter_cost(k, float_points_.get_term_count());
  BoundUpdatePlan best;
  double best_cost = full_cost;
  std::array<float, 256> slack;
  if (get_points().size() < 4 * slack.size()) return best;
  // An added or removed center has an infinite shift.
  shifts_.assign(std::max(k, centers_.row_count()), std::numeric_limits<float>::infinity());
  for_each_index({0, std::min(k, centers_.row_count())}, centers.column_count(), [&](size_t c) {
    shifts_[c] = round_up_to_float(
        std::sqrt(compute_squared_distance(centers[c], centers_[c], centers.column_count())) *
        float_points_.get_scale_factor());
  });
  for (size_t i = 0; i < slack.size(); ++i) slack[i] = lower_[i] - upper_[i] - shifts_[labels_[i]];

  order_.resize(k);
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::sort(order_, [&](uint32_t a, uint32_t b) { return shifts_[a] > shifts_[b]; });
  for (size_t fast_count = 0; fast_count <= k / 2;
       fast_count += std::max(PackedCenters::kGroupSize, fast_count / 8 * PackedCenters::kGroupSize)) {
    const float other_shift = shifts_[order_[fast_count]];
    uint32_t candidate_count = 0;
    for (const float point_slack : slack) candidate_count += point_slack > other_shift ? 0 : 1;
    const double cost = kBoundUpdateCost +
                        estimate_prefilter_cost(fast_count, float_points_.get_term_count()) +
                        (estimate_gather_cost(points_) + full_cost) * candidate_count / slack.size();
    if (cost < best_cost) {
      best_cost = cost;
      best = {false, fast_count, other_shift};
    }
  }
  return best;
}

size_t HamerlyPartition::assign_points(const BoundUpdatePlan& plan) {
  const size_t k = centers_.row_count();
  if (plan.fast_center_count > 0)
    float_points_.pack_centers(centers_, {order_.data(), plan.fast_center_count}, fast_packed_);
  order_.resize(k);
  std::iota(order_.begin(), order_.end(), 0);
  float_points_.pack_centers(centers_, order_, all_packed_);
  index_.assign(centers_, points_.space);

  std::atomic<size_t> reassigned_count{0};
  std::atomic<size_t> distance_count{0};
  run_parallel_tasks(chunks_.size(), [&](size_t chunk) {
    // A removed center keeps its sums until its points are reassigned.
    chunk_sums_[chunk].resize(std::max(k, chunk_sums_[chunk].get_cluster_count()));
    AssignmentPass pass(*this, chunk);
    if (plan.recompute_all) {
      pass.assign_all();
    } else {
      pass.assign_candidates(plan);
    }
    reassigned_count += pass.get_reassigned_count();
    distance_count += pass.get_distance_count();
  });
  distance_count_ += distance_count;
  merge_sums();
  return reassigned_count;
}

void HamerlyPartition::recompute_sums() {
  run_parallel_tasks(chunks_.size(), [&](size_t chunk) {
    ClusterSums& sums = chunk_sums_[chunk] = ClusterSums(centers_.row_count(), centers_.column_count());
    for_each_index(chunks_[chunk], 16 + get_points().dims(), [&](size_t i) {
      sums.add_point(labels_[i], get_points()[i], get_points().weights[i], get_points().space);
    });
  });
  merge_sums();
}

double HamerlyPartition::compute_objective() {
  return parallel_sums(
      get_points().size(), 12 + get_points().dims() / 2, 1, [&](IndexRange block, double* total) {
        std::array<double, 256> squared_distances;
        for (size_t first_index = block.begin; first_index < block.end;
             first_index += squared_distances.size()) {
          const IndexRange range{first_index, std::min(block.end, first_index + squared_distances.size())};
          if (get_points().space.categories.empty()) {
            compute_assigned_squared_distances(get_points().coords, range, labels_.data(), centers_,
                                               squared_distances.data());
          } else {
            for (size_t i = range.begin; i < range.end; ++i)
              squared_distances[i - first_index] = compute_cost(i);
          }
          *total += tighten_bounds(squared_distances.data(), &get_points().weights[first_index], range.size(),
                                   float_points_.get_scale_factor(), &upper_[first_index]);
        }
      })[0];
}

void HamerlyPartition::get_approximate_costs(IndexRange range, float* out) const {
  for (size_t i = range.begin; i < range.end; ++i) *out++ = upper_[i] * upper_[i];
}

}  // namespace pgc::kmeans
