#include "methods/hierarchy/hierarchical.h"

#include <cmath>

#include "methods/hierarchy/cophenetic.h"
#include "methods/hierarchy/hierarchy_state.h"
#include "methods/neighbor_options.h"
#include "methods/resolution.h"

namespace pgc::hierarchy {
namespace {

// The minimum option `height` that applies exactly `merge_count` merges; NaN if there is none.
double find_cut_height(const MergeTree& tree, size_t merge_count, const Dataset& dataset) {
  const double height = tree.compute_cut_height(merge_count);
  const bool is_tie = !std::isnan(height) && merge_count < tree.merges.size() &&
                      tree.merges[merge_count].height <= add_rounding_error(dataset, height);
  return is_tie ? std::nan("") : height;
}

}  // namespace

HierarchicalMethod::HierarchicalMethod(OptionReader& options)
    : Method(options, {.accepts_precomputed_distances = true,
                       .is_iterative = false,
                       .stores_training_rows = true,
                       .stores_all_training_rows = true}) {
  if (const auto option = options.find_option("height"); option && option->get_number() < 0)
    option->throw_invalid("at least 0");
  height_ = options.read_number("height", 0, std::numeric_limits<double>::max());
  if (height_ && get_k()) {
    throw Error(ErrorCode::invalid_parameter, "cannot specify both \"k\" and \"height\"",
                "Omit \"k\" or \"height\".");
  }
  if (const auto option = options.read_option("cophenetic")) is_cophenetic_requested_ = option->get_boolean();
}

std::shared_ptr<const Hierarchy> HierarchicalMethod::build_tree(InputView points, SplitLimit limit) const {
  budget::require_available(estimate_build_bytes(points));
  if (is_cophenetic_requested_) points.require_all_distances("The cophenetic correlation");
  auto hierarchy =
      std::make_shared<Hierarchy>(compute_hierarchy(points, is_cophenetic_requested_ ? SplitLimit() : limit));
  if (is_cophenetic_requested_)
    hierarchy->cophenetic_correlation = compute_cophenetic_correlation(hierarchy->tree, points);
  return hierarchy;
}

SplitLimit HierarchicalMethod::compute_split_limit(const Dataset& dataset, size_t k) const {
  return height_ ? SplitLimit{.height = add_rounding_error(dataset, *height_)}
                 : SplitLimit{.cluster_count = k};
}

size_t HierarchicalMethod::get_merge_count(const MergeTree& tree, InputView points, size_t k) const {
  // Distinct rows can have distance 0, such as parallel vectors under the cosine metric. No cut separates
  // them.
  const size_t min_merge_count = points.is_precomputed() ? 0 : tree.count_merges_up_to(0);
  return std::max(min_merge_count, tree.point_count() - std::clamp<size_t>(k, 1, tree.point_count()));
}

FitResult HierarchicalMethod::cut_tree(std::shared_ptr<const Hierarchy> hierarchy, InputView points,
                                       const Dataset& dataset, size_t k) const {
  const SplitLimit limit = compute_split_limit(dataset, k);
  const auto count_merges = [&] {
    return height_ ? hierarchy->tree.count_merges_up_to(limit.height)
                   : get_merge_count(hierarchy->tree, points, k);
  };
  if (count_merges() < hierarchy->tree.placeholder_merge_count) hierarchy = build_tree(points, limit);
  const MergeTree& tree = hierarchy->tree;
  const size_t merge_count = count_merges();
  FitResult fit{.state = nullptr, .labels = tree.cut_at_merge_count(merge_count), .objective = std::nan("")};
  if (points.is_precomputed()) {
    fit.state = make_placeholder_state(tree.point_count() - merge_count);
    // Without coordinates a cluster has no center.
    fit.distances.assign(points.size(), std::nan(""));
  } else {
    auto state =
        std::make_unique<HierarchyState>(hierarchy, merge_count, points.get_dense(), fit.labels, dataset);
    fit.centers = state->get_centers();
    fit.state = std::move(state);
  }

  for (const auto& [name, value] :
       {std::pair("height", height_ ? *height_ : find_cut_height(tree, merge_count, dataset)),
        std::pair("divisive_coefficient", hierarchy->divisive_coefficient),
        std::pair("cophenetic_correlation", hierarchy->cophenetic_correlation)}) {
    if (!std::isnan(value)) fit.statistics.details.set(name, value);
  }
  if (hierarchy->is_approximate) report_neighbor_search(*hierarchy->is_approximate, fit.statistics);
  if (merge_count > 0 && std::isinf(tree.merges[merge_count - 1].height)) {
    const size_t component_count =
        tree.point_count() - tree.count_merges_up_to(std::numeric_limits<double>::max());
    fit.notices.push_back({concat("precomputed distances form ", component_count,
                                  " connected components, the smallest of which were merged to produce ",
                                  format_count(k, "cluster")),
                           "Specify \"height\" to keep the components separate.",
                           {}});
  }
  return fit;
}

size_t HierarchicalMethod::estimate_bytes(InputView points, size_t /*k*/) const {
  return std::max(estimate_build_bytes(points), HierarchyState::estimate_bytes(points));
}

FitResult HierarchicalMethod::fit(InputView points, const FitContext& context) const {
  return cut_tree(build_tree(points, compute_split_limit(context.dataset, context.k)), points,
                  context.dataset, context.k);
}

std::unique_ptr<FittedState> HierarchicalMethod::load(JsonView saved, const Encoding& encoding) const {
  return std::make_unique<HierarchyState>(saved, encoding);
}

}  // namespace pgc::hierarchy
