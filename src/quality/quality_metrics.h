// The internal validity indices of cluster.quality: silhouette, Calinski-Harabasz (1974), Davies-Bouldin
// (1979), Wilks' lambda, Bezdek's partition coefficient and entropy, and Xie-Beni (1991). docs/evaluation.md
// defines them.
#pragma once

#include <optional>

#include "methods/method.h"
#include "quality/scatter.h"
#include "quality/silhouette.h"

namespace pgc {

struct QualityMetrics {
  size_t cluster_count = 0;
  Silhouette silhouette;
  double calinski_harabasz = kNaN;
  double davies_bouldin = kNaN;
  double trace_w = kNaN;
  double deviation_ratio = kNaN;
  // The remaining fields are computed only if the one-hot dimension count is within the limit for covariance
  // matrices.
  std::optional<ScatterMatrices> scatter;
  double det_w = kNaN;
  double trace_b_w_inv = kNaN;
  double wilks_lambda = kNaN;
};

// `silhouette_sample_size` is the `sample_size` of estimate_silhouette(). The silhouette is that of
// `partial_points`, the result of impute_missing(), if there is one.
QualityMetrics compute_quality_metrics(const Points& points, Labels labels, size_t silhouette_sample_size,
                                       const std::optional<Points>& partial_points = std::nullopt);

struct FuzzyQualityMetrics {
  double partition_coefficient = kNaN;
  double partition_entropy = kNaN;
  double xie_beni = kNaN;
};

// Uses the points with a nonnegative label. All fields are NaN unless `fitted` has soft memberships. The
// fuzziness defaults to 2.
FuzzyQualityMetrics compute_fuzzy_metrics(const Points& points, Labels labels, const FittedState& fitted);

}  // namespace pgc
