// Clusters items that have distances but no features: metric 'precomputed'.
#pragma once

#include "pipeline/pipeline.h"

namespace pgc {

// Item i is row i and point i. There must be at least one item, and their order must be pseudorandom.
Dataset make_precomputed_dataset(std::shared_ptr<const SparseDistanceMatrix> distances,
                                 const PreprocessingOptions& preprocessing);

// The distances of one group, whose items have no neighbors outside `items`.
std::shared_ptr<const SparseDistanceMatrix> select_items(
    const std::shared_ptr<const SparseDistanceMatrix>& distances, IndexRange items);

// The model has fit statistics and cluster sizes but cannot predict, so only its description may be saved.
Model fit_precomputed(std::shared_ptr<const SparseDistanceMatrix> distances,
                      const std::shared_ptr<const MethodSpec>& method_spec, NoticeCollector& notices);

// By item. Each group is clustered separately; the last element of `group_starts` is the item count.
Assignments assign_precomputed(std::shared_ptr<const SparseDistanceMatrix> distances,
                               std::span<const uint32_t> group_starts,
                               const std::shared_ptr<const MethodSpec>& method_spec,
                               NoticeCollector& notices);

// Whether the assignments of pairs without distances depend only on their connected components.
bool can_assign_components(const MethodSpec& method_spec);

// The result of assign_precomputed, without a matrix. `components` is the result of label_components.
Assignments assign_components(std::span<const uint32_t> components, std::span<const uint32_t> group_starts,
                              const std::shared_ptr<const MethodSpec>& method_spec, NoticeCollector& notices);

}  // namespace pgc
