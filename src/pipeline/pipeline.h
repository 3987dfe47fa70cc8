// The pipeline from a FeatureTable to a Model and assignments, for any method.
#pragma once

#include <functional>
#include <optional>

#include "model/scoring.h"

namespace pgc {

struct PipelineResult {
  // Empty if no row could be fitted.
  std::optional<Model> model;
  Assignments assignments;
};

// An array column that is NULL in every row has no length of its own, but the option `start` implies one if
// no other column lacks it. fit_predict and fit_predict_groups call this themselves.
void infer_array_length(FeatureTable& table, const Method& method);

// Moves the encoding out of `dataset` and the state out of `fit`; `fit.labels` stays valid.
// See pipeline/previous/cluster_matching.h for `previous_clusters`.
Model make_model(const std::shared_ptr<const MethodSpec>& method_spec, Dataset& dataset, FitResult& fit,
                 RowCounts row_counts, NoticeCollector& notices,
                 std::span<const int32_t> previous_clusters = {});

// Does not modify `table`.
PipelineResult fit_predict(const FeatureTable& table, const std::shared_ptr<const MethodSpec>& method_spec,
                           OutputLevel detail, NoticeCollector& notices);
// Frees the rows of `table` after preprocessing, which lowers peak memory.
PipelineResult fit_predict(FeatureTable&& table, const std::shared_ptr<const MethodSpec>& method_spec,
                           OutputLevel detail, NoticeCollector& notices);

// Each member that is set replaces a step of refit_predict.
struct PipelineOverrides {
  const PreprocessingOptions* preprocessing = nullptr;
  // If its result has no state, the pipeline returns neither a model nor assignments.
  std::function<FitResult(const Dataset&)> fit = {};
};

// The same for rows whose clusters under the method's `previous` model are known. The caller must run the
// feature checks.
PipelineResult refit_predict(FeatureTable&& table, const std::shared_ptr<const MethodSpec>& method_spec,
                             std::span<const int32_t> previous_clusters, NoticeCollector& notices,
                             const PipelineOverrides& overrides = {});

// Runs `task`, on any thread, for each nonempty group. Group ids start at 0.
using GroupTask = std::function<void(size_t group, std::span<const uint32_t> rows, NoticeCollector& notices)>;
void for_each_group(std::span<const uint32_t> group_ids, size_t group_count, NoticeCollector& notices,
                    const GroupTask& task);

// Clusters the rows of each group separately. The caller must run the feature checks.
Assignments fit_predict_groups(const FeatureTable& table, std::span<const uint32_t> group_ids,
                               size_t group_count, const std::shared_ptr<const MethodSpec>& method_spec,
                               OutputLevel detail, NoticeCollector& notices);

}  // namespace pgc
