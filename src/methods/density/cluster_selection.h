// Selects HDBSCAN's clusters from the condensed tree. The options have the meaning that they have in
// scikit-learn.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "methods/density/condensed_tree.h"

namespace pgc::density {

// `eom` maximizes the excess of mass, and `leaf` selects the nodes without children.
enum class SelectionMethod : uint8_t { eom, leaf };
inline constexpr std::array<std::string_view, 2> kSelectionMethodNames{"eom", "leaf"};

struct SelectionOptions {
  SelectionMethod method = SelectionMethod::eom;
  // Whether the root may be selected.
  bool allows_single_cluster = false;
  // Clusters that separate below this distance, in the metric's units, are merged (Malzer and Baum, 2020).
  double epsilon = 0;
  // In weight. Applies to SelectionMethod::eom, before `epsilon`.
  std::optional<double> max_cluster_size = std::nullopt;
  // A selected root contains the points that are still in it at its death. If this is true, it also contains
  // all others that are not much sparser than the median point.
  bool extends_single_cluster = false;
};

struct HdbscanResult {
  CondensedTree tree;
  // By point: a zero-based cluster index, or kNoise.
  Buffer<int32_t> labels;
  // By cluster: its node, and the reduced distance at which it merges with another cluster.
  Buffer<uint32_t> cluster_nodes;
  Buffer<double> birth_distances;
};

HdbscanResult select_clusters(InputView points, CondensedTree tree, const SelectionOptions& options = {});

}  // namespace pgc::density
