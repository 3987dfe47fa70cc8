// Finds the value of one feature at which a row changes cluster. Every result is confirmed by a prediction.
#pragma once

#include "report/contributions/cluster_costs.h"
#include "report/contributions/row_variants.h"
#include "report/contributions/value_grid.h"

namespace pgc::report {

struct ClusterSwitch {
  // The index of a level if the feature is categorical or ordinal.
  double value;
  int32_t cluster;
};

// The shape of the set of points that belong to one cluster.
enum class RegionShape : uint8_t {
  convex,
  // The difference of two costs is a quadratic function of a transformed feature.
  quadratic,
  arbitrary,
};

struct SwitchContext {
  RowVariants& variants;
  const ClusterCosts& costs;
  RegionShape shape;
  // The row's component, and the others in ascending order of cost.
  int32_t component;
  std::span<const Cluster* const> rivals;
};

// The nearest such value, or for a category a level that the rivals prefer. `grid` is for a numeric feature.
std::optional<ClusterSwitch> find_switch(const SwitchContext& context, size_t feature_index, ValueGrid grid);

}  // namespace pgc::report
