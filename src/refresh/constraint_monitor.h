// Checks the constraints of a model's method on rows that the model has labeled but was not fitted on.
#pragma once

#include "model/scoring.h"

namespace pgc {

class ConstraintMonitor {
 public:
  // `model` must outlive this object.
  explicit ConstraintMonitor(const Model& model)
      : model_(model), constraints_(model.get_spec().get_method().get_cluster_constraints()) {}

  void add_batch(const FeatureTable& rows);
  // `cluster_sizes` are those of all batches.
  std::optional<std::string> find_violation(std::span<const double> cluster_sizes) const;

  // For a run whose labels have this violation.
  static Message make_notice(const std::string& violation);

 private:
  const Model& model_;
  const ClusterConstraints* constraints_;
  double max_distance_ = 0;
};

}  // namespace pgc
