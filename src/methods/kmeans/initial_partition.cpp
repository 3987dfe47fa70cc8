#include "methods/kmeans/initial_partition.h"

#include "methods/kmeans/breathing_search.h"
#include "methods/kmeans/initialization.h"
#include "methods/kmeans/kmeans_state.h"
#include "methods/kmeans/wide/wide_kmeans.h"

namespace pgc::kmeans {

FitResult compute_initial_partition(const Points& points, size_t k, uint64_t seed, bool use_local_search) {
  SplitMix64 random(seed);
  if (is_wide_job(points, k)) {
    if (std::optional<FitResult> fit = run_wide_kmeans(points, k, random)) return std::move(*fit);
  }
  const std::unique_ptr<AssignmentBackend> backend = create_backend(points);
  const std::unique_ptr<Partition> partition =
      backend->create_partition(points.size() <= k ? make_centers_from_points(points.space, points.coords)
                                : use_local_search ? run_breathing_kmeans(*backend, k, random)
                                                   : KMeansPlusPlus(*backend, k).select_centers(k, random));
  return make_fit_result(*partition, run_lloyd(*partition, kTrialOptions));
}

}  // namespace pgc::kmeans
