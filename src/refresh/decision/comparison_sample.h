// The sample of rows on which a new fit is compared with the last model.
#pragma once

#include "model/model.h"
#include "quality/cluster_members.h"

namespace pgc {

// Whether a model of `method_spec` is judged by distances to centers or by likelihood. Otherwise its clusters
// can have any shape, and it is judged by its noise and its boundaries.
bool has_center_loss(const MethodSpec& method_spec);

// The comparison of two losses on the same rows.
struct LossGain {
  // The relative reduction, after subtracting what fitting to sampling error would gain.
  double fraction = 0;
  // The mean reduction exceeds twice its standard error.
  bool is_significant = false;
};

// A systematic sample of the fitted rows, in canonical order. A point occurs once for each sampled row.
class ComparisonSample {
 public:
  // `dataset` must have its row mapping, and must outlive this object.
  ComparisonSample(const Dataset& dataset, const MethodSpec& method_spec);

  size_t size() const { return point_indices_.size(); }
  const Dataset& get_dataset() const { return dataset_; }
  std::span<const uint32_t> get_point_indices() const { return point_indices_; }
  double get_weight(size_t index) const { return weights_[index]; }
  // Selects the sampled rows from labels that are indexed by point.
  Buffer<int32_t> select_labels(Labels point_labels) const;

  // The loss of each sampled row: the negative log density, the squared distance to the center, or for a
  // method without center loss, 1 for noise and otherwise 0.
  Buffer<double> compute_losses(const FitResult& fit) const;
  // The same under `model`, whose components `point_labels` holds.
  Buffer<double> compute_losses(const Model& model, Labels point_labels) const;
  // Winsorized, like the differences in compute_gain(), so that a few rows cannot decide it.
  double compute_mean_loss(const Buffer<double>& losses) const;
  // The relative reduction from mean loss `before` to `after` of models like `state`.
  double compute_reduction(double before, double after, const FittedState& state) const;
  LossGain compute_gain(const Buffer<double>& last_losses, const FitResult& fit) const;

 private:
  Buffer<double> compute_partition_losses(Labels point_labels) const;
  double compute_loss(const FittedState& state, const double* point, int32_t label,
                      const MetricSpace& space) const;
  double compute_mean(const Buffer<double>& values) const;

  const Dataset& dataset_;
  bool has_center_loss_;
  bool has_diagonal_covariance_;
  Buffer<uint32_t> point_indices_;
  // They sum to 1.
  Buffer<double> weights_;
};

}  // namespace pgc
