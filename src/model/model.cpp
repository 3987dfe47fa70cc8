#include "model/model.h"

#include <limits>

#include "model/reduced_state.h"
#include "model/retired_clusters.h"
#include "model/training_distribution.h"
#include "runtime/error.h"
#include "runtime/limits.h"

namespace pgc {
namespace {

constexpr int64_t kFormat = 2;
constexpr int64_t kMaxCount = std::numeric_limits<int64_t>::max();

Buffer<double> load_feature_values(JsonView list, size_t feature_count) {
  constexpr double kMaxValue = std::numeric_limits<double>::max();
  Buffer<double> values(feature_count);
  list.read_numbers(values, -kMaxValue, kMaxValue, true);
  return values;
}

Buffer<double> load_levels(JsonView list, const Encoding& encoding) {
  Buffer<double> levels = load_feature_values(list, encoding.get_features().size());
  for (size_t f = 0; f < levels.size(); ++f) {
    const Feature& feature = encoding.get_features()[f];
    const double level_count = feature.is_categorical() ? static_cast<double>(feature.levels->size()) : 0;
    if (levels[f] < 0 || levels[f] >= level_count) list.throw_invalid("valid levels of the features");
  }
  return levels;
}

Json load_statistics(JsonView statistics) {
  if (!statistics.is_object()) statistics.throw_invalid("a JSON object");
  return Json(statistics);
}

// The member is absent for the memory path. Like every statistic, it is not validated.
ExecutionPath load_execution_path(JsonView statistics) {
  const auto saved = statistics.find("path");
  if (!saved || !saved->is_string()) return ExecutionPath::memory;
  const auto* name = std::ranges::find(kExecutionPathNames, saved->get_string());
  return name == kExecutionPathNames.end() ? ExecutionPath::memory
                                           : static_cast<ExecutionPath>(name - kExecutionPathNames.begin());
}

// The members that current and retired clusters have in common.
Cluster load_cluster(JsonView saved, int64_t min_number, int64_t max_number, const Encoding& encoding) {
  const size_t feature_count = encoding.get_features().size();
  Cluster cluster;
  cluster.number = static_cast<int32_t>(saved["cluster"].get_integer(min_number, max_number));
  if (const auto name = saved.find("name")) cluster.name = name->get_string();
  cluster.size = saved["size"].get_number(0, std::numeric_limits<double>::max());
  cluster.center = load_feature_values(saved["center"], feature_count);
  cluster.stddev = load_feature_values(saved["stddev"], feature_count);
  if (std::ranges::any_of(encoding.get_features(), &Feature::is_categorical)) {
    cluster.mode_levels = load_levels(saved["levels"], encoding);
    cluster.mode_fractions = load_feature_values(saved["shares"], feature_count);
  }
  return cluster;
}

Json save_cluster(const Cluster& cluster) {
  Json saved = Json::make_object();
  saved.set("cluster", cluster.number).set("size", cluster.size);
  saved.set("center", cluster.center).set("stddev", cluster.stddev);
  if (cluster.name) saved.set("name", *cluster.name);
  if (cluster.outlier_baseline) saved.set("outlier_baseline", *cluster.outlier_baseline);
  if (!cluster.mode_levels.empty())
    saved.set("levels", cluster.mode_levels).set("shares", cluster.mode_fractions);
  return saved;
}

std::vector<Cluster> load_clusters(JsonView list, size_t component_count, const Encoding& encoding) {
  std::vector<Cluster> clusters;
  Buffer<bool> seen(component_count, false);
  InterruptPoller poller;
  for (const JsonView saved : list.get_items(component_count, component_count)) {
    const int64_t min_number = clusters.empty() ? 1 : clusters.back().number + 1;
    Cluster& cluster =
        clusters.emplace_back(load_cluster(saved, min_number, limits::kMaxClusterNumber, encoding));
    cluster.component =
        static_cast<int32_t>(saved["component"].get_integer(0, static_cast<int64_t>(component_count) - 1));
    if (std::exchange(seen[cluster.component], true))
      saved["component"].throw_invalid("unique across clusters");
    if (const auto baseline = saved.find("outlier_baseline"))
      cluster.outlier_baseline = baseline->get_number();
    if (const auto statistics = saved.find("facts")) cluster.statistics = load_statistics(*statistics);
    poller.add_cost(2048 + 32 * encoding.get_features().size());
  }
  return clusters;
}

}  // namespace

Model::Model(std::shared_ptr<const MethodSpec> spec, Encoding encoding,
             std::shared_ptr<const FittedState> state, std::vector<Cluster> clusters, FitSummary summary)
    : spec_(std::move(spec)),
      encoding_(std::move(encoding)),
      state_(std::move(state)),
      clusters_(std::move(clusters)),
      clusters_memory_(clusters_.size() * sizeof(Cluster)),
      cluster_numbers_(clusters_.size()),
      summary_(std::move(summary)) {
  for (const Cluster& cluster : clusters_) cluster_numbers_[cluster.component] = cluster.number;
  if (!clusters_.empty()) max_cluster_number_ = clusters_.back().number;
  if (!spec_->get_previous_model()) return;
  max_cluster_number_ = std::max(max_cluster_number_, spec_->get_previous_model()->get_max_cluster_number());
  retired_clusters_ = collect_retired_clusters(*spec_->get_previous_model(), encoding_, clusters_);
  clusters_memory_.add_bytes(retired_clusters_.size() * sizeof(Cluster));
  spec_ = std::make_shared<const MethodSpec>(*spec_, nullptr);
}

const Cluster* Model::find_cluster(int64_t number) const {
  const auto found = std::ranges::lower_bound(clusters_, number, {}, &Cluster::number);
  return found != clusters_.end() && found->number == number ? &*found : nullptr;
}

void Model::rename_cluster(int64_t number, std::optional<std::string> name) {
  bool is_retired = false;
  for (Cluster& retired : retired_clusters_) {
    if (retired.number != number) continue;
    clusters_memory_.add_bytes(name ? name->size() : 0);
    retired.name = name;
    is_retired = true;
  }
  const Cluster* cluster = find_cluster(number);
  if (cluster == nullptr) {
    if (is_retired) return;
    throw Error(ErrorCode::invalid_parameter, concat("cluster ", number, " does not exist in the model"),
                "Use cluster.clusters(model) to list the clusters.");
  }
  clusters_memory_.add_bytes(name ? name->size() : 0);
  clusters_[cluster - clusters_.data()].name = std::move(name);
}

void Model::set_seed_labels(std::vector<SeedLabel> labels) {
  for (const SeedLabel& label : labels) clusters_memory_.add_bytes(sizeof(SeedLabel) + 2 * label.name.size());
  seed_labels_ = std::move(labels);
}

Model Model::load(JsonView saved, ModelParts parts) {
  const int64_t format = saved["format"].get_integer(1, kMaxCount);
  if (format > kFormat) {
    throw Error(ErrorCode::feature_not_supported, concat("unsupported model format ", format),
                "Upgrade pg_clustering.", concat("This release supports formats up to ", kFormat, "."));
  }
  if (const auto nested = saved["method"].find("previous")) nested->throw_invalid("absent from a model");
  auto spec = std::make_shared<const MethodSpec>(MethodSpec::load_fitted(saved["method"]));
  Encoding encoding(saved, spec->get_preprocessing_options());
  const bool has_state = parts == ModelParts::all && !saved["state"].is_null();
  const Json no_clusters = Json::make_array();
  const JsonView cluster_list =
      parts == ModelParts::without_clusters ? no_clusters.get_view() : saved["clusters"];
  std::unique_ptr<FittedState> state =
      has_state ? load_state(spec->get_method(), saved["state"], encoding)
                : make_placeholder_state(cluster_list.count_items(0, limits::kMaxClusterNumber));
  std::vector<Cluster> clusters = load_clusters(cluster_list, state->get_component_count(), encoding);
  const JsonView fit = saved["fit"];
  FitSummary summary{.row_counts = {static_cast<size_t>(fit["rows"].get_integer(0, kMaxCount)),
                                    static_cast<size_t>(fit["skipped"].get_integer(0, kMaxCount))},
                     .iterations = static_cast<size_t>(fit["iterations"].get_integer(0, limits::kMaxRows)),
                     .converged = fit["converged"].get_boolean(),
                     .objective = fit["objective"].get_number_or_nan(),
                     .statistics = load_statistics(fit["facts"]),
                     .path = load_execution_path(fit["facts"])};
  Model model(std::move(spec), std::move(encoding), std::move(state), std::move(clusters),
              std::move(summary));
  model.has_state_ = has_state;
  if (parts != ModelParts::all) return model;
  if (const auto training = saved.find("training"))
    model.training_distributions_ = std::make_shared<const TrainingDistributions>(*training, model.encoding_);
  if (const auto max_number = saved.find("highest_number")) {
    model.max_cluster_number_ =
        max_number->get_integer(static_cast<int64_t>(model.max_cluster_number_), limits::kMaxClusterNumber);
  }
  if (const auto labels = saved.find("seed_labels")) {
    std::vector<SeedLabel> seed_labels;
    for (const JsonView label : labels->get_items(0, model.clusters_.size())) {
      check_for_interrupts();
      seed_labels.push_back({label["label"].get_string(), static_cast<int32_t>(label["cluster"].get_integer(
                                                              1, limits::kMaxClusterNumber))});
    }
    model.set_seed_labels(std::move(seed_labels));
  }
  if (const auto retired = saved.find("retired")) {
    for (const JsonView cluster : retired->get_items(0, kMaxRetiredClusterCount)) {
      check_for_interrupts();
      model.retired_clusters_.push_back(
          load_cluster(cluster, 1, static_cast<int64_t>(model.max_cluster_number_), model.encoding_));
      model.clusters_memory_.add_bytes(sizeof(Cluster));
    }
  }
  return model;
}

Json Model::save(bool with_state) const {
  Json clusters = Json::make_array();
  for_each_index({0, clusters_.size()}, 2048 + 32 * encoding_.get_features().size(), [&](size_t c) {
    const Cluster& cluster = clusters_[c];
    Json saved = save_cluster(cluster);
    saved.set("component", cluster.component);
    if (cluster.statistics) saved.set("facts", Json(cluster.statistics->get_view()));
    clusters.push_back(std::move(saved));
  });
  Json statistics(summary_.statistics.get_view());
  if (summary_.path != ExecutionPath::memory)
    statistics.set("path", get_enum_name(summary_.path, kExecutionPathNames));
  Json fit = Json::make_object();
  fit.set("rows", summary_.row_counts.fitted_count)
      .set("skipped", summary_.row_counts.skipped_count)
      .set("iterations", summary_.iterations);
  fit.set("converged", summary_.converged)
      .set("objective", summary_.objective)
      .set("facts", std::move(statistics));

  Json model = Json::make_object();
  model.set("format", kFormat).set("method", Json(spec_->get_canonical_options().get_view()));
  model.set("cluster_count", clusters_.size())
      .set("clusters", std::move(clusters))
      .set("fit", std::move(fit))
      .set("state", with_state ? state_->save() : Json());
  if (max_cluster_number_ > (clusters_.empty() ? 0U : clusters_.back().number))
    model.set("highest_number", max_cluster_number_);
  if (!retired_clusters_.empty()) {
    Json retired = Json::make_array();
    for (const Cluster& cluster : retired_clusters_) retired.push_back(save_cluster(cluster));
    model.set("retired", std::move(retired));
  }
  if (!seed_labels_.empty()) {
    Json labels = Json::make_array();
    for (const auto& [name, number] : seed_labels_)
      labels.push_back(std::move(Json::make_object().set("label", name).set("cluster", number)));
    model.set("seed_labels", std::move(labels));
  }
  if (training_distributions_) model.set("training", training_distributions_->save());
  encoding_.save(model);
  return model;
}

}  // namespace pgc
