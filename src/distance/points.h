// The input of a clustering method: points in a metric space, each with a positive weight.
#pragma once

#include <memory>

#include "distance/metric_space.h"
#include "runtime/matrix.h"

namespace pgc {

struct FloatSource;

struct Points {
  Points() = default;
  // Points in a Euclidean space without categories.
  Points(Matrix input_coords, Buffer<double> input_weights)
      : coords(std::move(input_coords)), weights(std::move(input_weights)) {
    space.numeric_dims = coords.column_count();
  }
  // An empty set.
  explicit Points(const MetricSpace& metric_space) : coords(0, metric_space.dims()), space(metric_space) {}

  size_t size() const { return coords.row_count(); }
  size_t dims() const { return coords.column_count(); }
  const double* operator[](size_t i) const { return coords[i]; }
  void add_point(const double* point, double weight) {
    coords.add_row(point);
    weights.push_back(weight);
  }
  // Always false unless the space accepts missing values.
  bool has_missing_values() const;
  Points select_subset(std::span<const uint32_t> selected) const;

  Matrix coords;
  Buffer<double> weights;
  MetricSpace space;
  // Set if `coords` were decoded from floats, which a model can store instead. It may be outdated.
  std::shared_ptr<const FloatSource> float_source;
};

}  // namespace pgc
