// The capability of a FittedState to give a point a degree of membership in every component.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace pgc {

class MembershipPredictor {
 public:
  // For each of `point_count` contiguous points, writes one membership per component to `memberships` and the
  // result of FittedState::predict_label to `labels`. Either output may be null.
  virtual void predict_memberships(const double* points, size_t point_count, double* memberships,
                                   int32_t* labels) const = 0;
  // The cost per point by which to size the batches of predict_memberships().
  virtual size_t estimate_membership_cost() const = 0;
  // The exponent of the memberships in the objective. Empty if they are posterior probabilities.
  virtual std::optional<double> get_fuzziness() const = 0;

 protected:
  ~MembershipPredictor() = default;
};

}  // namespace pgc
