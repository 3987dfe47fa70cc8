#include "pipeline/sparse/sparse_pipeline.h"

#include "methods/capabilities/hierarchy_builder.h"
#include "model/prototype_state.h"
#include "pipeline/choose_k/choose_k.h"
#include "pipeline/precomputed.h"
#include "pipeline/sparse/reported_terms.h"
#include "pipeline/sparse/sparse_graph.h"
#include "pipeline/sparse/sparse_kmeans.h"
#include "preprocessing/sparse/sparse_components.h"
#include "runtime/grouped_indices.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// A model has a latent feature per cluster, so its size is quadratic in their count.
constexpr size_t kMaxPrototypeCount = 2000;
// The exact graph takes a few seconds at this cost. Above it, reduction 'auto' selects principal components.
constexpr double kMaxAutomaticGraphCost = 4e9;
constexpr size_t kDefaultSparseNeighborCount = 15;

enum class SparseAlgorithm : uint8_t { kmeans, graph, components };

// The first option of k-means that its sparse form does not implement, or an empty string.
std::string find_dense_kmeans_option(const MethodSpec& method_spec) {
  constexpr auto kSupportedNames =
      std::to_array<std::string_view>({"method", "k", "seed", "restarts", "max_iterations", "tolerance",
                                       "metric", "scale", "transform", "missing", "reduction"});
  for (const JsonView option : method_spec.get_canonical_options().get_view().get_members()) {
    const bool is_default = option.is_null() || (option.is_string() && option.get_string_view() == "auto");
    if (!is_default && !std::ranges::contains(kSupportedNames, option.get_name()))
      return std::string(option.get_name());
  }
  return {};
}

SparseAlgorithm select_algorithm(const MethodSpec& method_spec, const SparseDataset& dataset) {
  if (const HierarchyBuilder* builder = method_spec.get_method().get_hierarchy_builder();
      builder != nullptr && builder->is_monothetic()) {
    throw Error(ErrorCode::feature_not_supported, "cannot use strategy 'monothetic' with a sparse feature",
                "Select the terms of interest as columns, or use cluster.kmeans and cluster.rules.");
  }
  const PreprocessingOptions& options = method_spec.get_preprocessing_options();
  const bool is_automatic = options.reduction == ReductionMode::automatic;
  if (!is_automatic && options.reduction != ReductionMode::none) return SparseAlgorithm::components;
  std::string obstacle = concat("cluster.", method_spec.get_name());
  if (options.metric != Metric::euclidean && options.metric != Metric::cosine) {
    obstacle = concat("metric '", get_enum_name(options.metric, kMetricNames), "'");
  } else if (method_spec.get_name() == "kmeans") {
    const std::string option = find_dense_kmeans_option(method_spec);
    if (option.empty()) return SparseAlgorithm::kmeans;
    obstacle = format_quoted(option);
  } else if (method_spec.get_method().get_graph_partitioner() != nullptr) {
    if (!is_automatic || estimate_sparse_graph_cost(dataset) <= kMaxAutomaticGraphCost)
      return SparseAlgorithm::graph;
  } else if (method_spec.get_name() == "hdbscan" && !is_automatic) {
    return SparseAlgorithm::graph;
  }
  if (is_automatic) return SparseAlgorithm::components;
  throw Error(ErrorCode::feature_not_supported,
              concat("cannot use ", obstacle, " with a sparse feature and reduction 'none'"),
              "Use reduction => 'pca', or omit \"reduction\".");
}

size_t get_sparse_neighbor_count(const MethodSpec& method_spec) {
  const JsonView options = method_spec.get_canonical_options().get_view();
  if (const auto count = options.find("neighbors")) return static_cast<size_t>(count->get_number());
  // A core distance requires this many neighbors.
  const auto count = options.find("min_points").or_else([&] { return options.find("min_cluster_size"); });
  return std::max(kDefaultSparseNeighborCount, count ? static_cast<size_t>(count->get_number()) : 0);
}

void validate_prototype_count(size_t cluster_count) {
  if (cluster_count <= kMaxPrototypeCount) return;
  throw Error(ErrorCode::limit_exceeded,
              concat("sparse feature cannot have ", cluster_count, " clusters without a reduction"),
              "Use reduction => 'pca'.", concat("The maximum is ", kMaxPrototypeCount, "."));
}

// Sets the latent center and the outlier baseline of each cluster, from a sample of its points.
void describe_prototype_clusters(const SparseDataset& dataset, const PrototypeFit& result,
                                 ProjectionKind kind, std::vector<Cluster>& clusters) {
  constexpr size_t kMaxSampleSize = 127;
  const SparseProjection projection =
      SparseProjection::make_prototypes(result.centers, {}, dataset.weighting.is_normalized());
  const GroupedIndices members(std::span<const int32_t>(result.fit.labels), clusters.size());
  run_parallel_tasks(clusters.size(), [&](size_t c) {
    Cluster& cluster = clusters[c];
    std::span<const uint32_t> sample = members.get_members(cluster.component);
    sample = sample.first(std::min(sample.size(), kMaxSampleSize));
    cluster.center.assign(clusters.size(), 0);
    cluster.stddev.assign(clusters.size(), 0);
    Buffer<double> scratch;
    Buffer<double> distances(clusters.size());
    Buffer<double> own_distances;
    const auto sample_size = static_cast<double>(sample.size());
    for (const uint32_t i : sample) {
      check_for_interrupts();
      projection.project_point(dataset.points.get_row(i), 0, scratch, distances.data());
      own_distances.push_back(distances[cluster.component]);
      for (size_t j = 0; j < distances.size(); ++j) {
        cluster.center[j] += distances[j] / sample_size;
        cluster.stddev[j] += distances[j] * distances[j] / sample_size;
      }
    }
    for (size_t j = 0; j < distances.size(); ++j)
      cluster.stddev[j] = std::sqrt(std::max(0.0, cluster.stddev[j] - cluster.center[j] * cluster.center[j]));
    std::ranges::sort(own_distances);
    if (!sample.empty()) cluster.outlier_baseline = own_distances[sample.size() / 2];
    if (kind != ProjectionKind::neighbors) return;
    cluster.center.push_back(cluster.component);
    cluster.stddev.push_back(0);
  });
}

class SparsePipeline {
 public:
  SparsePipeline(const FeatureTable& table, const TableStatistics& statistics,
                 const std::shared_ptr<const MethodSpec>& method_spec, const SparseRunOptions& options,
                 NoticeCollector& notices)
      : table_(table),
        statistics_(statistics),
        method_spec_(method_spec),
        preprocessing_(method_spec->get_preprocessing_options()),
        options_(options),
        notices_(notices),
        dataset_(table, statistics, preprocessing_) {}

  PipelineResult run(const ComponentPipeline& fit_components) const {
    const SparseAlgorithm algorithm = select_algorithm(*method_spec_, dataset_);
    if (algorithm == SparseAlgorithm::components) return run_on_components(fit_components);
    notices_.increment_fit_count();
    notices_.add_skipped_rows(table_, statistics_);
    if (algorithm == SparseAlgorithm::kmeans) {
      SparseDistanceMatrix no_distances;
      no_distances.row_offsets.assign(dataset_.size() + 1, 0);
      return complete_fit(make_item_dataset(std::move(no_distances)), fit_kmeans(), ProjectionKind::centers);
    }
    Dataset items =
        make_item_dataset(find_sparse_neighbors(dataset_, get_sparse_neighbor_count(*method_spec_)));
    PrototypeFit result = fit_graph(items);
    return complete_fit(std::move(items), std::move(result), ProjectionKind::neighbors);
  }

 private:
  // The points without their coordinates, which is all that numbering and matching clusters require.
  Dataset make_item_dataset(SparseDistanceMatrix distances) const {
    Dataset items = make_precomputed_dataset(
        std::make_shared<const SparseDistanceMatrix>(std::move(distances)), preprocessing_);
    items.input.get_weights() = dataset_.weights;
    items.row_to_point = dataset_.row_to_point;
    items.row_count = statistics_.fitted_count;
    return items;
  }

  // For each point, the index in the clusters of `model` of its rows' cluster number, or -1.
  Buffer<int32_t> find_cluster_indices(const Model& model, const auto& get_row_cluster) const {
    Buffer<int32_t> indices(dataset_.size(), -1);
    for_each_index({0, table_.row_count()}, 64, [&](size_t row) {
      const uint32_t point = dataset_.row_to_point[row];
      const Cluster* cluster = point != kNoPoint ? model.find_cluster(get_row_cluster(row)) : nullptr;
      if (cluster != nullptr)
        indices[point] =
            std::max(indices[point], static_cast<int32_t>(cluster - model.get_clusters().data()));
    });
    return indices;
  }

  KSelection select_k() const {
    // The rule looks for modes, which the noise in further components would mask.
    constexpr size_t kComponentCount = 20;
    const PreprocessingOptions options = make_component_options(preprocessing_);
    FeatureTable components = SparseEncoding(dataset_, fit_sparse_components(dataset_, kComponentCount))
                                  .encode_table(table_, {0, table_.row_count()});
    const TableStatistics statistics(components, options.missing, Metric::euclidean);
    const Dataset reduced = preprocess_table(std::move(components), statistics, options, false);
    KSelection selection = choose_k(method_spec_->get_method(), reduced, Inliers(reduced));
    // The other notices name components.
    selection.notices.resize(selection.choice.separation == SeparationLevel::none ? 1 : 0);
    return selection;
  }

  PrototypeFit fit_kmeans() const {
    const Method& method = method_spec_->get_method();
    const KSelection selection = method.get_k() ? KSelection() : select_k();
    const size_t k = method.get_k().value_or(selection.choice.k);
    validate_prototype_count(std::min(k, dataset_.size()));
    Buffer<int32_t> start_labels;
    if (const auto& previous = method_spec_->get_previous_model())
      start_labels =
          find_cluster_indices(*previous, [&](size_t row) { return options_.previous_clusters[row]; });
    PrototypeFit result = fit_sparse_kmeans(dataset_, k, method.get_iteration_options(), start_labels);
    if (!method.get_k()) result.fit.statistics.selected_parameter = SelectedParameter::k;
    result.fit.notices = selection.notices;
    return result;
  }

  PrototypeFit fit_graph(const Dataset& items) const {
    FitResult fit = fit_dataset(method_spec_->get_method(), items);
    SparseMatrix centers = compute_sparse_means(dataset_, fit.labels, fit.state->get_component_count());
    fit.distances.resize(dataset_.size());
    // The model cannot tell whether a new row is a core point.
    fit.is_core = {};
    for_each_center_distances(dataset_, centers, [&](size_t i, std::span<const double> distances) {
      fit.distances[i] = fit.labels[i] == kNoise ? std::nan("") : distances[fit.labels[i]];
    });
    return {std::move(fit), std::move(centers)};
  }

  // Moves the clusters out of `model`.
  LatentModel make_latent_model(Model& model) const {
    const FitSummary& summary = model.get_summary();
    return {std::make_shared<const MethodSpec>(model.get_spec(), method_spec_->get_previous_model()),
            {},
            model.get_shared_state(),
            std::move(model).extract_clusters(),
            {summary.row_counts, summary.iterations, summary.converged, summary.objective,
             Json(summary.statistics.get_view())}};
  }

  PipelineResult complete_fit(Dataset items, PrototypeFit result, ProjectionKind kind) const {
    Model item_model =
        make_model(method_spec_, items, result.fit, {statistics_.fitted_count, statistics_.skipped_count},
                   notices_, options_.previous_clusters);
    Assignments assignments =
        assign_fitted_rows(item_model, items, result.fit, std::max(options_.detail, OutputLevel::cluster));
    Buffer<uint32_t> zero_weight_rows;
    for_each_index({0, options_.detail != OutputLevel::none ? table_.row_count() : 0}, 2, [&](size_t row) {
      if (statistics_.row_statuses[row] == RowStatus::zero_weight) zero_weight_rows.push_back(row);
    });
    if (!options_.stores_model && zero_weight_rows.empty()) return {std::nullopt, std::move(assignments)};

    validate_prototype_count(item_model.get_clusters().size());
    const Buffer<int32_t> cluster_indices =
        find_cluster_indices(item_model, [&](size_t row) { return assignments[row].cluster; });
    LatentModel latent = make_latent_model(item_model);
    describe_prototype_clusters(dataset_, result, kind, latent.clusters);
    const bool has_neighbors = kind == ProjectionKind::neighbors;
    for_each_index({0, has_neighbors ? dataset_.size() : 0}, dataset_.points.estimate_row_cost(8),
                   [&](size_t i) { result.centers.append_row(dataset_.points.get_row(i)); });
    SparseProjection projection = SparseProjection::make_prototypes(
        result.centers, has_neighbors ? result.fit.labels : Buffer<int32_t>(),
        dataset_.weighting.is_normalized());
    latent.state = std::make_shared<const PrototypeState>(kind, projection.get_coordinate_count());
    latent.parameters.features.resize(projection.get_coordinate_count());
    for (Feature& feature : latent.parameters.features) feature.factor = 1;
    if (has_neighbors) latent.parameters.features.back().factor = PrototypeState::kComponentFactor;
    Model model = make_sparse_model(std::move(latent), SparseEncoding(dataset_, std::move(projection)),
                                    table_, dataset_, cluster_indices);
    if (!zero_weight_rows.empty()) {
      assignments.scatter_from(
          score_table(model, table_.select_rows(zero_weight_rows), options_.detail, notices_),
          zero_weight_rows);
    }
    return {std::move(model), std::move(assignments)};
  }

  PipelineResult run_on_components(const ComponentPipeline& fit_components) const {
    SparseEncoding encoding(dataset_, fit_sparse_components(dataset_, get_component_count(preprocessing_)));
    SparseRunOptions options = options_;
    options.detail = std::max(options.detail, OutputLevel::cluster);
    PipelineResult result = fit_components(encoding.encode_table(table_, {0, table_.row_count()}),
                                           make_component_options(preprocessing_), options);
    if (!options.stores_model || !result.model) return {std::nullopt, std::move(result.assignments)};

    const Buffer<int32_t> cluster_indices =
        find_cluster_indices(*result.model, [&](size_t row) { return result.assignments[row].cluster; });
    const Encoding& components = result.model->get_encoding();
    LatentModel latent = make_latent_model(*result.model);
    latent.parameters.features = components.get_features();
    latent.parameters.metric_transform = components.get_metric_transform();
    for (Cluster& cluster : latent.clusters) {
      if (cluster.statistics && cluster.statistics->get_view().find("covariance"))
        cluster.statistics->set("covariance", Json());
    }
    if (Json& statistics = latent.summary.statistics; !statistics.get_view().find("reduction"))
      statistics.set("reduction", "pca").set("dimensions", encoding.get_feature_count());
    return {make_sparse_model(std::move(latent), std::move(encoding), table_, dataset_, cluster_indices),
            std::move(result.assignments)};
  }

  const FeatureTable& table_;
  const TableStatistics& statistics_;
  const std::shared_ptr<const MethodSpec>& method_spec_;
  const PreprocessingOptions& preprocessing_;
  const SparseRunOptions& options_;
  NoticeCollector& notices_;
  SparseDataset dataset_;
};

}  // namespace

PipelineResult run_sparse_pipeline(const FeatureTable& table,
                                   const std::shared_ptr<const MethodSpec>& method_spec,
                                   SparseRunOptions options, NoticeCollector& notices,
                                   const ComponentPipeline& fit_components) {
  const PreprocessingOptions& preprocessing = method_spec->get_preprocessing_options();
  validate_sparse_table(table, preprocessing);
  if (method_spec->get_method().get_iteration_options().start) {
    throw Error(ErrorCode::invalid_parameter, "cannot use \"start\" with a sparse feature",
                "Omit \"start\", or pass a model as \"previous\".");
  }
  if (method_spec->get_method().get_cluster_constraints() != nullptr) {
    throw Error(ErrorCode::feature_not_supported, "cannot constrain the clusters of a sparse feature",
                "Omit the limits on the size, share and radius of the clusters.");
  }
  const TableStatistics statistics(table, preprocessing.missing, Metric::euclidean);
  if (statistics.fitted_count == 0) {
    notices.increment_fit_count();
    notices.add_skipped_rows(table, statistics);
    return {std::nullopt, Assignments(table.row_count(), options.detail)};
  }
  Buffer<int32_t> predicted;
  if (const auto& previous = method_spec->get_previous_model();
      previous && options.previous_clusters.empty()) {
    NoticeCollector suppressed_notices;
    const Assignments assignments = score_table(*previous, table, OutputLevel::cluster, suppressed_notices);
    predicted.resize(table.row_count());
    parallel_for(predicted.size(), 8, [&](size_t row) { predicted[row] = assignments[row].cluster; });
    options.previous_clusters = predicted;
  }
  return SparsePipeline(table, statistics, method_spec, options, notices).run(fit_components);
}

}  // namespace pgc
