// Post-fit diagnostics: notices about results that are valid but probably unintended.
#pragma once

#include "model/model.h"
#include "model/notice_collector.h"
#include "preprocessing/dataset.h"

namespace pgc {

// `clusters` is indexed by component.
void add_fit_diagnostics(const MethodSpec& spec, const Dataset& dataset, const FitResult& fit,
                         const std::vector<Cluster>& clusters, NoticeCollector& notices);

}  // namespace pgc
