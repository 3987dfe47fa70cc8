// The agglomerative linkages and their algorithms. Those of single and Genie linkage are in
// methods/capabilities/spanning_tree_linkage.h.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "distance/input.h"
#include "methods/capabilities/merge_tree.h"

namespace pgc::hierarchy {

enum class Linkage : uint8_t { ward, single, complete, average, weighted, centroid, median, flexible, genie };
inline constexpr std::array<std::string_view, 9> kLinkageNames{
    "ward", "single", "complete", "average", "weighted", "centroid", "median", "flexible", "genie"};

constexpr bool is_centroid_linkage(Linkage linkage) {
  return linkage == Linkage::ward || linkage == Linkage::centroid || linkage == Linkage::median;
}

// The coefficient of the cluster with `weight` in the centroid of a merged cluster, or in its mean distance
// to another cluster.
constexpr double get_merge_coefficient(Linkage linkage, double weight, double other_weight) {
  return linkage == Linkage::weighted || linkage == Linkage::median ? 0.5 : weight / (weight + other_weight);
}

// The centroid linkages divide the squared distance between two centroids by the sum of their inverse
// weights. The lower bound on `weight` keeps that sum finite.
constexpr double get_inverse_weight(Linkage linkage, double weight) {
  return linkage == Linkage::ward ? 0.5 / std::max(weight, 1e-300) : 0.5;
}

// Average linkage in which a missing pair has `missing_distance`, by default the maximum of the others.
// Clusters without a pair between them merge at infinite height.
size_t estimate_sparse_average_bytes(const PrecomputedItems& items);
MergeTree run_sparse_average(const PrecomputedItems& items, std::optional<double> missing_distance);

// Ward, centroid and median linkage, by nearest-neighbor search among the centroids.
bool can_search_centroids(const Points& points);
size_t estimate_centroid_linkage_bytes(const Points& points);
MergeTree run_centroid_linkage(const Points& points, Linkage linkage);

// Any linkage except single and Genie, in any metric space, by the recurrence of Lance and Williams (1967).
size_t estimate_lance_williams_bytes(InputView points, Linkage linkage);
MergeTree run_lance_williams(InputView points, Linkage linkage, double beta);

}  // namespace pgc::hierarchy
