// cluster.hdbscan: HDBSCAN (Campello, Moulavi and Sander, 2013). Parameters: min_cluster_size (default:
// selected from the data), min_points (default: a specified min_cluster_size, otherwise 5 rows), the
// SelectionOptions, and assign_noise.
#include <cmath>

#include "methods/density/cluster_size.h"
#include "methods/density/embedding_size.h"
#include "methods/density/hdbscan_state.h"
#include "methods/density/noise_assignment.h"
#include "methods/density/row_weight.h"
#include "methods/neighbor_options.h"
#include "methods/registry.h"
#include "neighbors/core_distances.h"
#include "runtime/limits.h"

namespace pgc::density {
namespace {

// A default is not stored, so that the options of older models stay equal to those of the same call.
bool read_flag(OptionReader& options, std::string_view name) {
  const bool is_set = options.find_option(name).transform(&JsonView::get_boolean).value_or(false);
  if (is_set) options.store_option(name, true);
  return is_set;
}

SelectionOptions read_selection_options(OptionReader& options, std::optional<size_t> min_cluster_size) {
  SelectionOptions selection{.extends_single_cluster = !min_cluster_size};
  if (const auto method = options.find_option("selection"))
    selection.method = static_cast<SelectionMethod>(method->parse_enum(kSelectionMethodNames));
  if (selection.method != SelectionMethod::eom)
    options.store_option("selection", get_enum_name(selection.method, kSelectionMethodNames));
  selection.allows_single_cluster = read_flag(options, "allow_single_cluster");
  selection.epsilon = options.read_number("selection_epsilon", 0, limits::kMaxMagnitude).value_or(0);
  selection.max_cluster_size =
      options.read_count("max_cluster_size", min_cluster_size.value_or(2), limits::kMaxRows);
  return selection;
}

// A tree with one leaf for each cluster of `labels`, in which a point leaves at its core distance. A cluster
// reaches as far as the largest core distance of its points.
HdbscanResult make_flat_result(Buffer<int32_t> labels, size_t cluster_count, Buffer<double> core_distances) {
  HdbscanResult result{.tree = {Buffer<CondensedTree::Node>(1, {}), Buffer<uint32_t>(labels.size()),
                                std::move(core_distances)},
                       .labels = std::move(labels),
                       .cluster_nodes = Buffer<uint32_t>(cluster_count),
                       .birth_distances = Buffer<double>(cluster_count, 0.0)};
  for_each_index({0, cluster_count}, 16, [&](size_t c) {
    result.cluster_nodes[c] = c + 1;
    result.tree.nodes.push_back({.parent = 0});
  });
  for_each_index({0, result.labels.size()}, 8, [&](size_t i) {
    const int32_t label = result.labels[i];
    result.tree.point_nodes[i] = label == kNoise ? 0 : result.cluster_nodes[label];
    if (label == kNoise) return;
    result.birth_distances[label] = std::max(
        result.birth_distances[label], result.tree.exit_distances[i] + std::numeric_limits<double>::min());
  });
  return result;
}

class Hdbscan : public DensityMethod {
 public:
  explicit Hdbscan(OptionReader& options)
      : DensityMethod(options, {.requires_constant_features = true}, "min_cluster_size"),
        min_cluster_size_(options.read_count("min_cluster_size", 2, limits::kMaxRows)),
        selection_(read_selection_options(options, min_cluster_size_)),
        assigns_noise_(read_flag(options, "assign_noise")),
        search_(read_neighbor_search(options)) {
    read_min_points(options, min_cluster_size_);
    capabilities_.stores_all_training_rows = true;
    capabilities_.labels_outliers_as_noise = !assigns_noise_;
    preprocessing_options_.reduces_wide_data = !min_cluster_size_;
  }

  std::optional<double> get_eps() const override { return std::nullopt; }

  double compute_default_min_points(const Dataset& dataset) const override {
    constexpr double kMaxRowCount = 60;
    const RowWeight row(dataset);
    // An embedding has many small, dense groups.
    if (dataset.is_umap_embedding)
      return row.weight * std::clamp(std::round(std::sqrt(row.row_count) / 10), kDefaultRowCount, 15.0);
    if (!has_one_numeric_feature(dataset)) return row.get_min_size();
    return row.weight * std::clamp(std::round(row.row_count / 100), kDefaultRowCount, kMaxRowCount);
  }

  size_t estimate_bytes(InputView points, size_t /*k*/) const override {
    return estimate_spanning_tree_bytes(points, search_);
  }

  FitResult fit_clusters(const Dataset& dataset, std::optional<double> previous_size) const override {
    return fit_tree(dataset, previous_size, nullptr);
  }

  FitResult refit_embedding(const Dataset& dataset, const NeighborGraph& graph,
                            JsonView previous_statistics) const override {
    return fit_tree(dataset, find_previous_value(previous_statistics), &graph);
  }

  FitResult fit_tree(const Dataset& dataset, std::optional<double> previous_size,
                     const NeighborGraph* unreduced_graph) const {
    const InputView points = dataset.input;
    const double min_points = resolve_min_points(dataset);
    auto [size, tree, is_approximate] =
        min_cluster_size_ ? build_for_size(points, static_cast<double>(*min_cluster_size_), min_points)
                          : select_cluster_size(dataset, min_points, search_, previous_size, unreduced_graph);
    HdbscanResult clusters = select_clusters(points, std::move(tree), selection_);
    if (unreduced_graph != nullptr && !min_cluster_size_ && !selection_.max_cluster_size)
      attach_border_points(*unreduced_graph, clusters.labels);
    return make_fit_result(dataset, clusters, size, min_points, is_approximate);
  }

  std::optional<FitResult> fit_partition(const Dataset& dataset, const Buffer<int32_t>& labels,
                                         size_t cluster_count, JsonView previous_statistics) const override {
    const InputView points = dataset.input;
    const double min_points = resolve_min_points(dataset);
    if (!has_total_weight(points.weights, min_points)) return std::nullopt;
    Buffer<double> sizes(cluster_count, 0.0);
    for_each_index({0, labels.size()}, 4, [&](size_t i) {
      if (labels[i] != kNoise) sizes[labels[i]] += points.weights[i];
    });
    Buffer<int32_t> new_labels;
    int32_t kept_count = 0;
    for (const double size : sizes) {
      if (get_weight_threshold(size) > selection_.max_cluster_size.value_or(INFINITY)) return std::nullopt;
      const bool is_cluster =
          size >= get_weight_threshold(static_cast<double>(min_cluster_size_.value_or(0)));
      new_labels.push_back(is_cluster ? kept_count++ : kNoise);
    }
    Buffer<int32_t> kept_labels(labels.size());
    parallel_for(labels.size(), 4,
                 [&](size_t i) { kept_labels[i] = labels[i] == kNoise ? kNoise : new_labels[labels[i]]; });
    const auto previous_size = previous_statistics.find("min_cluster_size");
    const double size = min_cluster_size_ ? static_cast<double>(*min_cluster_size_)
                        : previous_size   ? previous_size->get_number()
                                          : min_points;
    return make_fit_result(dataset,
                           make_flat_result(std::move(kept_labels), kept_count,
                                            compute_core_distances(points, min_points, search_)),
                           size, min_points, is_search_approximate(points.size(), points.space, search_));
  }

  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override {
    return std::make_unique<HdbscanState>(saved, encoding.get_space(),
                                          saved["reaches"].get_numbers(0, limits::kMaxClusterNumber),
                                          assigns_noise_);
  }

 private:
  FitResult make_fit_result(const Dataset& dataset, const HdbscanResult& clusters, double size,
                            double min_points, bool is_approximate) const {
    const InputView points = dataset.input;
    Buffer<int32_t> labels = clusters.labels;
    if (assigns_noise_) assign_noise_points(points, search_, labels);
    FitResult fit{.state = points.is_precomputed() || !dataset.requires_predictions
                               ? make_placeholder_state(clusters.birth_distances.size())
                               : std::make_unique<HdbscanState>(points.get_dense(), clusters, labels,
                                                                assigns_noise_, is_approximate),
                  .labels = std::move(labels),
                  .objective = std::nan(""),
                  .distances = Buffer<double>(points.size())};
    parallel_for(points.size(), 2,
                 [&](size_t i) { fit.distances[i] = fit.labels[i] == kNoise ? std::nan("") : 0; });
    fit.statistics.details.set("min_cluster_size", size).set("min_points", min_points);
    report_neighbor_search(is_approximate, fit.statistics);
    if (!min_cluster_size_) fit.statistics.selected_parameter = SelectedParameter::min_cluster_size;
    report_noise(
        points, fit,
        selection_.max_cluster_size
            ? R"(Increase "max_cluster_size", or decrease "min_cluster_size" or "min_points".)"
        : selection_.allows_single_cluster
            ? R"(Decrease "min_cluster_size" or "min_points".)"
            : R"(Decrease "min_cluster_size" or "min_points", or use allow_single_cluster => true.)");
    return fit;
  }

  SizeSelection build_for_size(InputView points, double size, double min_points) const {
    const SpanningTree tree = compute_minimum_spanning_tree(points, min_points, search_);
    return {size, build_condensed_tree(points, tree, size), tree.is_approximate};
  }

  std::optional<size_t> min_cluster_size_;
  SelectionOptions selection_;
  bool assigns_noise_;
  NeighborSearch search_;
};

const MethodRegistration kHdbscanRegistration("hdbscan", create_method<Hdbscan>);

}  // namespace
}  // namespace pgc::density
