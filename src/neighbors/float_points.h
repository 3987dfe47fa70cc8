// A float32 copy of the points, for nearest-center search at twice the speed of double precision. It yields
// rigorous distance bounds; where they overlap, the caller decides in double precision.
#pragma once

#include <cstdint>
#include <span>

#include "neighbors/float_scaling.h"

namespace pgc {

// Points per tile. A tile is column-major: kTileSize values for each coordinate, then the squared norms. A
// category is stored as one coordinate and is one-hot encoded only in registers.
inline constexpr size_t kTileSize = 64;

constexpr size_t round_up_to_tiles(size_t point_count) {
  return (point_count + kTileSize - 1) / kTileSize * kTileSize;
}

// Centers in the format of FloatPoints.
struct PackedCenters {
  // Centers per group. A group has the layout of a tile, with each numeric and one-hot coordinate multiplied
  // by -2.
  static constexpr size_t kGroupSize = 4;

  Buffer<float> groups;
  Buffer<int32_t> center_indices;
  size_t center_count = 0;
  float max_squared_norm = 0;
  float min_error = 0;
};

// Output arrays for the points of a tile: the nearest center, and distance bounds in scaled units.
struct DistanceBounds {
  int32_t* nearest;
  float* upper;                    // Bounds the distance to the nearest center.
  float* lower;                    // Bounds the distance to every other center.
  float* nearest_lower = nullptr;  // Optional lower bound for the nearest center.
};

class FloatPoints {
 public:
  explicit FloatPoints(const Points& points);

  static size_t estimate_bytes(size_t point_count, size_t dims) {
    return round_up_to_tiles(point_count) * (dims + 1) * sizeof(float);
  }

  const Points& get_points() const { return points_; }
  // Scaled units per coordinate unit.
  double get_scale_factor() const { return scaling_.scale_factor; }
  // The cost of comparing a point with a center, in multiplications.
  size_t get_term_count() const { return term_count_; }
  size_t get_floats_per_tile() const { return (points_.dims() + 1) * kTileSize; }
  // The tile that starts at `first_point`, a multiple of kTileSize. The last tile is padded with points at
  // the origin.
  const float* get_tile(size_t first_point) const {
    return tiles_.data() + first_point / kTileSize * get_floats_per_tile();
  }
  // Builds a tile from up to kTileSize points at arbitrary `indices`.
  void gather_tile(std::span<const uint32_t> indices, float* tile) const;

  void pack_centers(const Matrix& centers, std::span<const uint32_t> selected, PackedCenters& packed) const;
  void compute_bounds(const float* tile, const PackedCenters& centers, DistanceBounds out) const;

  static constexpr size_t kCandidateCount = 4;
  // For the tile at `first_point` and each of the kCandidateCount point indices in `candidates`, stores the
  // minimum of `squared_distances` and the squared distances to candidate p at out + p * stride, and adds its
  // weighted sum to totals[p]. The results are approximate.
  void evaluate_candidates(size_t first_point, const uint32_t* candidates, const float* squared_distances,
                           const float* weights, float* out, size_t stride, double* totals) const;

 private:
  const Points& points_;
  FloatScaling scaling_;
  size_t term_count_;
  Buffer<float> tiles_;
};

}  // namespace pgc
