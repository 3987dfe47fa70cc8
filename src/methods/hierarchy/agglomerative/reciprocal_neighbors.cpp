// These linkages are reducible: a merge never decreases the distance to another cluster, so all reciprocal
// nearest neighbors can merge in one round. A norm is convex, so the distance between two centroids is a
// lower bound on that between their clusters, and only clusters with close centroids are evaluated point by
// point. That does not hold with missing values.
#include "methods/hierarchy/agglomerative/reciprocal_neighbors.h"

#include <cmath>

#include "distance/euclidean.h"
#include "methods/hierarchy/agglomerative/level_buckets.h"
#include "methods/hierarchy/agglomerative/pairwise_linkage.h"
#include "methods/hierarchy/nearest_cluster.h"
#include "neighbors/kd_tree/batch_search.h"

namespace pgc::hierarchy {
namespace {

// Two points with levels in different buckets differ by this value in two coordinates, which adds up to the
// mismatch distance of `category`.
double get_bucket_coordinate(const MetricSpace& space, size_t category) {
  const Norm norm = space.get_norm();
  const double power = norm == Norm::euclidean ? 2 : norm == Norm::minkowski ? space.p : 1;
  return space.categories[category].mismatch_distance *
         (norm == Norm::chebyshev ? 1 : std::pow(0.5, 1 / power));
}

// A purely numeric space: the categories become bucket coordinates or are omitted.
MetricSpace make_centroid_space(const MetricSpace& space) {
  MetricSpace numeric = space;
  numeric.categories = {};
  numeric.dimension_weights = {};
  if (LevelBuckets::is_effective(space)) numeric.numeric_dims += LevelBuckets::count_buckets(space);
  return numeric;
}

// Distances between the returned points are lower bounds on those between `points`.
Points make_initial_centroids(const Points& points) {
  const MetricSpace& space = points.space;
  const LevelBuckets buckets(points);
  Points numeric(make_centroid_space(space));
  numeric.coords.resize_rows(points.size());
  Buffer<double> bucket_coordinates;
  for (size_t c = 0; c < space.categories.size() && numeric.dims() > space.numeric_dims; ++c)
    bucket_coordinates.push_back(get_bucket_coordinate(space, c));
  parallel_for(points.size(), 8 * numeric.dims(), [&](size_t i) {
    double* bucket_values = std::copy_n(points[i], space.numeric_dims, numeric.coords[i]);
    std::fill_n(bucket_values, numeric.dims() - space.numeric_dims, 0.0);
    for (size_t c = 0; c < bucket_coordinates.size(); ++c)
      bucket_values[buckets.get_bucket(buckets.get_level_offset(c) +
                                       static_cast<size_t>(points[i][space.numeric_dims + c]))] =
          bucket_coordinates[c];
  });
  return numeric;
}

class ReciprocalMerger {
 public:
  ReciprocalMerger(const Points& points, MergeForest& forest, Buffer<ActiveCluster>& active)
      : forest_(forest),
        active_(active),
        centroids_(make_initial_centroids(points)),
        nearest_(active.size(), {}),
        pairwise_linkage_(points, forest, 0),
        is_numeric_only_(points.space.categories.empty()),
        has_variance_bound_(points.space.get_norm() == Norm::euclidean &&
                            (forest.linkage == Linkage::complete ||
                             (points.space.is_on_sphere() && points.space.metric != Metric::haversine))) {}

  // Returns false if the centroid bounds pruned too little to justify another round.
  bool find_missing_neighbors(kd::ProgressRange progress) {
    const KdTree tree(centroids_);
    Buffer<PairwiseLinkage::ClusterSlot> ordered_clusters(active_.size());
    Buffer<uint32_t> offsets(active_.size() + 1, 0);
    for_each_index({0, active_.size()}, 32, [&](size_t tree_index) {
      const ActiveCluster& cluster = active_[tree.get_point_index(tree_index)];
      ordered_clusters[tree_index] = {static_cast<uint32_t>(tree_index), cluster.node};
      offsets[tree_index + 1] = offsets[tree_index] + cluster.size;
    });
    pairwise_linkage_.assign_clusters(ordered_clusters);

    std::atomic<size_t> aborted_count{0};
    const auto get_initial_radius = [&](size_t tree_index) {
      return nearest_[tree.get_point_index(tree_index)].index == kNoNode ? NearestCluster().dissimilarity
                                                                         : kd::kFinishedRadius;
    };
    kd::for_each_batch(tree, progress, get_initial_radius,
                       [&](kd::QueryBatch& batch) { aborted_count += search_batch(tree, offsets, batch); });
    return 8 * aborted_count < active_.size();
  }

  void merge_reciprocal_pairs() {
    const size_t cluster_count = active_.size();
    struct ReciprocalPair {
      size_t a;
      size_t b;
      double dissimilarity;
    };
    Buffer<ReciprocalPair> pairs;
    Buffer<uint32_t> new_indices(cluster_count, 0);
    for_each_reciprocal_pair(nearest_, 16, [&](size_t a, size_t b, double dissimilarity) {
      pairs.push_back({a, b, dissimilarity});
      new_indices[a] = new_indices[b] = kNoNode;
    });
    Buffer<ActiveCluster> active;
    Buffer<NearestCluster> nearest;
    Matrix centroids(0, centroids_.dims());
    for_each_index({0, cluster_count}, 64 + centroids.column_count(), [&](size_t c) {
      if (new_indices[c] == kNoNode) return;
      new_indices[c] = active.size();
      active.push_back(active_[c]);
      nearest.push_back(nearest_[c]);
      centroids.add_row(centroids_[c]);
    });
    parallel_for(nearest.size(), 16, [&](size_t c) {
      if (nearest[c].index != kNoNode) nearest[c].index = new_indices[nearest[c].index];
    });
    for_each_index({0, pairs.size()}, 64 + 4 * centroids.column_count(), [&](size_t p) {
      const auto [a, b, dissimilarity] = pairs[p];
      const double centroid_distance =
          has_variance_bound_
              ? compute_squared_distance(centroids_[a], centroids_[b], centroids.column_count())
              : 0;
      active.push_back(forest_.merge(active_[a], active_[b], dissimilarity, centroid_distance));
      nearest.push_back({});
      const double coefficient = forest_.coefficients[active_[b].node];
      std::transform(centroids_[a], centroids_[a] + centroids.column_count(), centroids_[b],
                     centroids.add_row(),
                     [&](double from, double to) { return from + coefficient * (to - from); });
    });
    active_ = std::move(active);
    nearest_ = std::move(nearest);
    centroids_.coords = std::move(centroids);
  }

 private:
  // The maximum reduced distance between the centroids of two clusters with this `dissimilarity`.
  double get_search_radius(double dissimilarity) const {
    const MetricSpace& space = centroids_.space;
    if (forest_.linkage == Linkage::complete) return dissimilarity;
    if (has_variance_bound_) return 2 * dissimilarity;
    if (space.is_reduced_distance_squared()) return dissimilarity * dissimilarity;
    const bool is_linear = space.get_norm() == Norm::manhattan || space.get_norm() == Norm::chebyshev;
    return is_linear ? dissimilarity * space.divisor : space.to_reduced_radius(dissimilarity);
  }

  // Returns the number of queries aborted because their cost exceeded that of a linear scan.
  size_t search_batch(const KdTree& tree, const Buffer<uint32_t>& offsets, kd::QueryBatch& batch) {
    constexpr size_t kCallOverhead = 64;
    const size_t max_query_cost = std::max<size_t>(forest_.point_count / 2, 256 * kCallOverhead);
    std::array<size_t, kd::kLeafSize> query_costs{};
    std::array<double, kd::kLeafSize> radii;
    radii.fill(NearestCluster().dissimilarity);
    for (size_t q = 0; q < batch.size(); ++q) nearest_[tree.get_point_index(batch.get_tree_index(q))] = {};
    size_t aborted_count = 0;
    InterruptPoller poller;

    const auto consider_candidate = [&](size_t q, size_t tree_index, double centroid_distance) {
      const size_t query_index = batch.get_tree_index(q);
      const ActiveCluster& query = active_[tree.get_point_index(query_index)];
      const ActiveCluster& other = active_[tree.get_point_index(tree_index)];
      if (tree_index == query_index || centroid_distance > batch.get_radius(q) ||
          centroid_distance + query.variance + other.variance > radii[q])
        return;
      double dissimilarity = 0;
      if (is_numeric_only_ && query.size == 1 && other.size == 1) {
        dissimilarity = forest_.linkage == Linkage::complete
                            ? centroid_distance
                            : centroids_.space.to_distance(centroid_distance);
      } else {
        dissimilarity =
            pairwise_linkage_.compute_distance({offsets[query_index], offsets[query_index + 1]},
                                               {offsets[tree_index], offsets[tree_index + 1]}, poller);
        query_costs[q] += kCallOverhead + other.size;
      }
      NearestCluster& nearest = nearest_[tree.get_point_index(query_index)];
      if (dissimilarity < nearest.dissimilarity) {
        nearest = {dissimilarity, tree.get_point_index(tree_index)};
        radii[q] = get_search_radius(dissimilarity);
        batch.get_radius(q) = std::max(0.0, radii[q] - query.variance);
      }
      if (query_costs[q] <= max_query_cost) return;
      nearest = {};
      batch.get_radius(q) = kd::kFinishedRadius;
      ++aborted_count;
    };

    batch.visit_all_leaves([&](size_t leaf, kd::LaneMask active_queries) {
      kd::for_each_lane(batch.scan_leaf(leaf, active_queries), [&](size_t q) {
        kd::for_each_lane(batch.get_matches().masks[q], [&](size_t lane) {
          consider_candidate(q, leaf * kd::kLeafSize + lane, batch.get_matches().reduced_distances[q][lane]);
        });
      });
    });
    return aborted_count;
  }

  MergeForest& forest_;
  // These three are indexed by active cluster.
  Buffer<ActiveCluster>& active_;
  Points centroids_;
  Buffer<NearestCluster> nearest_;
  PairwiseLinkage pairwise_linkage_;
  bool is_numeric_only_;
  // Whether the linkage is bounded by the mean squared distance, which is the squared distance between the
  // centroids plus both variances.
  bool has_variance_bound_;
};

}  // namespace

bool can_merge_reciprocal(InputView points, Linkage linkage) {
  const MetricSpace& space = points.space;
  return (linkage == Linkage::complete || linkage == Linkage::average || linkage == Linkage::weighted) &&
         make_centroid_space(space).numeric_dims > 0 && space.get_norm() != Norm::jaccard &&
         !points.is_precomputed() && !points.get_dense().has_missing_values();
}

size_t estimate_reciprocal_merge_bytes(const Points& points) {
  const MetricSpace numeric = make_centroid_space(points.space);
  return PairwiseLinkage::estimate_bytes(points) + KdTree::estimate_bytes(points.size(), numeric) +
         points.size() * (8 * numeric.numeric_dims + 128);
}

void merge_reciprocal_neighbors(const Points& points, MergeForest& forest, Buffer<ActiveCluster>& active,
                                size_t target_cluster_count) {
  ProgressPhase phase("merging reciprocal nearest neighbors");
  ReciprocalMerger merger(points, forest, active);
  for (bool is_productive = true; is_productive && active.size() > target_cluster_count;) {
    const size_t previous_count = active.size();
    const double active_fraction = static_cast<double>(previous_count) / static_cast<double>(points.size());
    is_productive = merger.find_missing_neighbors({phase, 1 - active_fraction, 1 - 0.9 * active_fraction});
    merger.merge_reciprocal_pairs();
    is_productive = is_productive && 128 * (previous_count - active.size()) > previous_count;
  }
}

}  // namespace pgc::hierarchy
