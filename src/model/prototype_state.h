// The state of a method that was fitted on sparse points without a reduction. The SparseEncoding has already
// compared the row with the model's prototypes, so a point holds the results: see ProjectionKind.
#pragma once

#include <cmath>

#include "methods/method.h"
#include "preprocessing/sparse/sparse_projection.h"

namespace pgc {

class PrototypeState final : public FittedState {
 public:
  // The factor of the coordinate that holds a component. It is so small that this coordinate does not affect
  // plots and distances between points.
  static constexpr double kComponentFactor = 0x1p-40;

  PrototypeState(ProjectionKind kind, size_t dims)
      : has_neighbors_(kind == ProjectionKind::neighbors),
        component_count_(dims - (has_neighbors_ ? 1 : 0)) {}

  size_t get_component_count() const override { return component_count_; }
  int32_t predict_label(const double* point) const override {
    if (!has_neighbors_)
      return static_cast<int32_t>(std::min_element(point, point + component_count_) - point);
    const double component = point[component_count_] / kComponentFactor;
    return component >= 0 && component < static_cast<double>(component_count_)
               ? static_cast<int32_t>(component)
               : kNoise;
  }
  double compute_distance(const double* point, int32_t component) const override {
    return component == kNoise ? std::nan("") : point[component];
  }
  size_t estimate_predict_cost() const override { return 16 + 2 * component_count_; }
  Json save() const override { return Json::make_object(); }

 private:
  bool has_neighbors_;
  size_t component_count_;
};

}  // namespace pgc
