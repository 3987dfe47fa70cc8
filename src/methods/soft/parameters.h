// The parameters of a soft model, and the maximization step (M-step) that estimates them from sufficient
// statistics.
#pragma once

#include "distance/points.h"
#include "methods/soft/sufficient_statistics.h"
#include "runtime/json.h"

namespace pgc::soft {

// Each member has one row per cluster, and no columns if the method does not use it.
struct ClusterParameters {
  size_t get_cluster_count() const { return centers.row_count(); }

  Matrix centers;
  // The relative frequency of each level within its category.
  Matrix frequencies;
  Matrix covariances;
  // One column: a prior, a PCM eta or a volume.
  Matrix sizes;
};

// Spherical clusters, one centered at each of `points`.
ClusterParameters make_parameters_from_points(const Matrix& points, const MetricSpace& space);
// Spherical clusters, centered at the mean of the points with each label.
ClusterParameters make_parameters_from_labels(const Points& points, std::span<const int32_t> labels,
                                              size_t cluster_count);

enum class CenterUpdate { recompute, keep };
// Estimates means, level frequencies and covariances from the weighted memberships; `sizes` receives each
// cluster's fraction of their total. A cluster with no membership keeps its `current` parameters, and gets
// the other clusters' mean covariance if it has none yet.
ClusterParameters run_maximization_step(const FeatureLayout& layout, const ClusterParameters& current,
                                        const SufficientStatistics& statistics, CenterUpdate center_update);

// Moves each covariance by `fraction` (0 to 1) toward the mean covariance, weighted by `sizes`.
void pool_covariances(ClusterParameters& parameters, double fraction);
// Scales each category's frequencies to sum to 1, with a minimum of `min_relative_frequency` / level count.
void normalize_frequencies(const FeatureLayout& layout, ClusterParameters& parameters,
                           double min_relative_frequency);
// Projects spherical clusters onto their constraints: frequencies sum to 1, and on a sphere centers have
// length 1.
void normalize_centers(const FeatureLayout& layout, ClusterParameters& parameters);
// Scales `sizes` to sum to 1, keeping each positive.
void normalize_priors(ClusterParameters& parameters);

// `sizes_key` is the JSON member that holds `sizes`; empty if the method has none.
Json save_parameters(const ClusterParameters& parameters, const FeatureLayout& layout,
                     std::string_view sizes_key);
ClusterParameters load_parameters(JsonView saved, const FeatureLayout& layout, std::string_view sizes_key);
// Applies the range checks of load_parameters().
void validate_parameters(const ClusterParameters& parameters, std::string_view sizes_key);

}  // namespace pgc::soft
