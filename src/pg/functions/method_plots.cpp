// Plots that are specific to one family of methods: cluster.plot_dendrogram and cluster.plot_k_distances.
#include "methods/capabilities/density_parameters.h"
#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/common_arguments.h"
#include "pg/input/source_dataset.h"
#include "pipeline/choose_k/choose_k.h"
#include "pipeline/pipeline.h"
#include "report/plots/dendrogram.h"
#include "report/plots/parameter_plots.h"
#include "report/plots/svg.h"

namespace pgc::pg {
namespace {

// Names a point by the minimum label among its rows, which does not depend on their order.
class DendrogramLeafNamer {
 public:
  explicit DendrogramLeafNamer(const SourceDataset& source) : labels_(source.labels) {
    if (!labels_) return;
    const Dataset& dataset = source.dataset.value();
    name_rows_.assign(dataset.input.size(), kNoPoint);
    duplicate_counts_.assign(dataset.input.size(), 0);
    for_each_index({0, dataset.row_to_point.size()}, 64, [&](size_t row) {
      const uint32_t point = dataset.row_to_point[row];
      if (point != kNoPoint &&
          (duplicate_counts_[point]++ == 0 || labels_->compare(row, name_rows_[point]) < 0))
        name_rows_[point] = row;
    });
  }

  std::string operator()(uint32_t point, bool include_duplicates) const {
    if (!labels_) return {};
    const uint32_t row = name_rows_[point];
    const std::string name =
        labels_->is_null(row) ? "NULL"
                              : truncate_text(convert_to_utf8(std::string(labels_->get_text(row)).c_str()));
    return include_duplicates && duplicate_counts_[point] > 1
               ? concat(name, " and ", duplicate_counts_[point] - 1, " equal")
               : name;
  }

 private:
  const std::optional<KeyStore>& labels_;
  Buffer<uint32_t> name_rows_;
  Buffer<uint32_t> duplicate_counts_;
};

std::string render_source_dendrogram(const std::shared_ptr<const MethodSpec>& spec, SourceDataset& source,
                                     size_t max_leaves, NoticeCollector& notices) {
  const Method& method = spec->get_method();
  const HierarchyBuilder& builder = *method.get_hierarchy_builder();
  Dataset& dataset = source.dataset.value();
  // As in fit_dataset(), a tree whose k is selected omits the outliers.
  std::optional<Inliers> inliers;
  if (method.requires_k_selection()) {
    exclude_outliers_from_scaling(dataset, spec->get_preprocessing_options());
    inliers.emplace(dataset);
  }
  const InputView points = inliers ? inliers->get_points() : dataset.input.get_view();
  const Buffer<uint32_t> point_indices = inliers ? inliers->list_indices() : Buffer<uint32_t>();
  const auto get_dataset_index = [&](size_t i) { return inliers ? point_indices[i] : i; };
  const KSelection selection = inliers ? choose_k(method, dataset, *inliers) : KSelection();
  for (const Message& notice : selection.notices) notices.add(notice);
  const size_t k = method.get_k().value_or(selection.choice.k);
  std::shared_ptr<const Hierarchy> hierarchy = selection.scores.tree;
  if (!hierarchy || hierarchy->tree.placeholder_merge_count > 0)
    hierarchy = builder.build_tree(
        points, builder.get_height() ? SplitLimit() : SplitLimit{.cluster_count = std::max(k, max_leaves)});
  const MergeTree& tree = hierarchy->tree;

  // Number the clusters as cluster.assign does.
  FitResult fit = builder.cut_tree(hierarchy, points, dataset, k);
  if (inliers) inliers->label_outliers(fit);
  const size_t merge_count = tree.point_count() - fit.state->get_component_count();
  const Model model = make_model(spec, dataset, fit, {}, notices);
  Buffer<int32_t> cluster_numbers(points.size());
  for_each_index({0, points.size()}, 4, [&](size_t i) {
    cluster_numbers[i] = model.get_cluster_number(fit.labels[get_dataset_index(i)]);
  });
  const DendrogramLeafNamer namer(source);
  const auto get_point_name = [&](uint32_t point, bool include_duplicates) {
    return namer(get_dataset_index(point), include_duplicates);
  };
  return report::plot_dendrogram(
      {tree, merge_count, builder.get_height().value_or(kNaN), cluster_numbers, points.weights,
       get_point_name, report::format_distance_title(model.get_encoding())},
      max_leaves);
}

}  // namespace

PGC_SQL_FUNCTION(plot_dendrogram) {
  const Arguments arguments(fcinfo);
  const std::shared_ptr<const MethodSpec> spec = get_method_argument(arguments);
  if (spec->get_method().get_hierarchy_builder() == nullptr) {
    throw Error(ErrorCode::invalid_parameter,
                concat("cluster.plot_dendrogram requires a hierarchical method, not ", spec->get_name()),
                "Use cluster.agglomerative() or cluster.divisive().");
  }
  const size_t max_leaves = get_count_argument(arguments, "max_leaves", 2, 2000);
  const ExecutionContext context = create_execution_context();
  NoticeCollector notices;
  SourceDataset source = read_source_dataset(arguments, spec->get_preprocessing_options(), notices);
  const std::string svg = source.dataset ? render_source_dendrogram(spec, source, max_leaves, notices)
                                         : report::render_empty_plot();
  send_notices(notices);
  return make_text_result(svg);
}

PGC_SQL_FUNCTION(plot_k_distances) {
  const Arguments arguments(fcinfo);
  const std::shared_ptr<const MethodSpec> spec = get_method_argument(arguments);
  const DensityParameters* parameters = spec->get_method().get_density_parameters();
  if (parameters == nullptr) {
    throw Error(ErrorCode::invalid_parameter,
                concat("cluster.plot_k_distances requires DBSCAN or HDBSCAN, not ", spec->get_name()),
                "Use cluster.plot_choose_k to choose \"k\".");
  }
  const ExecutionContext context = create_execution_context();
  NoticeCollector notices;
  const SourceDataset source = read_source_dataset(arguments, spec->get_preprocessing_options(), notices);
  send_notices(notices);
  if (!source.dataset) return make_text_result(report::render_empty_plot());
  return make_text_result(report::plot_k_distances(parameters->compute_k_distances(*source.dataset),
                                                   source.dataset->encoding, parameters->get_eps()));
}

}  // namespace pgc::pg
