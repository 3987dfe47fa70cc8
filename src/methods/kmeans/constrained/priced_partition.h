// A Partition whose assignment is the optimum under size bounds, so that run_lloyd() is the constrained
// k-means of Bradley, Bennett and Demiriz (2000).
#pragma once

#include "methods/kmeans/constrained/transport_solver.h"
#include "methods/kmeans/partition.h"

namespace pgc::kmeans {

// A point that the optimum splits has the label of its largest fraction. Only get_sums() ignores the
// fractions.
class PricedPartition final : public Partition {
 public:
  PricedPartition(const Points& points, const PricedCenters& start, const SizeBounds& bounds);

  std::span<const int32_t> get_labels() const { return std::span(labels_).first(points_.size()); }
  const Buffer<double>& get_prices() const { return prices_; }
  const Buffer<PointFraction>& get_fractions() const { return fractions_; }
  // Indexed by cluster. A change takes effect in move_centers().
  Buffer<SizeBounds>& get_bounds() { return bounds_; }

  std::unique_ptr<Partition> clone() const override { return std::make_unique<PricedPartition>(*this); }
  Matrix compute_optimal_centers() const override;
  // The number of centers must not change. On a sphere they are normalized, which allows over-relaxation.
  IterationDelta move_centers(const Matrix& centers) override;
  void recompute_sums() override;
  double compute_objective() override;
  void get_approximate_costs(IndexRange range, float* out) const override;

 private:
  ClusterSums compute_fractional_sums() const;
  size_t assign_points();

  Buffer<double> prices_;
  Buffer<SizeBounds> bounds_;
  Buffer<PointFraction> fractions_;
};

}  // namespace pgc::kmeans
