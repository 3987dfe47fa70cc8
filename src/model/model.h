// The value of a cluster.model. docs/models.md describes its JSON.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/method_spec.h"
#include "preprocessing/encoding.h"

namespace pgc {

class TrainingDistributions;

// The cluster number of a skipped row. NULL in SQL.
inline constexpr int32_t kSkippedRow = -1;

struct Cluster {
  int32_t number = 0;
  int32_t component = 0;
  std::optional<std::string> name;
  // The total weight of its rows.
  double size = 0;
  // Indexed by feature, in the data's units. For a categorical feature, `center` is the code of the mode, or
  // NaN if the levels are text.
  Buffer<double> center;
  Buffer<double> stddev;
  // Indexed by feature if any is categorical, otherwise empty: the modal level and its fraction of the
  // weight, or NaN.
  Buffer<double> mode_levels;
  Buffer<double> mode_fractions;
  // The reference value of cluster.outlier_score: see model/row_scores.h. Saved only if it is set.
  std::optional<double> outlier_baseline;
  // Method-specific statistics.
  std::optional<Json> statistics;
};

// A value of the argument `seed_labels`. It remains with its cluster if the user renames that.
struct SeedLabel {
  std::string name;
  int32_t cluster_number = 0;
};

struct RowCounts {
  size_t fitted_count = 0;
  size_t skipped_count = 0;
};

// Where the rows were during the fit: all in memory, read in several passes, or on several servers.
enum class ExecutionPath : uint8_t { memory, streamed, sharded };
inline constexpr std::array<std::string_view, 3> kExecutionPathNames{"memory", "streamed", "sharded"};

struct FitSummary {
  RowCounts row_counts;
  size_t iterations = 0;
  bool converged = true;
  double objective = 0;
  // The saved form of FitStatistics. Only reported.
  Json statistics = Json::make_object();
  ExecutionPath path = ExecutionPath::memory;
};

// How much of a saved model to load. A model that is loaded in part is only for reporting: it has a
// placeholder state, and no training distributions or retired clusters.
enum class ModelParts : uint8_t { without_clusters, without_state, all };

class Model {
 public:
  // `clusters` has one entry per component, in ascending order of cluster number. Of the `previous` model in
  // `spec`, only the maximum cluster number and the retired clusters are retained.
  Model(std::shared_ptr<const MethodSpec> spec, Encoding encoding, std::shared_ptr<const FittedState> state,
        std::vector<Cluster> clusters, FitSummary summary);

  static bool is_model(JsonView saved) { return saved.find("format").has_value(); }
  // Validates every member, so that a corrupt model cannot cause a crash.
  static Model load(JsonView saved, ModelParts parts = ModelParts::all);
  Json save() const { return save(has_state_); }
  // Omits the fitted state, which may contain training rows. The resulting model cannot predict.
  Json save_without_state() const { return save(false); }
  bool has_state() const { return has_state_; }
  bool stores_training_rows() const {
    return has_state_ && spec_->get_method().get_capabilities().stores_training_rows;
  }

  // Null if no cluster has that number.
  const Cluster* find_cluster(int64_t number) const;
  void rename_cluster(int64_t number, std::optional<std::string> name);

  const MethodSpec& get_spec() const { return *spec_; }
  const Encoding& get_encoding() const { return encoding_; }
  const FittedState& get_state() const { return *state_; }
  const std::shared_ptr<const FittedState>& get_shared_state() const { return state_; }
  const std::vector<Cluster>& get_clusters() const { return clusters_; }
  std::vector<Cluster> extract_clusters() && { return std::move(clusters_); }
  // See model/retired_clusters.h. They have no component, and a number may occur more than once.
  const std::vector<Cluster>& get_retired_clusters() const { return retired_clusters_; }
  // At most one for each cluster.
  const std::vector<SeedLabel>& get_seed_labels() const { return seed_labels_; }
  void set_seed_labels(std::vector<SeedLabel> labels);
  const FitSummary& get_summary() const { return summary_; }
  // Null in a model of version 0.1.0, of precomputed distances, or of a fit that returns only assignments.
  const std::shared_ptr<const TrainingDistributions>& get_training_distributions() const {
    return training_distributions_;
  }
  void set_training_distributions(std::shared_ptr<const TrainingDistributions> distributions) {
    training_distributions_ = std::move(distributions);
  }
  // The maximum cluster number of this model and its predecessors, and so the length of an array indexed by
  // cluster number.
  size_t get_max_cluster_number() const { return max_cluster_number_; }
  int32_t get_cluster_number(int32_t component) const {
    return component == kNoise ? 0 : cluster_numbers_[component];
  }

 private:
  Json save(bool with_state) const;

  std::shared_ptr<const MethodSpec> spec_;
  Encoding encoding_;
  std::shared_ptr<const FittedState> state_;
  std::vector<Cluster> clusters_;
  std::vector<Cluster> retired_clusters_;
  std::vector<SeedLabel> seed_labels_;
  MemoryReservation clusters_memory_;
  Buffer<int32_t> cluster_numbers_;
  FitSummary summary_;
  std::shared_ptr<const TrainingDistributions> training_distributions_;
  size_t max_cluster_number_ = 0;
  bool has_state_ = true;
};

}  // namespace pgc
