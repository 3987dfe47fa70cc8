// The fitted state of the graph methods: a new row gets the cluster of its nearest training row.
#pragma once

#include "methods/method.h"
#include "neighbors/nearest_neighbor_classifier.h"

namespace pgc::graph {

class GraphState final : public FittedState {
 public:
  // `centers` has a point for each cluster, from which distances are measured.
  GraphState(const Points& points, std::span<const int32_t> labels, Matrix centers, bool is_approximate);
  GraphState(JsonView saved, const MetricSpace& space);

  size_t get_component_count() const override { return centers_.row_count(); }
  int32_t predict_label(const double* point) const override;
  double compute_distance(const double* point, int32_t component) const override;
  size_t estimate_predict_cost() const override { return classifier_.estimate_query_cost(); }
  void predict_labels(const Matrix& points, IndexRange range, int32_t* labels) const override;
  size_t estimate_batch_cost() const override { return classifier_.estimate_batch_cost(); }
  bool has_batch_prediction() const override { return classifier_.has_batch_search(); }
  Json save() const override;
  const NearestNeighborClassifier* get_stored_rows() const override { return &classifier_; }

 private:
  Matrix centers_;
  NearestNeighborClassifier classifier_;
};

}  // namespace pgc::graph
