#include "pipeline/precomputed.h"

#include <cmath>

#include "pipeline/choose_k/choose_k.h"
#include "pipeline/modelless_assignment.h"

namespace pgc {
namespace {

Assignments assign_items(std::shared_ptr<const SparseDistanceMatrix> distances,
                         const std::shared_ptr<const MethodSpec>& method_spec, NoticeCollector& notices) {
  Dataset dataset = make_precomputed_dataset(std::move(distances), method_spec->get_preprocessing_options());
  dataset.requires_predictions = false;
  notices.increment_fit_count();
  FitResult fit = fit_dataset(method_spec->get_method(), dataset);
  if (can_omit_model(*method_spec, dataset, fit))
    return assign_without_model(*method_spec, std::move(dataset), fit, OutputLevel::memberships, notices);
  const Model model = make_model(method_spec, dataset, fit, {dataset.input.size(), 0}, notices);
  return assign_fitted_rows(model, dataset, fit, OutputLevel::memberships);
}

// Concatenates assign_group(IndexRange) over the groups.
template <class AssignGroup>
Assignments assign_groups(std::span<const uint32_t> group_starts, const AssignGroup& assign_group) {
  Assignments assignments(group_starts.back(), OutputLevel::memberships);
  for (size_t group = 1; group < group_starts.size(); ++group) {
    check_for_interrupts();
    const IndexRange range{group_starts[group - 1], group_starts[group]};
    Buffer<uint32_t> item_indices(range.size());
    for_each_index({0, item_indices.size()}, 1, [&](size_t i) { item_indices[i] = range.begin + i; });
    assignments.scatter_from(assign_group(range), item_indices);
  }
  return assignments;
}

// Each item is a row, and each component a point without neighbors whose weight is its item count.
Dataset contract_components(std::span<const uint32_t> components, const PreprocessingOptions& preprocessing) {
  Buffer<uint32_t> row_to_point(components.size());
  Buffer<double> weights;
  for_each_index({0, components.size()}, 16, [&](size_t item) {
    row_to_point[item] = components[item] - components.front();
    if (row_to_point[item] == weights.size()) weights.push_back(0);
    ++weights[row_to_point[item]];
  });
  auto distances = std::make_shared<SparseDistanceMatrix>();
  distances->row_offsets.assign(weights.size() + 1, 0);
  distances->has_distance_column = false;
  Dataset dataset = make_precomputed_dataset(distances, preprocessing);
  dataset.input = PrecomputedItems{distances, std::move(dataset.row_to_point), std::move(weights)};
  dataset.row_to_point = std::move(row_to_point);
  dataset.requires_predictions = false;
  return dataset;
}

}  // namespace

Dataset make_precomputed_dataset(std::shared_ptr<const SparseDistanceMatrix> distances,
                                 const PreprocessingOptions& preprocessing) {
  const size_t item_count = distances->get_item_count();
  Encoding::Parameters parts;
  // A model needs a feature. This one has no coordinate and no value, so clusters get no center.
  Feature& item_feature = parts.features.emplace_back();
  item_feature.name = item_feature.column = "item";
  item_feature.mean = std::nan("");
  Encoding encoding(std::move(parts), preprocessing);
  PrecomputedItems points{std::move(distances), Buffer<uint32_t>(item_count),
                          Buffer<double>(item_count, 1.0)};
  Buffer<uint32_t> point_indices(item_count);
  for_each_index({0, item_count}, 4, [&](size_t item) {
    points.item_indices[item] = item;
    point_indices[item] = item;
  });
  return {std::move(encoding), std::move(points), std::move(point_indices), {}, {}};
}

std::shared_ptr<const SparseDistanceMatrix> select_items(
    const std::shared_ptr<const SparseDistanceMatrix>& distances, IndexRange items) {
  return items.size() == distances->get_item_count()
             ? distances
             : std::make_shared<const SparseDistanceMatrix>(distances->get_submatrix(items));
}

Model fit_precomputed(std::shared_ptr<const SparseDistanceMatrix> distances,
                      const std::shared_ptr<const MethodSpec>& method_spec, NoticeCollector& notices) {
  Dataset dataset = make_precomputed_dataset(std::move(distances), method_spec->get_preprocessing_options());
  notices.increment_fit_count();
  FitResult fit = fit_dataset(method_spec->get_method(), dataset);
  return make_model(method_spec, dataset, fit, {dataset.input.size(), 0}, notices);
}

Assignments assign_precomputed(std::shared_ptr<const SparseDistanceMatrix> distances,
                               std::span<const uint32_t> group_starts,
                               const std::shared_ptr<const MethodSpec>& method_spec,
                               NoticeCollector& notices) {
  if (group_starts.size() == 2) return assign_items(std::move(distances), method_spec, notices);
  return assign_groups(group_starts, [&](IndexRange items) {
    return assign_items(select_items(distances, items), method_spec, notices);
  });
}

bool can_assign_components(const MethodSpec& method_spec) {
  return method_spec.get_method().get_name() == "connected_components" && !method_spec.get_previous_model();
}

Assignments assign_components(std::span<const uint32_t> components, std::span<const uint32_t> group_starts,
                              const std::shared_ptr<const MethodSpec>& method_spec,
                              NoticeCollector& notices) {
  const auto assign_group = [&](IndexRange items) {
    Dataset dataset = contract_components(components.subspan(items.begin, items.size()),
                                          method_spec->get_preprocessing_options());
    notices.increment_fit_count();
    const FitResult fit = fit_dataset(method_spec->get_method(), dataset);
    return assign_without_model(*method_spec, std::move(dataset), fit, OutputLevel::memberships, notices);
  };
  return group_starts.size() == 2 ? assign_group({0, components.size()})
                                  : assign_groups(group_starts, assign_group);
}

}  // namespace pgc
