// The silhouette coefficient (Rousseeuw, 1987) in the metric of the points, exact or estimated from
// `sample_size` rows. Weights are frequencies. Points with a negative label are excluded; the others must
// have no NaN coordinate (see quality/imputation.h).
#pragma once

#include "distance/input.h"
#include "quality/cluster_members.h"

namespace pgc {

struct Silhouette {
  // NaN with fewer than two clusters.
  double mean = kNaN;
  // The standard error of `mean`; 0 if it is exact.
  double standard_error = kNaN;
  // The mean distance over pairs of rows in the same cluster, and in different clusters.
  double within_distance = kNaN;
  double between_distance = kNaN;
  // Indexed by label. NaN for a cluster that is empty or has no point in the sample.
  Buffer<double> cluster_means = {};
};

struct PointSilhouette {
  double value = kNaN;
  // The other cluster that is nearest on average; negative if there is none.
  int32_t neighbor = -1;
  // The mean distances to the other rows of the point's cluster, and to the rows of `neighbor`.
  double within_distance = kNaN;
  double neighbor_distance = kNaN;
};

// Exact up to get_max_exact_points() points. Above that, distances are computed to a sample of each cluster.
Buffer<PointSilhouette> compute_point_silhouettes(InputView points, Labels labels);

// Scores about `sample_size` rows against a sample of each cluster, which costs about sample_size^2 distances
// and one pass over `labels`. Exact for at most `sample_size` points. `points` must be in canonical order. A
// `sample_size` of 4,000 gives a standard error of about 0.004.
Silhouette estimate_silhouette(InputView points, Labels labels, size_t sample_size, uint64_t seed = 0);

// The mean of estimate_silhouette(). With thousands of clusters, every point is a reference, so this scores
// fewer rows to bound the cost.
double estimate_mean_silhouette(InputView points, Labels labels, size_t sample_size);

// The number of rows per cluster that an unbiased estimate needs. With fewer, sampling error would bias the
// minimum of the mean distances downward.
inline constexpr size_t kMinReferenceCount = 128;

// The maximum point count for which cluster.quality computes all pairwise distances: 50,000, or fewer if
// `dims` exceeds 40.
size_t get_max_exact_points(size_t dims);

}  // namespace pgc
