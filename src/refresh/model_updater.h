// Decides whether and how one run fits a model for one group, and fits it. The same for rows in memory and
// for the sample of a streamed source.
#pragma once

#include "refresh/decision/fit_selector.h"
#include "refresh/group_refresher.h"
#include "refresh/source_monitor.h"

namespace pgc {

// Also true if `called` is the cluster.auto that has selected `stored`.
bool is_same_method(const MethodSpec& called, const MethodSpec& stored);
// For a run that keeps its model because of max_moved. `reason` is GroupRefreshResult::reason.
Message make_unused_model_notice(std::string_view reason);

// Whether `rows` has the features of `model`, in the same order.
bool has_model_features(const Model& model, const FeatureTable& rows);

// The total weight of the rows in each cluster, in the model's cluster order.
Buffer<double> compute_cluster_sizes(const Model& model, const FeatureTable& rows,
                                     std::span<const int32_t> clusters);
Buffer<int32_t> extract_clusters(const Assignments& assignments);

struct UpdatedModel {
  // Empty if the last model is kept, or if no row could be fitted.
  std::optional<Model> model;
  // Indexed by row; valid only with `model`.
  Buffer<int32_t> clusters = {};
  // Indexed like the model's clusters: the weight of the rows that were labeled but left out of the fit.
  Buffer<double> excluded_sizes = {};
  // Further iterations would include extreme rows, or exceed max_moved.
  bool is_final = false;
};

class ModelUpdater {
 public:
  // `columns` has the columns of the source, and need not have rows. The first two arguments must outlive
  // this object.
  ModelUpdater(const RefreshPolicy& policy, const GroupState& previous, const FeatureTable& columns);

  // If true, the caller must label the rows with the last model and call set_change() before anything else.
  bool uses_last_model() const { return mode_ == Mode::compare || mode_ == Mode::keep; }
  const RunBaseline& get_baseline() const { return baseline_; }
  // Null unless the model from before an accepted fault can read the source's columns.
  const Model* get_pre_fault_model() const { return pre_fault_model_.get(); }
  void set_change(SourceChange change);
  // From ConstraintMonitor, for the last model on all rows.
  void set_violation(std::optional<std::string> violation) { violation_ = std::move(violation); }
  // After set_change(): the last model lacks a seed label, or contradicts the labeled rows.
  void restart_from_seeds();

  // If not null, the caller must label the rows with this model instead of fitting one, and call
  // accept_moves().
  std::shared_ptr<const Model> get_restored_model() const {
    return mode_ == Mode::restore ? pre_fault_model_ : nullptr;
  }
  bool requires_fit() const { return mode_ != Mode::keep && mode_ != Mode::restore; }
  // If true, the notices of the fit would report a lack of convergence that is intended.
  bool has_truncated_fit() const { return outcome_.is_truncated; }
  // Has the last model as `previous`.
  std::shared_ptr<const MethodSpec> make_fit_spec() const;
  // `stored` and `predicted` hold the clusters of `rows` in the last run and under the last model. The latter
  // is empty unless uses_last_model(), and both are empty if `rows` is a sample.
  UpdatedModel fit_rows(FeatureTable rows, std::span<const int32_t> stored,
                        std::span<const int32_t> predicted, NoticeCollector& notices);
  // Skips the fit if `sample` shows that no new fit is better than the last model.
  void screen_sample(FeatureTable sample);
  // `moves` are those of all rows under the new model. If false, the caller must keep the last model.
  bool accept_moves(const GuardFindings& moves);

  // Fills in the members of `result` that do not depend on the labels, and may clear its fingerprint.
  void complete_result(GroupRefreshResult& result, NoticeCollector& notices);

 private:
  enum class Mode : uint8_t {
    keep,
    // A new fit in the last model's scaling replaces it only if it is clearly better.
    compare,
    // The same fit without a comparison, because the last model cannot predict.
    replace,
    // Estimates the scales again, and keeps the transforms.
    rescale,
    // Makes every automatic choice again.
    select,
    // Returns to the model from before an accepted fault, without a fit.
    restore,
  };

  void set_mode(Mode mode, std::string_view reason);
  void revert_fault();
  // Constraints hold only on the rows of the fit, so it cannot omit any.
  bool requires_all_rows() const;
  PreprocessingOptions make_preprocessing_options() const;
  FitResult fit_dataset_for_mode(const Dataset& dataset, std::span<const int32_t> stored,
                                 std::span<const int32_t> predicted);
  UpdatedModel run_fit(FeatureTable rows, std::span<const int32_t> stored, std::span<const int32_t> predicted,
                       NoticeCollector& notices);

  const RefreshPolicy& policy_;
  const GroupState& previous_;
  // The predecessor of a new fit: the model of the last run, unless a fault has been reverted.
  std::shared_ptr<const Model> last_model_;
  std::shared_ptr<const Model> pre_fault_model_;
  // RunBaseline::pre_fault_run for a model that is fitted without a comparison.
  int64_t pre_fault_run_ = 0;
  Mode mode_ = Mode::compare;
  // Whether the guard applies.
  bool is_guarded_ = false;
  SourceChange change_;
  std::optional<std::string> violation_;
  SelectionOutcome outcome_;
  RunBaseline baseline_;
  // The baseline to store if a new model is accepted.
  RunBaseline fit_baseline_;
};

}  // namespace pgc
