#include "pipeline/choose_method/candidate.h"

#include "methods/capabilities/hierarchy_builder.h"
#include "methods/capabilities/spanning_tree_linkage.h"
#include "methods/registry.h"
#include "pipeline/restarts.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr std::array kGiniThresholds{0.1, 0.3, 0.5, 0.7};

std::unique_ptr<Method> create_method_with_metric(Json options, const PreprocessingOptions& metric_options) {
  if (metric_options.metric != Metric::euclidean)
    options.set("metric", get_enum_name(metric_options.metric, kMetricNames));
  if (metric_options.metric == Metric::minkowski) options.set("p", metric_options.p);
  OptionReader reader(options.get_view());
  return create_registered_method(reader);
}

// Renumbers the labels without gaps, because a mixture can have a component without points.
GraphPartition make_label_partition(Buffer<int32_t> labels, double objective = kNaN) {
  Buffer<int32_t> new_labels(count_clusters(labels), kNoise);
  int32_t cluster_count = 0;
  for_each_index({0, labels.size()}, 4, [&](size_t i) {
    int32_t& new_label = new_labels[labels[i]];
    if (new_label == kNoise) new_label = cluster_count++;
    labels[i] = new_label;
  });
  return {.labels = std::move(labels),
          .cluster_count = static_cast<size_t>(cluster_count),
          .objective = objective};
}

void add_tree_cuts(CandidateMethod method, const HierarchyBuilder& builder, const MergeTree& tree,
                   InputView points, std::span<const size_t> ks, std::vector<Candidate>& candidates) {
  for (const size_t k : ks) {
    candidates.push_back(
        {method, make_label_partition(tree.cut_at_merge_count(builder.get_merge_count(tree, points, k)))});
  }
}

}  // namespace

Json CandidateMethod::make_overrides() const {
  Json options = Json::make_object();
  switch (kind) {
    case CandidateKind::kmeans:
      options.set("method", "kmeans");
      break;
    case CandidateKind::kmedoids:
      options.set("method", "kmedoids");
      break;
    case CandidateKind::em:
      options.set("method", "em").set("metric", {});
      break;
    case CandidateKind::ward:
      options.set("method", "agglomerative").set("linkage", "ward");
      break;
    case CandidateKind::spectral:
      options.set("method", "spectral");
      break;
    case CandidateKind::genie:
      options.set("method", "agglomerative").set("linkage", "genie").set("gini_threshold", parameter);
      break;
    case CandidateKind::hdbscan:
      options.set("method", "hdbscan").set("assign_noise", true);
      break;
    case CandidateKind::leiden:
      options.set("method", "leiden").set("resolution", parameter);
      break;
  }
  return options;
}

std::string CandidateMethod::describe_variant() const {
  if (kind == CandidateKind::ward) return "ward";
  if (kind == CandidateKind::genie) return concat("genie ", parameter);
  return kind == CandidateKind::leiden ? concat("resolution ", parameter) : "";
}

std::unique_ptr<Method> CandidateMethod::create_method(const PreprocessingOptions& metric_options) const {
  return create_method_with_metric(make_overrides(), metric_options);
}

std::unique_ptr<Method> CandidateMethod::create_trial_method(
    const PreprocessingOptions& metric_options) const {
  // The labels and the likelihood of a mixture converge long before its parameters do.
  constexpr double kMixtureTolerance = 1e-4;
  Json options = make_overrides();
  if (kind == CandidateKind::em) options.set("tolerance", kMixtureTolerance);
  return create_method_with_metric(std::move(options), metric_options);
}

CandidateMethod select_centroid_method(const PreprocessingOptions& options) {
  constexpr CandidateMethod kKMeans{CandidateKind::kmeans};
  try {
    kKMeans.create_method(options);
    return kKMeans;
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::invalid_parameter) throw;
    return {CandidateKind::kmedoids};
  }
}

std::vector<Candidate> CandidateBuilder::build_candidates(CandidateMethod candidate_method,
                                                          std::span<const size_t> ks) const {
  constexpr std::array<size_t, 1> kNoK{0};
  if (!candidate_method.has_k()) ks = kNoK;
  if (ks.empty()) return {};
  const std::unique_ptr<Method> method = candidate_method.create_trial_method(options_);
  const InputView points = dataset_.input;
  std::vector<Candidate> candidates;
  if (const GraphPartitioner* partitioner = method->get_graph_partitioner()) {
    for (GraphPartition& partition : partitioner->partition_graph(points, graph_, ks))
      candidates.push_back({candidate_method, std::move(partition)});
  } else if (const HierarchyBuilder* builder = method->get_hierarchy_builder()) {
    add_tree_cuts(candidate_method, *builder, builder->build_tree(points, {})->tree, points, ks, candidates);
  } else {
    for (const size_t k : ks) {
      FitResult fit = fit_with_restarts(*method, dataset_, points, k);
      if (!std::ranges::contains(fit.labels, kNoise))
        candidates.push_back({candidate_method, make_label_partition(std::move(fit.labels), fit.objective)});
    }
  }
  return candidates;
}

std::vector<Candidate> CandidateBuilder::build_genie_candidates(std::span<const size_t> ks) const {
  const InputView points = dataset_.input;
  const SpanningTree spanning_tree = compute_spanning_tree_from_graph(points, graph_);
  std::vector<Candidate> candidates;
  for (const double threshold : kGiniThresholds) {
    const CandidateMethod method{CandidateKind::genie, threshold};
    add_tree_cuts(method, *method.create_method(options_)->get_hierarchy_builder(),
                  build_genie_tree(points, spanning_tree, threshold), points, ks, candidates);
  }
  return candidates;
}

}  // namespace pgc
