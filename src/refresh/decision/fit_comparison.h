// The part of select_fit() that is common to all methods: the last model's results on the current rows, and
// the best candidate so far. A subclass proposes the candidates.
#pragma once

#include "refresh/decision/fit_selector.h"
#include "refresh/decision/label_overlap.h"
#include "refresh/decision/segment_detector.h"

namespace pgc {

// A fit must reduce the loss by kMinGain, plus kGainPerMove times the fraction of rows that it moves.
inline constexpr double kMinGain = 0.02;
inline constexpr double kGainPerMove = 0.5;
// The fraction of rows that a fit may move in addition to those that its new clusters explain.
inline constexpr double kMaxUnexplainedMoves = 0.02;
// The iteration limits of the partial steps toward a better fit, in descending order.
inline constexpr std::array<size_t, 3> kPartialIterationCounts{4, 1, 0};

// A nonnegative statistic of the model's fit, or 0.
double get_statistic(const Model& model, std::string_view name);
void record_fit(const ComparisonSample& sample, const SegmentDetector& detector, const FitResult& fit,
                RunBaseline& baseline);

// A fit that is clearly better than the last model.
struct CandidateFit {
  FitResult fit;
  double moved_fraction;
  // The higher, the better.
  double score = 0;
  size_t new_segment_count = 0;
  // "the new fit reduces the loss by 5%"
  std::string finding = {};
  bool is_partial = false;
};

class FitComparison {
 public:
  FitComparison(const Dataset& dataset, const SelectionInputs& inputs, RunBaseline& baseline);
  virtual ~FitComparison() = default;

  FitResult select(SelectionOutcome& outcome) &&;

 protected:
  // Calls offer_candidate() for each fit that is clearly better than the last model, and sets `rejection_`.
  virtual void propose_fits() = 0;
  // The increase of the loss since the last run that counts as an abrupt change.
  virtual double get_abrupt_increase() const = 0;

  const Points& get_points() const { return dataset_.input.get_dense(); }
  size_t get_last_count() const { return last_.get_clusters().size(); }

  // Whether most of these points have been added, or have changed cluster, since the last run.
  template <class PointIndices>
  bool has_changed_rows(const PointIndices& point_indices) const {
    return 2 * std::ranges::count_if(point_indices,
                                     [&](uint32_t i) { return stored_labels_[i] != last_labels_[i]; }) >
           std::ssize(point_indices);
  }

  double compute_moved_fraction(Labels labels) const;
  // The last model's partition, with a label for each new segment and none for a cluster that has
  // disappeared.
  Buffer<int32_t> edit_partition() const;
  // The number of new segments of which most rows are in one cluster of `labels`, and are a large part of it.
  size_t count_isolated_segments(Labels labels) const;
  std::string describe_count_change(const FitResult& fit, size_t new_segment_count) const;
  void offer_candidate(CandidateFit candidate);
  std::optional<FitResult> fit_labels(const Buffer<int32_t>& labels,
                                      std::optional<size_t> max_iterations = {}) const;

  const Dataset& dataset_;
  const SelectionInputs& inputs_;
  const Model& last_;
  const Method& method_;
  RunBaseline& baseline_;
  ComparisonSample sample_;
  SegmentDetector detector_;
  // Components of the last model. All but `sampled_last_labels_` are indexed by point.
  Buffer<int32_t> last_labels_;
  Buffer<int32_t> sampled_last_labels_;
  Buffer<int32_t> stored_labels_;
  Buffer<double> last_losses_;
  double last_loss_;
  Buffer<double> move_weights_;
  // The fraction of rows that move even if the last model is kept.
  double data_moved_fraction_ = 0;
  double total_weight_ = 0;
  std::vector<Segment> segments_;
  // Indexed by component.
  Buffer<bool> is_disappeared_;
  size_t disappeared_count_ = 0;

  // The best candidate within max_moved, and beyond it.
  std::optional<CandidateFit> best_;
  std::optional<CandidateFit> excessive_;
  // Describes the rejected fit that came closest to being selected.
  std::string rejection_;

 private:
  // Converts the cluster numbers of the rows to components of the points. Equal rows can have had different
  // clusters; taking the maximum makes the result independent of their order.
  Buffer<int32_t> map_to_points(std::span<const int32_t> clusters) const;
  // The last model can skip a row that a new fit uses, such as one whose array has no length. Every point
  // needs a label, and with a k that cannot be noise.
  Buffer<int32_t> compute_last_labels() const;
  // Indexed by component. A center that cannot be encoded is replaced by the mean of the cluster's rows.
  Matrix compute_last_centers() const;
  void find_new_segments();
  void find_disappeared_clusters();
};

// For a method with and without has_center_loss().
FitResult select_center_fit(const Dataset& dataset, const SelectionInputs& inputs, RunBaseline& baseline,
                            SelectionOutcome& outcome);
FitResult select_density_fit(const Dataset& dataset, const SelectionInputs& inputs, RunBaseline& baseline,
                             SelectionOutcome& outcome);

}  // namespace pgc
