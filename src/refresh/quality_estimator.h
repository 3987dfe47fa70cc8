// The `quality` of a run: the mean silhouette, estimated on a sample.
#pragma once

#include "model/model.h"
#include "refresh/row_hashes.h"

namespace pgc {

inline constexpr size_t kMaxSilhouetteRowCount = 2000;

// About how many clusters will divide the rows: those of `last_model`, or of a fit with `method_spec`. One of
// the two may be null. Empty if the count, or the fraction of noise, is unknown before the rows are labeled.
std::optional<size_t> estimate_cluster_count(const MethodSpec* method_spec, const Model* last_model);

// A copy of sampled rows for the silhouette, since fitting releases the table.
class EvaluationSample {
 public:
  // `total_row_count` is the row count of the whole source, of which `table` may be one batch.
  // `cluster_count` is from estimate_cluster_count.
  EvaluationSample(const FeatureTable& table, const RowHashes& hashes, size_t total_row_count,
                   std::optional<size_t> cluster_count, uint64_t seed = 0);

  void append_points(Points& points, Buffer<int32_t>& labels, const Model& model,
                     std::span<const int32_t> clusters) const;
  double compute_silhouette(const Model& model, std::span<const int32_t> clusters,
                            size_t silhouette_row_count) const;

 private:
  Buffer<uint32_t> row_indices_;
  FeatureTable table_;
};

// The same over batches of rows.
class BatchQualityEstimator {
 public:
  explicit BatchQualityEstimator(const Model& model)
      : model_(model), sample_(model.get_encoding().get_space()) {}

  void add_batch(const FeatureTable& rows, const RowHashes& hashes, std::span<const int32_t> clusters);
  double compute_silhouette() const;

 private:
  const Model& model_;
  size_t scored_row_count_ = 0;
  Points sample_;
  Buffer<int32_t> sample_labels_;
};

}  // namespace pgc
