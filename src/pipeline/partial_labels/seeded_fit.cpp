#include "pipeline/partial_labels/seeded_fit.h"

#include <cmath>

#include "model/linked_rows.h"
#include "model/reduced_state.h"
#include "pipeline/partial_labels/seed_points.h"
#include "pipeline/restarts.h"
#include "runtime/grouped_indices.h"

namespace pgc {
namespace {

void add_initial_center(MeanPointBuilder& builder, Matrix& centers) {
  double* center = centers.add_row();
  builder.extract_mean(center);
  std::replace_if(center, center + centers.column_count(), [](double value) { return std::isnan(value); }, 0);
}

Matrix compute_seed_centers(const SeedPoints& seeds, const Points& points) {
  MeanPointBuilder builder(points.space);
  Matrix centers(0, points.dims());
  for_each_index({0, seeds.entries.size()}, 64 + 16 * points.dims(), [&](size_t i) {
    const auto [label, point, weight] = seeds.entries[i];
    builder.add_point(points[point], weight);
    if (i + 1 == seeds.entries.size() || seeds.entries[i + 1].label != label)
      add_initial_center(builder, centers);
  });
  return centers;
}

// Adds the clusters of an ordinary fit that correspond to no label, which gives them the quality of the
// method's own search.
void add_unlabeled_centers(const Method& method, const Dataset& dataset, const SeedPoints& seeds, size_t k,
                           Matrix& centers) {
  const Points& points = dataset.input.get_dense();
  const FitResult fit = fit_with_restarts(method, dataset, points, k);
  Buffer<int32_t> seeded_components = find_seeded_components(seeds, points, fit);
  std::ranges::sort(seeded_components);
  const GroupedIndices members(std::span<const int32_t>(fit.labels), fit.state->get_component_count());
  MeanPointBuilder builder(points.space);
  for (size_t c = 0; c < members.group_count(); ++c) {
    const std::span<const uint32_t> indices = members.get_members(c);
    if (indices.empty() || std::ranges::binary_search(seeded_components, static_cast<int32_t>(c))) continue;
    check_for_interrupts();
    for_each_index({0, indices.size()}, 64 + 8 * points.dims(),
                   [&](size_t i) { builder.add_point(points[indices[i]], points.weights[indices[i]]); });
    add_initial_center(builder, centers);
  }
}

}  // namespace

void require_seed_label_support(const MethodSpec& method_spec) {
  const Method& method = method_spec.get_method();
  const MethodCapabilities& capabilities = method.get_capabilities();
  if (!capabilities.has_k || !capabilities.is_iterative) {
    throw Error(
        ErrorCode::feature_not_supported,
        concat("cannot use \"seed_labels\" with cluster.", method_spec.get_name()),
        "Use a method that starts from centers, such as cluster.kmeans, cluster.kmedoids or cluster.em.");
  }
  if (capabilities.can_warm_start) return;
  const std::string_view option = method.get_iteration_options().start ? "\"start\"" : "algorithm 'exact'";
  throw Error(ErrorCode::invalid_parameter, concat("cannot use \"seed_labels\" with ", option),
              "Omit one of the two.");
}

FitResult fit_from_seeds(const Method& method, const Dataset& dataset) {
  const SeedPoints& seeds = *dataset.seeds;
  const size_t label_count = seeds.names.size();
  const size_t k = method.get_k().value_or(label_count);
  if (k < label_count) {
    throw Error(ErrorCode::invalid_parameter,
                concat("\"seed_labels\" has ", label_count, " distinct labels, but \"k\" is ", k),
                "Omit \"k\" for one cluster per label, or set some labels to NULL.",
                "Each label starts a cluster.");
  }
  const auto fit_points = [&](const Dataset& input) {
    const Points& points = input.input.get_dense();
    validate_center_count(label_count, points.dims());
    Matrix centers = compute_seed_centers(seeds, points);
    if (k > label_count) add_unlabeled_centers(method, input, seeds, k, centers);
    budget::require_available(method.estimate_bytes(points, centers.row_count()));
    const ProgressPhase phase("fitting from seed labels");
    return method.fit(points, {input, centers.row_count(), method.get_iteration_options().seed, &centers});
  };
  FitResult fit = dataset.reduced ? fit_reduced(method, dataset, fit_points) : fit_points(dataset);
  if (!method.get_k()) fit.selected_method = std::move(Json::make_object().set("k", k));
  return fit;
}

}  // namespace pgc
