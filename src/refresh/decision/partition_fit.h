// Fits a method to a given partition, so that a model can change in one region and keep its other clusters.
#pragma once

#include "model/method_spec.h"
#include "pipeline/numbering.h"
#include "quality/cluster_members.h"

namespace pgc {

// A point for each of `label_count` labels: the mean of each numeric coordinate, and for a category the level
// of the majority if there is one. Missing values are ignored.
Matrix compute_label_centers(const Points& points, Labels labels, size_t label_count);

enum class MergeRule : uint8_t {
  // The two clusters for which Ward's criterion is lowest.
  lowest_cost,
  // The smallest cluster and its nearest, which moves the fewest rows.
  smallest_cluster,
};

// Merges two clusters, `merge_count` times. Only labels below `mergeable_count` take part. The result is not
// compact.
void merge_clusters(const Dataset& dataset, std::span<int32_t> labels, size_t mergeable_count,
                    size_t merge_count, MergeRule rule);

// One iteration of Lloyd's algorithm.
void reassign_to_centroids(const Points& points, std::span<int32_t> labels);

// An iterative method starts from the partition, and a hierarchical method builds a tree that has it as a
// cut. HDBSCAN adopts it. The result is empty for any other method. `last_statistics` are those of the last
// model.
std::optional<FitResult> fit_partition(const Method& method, const Dataset& dataset, Buffer<int32_t> labels,
                                       JsonView last_statistics);

}  // namespace pgc
