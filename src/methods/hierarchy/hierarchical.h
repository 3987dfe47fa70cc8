// The base class of agglomerative and divisive clustering: builds a merge tree, then cuts it by `k` or
// `height`.
#pragma once

#include "methods/capabilities/hierarchy_builder.h"
#include "methods/hierarchy/divisive/splitting.h"

namespace pgc::hierarchy {

class HierarchicalMethod : public Method, public HierarchyBuilder {
 public:
  const HierarchyBuilder* get_hierarchy_builder() const final { return this; }

  std::optional<double> get_height() const final { return height_; }
  std::shared_ptr<const Hierarchy> build_tree(InputView points, SplitLimit limit) const final;
  size_t get_merge_count(const MergeTree& tree, InputView points, size_t k) const final;
  FitResult cut_tree(std::shared_ptr<const Hierarchy> hierarchy, InputView points, const Dataset& dataset,
                     size_t k) const final;

  size_t estimate_bytes(InputView points, size_t k) const override;
  FitResult fit(InputView points, const FitContext& context) const override;
  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override;

 protected:
  explicit HierarchicalMethod(OptionReader& options);

  virtual size_t estimate_build_bytes(InputView points) const = 0;
  virtual Hierarchy compute_hierarchy(InputView points, SplitLimit limit) const = 0;

 private:
  // The cut at `height_` plus its rounding error, or else into `k` clusters.
  SplitLimit compute_split_limit(const Dataset& dataset, size_t k) const;

  std::optional<double> height_;
  bool is_cophenetic_requested_ = false;
};

}  // namespace pgc::hierarchy
