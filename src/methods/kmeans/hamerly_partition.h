// Hamerly's algorithm ("Making k-means even faster", 2010) for the Euclidean norm.
//
// Each point has an upper bound on the distance to its center and a lower bound on the distance to every
// other center. Its distances are recomputed only if the bounds overlap: first in single precision, then, if
// they still overlap, in double precision. Sums are updated only for reassigned points.
#pragma once

#include "methods/kmeans/partition.h"

namespace pgc::kmeans {

std::unique_ptr<AssignmentBackend> create_hamerly_backend(const Points& points);

class HamerlyPartition final : public Partition {
 public:
  HamerlyPartition(const FloatPoints& float_points, const Matrix& centers);

  std::unique_ptr<Partition> clone() const override { return std::make_unique<HamerlyPartition>(*this); }
  IterationDelta move_centers(const Matrix& centers) override;
  void recompute_sums() override;
  // Also tightens the upper bounds.
  double compute_objective() override;
  void get_approximate_costs(IndexRange range, float* out) const override;

  // Bounds in FloatPoints units.
  float get_upper_bound(size_t point_index) const { return upper_[point_index]; }
  float get_lower_bound(size_t point_index) const { return lower_[point_index]; }
  // Number of point-to-center distances computed so far: a deterministic cost metric.
  size_t get_distance_count() const { return distance_count_; }

 private:
  // How an iteration updates the bounds after the centers move.
  struct BoundUpdatePlan {
    bool recompute_all = true;
    // Unless recompute_all is set, this many centers with the largest shifts are compared with every point,
    // and other_shift bounds the shifts of the remaining centers.
    size_t fast_center_count = 0;
    float other_shift = 0;
  };
  class AssignmentPass;

  BoundUpdatePlan plan_bound_update(const Matrix& centers);
  size_t assign_points(const BoundUpdatePlan& plan);

  const FloatPoints& float_points_;
  // Padded to a multiple of kTileSize.
  Buffer<float> upper_;
  Buffer<float> lower_;
  size_t distance_count_ = 0;

  // Scratch buffers, rebuilt in each iteration. They are members only to avoid allocations.
  Buffer<float> shifts_;
  Buffer<uint32_t> order_;
  PackedCenters all_packed_;
  PackedCenters fast_packed_;
};

}  // namespace pgc::kmeans
