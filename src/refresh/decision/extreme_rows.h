// The few rows that are so far from the last model that they would move a center or take a cluster.
#pragma once

#include "model/model.h"

namespace pgc {

// `clusters` holds the cluster numbers of `rows` under `model`. The result is in ascending order.
Buffer<uint32_t> find_extreme_rows(const Model& model, const FeatureTable& rows,
                                   std::span<const int32_t> clusters);

}  // namespace pgc
