// The capability of a FittedState that is a probability distribution.
#pragma once

namespace pgc {

class DensityEstimator {
 public:
  // The natural logarithm of the density at `point`, in the data's units.
  virtual double compute_log_density(const double* point) const = 0;

 protected:
  ~DensityEstimator() = default;
};

}  // namespace pgc
