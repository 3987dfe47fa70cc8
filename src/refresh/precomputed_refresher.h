// One refresh of one group under metric 'precomputed'. Such a model cannot label other items, so the previous
// assignments take its role: a new fit is compared with them and matched by them.
#pragma once

#include "distance/sparse_distance_matrix.h"
#include "refresh/group_refresher.h"

namespace pgc {

// `policy` must have a method. `clusters` is indexed by item, and is as for GroupRefresher::refresh_group.
GroupRefreshResult refresh_precomputed_group(const RefreshPolicy& policy,
                                             const std::shared_ptr<const SparseDistanceMatrix>& distances,
                                             std::span<int32_t> clusters, const GroupState& previous,
                                             NoticeCollector& notices);

}  // namespace pgc
