// The refresh of one group whose feature is sparse. Each fit has its own vocabulary and latent features, so
// two models are compared by their partitions of the current rows.
#pragma once

#include "refresh/group_refresher.h"
#include "refresh/row_hashes.h"

namespace pgc {

// As GroupRefresher::refresh_group, for a policy with a method.
GroupRefreshResult refresh_sparse_group(const RefreshPolicy& policy, const FeatureTable& rows,
                                        const RowHashes& hashes, std::span<int32_t> clusters,
                                        const GroupState& previous, NoticeCollector& notices);

}  // namespace pgc
