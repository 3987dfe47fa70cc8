// Selects the terms by which a model describes its clusters, and makes them features of the model.
#pragma once

#include "model/model.h"
#include "preprocessing/sparse/sparse_encoding.h"

namespace pgc {

// A model of the latent features alone.
struct LatentModel {
  std::shared_ptr<const MethodSpec> method_spec;
  Encoding::Parameters parameters;
  std::shared_ptr<const FittedState> state;
  std::vector<Cluster> clusters;
  FitSummary summary;
};

// `cluster_indices` holds the index in `latent.clusters` of each point, or -1 for noise.
Model make_sparse_model(LatentModel latent, SparseEncoding encoding, const FeatureTable& table,
                        const SparseDataset& dataset, std::span<const int32_t> cluster_indices);

}  // namespace pgc
