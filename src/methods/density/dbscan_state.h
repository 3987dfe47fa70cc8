// The fitted state of DBSCAN and of connected components. A new row is predicted like a border point: it gets
// the cluster of the nearest core point within eps.
#pragma once

#include "methods/density/density_method.h"
#include "methods/density/eps_selection.h"

namespace pgc::density {

class DbscanState final : public NearestNeighborState {
 public:
  // `has_noise` is false if every training point is a core point by definition.
  DbscanState(const Points& points, const DbscanRun& run, bool has_noise);
  DbscanState(JsonView saved, const MetricSpace& space, size_t cluster_count, bool has_noise);

  size_t get_component_count() const override { return cluster_count_; }
  Prediction predict(const double* point) const override;
  std::optional<double> compute_strength(const double* point) const override;
  std::optional<double> compute_outlier_score(const double* point) const override;
  Json save() const override;

 private:
  size_t cluster_count_;
  double eps_;
  // `eps_` plus the rounding error of a distance.
  double radius_;
  double reduced_radius_;
  bool has_noise_;
};

}  // namespace pgc::density
