// The LP relaxation of the set partitioning problem (k subsets that cover each point once), solved by the
// revised simplex method. Only its duals are used. The optimality proof holds for any duals, so rounding
// errors here affect running time but not correctness.
#pragma once

#include "methods/kmeans/exact/pricing_problem.h"

namespace pgc::kmeans {

class RestrictedMasterLp {
 public:
  RestrictedMasterLp(size_t point_count, size_t k);

  const Duals& get_duals() const { return duals_; }
  // The basic columns; 0 denotes an artificial column.
  std::span<const Subset> get_basis() const { return {basis_.data(), row_count_}; }
  // Pivots `subset`, whose reduced cost must be negative, into the basis.
  void pivot_in_column(Subset subset, double cost);

 private:
  void update_duals();

  size_t row_count_;
  std::array<Subset, kMaxExactPoints + 1> basis_{};
  Duals costs_{};
  Duals basic_values_{};
  std::array<Duals, kMaxExactPoints + 1> inverse_{};
  Duals duals_{};
};

}  // namespace pgc::kmeans
