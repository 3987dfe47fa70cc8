// The interface of a clustering algorithm. What only some algorithms support is a capability: an interface in
// methods/capabilities/ whose accessor returns null if it is absent.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "preprocessing/dataset.h"
#include "preprocessing/option_reader.h"
#include "runtime/error.h"

namespace pgc {

class ClusterConstraints;
class DecisionFunction;
class DensityEstimator;
class DensityParameters;
class DistributedIteration;
class GraphPartitioner;
class HierarchyBuilder;
class MembershipPredictor;
class ReducedState;
class NearestNeighborClassifier;
class StoredHierarchy;

// A method indexes its clusters from 0, as "components". Model maps them to the user-visible cluster numbers.
inline constexpr int32_t kNoise = -1;

struct Prediction {
  int32_t component = kNoise;
  // In the metric's units; NaN if undefined.
  double distance = 0;
  // Empty if the method has no core points.
  std::optional<bool> is_core = std::nullopt;
};

// The learned parameters of a method. Immutable, because threads and models share it.
class FittedState {
 public:
  FittedState() = default;
  FittedState(const FittedState&) = delete;
  FittedState& operator=(const FittedState&) = delete;
  virtual ~FittedState() = default;

  virtual size_t get_component_count() const = 0;
  // For a training point, this must equal its entry in FitResult::labels, except for ties.
  virtual int32_t predict_label(const double* point) const = 0;
  // By default, predict_label() and then compute_distance().
  virtual Prediction predict(const double* point) const;
  // Need not be overridden by a method that overrides predict() and fills FitResult::distances.
  virtual double compute_distance(const double* /*point*/, int32_t /*component*/) const { return 0; }
  // Estimated CPU cycles of predict().
  virtual size_t estimate_predict_cost() const = 0;
  virtual Json save() const = 0;

  // From 0 to 1. If empty, the default in model/row_scores.h applies.
  virtual std::optional<double> compute_strength(const double* /*point*/) const { return std::nullopt; }
  virtual std::optional<double> compute_outlier_score(const double* /*point*/) const { return std::nullopt; }

  // If not empty, a point belongs to the component that minimizes the reduced distance to its center plus its
  // entry here.
  virtual std::span<const double> get_center_prices() const { return {}; }

  // The labeled training rows, if the state predicts from them.
  virtual const NearestNeighborClassifier* get_stored_rows() const { return nullptr; }
  virtual const MembershipPredictor* get_membership_predictor() const { return nullptr; }
  virtual const DensityEstimator* get_density_estimator() const { return nullptr; }
  virtual const DecisionFunction* get_decision_function() const { return nullptr; }
  // Not null if the method was fitted on reduced points: see model/reduced_state.h.
  virtual const ReducedState* get_reduced_state() const { return nullptr; }
  virtual const StoredHierarchy* get_stored_hierarchy() const { return nullptr; }

  // predict_label() for the rows of `points` in `range`. By default, uses the MembershipPredictor if there is
  // one, which is several times faster on a batch.
  virtual void predict_labels(const Matrix& points, IndexRange range, int32_t* labels) const;
  // The cost per point by which to size the batches of predict_labels() and predict_memberships().
  virtual size_t estimate_batch_cost() const;
  // Whether predict_labels() is faster than predict_label() for each row.
  virtual bool has_batch_prediction() const { return get_membership_predictor() != nullptr; }
};

// Substitutes for a state that was not saved, or that precomputed distances do not define. Predictions throw.
std::unique_ptr<FittedState> make_placeholder_state(size_t component_count);

// The inputs of Method::fit other than the points.
struct FitContext {
  // The points may be a sample of this dataset.
  const Dataset& dataset;
  // Specified or selected; 0 if the method has no k, or must select it.
  size_t k = 0;
  uint64_t seed = 0;
  // The k initial centers, or null.
  const Matrix* start = nullptr;
  // Empty, or the partition of the points of which `start` holds the centers. A method that estimates
  // covariances starts from those of this partition.
  std::span<const int32_t> start_labels = {};
};

// A parameter that the user omitted and that was selected from the data.
enum class SelectedParameter : uint8_t { none, k, eps, min_cluster_size };

// A saved statistic that is named like a column of cluster.info fills that column.
struct FitStatistics {
  // Sets the members of the JSON object `saved`, replacing those of the same name.
  void save(Json& saved) const;

  // The Bayesian information criterion, if the method has a likelihood.
  std::optional<double> bic = std::nullopt;
  SelectedParameter selected_parameter = SelectedParameter::none;
  // Only reported. A statistic that controls behavior must be a typed member.
  Json details = Json::make_object();
};

struct FitResult {
  std::unique_ptr<FittedState> state;
  // Indexed by point. Only a soft method may have a component without points.
  Buffer<int32_t> labels;
  // One row per component, starting with its numeric coordinates. If empty, the means are reported.
  Matrix centers = {};
  // NaN if the method has none.
  double objective = 0;
  size_t iterations = 0;
  bool converged = true;

  // Indexed by point. If empty, FittedState::compute_distance is called when distances are requested.
  Buffer<double> distances = {};
  // Indexed by point; empty if the method has no core points.
  Buffer<bool> is_core = {};

  FitStatistics statistics = {};
  // Only reported: a member that is named like a column of cluster.clusters fills that column.
  std::vector<Json> component_statistics = {};
  // If k was selected: the dimensions whose noise hides the clusters of the others.
  Buffer<uint32_t> masking_dims = {};
  // Notices from several groups of one statement are merged if they have the same hint.
  std::vector<Message> notices = {};
  // Set by a method that delegates to another: the options of the method whose state this is.
  std::optional<Json> selected_method = std::nullopt;
};

// The options common to the iterative methods.
struct IterationOptions {
  uint64_t seed = 0;
  std::optional<size_t> restarts;
  std::optional<size_t> max_iterations;
  std::optional<double> tolerance;
  // One initial center per row, in the data's units.
  std::optional<Matrix> start;
};

// What a cluster's center is, for a numeric coordinate. A weighted mean weights the rows by their
// memberships.
enum class CenterStatistic : uint8_t { mean, weighted_mean, median, medoid };
inline constexpr std::array<std::string_view, 4> kCenterStatisticNames{"mean", "weighted mean", "median",
                                                                       "medoid"};

struct MethodCapabilities {
  InputRequirements input_requirements = {};
  // Every method accepts dense points. If this is false, fit() receives nothing else.
  bool accepts_precomputed_distances = false;
  bool has_k = true;
  // Whether fit() selects an omitted k itself, when it receives a FitContext::k of 0.
  bool selects_k = false;
  // Whether the method takes IterationOptions.
  bool is_iterative = true;
  // Whether a fit may start from the centers of `previous`. The option `start` disables this.
  bool can_warm_start = is_iterative;
  size_t default_restarts = 1;
  // Whether FittedState::save writes training rows. A refresh removes such a state from older models.
  bool stores_training_rows = false;
  // Whether it writes every distinct row, which gives a lower bound of the model's size before the fit.
  bool stores_all_training_rows = false;
  CenterStatistic center_statistic = CenterStatistic::mean;
  // Whether a point that is far from all others should get the label kNoise.
  bool labels_outliers_as_noise = false;
  // Whether rows that must share a cluster can be fitted as one weighted point at their mean.
  bool accepts_must_link = false;
};

// Throws if `k` centers of `dimension_count` values exceed limits::kMaxCenterValues.
void validate_center_count(size_t k, size_t dimension_count);

// An algorithm with validated options.
class Method {
 public:
  Method(const Method&) = delete;
  Method& operator=(const Method&) = delete;
  virtual ~Method() = default;

  // The name of the SQL constructor.
  std::string_view get_name() const { return name_; }
  const MethodCapabilities& get_capabilities() const { return capabilities_; }
  const PreprocessingOptions& get_preprocessing_options() const { return preprocessing_options_; }
  const IterationOptions& get_iteration_options() const { return iteration_options_; }
  // The option k, or the row count of the option `start`.
  std::optional<size_t> get_k() const { return k_; }
  // Whether the method has a k that no option determines.
  bool requires_k_selection() const;

  // The peak memory of fit(), excluding `points`.
  virtual size_t estimate_bytes(InputView points, size_t k) const = 0;
  // Whether estimate_bytes() and fit() receive these compact points as they are, instead of as doubles.
  virtual bool accepts_compact_points(InputView /*points*/) const { return false; }
  // `points` is not empty and is in canonical (hash) order.
  virtual FitResult fit(InputView points, const FitContext& context) const = 0;
  // The inverse of FittedState::save. `saved` may be corrupt, and the result must not point into `encoding`.
  virtual std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const = 0;
  virtual bool is_better(const FitResult& a, const FitResult& b) const { return a.objective < b.objective; }

  virtual const ClusterConstraints* get_cluster_constraints() const { return nullptr; }
  virtual const DistributedIteration* get_distributed_iteration() const { return nullptr; }
  virtual const HierarchyBuilder* get_hierarchy_builder() const { return nullptr; }
  virtual const DensityParameters* get_density_parameters() const { return nullptr; }
  virtual const GraphPartitioner* get_graph_partitioner() const { return nullptr; }

 protected:
  Method(OptionReader& options, MethodCapabilities capabilities);

  // Throws unless the metric is one of `metrics`. `subject` names the method or option that requires them.
  void require_metric(std::string_view subject, std::initializer_list<Metric> metrics) const;

  // The constructor of a subclass may adjust these two according to its options.
  MethodCapabilities capabilities_;
  PreprocessingOptions preprocessing_options_;

 private:
  friend std::unique_ptr<Method> create_registered_method(OptionReader& options);

  void read_iteration_options(OptionReader& options);

  std::string_view name_;
  std::optional<size_t> k_;
  IterationOptions iteration_options_;
};

}  // namespace pgc
