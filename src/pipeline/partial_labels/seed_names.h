// Gives the clusters the names and the order of their seed labels.
#pragma once

#include "model/model.h"
#include "model/notice_collector.h"

namespace pgc {

// `clusters` are numbered, and have the names of their predecessors in `previous`, which may be null. Without
// it they are renumbered, the labeled ones first. Returns the labels that the model must store.
std::vector<SeedLabel> name_seeded_clusters(std::vector<Cluster>& clusters, const Dataset& dataset,
                                            const FitResult& fit, const Model* previous,
                                            NoticeCollector& notices);

// Whether `rows`, whose cluster numbers under `model` are `clusters`, have a label that the model lacks, or
// clearly match the labels to other clusters. A label that no row has any more is not a change.
bool has_changed_seed_labels(const Model& model, const FeatureTable& rows, std::span<const int32_t> clusters);

}  // namespace pgc
