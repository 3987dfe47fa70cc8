// The precision and recall of rules, over all rows.
#pragma once

#include "report/rule_sample.h"
#include "report/rules.h"

namespace pgc::report {

void compute_precision_recall(const ClusteredRows& clustered_rows, const RuleSample& sample,
                              std::span<ClusterRule> rules);

}  // namespace pgc::report
