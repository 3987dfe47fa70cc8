// The capability of a Method to build a merge tree once and cut it at any k.
#pragma once

#include "methods/capabilities/merge_tree.h"
#include "methods/method.h"

namespace pgc {

// A merge tree and its statistics, common to all cuts of the tree.
struct Hierarchy {
  MergeTree tree;
  // For cluster.info. NaN if not computed.
  double divisive_coefficient = std::numeric_limits<double>::quiet_NaN();
  double cophenetic_correlation = std::numeric_limits<double>::quiet_NaN();
  // Whether the tree derives from an approximate neighbor search. Empty if the method has no such search.
  std::optional<bool> is_approximate = std::nullopt;
  // Each split is on one feature, and a new row follows the splits instead of its nearest training row.
  bool is_monothetic = false;
};

class HierarchyBuilder {
 public:
  // The option `height`, which replaces k.
  virtual std::optional<double> get_height() const = 0;
  // If true, cut_tree() accepts only the trees of build_tree().
  virtual bool is_monothetic() const { return false; }
  // Only a divisive method may stop at `limit`.
  virtual std::shared_ptr<const Hierarchy> build_tree(InputView points, SplitLimit limit) const = 0;
  // The number of merges below the cut into `k` clusters.
  virtual size_t get_merge_count(const MergeTree& tree, InputView points, size_t k) const = 0;
  // Applies that cut, or the one at get_height() if it is set, in linear time. Rebuilds the tree if the cut
  // lies among its placeholder merges.
  virtual FitResult cut_tree(std::shared_ptr<const Hierarchy> hierarchy, InputView points,
                             const Dataset& dataset, size_t k) const = 0;

 protected:
  ~HierarchyBuilder() = default;
};

}  // namespace pgc
