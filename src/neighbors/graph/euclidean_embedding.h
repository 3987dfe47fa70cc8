// Maps the points of any metric space to 16-bit vectors in which near points are near under the Euclidean
// norm. Under that norm and without categories, it preserves distances up to a factor and rounding.
#pragma once

#include "neighbors/graph/point_source.h"
#include "neighbors/quantized_vectors.h"

namespace pgc::ivf {

class EuclideanEmbedding {
 public:
  // `points` is not empty. `space` must outlive the embedding.
  EuclideanEmbedding(const PointSource& points, const MetricSpace& space);

  static size_t get_dims(const MetricSpace& space);
  static bool preserves_distances(const MetricSpace& space) {
    return space.get_norm() == Norm::euclidean && space.categories.empty();
  }

  QuantizedVectors embed_points(const PointSource& points) const;
  // Embedded units per coordinate unit.
  double get_scale_factor() const { return scale_factor_; }
  // Whether a computed squared distance from `row` of `vectors` is accurate to about 1%.
  static bool is_accurate(const QuantizedVectors& vectors, size_t row, float squared_distance);

 private:
  void embed_point(const double* point, float* out) const;

  const MetricSpace& space_;
  Buffer<double> origin_;
  double scale_factor_ = 1;
};

}  // namespace pgc::ivf
