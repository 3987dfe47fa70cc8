// Cuts the tree of a hierarchical model at another level.
#pragma once

#include <optional>

#include "model/model.h"
#include "model/notice_collector.h"

namespace pgc {

// The model that a fit of the same rows with this `k` or `height` would produce.
Model cut_model_tree(const Model& model, std::optional<int64_t> k, std::optional<double> height,
                     NoticeCollector& notices);

}  // namespace pgc
