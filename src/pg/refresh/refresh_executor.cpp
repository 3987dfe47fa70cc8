#include "pg/refresh/refresh_executor.h"

#include "model/linked_rows.h"
#include "pg/bridge/memory_context.h"
#include "pg/bridge/settings.h"
#include "pg/input/fit_source.h"
#include "pg/input/group_batches.h"
#include "pg/input/partial_label_reader.h"
#include "pg/input/precomputed_source.h"
#include "pipeline/precomputed.h"
#include "preprocessing/feature_checks.h"
#include "refresh/precomputed_refresher.h"

namespace pgc::pg {
namespace {

bool is_out_of_memory(const Error& error) { return error.get_code() == ErrorCode::out_of_memory; }

class RefreshExecutor {
 public:
  RefreshExecutor(const RefreshInputs& inputs, RefreshRun& run)
      : inputs_(inputs), policy_(inputs.policy), history_(inputs.history), run_(run) {}

  void execute() {
    try {
      refresh_within_budget();
    } catch (const Error& error) {
      if (is_out_of_memory(error)) throw_memory_hint(error);
      throw;
    }
    send_notices(notices_);
    if (auto violation = findings_.find_violation(policy_.max_moved))
      stop_run(std::move(*violation), "max_moved", policy_.max_moved);
    run_.change_counts = std::move(*diff_).write_changes();
    diff_.reset();
    scoring_model_.reset();
    store_results();
  }

 private:
  // The default hint suggests a multipass fit. Replace it if that is impossible or has already failed.
  void throw_memory_hint(const Error& error) const {
    const bool is_grouped = inputs_.schema.is_grouped();
    if (!inputs_.pair_columns.empty() || (!is_grouped && inputs_.roles.has_partial_labels()) ||
        (!is_grouped && method_spec_ && method_spec_->get_method().get_distributed_iteration() == nullptr))
      return;
    const std::string& detail = error.get_message().detail;
    throw Error(
        ErrorCode::out_of_memory, error.what(),
        "Split the source among several targets, or ask a superuser to increase the memory limit.",
        concat(detail, detail.empty() ? "" : " ",
               is_grouped ? "With group_by, a refresh holds every key and the rows of one group in memory."
                          : "A multipass refresh holds every key and a sample of the rows in memory."));
  }

  // A dry run only records the first violation.
  void stop_run(Message message, std::string_view guard, double limit) {
    if (inputs_.writer != nullptr) {
      throw Error(ErrorCode::data_exception, message.text,
                  concat(message.hint, " The target remembers that value: to restore the guard, pass ", guard,
                         " => ", limit, " in the next run."),
                  message.detail);
    }
    if (!run_.violation) run_.violation = std::move(message);
  }

  // The previous run did not need a model's training rows in memory during the fit. If they do not fit in the
  // budget now, retry without them, and match cluster numbers by the assignments stored in the target.
  void refresh_within_budget() {
    try {
      return refresh_source();
    } catch (const Error& error) {
      if (!is_out_of_memory(error) || !method_spec_ || !history_.has_training_row_models()) throw;
    }
    discard_attempt();
    history_.omit_training_rows();
    refresh_source();
  }

  void refresh_source() {
    if (!inputs_.pair_columns.empty()) return refresh_precomputed();
    if (const std::optional<size_t> group = history_.find_largest_group()) {
      history_.load_models({*group, *group + 1});
      const GroupState& previous = history_.get_previous_state(*group);
      if (!method_spec_) scoring_model_ = previous.model;
      policy_.method_spec = resolve_method_spec(inputs_.policy, previous);
    }
    if (method_spec_ && !inputs_.schema.is_grouped()) return refit_ungrouped();
    if (scoring_model_ && inputs_.roles.must_link) {
      require_must_link_support(scoring_model_->get_spec());
      if (!inputs_.schema.is_grouped()) return run_without_fallback([&] { refresh_in_memory(); });
    }
    try {
      return refresh_in_memory();
    } catch (const Error& error) {
      if (!is_out_of_memory(error)) throw;
    }
    discard_attempt();
    if (!inputs_.schema.is_grouped()) return refresh_in_batches(nullptr);
    history_.release_models({0, inputs_.groups.group_count()});
    refresh_group_batches();
  }

  void refit_ungrouped() {
    history_.load_models({0, 1});
    const GroupState& previous = history_.get_previous_state(0);
    if (previous.fingerprint && previous.model && !inputs_.roles.has_partial_labels() &&
        previous.model->get_summary().path != ExecutionPath::memory &&
        GroupRefresher(policy_, 1).is_source_unchanged(make_batch_scan(), previous))
      return set_results({0, 1}, {make_unchanged_result(previous)});
    close_diff();
    fit_source(
        inputs_.source, inputs_.roles, method_spec_, notices_,
        [&] {
          refresh_in_memory();
          return SourceFit();
        },
        [&](PassExecutor& executor) { refresh_in_batches(&executor); });
  }

  void discard_attempt() {
    notices_ = {};
    findings_ = {};
    results_.clear();
    run_.groups.clear();
    close_diff();
    if (inputs_.writer != nullptr) inputs_.writer->clear();
  }

  // An aborted scan must release its memory and temporary files. Its exception may have left a temporary
  // context current.
  void close_diff() {
    MemoryContextSwitchTo(run_context_);
    if (diff_) std::move(*diff_).discard_changes();
    diff_.reset();
    call_postgres([&] { MemoryContextReset(diff_context_); });
  }

  AssignmentDiff& open_diff() {
    close_diff();
    MemoryContextSwitchTo(diff_context_);
    diff_ = std::make_unique<AssignmentDiff>(inputs_.schema, inputs_.groups, run_.started_at,
                                             inputs_.destination);
    MemoryContextSwitchTo(run_context_);
    diff_->read_target();
    return *diff_;
  }

  std::vector<Attribute> get_diff_columns() const {
    std::vector<Attribute> columns = inputs_.schema.get_key_columns();
    columns.append_range(inputs_.schema.get_group_columns());
    return columns;
  }

  ColumnConsumer make_diff_consumer() {
    return [this](const Datum* values, const bool* nulls) { diff_->add_source_row(values, nulls); };
  }

  const Encoding* get_scoring_encoding() const {
    return scoring_model_ ? &scoring_model_->get_encoding() : nullptr;
  }

  const PreprocessingOptions& get_preprocessing_options() const {
    return (scoring_model_ ? scoring_model_->get_spec() : *method_spec_).get_preprocessing_options();
  }

  void check_data_loss(const DataLossGuard& guard) {
    run_.min_non_null_count = guard.get_counts().min_non_null_count;
    if (auto violation = guard.find_violation(history_.get_previous_counts(), inputs_.max_loss))
      stop_run(std::move(*violation), "max_loss", inputs_.max_loss);
  }

  // Later runs also load the target's keys and the previous models, so the first run reserves that memory
  // too, unless they can fall back to a multipass fit. The estimate is based on the growth since
  // `bytes_before`.
  size_t compute_headroom(size_t bytes_before) const {
    if (history_.get_last_run_number() > 0 ||
        (!inputs_.schema.is_grouped() && !inputs_.roles.has_partial_labels() &&
         method_spec_->get_method().get_distributed_iteration() != nullptr))
      return 0;
    return std::min(budget::get_statement_limit() / 8,
                    (std::max(budget::get_reserved_bytes(), bytes_before) - bytes_before) / 2);
  }

  // The same for the clusters of the first model, which a later run holds and matches with those of its own.
  void require_cluster_headroom() const {
    if (history_.get_last_run_number() > 0 ||
        method_spec_->get_method().get_distributed_iteration() != nullptr)
      return;
    for (const GroupRefreshResult& result : results_) {
      if (const Model* model = result.state.model.get()) {
        const size_t cluster_bytes =
            sizeof(Cluster) + 2 * (64 + model->get_encoding().get_features().size() * sizeof(double));
        budget::require_available(4 * model->get_clusters().size() * cluster_bytes);
      }
    }
  }

  // The results of groups without rows, which keep their models for later runs.
  std::vector<GroupRefreshResult> make_absent_results(IndexRange groups) {
    history_.load_models(groups);
    budget::require_available(groups.size() * sizeof(GroupRefreshResult));
    std::vector<GroupRefreshResult> results(groups.size());
    for_each_index({0, results.size()}, 64, [&](size_t i) {
      const GroupState& previous = history_.get_previous_state(groups.begin + i);
      results[i].state.model = previous.model;
      results[i].state.baseline = previous.baseline;
      results[i].reason = "the source has no rows to cluster";
    });
    return results;
  }

  // Obtains a model for each of `groups`, and replaces `clusters`. `group_ids` count from `groups.begin`.
  void refresh_groups(IndexRange groups, FeatureTable rows, std::span<const uint32_t> group_ids,
                      std::span<int32_t> clusters) {
    std::vector<GroupRefreshResult> results = make_absent_results(groups);
    const GroupRefresher refresher(policy_, inputs_.groups.group_count());
    if (groups.size() == 1 && rows.row_count() > 0) {
      rows.merge_equal_texts();
      results[0] = refresher.refresh_group(std::move(rows), clusters,
                                           history_.get_previous_state(groups.begin), notices_);
    } else {
      for_each_group(group_ids, groups.size(), notices_,
                     [&](size_t index, std::span<const uint32_t> members, NoticeCollector& group_notices) {
                       const size_t group = groups.begin + index;
                       Buffer<int32_t> group_clusters(members.size());
                       for_each_index({0, members.size()}, 16,
                                      [&](size_t i) { group_clusters[i] = clusters[members[i]]; });
                       results[index] =
                           refresher.refresh_group(rows.extract_group(members), group_clusters,
                                                   history_.get_previous_state(group), group_notices);
                       if (results[index].is_refitted) history_.release_models({group, group + 1});
                       for_each_index({0, members.size()}, 16,
                                      [&](size_t i) { clusters[members[i]] = group_clusters[i]; });
                     });
    }
    set_results(groups, std::move(results));
  }

  void set_results(IndexRange groups, std::vector<GroupRefreshResult> results) {
    for_each_index({0, results.size()}, 256, [&](size_t i) {
      const GuardFindings& findings = results[i].findings;
      findings_.merge(
          findings, findings_.requires_label(findings) ? inputs_.groups.format_group(groups.begin + i) : "");
    });
    result_groups_ = groups;
    results_ = std::move(results);
  }

  // Serializing the models takes memory, so this follows the release of their rows.
  void store_results() {
    history_.finish_groups(result_groups_, results_);
    for_each_index({0, results_.size()}, kCostPerInterruptCheck / 8, [&](size_t i) {
      const GroupRefreshResult result = std::move(results_[i]);
      const std::shared_ptr<const Model>& model = result.state.model;
      run_.groups.push_back({model != nullptr, result.is_refitted, model && model->stores_training_rows(),
                             result.state.mean_silhouette});
      if (inputs_.writer != nullptr) inputs_.writer->add_group(result_groups_.begin + i, result);
      if (inputs_.schema.is_grouped()) return;
      run_.model = model;
      run_.reason = result.reason;
    });
    result_groups_ = {0, 0};
    results_.clear();
  }

  FeatureTable read_all_rows() {
    SourceReader reader(inputs_.source, inputs_.roles, get_scoring_encoding(), &get_preprocessing_options());
    reader.add_consumer(get_diff_columns(), make_diff_consumer());
    return std::move(reader).read_all();
  }

  void refresh_in_memory() {
    try {
      const size_t bytes_before = budget::get_reserved_bytes();
      AssignmentDiff& diff = open_diff();
      FeatureTable rows = read_all_rows();
      MatchedRows matched_rows = diff.match_pending_keys();
      DataLossGuard guard;
      guard.add_rows(rows, get_preprocessing_options());
      check_data_loss(guard);
      const MemoryReservation headroom(compute_headroom(bytes_before));
      if (method_spec_) validate_feature_columns(rows, get_preprocessing_options());
      refresh_groups({0, inputs_.groups.group_count()}, std::move(rows), matched_rows.groups,
                     matched_rows.clusters);
      diff.set_new_clusters(matched_rows);
      // A grouped source has a fallback if its models exceed the budget while they are serialized.
      inputs_.schema.is_grouped() ? store_results() : require_cluster_headroom();
    } catch (const Error& error) {
      if (is_out_of_memory(error)) close_diff();
      throw;
    }
  }

  void refresh_group_batches() {
    const size_t bytes_before = budget::get_reserved_bytes();
    AssignmentDiff& diff = open_diff();
    DataLossGuard guard;
    for_each_group_batch(
        {.source = inputs_.source,
         .roles = inputs_.roles,
         .encoding = get_scoring_encoding(),
         .preprocessing = get_preprocessing_options(),
         .groups = inputs_.groups.get_table(),
         .columns = get_diff_columns(),
         .consume_columns = make_diff_consumer(),
         .get_model_row_count = [&](size_t group) { return history_.get_usable_count(group); }},
        [&](GroupBatch batch) {
          MatchedRows matched_rows = diff.match_pending_keys();
          guard.add_rows(batch.rows, get_preprocessing_options());
          const MemoryReservation headroom(compute_headroom(bytes_before));
          refresh_groups(batch.groups, std::move(batch.rows), batch.group_ids, matched_rows.clusters);
          diff.set_new_clusters(matched_rows);
          store_results();
        });
    check_data_loss(guard);
  }

  BatchScan make_batch_scan() {
    return [this](const MethodSpec& method_spec, const Encoding* encoding, const BatchLabeler& label_batch) {
      AssignmentDiff& diff = open_diff();
      DataLossGuard guard;
      SourceReader reader(inputs_.source, inputs_.roles, encoding, &method_spec.get_preprocessing_options());
      reader.add_consumer(get_diff_columns(), make_diff_consumer());
      const size_t batch_bytes = std::min(budget::get_statement_limit() / 16, size_t{8} << 20);
      std::move(reader).read_in_batches({.max_bytes = batch_bytes}, [&](const FeatureTable& rows) {
        MatchedRows matched_rows = diff.match_pending_keys();
        guard.add_rows(rows, method_spec.get_preprocessing_options());
        label_batch(rows, matched_rows.clusters);
        diff.set_new_clusters(matched_rows);
      });
      check_data_loss(guard);
    };
  }

  void refresh_in_batches(PassExecutor* executor) {
    set_results({0, 1}, {GroupRefresher(policy_, 1)
                             .refresh_in_batches(make_batch_scan(), executor, history_.get_previous_state(0),
                                                 notices_)});
  }

  // The key of an item is its groups and its id, so those values are also the start of a row of the diff.
  PrecomputedSource read_items() {
    const size_t key_size = inputs_.schema.get_key_columns().size();
    Buffer<Datum> values(2 * key_size - 1);
    Buffer<bool> nulls(values.size());
    return read_precomputed_items(inputs_.source, inputs_.roles, inputs_.pair_columns, inputs_.nodes,
                                  [&](std::span<const NullableDatum> item) {
                                    for (size_t i = 0; i < values.size(); ++i) {
                                      values[i] = item[i % key_size].value;
                                      nulls[i] = item[i % key_size].isnull;
                                    }
                                    diff_->add_source_row(values.data(), nulls.data());
                                  });
  }

  void refresh_precomputed() {
    AssignmentDiff& diff = open_diff();
    const PrecomputedSource items = read_items();
    MatchedRows matched_rows = diff.match_pending_keys();
    DataLossGuard guard;
    guard.add_items(matched_rows.clusters.size());
    check_data_loss(guard);
    const IndexRange groups{0, inputs_.groups.group_count()};
    std::vector<GroupRefreshResult> results = make_absent_results(groups);
    for (size_t i = 1; i < items.group_starts.size(); ++i) {
      check_for_interrupts();
      const IndexRange range{items.group_starts[i - 1], items.group_starts[i]};
      const size_t group = matched_rows.groups[range.begin];
      results[group] = refresh_precomputed_group(
          policy_, select_items(items.distances, range),
          std::span<int32_t>(matched_rows.clusters).subspan(range.begin, range.size()),
          history_.get_previous_state(group), notices_);
    }
    set_results(groups, std::move(results));
    diff.set_new_clusters(matched_rows);
  }

  const RefreshInputs& inputs_;
  RefreshPolicy policy_;
  const std::shared_ptr<const MethodSpec>& method_spec_ = policy_.method_spec;
  RunHistory& history_;
  RefreshRun& run_;
  // Without a method: the model that determines how the source's columns are read.
  std::shared_ptr<const Model> scoring_model_;
  NoticeCollector notices_;
  GuardFindings findings_;
  // The results that have not been stored yet.
  IndexRange result_groups_{0, 0};
  std::vector<GroupRefreshResult> results_;
  MemoryContext run_context_ = CurrentMemoryContext;
  MemoryContext diff_context_ = create_temporary_context(run_context_);
  std::unique_ptr<AssignmentDiff> diff_;
};

}  // namespace

void execute_refresh(const RefreshInputs& inputs, RefreshRun& run) { RefreshExecutor(inputs, run).execute(); }

}  // namespace pgc::pg
