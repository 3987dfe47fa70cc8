// Exact marginalization of missing values (Ghahramani and Jordan, 1994). For one cluster at a time, each
// missing value in a tile is imputed with its conditional expectation given the rest of its row. The kernels
// then run as on complete data, and the resulting error has a closed form: a constant in the row's cost, and
// the conditional covariance in the second moments.
#pragma once

#include "methods/soft/soft_state.h"

namespace pgc::soft {

class ConditionalImputer {
 public:
  // Finds the missing numeric values of `points`, which must stay valid until the last imputation.
  void find_missing(const FeatureLayout& layout, const double* points, size_t point_count);
  bool empty() const { return rows_.empty(); }

  // Imputes for cluster `c`. Call correct_costs() on the costs computed from the imputed `tile`.
  void impute_for_cost(const SoftState& model, size_t c, ColumnView tile);
  void correct_costs(double* costs) const;
  // Imputes for cluster `c` and adds the conditional covariances to `second_moments`.
  void impute_for_moments(const SoftState& model, size_t c, ColumnView tile,
                          const double* weighted_memberships, double* second_moments);
  // The same for one row of `tile`, which may be complete.
  void impute_row_for_moments(const SoftState& model, size_t c, ColumnView tile, size_t row_index,
                              double weighted_membership, double* second_moments);

 private:
  struct IncompleteRow {
    const double* point;
    size_t index;
    // Range in `missing_dims_`. Its first `continuous_count` entries are continuous dimensions.
    IndexRange missing;
    size_t continuous_count;
    double missing_correction;
  };

  void impute_and_add_covariance(const SoftState& model, size_t c, const IncompleteRow& row, ColumnView tile,
                                 double weighted_membership, double* second_moments);
  void impute_from_center(const IncompleteRow& row, const double* center, ColumnView tile) const;
  // Returns the log-determinant of the precision of the missing continuous dimensions, and stores the inverse
  // of its Cholesky factor in `inverse_factor_`.
  double impute_by_regression(const SoftState& model, size_t c, const IncompleteRow& row, ColumnView tile);

  Buffer<IncompleteRow> rows_;
  Buffer<uint32_t> missing_dims_;
  Buffer<double> inverse_factor_;
  Buffer<double> scratch_;
  InterruptPoller poller_;
};

}  // namespace pgc::soft
