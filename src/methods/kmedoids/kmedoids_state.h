// The fitted state of k-medoids: the medoids, a subset of the points. A row is assigned to the nearest one.
#pragma once

#include "distance/input_block.h"
#include "methods/capabilities/decision_function.h"
#include "methods/method.h"

namespace pgc::kmedoids {

struct NearestMedoids {
  int32_t first = 0;
  int32_t second = 0;
  double first_reduced_distance = std::numeric_limits<double>::infinity();
  double second_reduced_distance = std::numeric_limits<double>::infinity();
};

// Exhaustive search for the two nearest medoids. Ties resolve to the lowest medoid index.
class MedoidSearch {
 public:
  explicit MedoidSearch(InputView medoids);

  NearestMedoids find_nearest_two(const InputView& points, size_t index) const;
  // For dense medoids only.
  NearestMedoids find_nearest_two(const MetricSpace& space, const double* point) const;
  // Estimated CPU cycles of one search.
  size_t get_cost() const { return cost_; }

 private:
  template <class ComputeDistances>
  NearestMedoids scan_blocks(const ComputeDistances& compute_distances) const;

  size_t medoid_count_;
  size_t cost_;
  InputBlockStorage storage_;
};

class KMedoidsState final : public FittedState, private DecisionFunction {
 public:
  explicit KMedoidsState(Points medoids) : medoids_(std::move(medoids)), search_(medoids_) {}

  size_t get_component_count() const override { return medoids_.size(); }
  size_t estimate_predict_cost() const override { return search_.get_cost(); }
  int32_t predict_label(const double* point) const override {
    return search_.find_nearest_two(medoids_.space, point).first;
  }
  Prediction predict(const double* point) const override;
  double compute_distance(const double* point, int32_t component) const override {
    return medoids_.space.compute_distance(point, medoids_[component]);
  }
  Json save() const override { return std::move(Json::make_object().set("medoids", medoids_.coords)); }
  const DecisionFunction* get_decision_function() const override { return this; }

 private:
  void compute_costs(const double* point, double* costs) const override;
  CostTerms build_cost_terms() const override {
    return make_point_cost_terms(medoids_.space, medoids_.coords);
  }

  Points medoids_;
  MedoidSearch search_;
};

// Estimated CPU cycles per distance in a batched computation.
size_t estimate_distance_cost(InputView points);

}  // namespace pgc::kmedoids
