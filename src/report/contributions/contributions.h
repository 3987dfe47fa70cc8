// cluster.contributions: how each feature of a row favors its cluster over the runner-up.
#pragma once

#include "report/contributions/switch_search.h"

namespace pgc::report {

struct RowExplanation {
  int32_t cluster = kSkippedRow;
  std::optional<int32_t> runner_up;
  // Indexed by feature. A contribution is NaN if there is no runner-up.
  Buffer<double> contributions;
  Buffer<std::optional<ClusterSwitch>> switches;
};

// Not thread-safe.
class RowExplainer {
 public:
  explicit RowExplainer(const Model& model)
      : model_(model), costs_(model), missing_values_(model.get_encoding()) {}

  // `point` is the encoded `row`, or null if the model skips it. `grids` is indexed by feature.
  RowExplanation explain_row(std::span<const double> row, const double* point,
                             std::span<const ValueGrid> grids);

 private:
  // The row's own cluster, which is null for noise, and the runner-up.
  struct Comparison {
    const Cluster* own;
    const Cluster* rival;
  };

  bool has_additive_costs(const CostTerms& terms) const;
  RegionShape get_region_shape(const CostTerms& terms) const;
  Buffer<double> subtract_terms(const CostTerms& terms, const double* point, std::span<const double> costs,
                                Comparison comparison) const;
  Buffer<double> substitute_centers(std::span<const double> row, const double* point,
                                    Comparison comparison) const;

  const Model& model_;
  ClusterCosts costs_;
  MissingValueFilter missing_values_;
};

}  // namespace pgc::report
