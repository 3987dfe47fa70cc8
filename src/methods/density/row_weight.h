// The weight that counts as one row in the default parameters of the density methods.
#pragma once

#include "preprocessing/dataset.h"

namespace pgc::density {

// The default min_points, and the smallest default min_cluster_size, in rows.
inline constexpr double kDefaultRowCount = 5;
// Fewer distinct rows cannot form several clusters of kDefaultRowCount each.
inline constexpr size_t kMinDensityPointCount = 20;

// Proportional to the weights, so that neither their scale nor repeating every row changes a result.
struct RowWeight {
  explicit RowWeight(const Dataset& dataset);

  double get_min_size() const { return kDefaultRowCount * weight; }
  // The weight above which a cluster is rarely due to sampling noise.
  double get_significant_size() const;

  // Exactly 1 for unweighted rows with few duplicates.
  double weight = 1;
  // The number of such rows in the dataset.
  double row_count = 0;
};

// In one dimension any random gap splits a cluster, so the defaults must smooth more.
bool has_one_numeric_feature(const Dataset& dataset);

}  // namespace pgc::density
