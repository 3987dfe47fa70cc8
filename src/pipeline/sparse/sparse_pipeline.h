// The pipeline for a table whose feature is sparse. k-means and the methods on a neighbor graph run on the
// sparse points. Any other fit runs in the dense pipeline, on their principal components.
#pragma once

#include "pipeline/pipeline.h"

namespace pgc {

struct SparseRunOptions {
  OutputLevel detail;
  bool stores_model;
  // As for refit_predict. If empty, the method's `previous` model predicts them.
  std::span<const int32_t> previous_clusters = {};
};

// Runs the dense pipeline on principal components.
using ComponentPipeline = std::function<PipelineResult(FeatureTable components, const PreprocessingOptions&,
                                                       const SparseRunOptions&)>;

// The result has a model only if `options.stores_model`.
PipelineResult run_sparse_pipeline(const FeatureTable& table,
                                   const std::shared_ptr<const MethodSpec>& method_spec,
                                   SparseRunOptions options, NoticeCollector& notices,
                                   const ComponentPipeline& fit_components);

}  // namespace pgc
