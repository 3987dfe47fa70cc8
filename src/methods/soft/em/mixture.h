// A finite mixture model. Within a cluster, the continuous features are jointly normal after their
// transforms; each count is Poisson and each category multinomial, independent of all other features.
#pragma once

#include <array>

#include "methods/capabilities/density_estimator.h"
#include "methods/soft/soft_state.h"
#include "methods/soft/variance_floors.h"

namespace pgc::em {

enum class CovarianceType { full, tied, diagonal, spherical };
inline constexpr std::array<std::string_view, 4> kCovarianceNames{"full", "tied", "diagonal", "spherical"};

// The part of the state that is constant across iterations.
struct MixtureConfiguration {
  MixtureConfiguration(soft::FeatureLayout feature_layout, soft::VarianceFloors variance_floors,
                       CovarianceType type, const Encoding& encoding);

  soft::FeatureLayout layout;
  soft::VarianceFloors floors;
  CovarianceType covariance_type;
  // The feature of each numeric dimension; empty if no feature varies.
  std::vector<Feature> features;
  MemoryReservation reservation;
  // The sum of the logarithms of the continuous features' scale factors. If `is_linear`, no other term is
  // required to convert a log density to the data's units.
  double log_scale_jacobian = 0;
  bool is_linear;
  bool imputes_mean;
};

class MixtureState : public soft::SoftState, public DensityEstimator {
 public:
  MixtureState(const std::shared_ptr<const MixtureConfiguration>& configuration,
               soft::ClusterParameters parameters, Matrix clamped_fractions = {});
  // Projects `parameters` onto the constraints, then constructs the state.
  static Pointer make_constrained(const std::shared_ptr<const MixtureConfiguration>& configuration,
                                  soft::ClusterParameters parameters);

  Pointer with_parameters(soft::ClusterParameters parameters) const override {
    return make_constrained(configuration_, std::move(parameters));
  }
  double compute_loss(const soft::SufficientStatistics& statistics) const override {
    return -statistics.get_objective() / statistics.get_total_weight();
  }
  double compute_penalty(size_t point_count) const override {
    return configuration_->floors.compute_penalty(get_layout(), get_parameters(), clamped_fractions_,
                                                  point_count);
  }
  double compute_constant_objective(const Points& points, IndexRange range) const override;
  void add_statistics(const soft::SufficientStatistics& statistics, const Encoding& encoding,
                      FitResult& fit) const override;

  const DensityEstimator* get_density_estimator() const override { return this; }
  double compute_log_density(const double* point) const override;
  Json save() const override;

 private:
  double compute_constant_log_density(const double* point) const;
  void validate_point(const double* point) const override;
  size_t count_free_parameters() const;

  std::shared_ptr<const MixtureConfiguration> configuration_;
  Matrix clamped_fractions_;
};

}  // namespace pgc::em
