// One refresh of one group: replaces or keeps the model, labels the rows, or detects that nothing has
// changed.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "model/scoring.h"
#include "quality/cluster_members.h"
#include "refresh/guard.h"

namespace pgc {

class PassExecutor;

// The state of a group that persists between runs.
struct GroupState {
  // Null until the first successful fit.
  std::shared_ptr<const Model> model;
  // The hash of the method, the rows and their clusters. Set only if another run on the same rows would
  // change nothing.
  std::optional<uint64_t> fingerprint;
  // The mean silhouette of the previous run's rows.
  double mean_silhouette = kNaN;
  // A serialized RunBaseline: JSON text that contains no source rows. Empty if the previous run stored none.
  std::string baseline = {};
  // The model and the baseline of RunBaseline::pre_fault_run, if that run is retained. The model has the
  // current names and maximum cluster number. Not part of a result.
  std::shared_ptr<const Model> pre_fault_model = {};
  std::string pre_fault_baseline = {};
};

struct GroupRefreshResult {
  GroupState state;
  // Whether `state.model` is a new model.
  bool is_refitted = false;
  // The total row weight of each cluster, in the model's cluster order. Empty if no row has a cluster.
  Buffer<double> cluster_sizes = {};
  // Why the model was kept or replaced. It contains counts, percentages and feature names, but no source
  // values.
  std::string reason = {};
  // Without moves or a feature if the guard does not apply to this run.
  GuardFindings findings = {};
  // The numbers, in ascending order, of the clusters whose names the seed labels have changed.
  Buffer<int32_t> renamed_clusters = {};
};

struct RefreshPolicy {
  // If null, rows are only scored.
  std::shared_ptr<const MethodSpec> method_spec;
  double max_moved = kDefaultMaxMoved;
  // Forces a new fit without the guard. A change of the method or of the feature columns is detected without
  // it.
  bool is_reconfigured = false;
  int64_t last_run_number = 0;
};

// Receives a batch of rows with their clusters in the previous run, and overwrites those.
using BatchLabeler = std::function<void(const FeatureTable& rows, std::span<int32_t> clusters)>;
// Scans the whole source, reading it for `encoding` unless that is null. Each call discards the clusters that
// the preceding call assigned.
using BatchScan =
    std::function<void(const MethodSpec& method_spec, const Encoding* encoding, const BatchLabeler&)>;

// The result when the rows and the method equal those of the previous run. `previous.model` must not be null.
GroupRefreshResult make_unchanged_result(const GroupState& previous);

// The method with which to read and fit the rows: that of `policy`, unless it differs from the method of a
// model of version 0.1.0 only in defaults that have changed since.
std::shared_ptr<const MethodSpec> resolve_method_spec(const RefreshPolicy& policy,
                                                      const GroupState& previous);

class GroupRefresher {
 public:
  // The silhouette sample shrinks as `group_count` grows.
  GroupRefresher(RefreshPolicy policy, size_t group_count);

  // For a group whose rows are all in memory. `clusters` is indexed by row. On entry it holds the previous
  // run's cluster numbers, or kSkippedRow for a row without one; on return, the new numbers. Thread-safe.
  GroupRefreshResult refresh_group(FeatureTable rows, std::span<int32_t> clusters, const GroupState& previous,
                                   NoticeCollector& notices) const;

  // For a streamed or sharded source. `executor` is null if and only if the policy has no method.
  GroupRefreshResult refresh_in_batches(const BatchScan& scan, PassExecutor* executor,
                                        const GroupState& previous, NoticeCollector& notices) const;
  // Whether `previous.fingerprint` matches the source, in which case make_unchanged_result() applies.
  bool is_source_unchanged(const BatchScan& scan, const GroupState& previous) const;

 private:
  RefreshPolicy policy_;
  size_t silhouette_row_count_;
};

}  // namespace pgc
