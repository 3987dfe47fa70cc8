#include "pipeline/choose_k/choose_k.h"

#include "methods/capabilities/graph_partitioner.h"
#include "model/reduced_state.h"
#include "neighbors/graph/neighbor_graph.h"
#include "pipeline/partial_labels/seeded_fit.h"
#include "pipeline/restarts.h"
#include "preprocessing/rescaling.h"

namespace pgc {
namespace {

// Ascending and distinct.
Buffer<size_t> list_candidate_ks(std::span<const size_t> specified_ks, size_t point_count) {
  Buffer<size_t> ks(specified_ks);
  // Duplicate rows score as a perfect cluster, so k is at most point_count / 2 unless point_count <= 5.
  const size_t max_k = point_count <= 5 ? point_count : std::min(kDefaultMaxK, point_count / 2);
  for (size_t k = 1; specified_ks.empty() && k <= max_k; ++k) ks.push_back(k);
  std::ranges::sort(ks);
  ks.resize(std::unique(ks.begin(), ks.end()) - ks.begin());
  return ks;
}

// Moves a choice of two or more clusters to the nearest of `ks`, the lower of two that are equally near.
void restrict_choice(KChoice& choice, std::span<const size_t> ks) {
  if (choice.k == 1 || std::ranges::contains(ks, choice.k)) return;
  const size_t nearest =
      std::ranges::min(ks, {}, [&](size_t k) { return std::max(k, choice.k) - std::min(k, choice.k); });
  choice.reason += concat("; ", nearest, " is the nearest value in \"ks\"");
  choice.k = nearest;
}

// The k of a graph method whose k is omitted.
KChoice choose_k_by_eigengap(const Method& method, const Dataset& dataset) {
  const GraphPartitioner& partitioner = *method.get_graph_partitioner();
  const NeighborGraph graph = partitioner.build_graph(dataset.input);
  const GraphPartition partition =
      std::move(partitioner.partition_graph(dataset.input, graph, std::array{size_t{0}}).front());
  const size_t k = partition.cluster_count;
  if (k == 1) return {.reason = "the eigenvalues of the neighbor graph have no gap"};
  // The objective is the normalized cut: the sum over the clusters of the fraction of edge weight that
  // leaves.
  const bool is_separated = partition.objective < 0.001 * static_cast<double>(k);
  return {k, is_separated ? SeparationLevel::separated : SeparationLevel::overlapping,
          concat("the eigenvalues of the neighbor graph have their last clear gap after ", k)};
}

constexpr const char* kNoiseDefinition =
    "A noise feature has no clusters, and is independent of all other features.";

std::string format_feature_names(const Encoding& encoding, std::span<const uint32_t> dims) {
  std::vector<std::string> names;
  for (const uint32_t dim : dims) names.push_back(format_quoted(encoding.get_active_feature(dim).name));
  return join_items(names);
}

void add_choice_notices(const KChoice& choice, bool is_default_range, const Encoding& encoding,
                        const Inliers& inliers, std::vector<Message>& notices) {
  if (choice.separation == SeparationLevel::none) {
    notices.push_back({concat("no clear clusters: ", choice.reason),
                       "Specify \"k\" explicitly, or use other features or a transform.",
                       {}});
  } else if (is_default_range && choice.k == kDefaultMaxK) {
    notices.push_back({concat("best \"k\" is ", choice.k, ", the largest value evaluated"),
                       "Call cluster.choose_k with larger values in \"ks\".",
                       {}});
  }
  if (!choice.masking_dims.empty() && encoding.get_metric_transform().is_identity()) {
    notices.push_back({concat("noise in ", format_feature_names(encoding, choice.masking_dims),
                              " can mask the clusters of the other features"),
                       "List the noise features in \"exclude\".", kNoiseDefinition});
  }
  if (std::optional<Message> notice = inliers.make_notice()) notices.push_back(std::move(*notice));
}

}  // namespace

void require_variable_k(const Method& method) {
  if (!method.get_capabilities().has_k) {
    throw Error(ErrorCode::invalid_parameter, "cannot choose \"k\" for a method that has no parameter \"k\"",
                "Use cluster.plot_k_distances to choose \"eps\" for cluster.dbscan.",
                "The method determines the number of clusters from the data.");
  }
  if (method.get_cluster_constraints() != nullptr) {
    throw Error(ErrorCode::feature_not_supported, "cannot compare values of \"k\" under constraints",
                "Omit the size constraints and \"max_radius\".",
                "The values are compared on samples, to which the constraints do not apply.");
  }
  if (method.get_iteration_options().start || (!method.get_k() && !method.requires_k_selection())) {
    throw Error(
        ErrorCode::invalid_parameter,
        concat("cannot choose \"k\" when ",
               format_quoted(method.get_iteration_options().start ? "start" : "height"), " is specified"),
        "Omit the option to compare different values of \"k\".",
        "The option determines the number of clusters.");
  }
}

KSelection evaluate_k_values(const Method& method, const Dataset& dataset,
                             std::span<const size_t> specified_ks) {
  const Inliers inliers(dataset);
  const InputView points = inliers.get_points();
  const Buffer<size_t> ks = list_candidate_ks(specified_ks, points.size());
  KSelection selection{.scores = score_candidates(method, dataset, points, ks)};
  selection.choice = method.get_graph_partitioner() != nullptr ? choose_k_by_eigengap(method, dataset)
                     : points.is_precomputed() ? choose_k_by_silhouette(selection.scores)
                                               : choose_k_by_density(method, dataset, points, specified_ks);
  restrict_choice(selection.choice, ks);
  if (selection.choice.separation != SeparationLevel::none)
    selection.elbow_k = find_elbow(selection.scores.candidates);
  add_choice_notices(selection.choice, specified_ks.empty(), dataset.encoding, inliers, selection.notices);
  return selection;
}

KSelection choose_k(const Method& method, const Dataset& dataset, const Inliers& inliers) {
  if (inliers.get_points().is_precomputed()) return evaluate_k_values(method, dataset, {});
  KSelection selection{.choice = choose_k_by_density(method, dataset, inliers.get_points(), {})};
  add_choice_notices(selection.choice, true, dataset.encoding, inliers, selection.notices);
  return selection;
}

FitResult fit_dataset(const Method& method, const Dataset& dataset) {
  if (dataset.seeds) return fit_from_seeds(method, dataset);
  if (dataset.reduced && method.get_density_parameters() != nullptr)
    return fit_reduced_density(method, dataset, Json::make_object().get_view());
  if (dataset.reduced && !method.get_iteration_options().start)
    return fit_reduced(method, dataset, [&](const Dataset& reduced) { return fit_dataset(method, reduced); });
  if (!method.requires_k_selection() || method.get_capabilities().selects_k)
    return fit_with_restarts(method, dataset, dataset.input, method.get_k().value_or(0));
  const Inliers inliers(dataset);
  const KSelection selection = choose_k(method, dataset, inliers);
  const size_t k = selection.choice.k;
  if (method.get_cluster_constraints() != nullptr) {
    FitResult fit = fit_with_restarts(method, dataset, dataset.input, k);
    fit.statistics.selected_parameter = SelectedParameter::k;
    // The constraints may have required another k, and they include the outliers.
    if (fit.state->get_component_count() == k && !inliers.make_notice()) fit.notices = selection.notices;
    return fit;
  }
  FitResult fit = selection.scores.tree ? method.get_hierarchy_builder()->cut_tree(
                                              selection.scores.tree, inliers.get_points(), dataset, k)
                                        : fit_with_restarts(method, dataset, inliers.get_points(), k);
  inliers.label_outliers(fit);
  fit.statistics.selected_parameter = SelectedParameter::k;
  fit.masking_dims = selection.choice.masking_dims;
  fit.notices.append_range(selection.notices);
  return fit;
}

std::optional<Message> attenuate_noise(Dataset& dataset, std::span<const uint32_t> masking_dims,
                                       const PreprocessingOptions& options) {
  // Not 0, so that the features keep their centers.
  constexpr double kNoiseFactor = 1.0 / 32;
  const Encoding& encoding = dataset.encoding;
  if (masking_dims.empty() || options.scale != ScalingMode::automatic || !options.feature_weights.empty() ||
      encoding.get_scaling_mode() != ScalingMode::standard ||
      !encoding.get_metric_transform().is_identity() || std::ranges::any_of(masking_dims, [&](uint32_t dim) {
        return encoding.get_active_feature(dim).is_cyclic();
      }))
    return std::nullopt;
  Buffer<Rescaling> rescalings(encoding.dims(), {});
  for (const uint32_t dim : masking_dims) rescalings[dim].factor = kNoiseFactor;
  Message notice{concat("reduced the weight of ", format_feature_names(encoding, masking_dims),
                        ", whose noise masks the clusters of the other features"),
                 "Specify \"k\" or \"scale\" to weigh all features equally.", kNoiseDefinition};
  rescale_dataset(dataset, rescalings, options);
  return notice;
}

}  // namespace pgc
