// The capability of a FittedState to provide the arguments of HierarchyBuilder::cut_tree, for another cut.
#pragma once

#include "methods/capabilities/hierarchy_builder.h"

namespace pgc {

class SplitTree;

class StoredHierarchy {
 public:
  virtual std::shared_ptr<const Hierarchy> get_hierarchy() const = 0;
  // The training dataset, without its row mapping and moments.
  virtual Dataset restore_dataset(const Encoding& encoding) const = 0;
  // Null unless the hierarchy is monothetic.
  virtual const SplitTree* get_split_tree() const = 0;

 protected:
  ~StoredHierarchy() = default;
};

inline const SplitTree* find_split_tree(const FittedState& state) {
  return state.get_stored_hierarchy() != nullptr ? state.get_stored_hierarchy()->get_split_tree() : nullptr;
}

}  // namespace pgc
