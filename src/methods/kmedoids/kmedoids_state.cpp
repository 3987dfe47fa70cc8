#include "methods/kmedoids/kmedoids_state.h"

#include <array>

namespace pgc::kmedoids {

size_t estimate_distance_cost(InputView points) {
  const bool is_slow = points.is_precomputed() || points.space.get_norm() == Norm::minkowski;
  return is_slow ? 32 * (points.dims() + 1) : 2 + points.dims() / 4;
}

MedoidSearch::MedoidSearch(InputView medoids)
    : medoid_count_(medoids.size()),
      cost_(32 + MetricSpace::get_padded_count(medoid_count_) * (2 + estimate_distance_cost(medoids))),
      storage_(medoids) {
  storage_.resize(MetricSpace::get_padded_count(medoid_count_));
  for_each_index({0, (medoid_count_ + ColumnBlock::kMaxPoints - 1) / ColumnBlock::kMaxPoints},
                 4 * ColumnBlock::kMaxPoints * medoids.dims(), [&](size_t block_index) {
                   const size_t first_index = block_index * ColumnBlock::kMaxPoints;
                   const size_t count = std::min(ColumnBlock::kMaxPoints, medoid_count_ - first_index);
                   storage_.fill_block(first_index, MetricSpace::get_padded_count(count), medoids,
                                       [&](size_t lane) { return first_index + std::min(lane, count - 1); });
                 });
}

template <class ComputeDistances>
NearestMedoids MedoidSearch::scan_blocks(const ComputeDistances& compute_distances) const {
  NearestMedoids nearest;
  std::array<double, ColumnBlock::kMaxPoints> reduced_distances;
  for (size_t first_index = 0; first_index < medoid_count_; first_index += ColumnBlock::kMaxPoints) {
    const size_t count = std::min(ColumnBlock::kMaxPoints, medoid_count_ - first_index);
    compute_distances(storage_.get_block(first_index, MetricSpace::get_padded_count(count), {0, count}),
                      reduced_distances.data());
    for (size_t m = 0; m < count; ++m) {
      if (reduced_distances[m] >= nearest.second_reduced_distance) continue;
      nearest.second = static_cast<int32_t>(first_index + m);
      nearest.second_reduced_distance = reduced_distances[m];
      if (reduced_distances[m] >= nearest.first_reduced_distance) continue;
      std::swap(nearest.first, nearest.second);
      std::swap(nearest.first_reduced_distance, nearest.second_reduced_distance);
    }
  }
  return nearest;
}

NearestMedoids MedoidSearch::find_nearest_two(const InputView& points, size_t index) const {
  if (!points.is_precomputed()) return find_nearest_two(points.space, points.get_dense()[index]);
  return scan_blocks(
      [&](const InputBlock& block, double* out) { block.compute_reduced_distances(points, index, out); });
}

NearestMedoids MedoidSearch::find_nearest_two(const MetricSpace& space, const double* point) const {
  return scan_blocks([&](const InputBlock& block, double* out) {
    space.compute_reduced_distances(point, block.columns, block.stride, block.point_count, out);
  });
}

Prediction KMedoidsState::predict(const double* point) const {
  const NearestMedoids nearest = search_.find_nearest_two(medoids_.space, point);
  return {nearest.first, medoids_.space.to_distance(nearest.first_reduced_distance)};
}

void KMedoidsState::compute_costs(const double* point, double* costs) const {
  for_each_index({0, medoids_.size()}, 32 * medoids_.dims(),
                 [&](size_t c) { costs[c] = medoids_.space.compute_reduced_distance(point, medoids_[c]); });
}

}  // namespace pgc::kmedoids
