// The fitted state of HDBSCAN. A new row gets the cluster of its nearest training row if their distance is
// below that cluster's birth distance, and with assign_noise at any distance.
#pragma once

#include "methods/density/density_method.h"
#include "methods/density/hdbscan_scores.h"

namespace pgc::density {

class HdbscanState final : public NearestNeighborState {
 public:
  // `labels` are those of `clusters`, after the noise is assigned if `assigns_noise`.
  HdbscanState(const Points& points, const HdbscanResult& clusters, std::span<const int32_t> labels,
               bool assigns_noise, bool is_approximate);
  HdbscanState(JsonView saved, const MetricSpace& space, Buffer<double> birth_distances, bool assigns_noise);

  size_t get_component_count() const override { return birth_distances_.size(); }
  Prediction predict(const double* point) const override;
  double compute_distance(const double* point, int32_t component) const override {
    return component == kNoise ? kNoiseDistance : predict(point).distance;
  }
  void predict_labels(const Matrix& points, IndexRange range, int32_t* labels) const override;
  size_t estimate_batch_cost() const override { return classifier_.estimate_batch_cost(); }
  bool has_batch_prediction() const override { return classifier_.is_approximate(); }
  std::optional<double> compute_strength(const double* point) const override;
  std::optional<double> compute_outlier_score(const double* point) const override;
  Json save() const override;

 private:
  using Match = NearestNeighborClassifier::Match;

  bool is_in_cluster(const Match& row) const {
    return row.label != kNoise && row.reduced_distance < birth_distances_[row.label];
  }
  int32_t get_label(const std::optional<Match>& row) const {
    return row && (assigns_noise_ || is_in_cluster(*row)) ? row->label : kNoise;
  }
  double get_distance(const Match& row) const {
    return classifier_.get_space().to_distance(row.reduced_distance);
  }
  const HdbscanScores& get_scores() const;

  Buffer<double> birth_distances_;
  bool assigns_noise_;
  // Empty in a model of version 0.1.0.
  std::optional<HdbscanScores> scores_;
};

}  // namespace pgc::density
