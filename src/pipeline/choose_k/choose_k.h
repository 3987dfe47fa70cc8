// Selects the cluster count k, for cluster.choose_k and for a method whose k is omitted. docs/evaluation.md
// specifies the rule.
#pragma once

#include "pipeline/choose_k/outliers.h"
#include "pipeline/choose_k/selection_rule.h"

namespace pgc {

struct KSelection {
  KChoice choice = {};
  CandidateScores scores = {};
  // 0 if the curve has none.
  size_t elbow_k = 0;
  std::vector<Message> notices = {};
};

// Evaluates each of `specified_ks`, or 1 to kDefaultMaxK if it is empty. The method's own k is ignored.
KSelection evaluate_k_values(const Method& method, const Dataset& dataset,
                             std::span<const size_t> specified_ks);
// Throws if evaluate_k_values() cannot vary the k of `method`.
void require_variable_k(const Method& method);

// For a method without a specified k: the same choice, omitting the scores unless it depends on them.
KSelection choose_k(const Method& method, const Dataset& dataset, const Inliers& inliers);
// Fits with the method's k. If none is specified, fits the inliers with the selected k.
FitResult fit_dataset(const Method& method, const Dataset& dataset);
// Scales down the `masking_dims` of a FitResult, unless `options` specify the scales. Returns a notice if it
// did; `dataset` must then be fitted again.
std::optional<Message> attenuate_noise(Dataset& dataset, std::span<const uint32_t> masking_dims,
                                       const PreprocessingOptions& options);

}  // namespace pgc
