#include "refresh/precomputed_refresher.h"

#include <bit>
#include <cmath>

#include "methods/capabilities/graph_partitioner.h"
#include "pipeline/choose_k/choose_k.h"
#include "pipeline/precomputed.h"
#include "quality/silhouette.h"
#include "refresh/decision/comparison_sample.h"
#include "runtime/parallel.h"
#include "runtime/random.h"

namespace pgc {
namespace {

constexpr size_t kSilhouetteItemCount = 2000;

uint64_t hash_method_options(const MethodSpec& method_spec) {
  const Buffer<char> options = method_spec.get_canonical_options().serialize();
  return hash_bytes({options.data(), options.size()});
}

// The order of the items depends only on their keys, so their indices identify them.
uint64_t hash_distances(const SparseDistanceMatrix& matrix) {
  uint64_t sum = 0;
  for_each_index({0, matrix.neighbors.size()}, 8, [&](size_t i) {
    sum += hash_term(hash_term(std::bit_cast<uint64_t>(matrix.distances[i]), matrix.neighbors[i]), i);
  });
  return sum;
}

uint64_t hash_item_clusters(const SparseDistanceMatrix& matrix, std::span<const int32_t> clusters) {
  uint64_t sum = 0;
  for_each_index({0, clusters.size()}, 8, [&](size_t item) {
    sum += hash_term(hash_term(matrix.row_offsets[item], clusters[item]), item);
  });
  return sum;
}

bool has_all_pairs(const SparseDistanceMatrix& matrix) {
  return matrix.neighbors.size() == matrix.get_item_count() * (matrix.get_item_count() - 1);
}

// For each cluster number, its index in the clusters of `model`, or -1.
Buffer<int32_t> find_cluster_indices(const Model& model, std::span<const int32_t> clusters) {
  Buffer<int32_t> indices(clusters.size());
  for_each_index({0, clusters.size()}, 16, [&](size_t item) {
    const Cluster* cluster = model.find_cluster(clusters[item]);
    indices[item] = cluster == nullptr ? -1 : static_cast<int32_t>(cluster - model.get_clusters().data());
  });
  return indices;
}

// Returns, for each item, an index into the clusters of `model`; nothing if no item has one of them. An item
// that is new, or that is on average much nearer to another cluster than to its own, joins the nearest.
std::optional<Buffer<int32_t>> extend_last_partition(const SparseDistanceMatrix& matrix, const Model& model,
                                                     std::span<const int32_t> clusters) {
  constexpr double kMaxDistanceRatio = 1.25;
  const size_t cluster_count = model.get_clusters().size();
  const Buffer<int32_t> last_labels = find_cluster_indices(model, clusters);
  Buffer<double> sizes(cluster_count, 0.0);
  for_each_index({0, clusters.size()}, 16, [&](size_t item) {
    if (last_labels[item] >= 0) ++sizes[last_labels[item]];
  });
  if (std::ranges::all_of(sizes, [](double size) { return size == 0; })) return std::nullopt;

  Buffer<int32_t> labels = last_labels;
  parallel_for(labels.size(), 4 * (labels.size() + cluster_count), [&](size_t item) {
    Buffer<double> means(cluster_count, 0.0);
    for (size_t i = matrix.row_offsets[item]; i < matrix.row_offsets[item + 1]; ++i) {
      if (const int32_t label = last_labels[matrix.neighbors[i]]; label >= 0)
        means[label] += matrix.distances[i];
    }
    const int32_t own = last_labels[item];
    for (int32_t c = 0; c < std::ssize(means); ++c)
      means[c] = sizes[c] == 0 ? std::numeric_limits<double>::infinity()
                               : means[c] / std::max(1.0, sizes[c] - (c == own ? 1 : 0));
    const auto nearest = std::ranges::min_element(means);
    if (own < 0 || means[own] > kMaxDistanceRatio * *nearest)
      labels[item] = static_cast<int32_t>(nearest - means.begin());
  });
  return labels;
}

// Keeps the last model, and updates `clusters`, unless `new_silhouette` is clearly higher than that of its
// partition.
std::optional<GroupRefreshResult> keep_last_partition(const SparseDistanceMatrix& matrix,
                                                      const Dataset& dataset, const GroupState& previous,
                                                      double new_silhouette, std::span<int32_t> clusters) {
  constexpr double kMinSilhouetteGain = 0.03;
  const std::optional<Buffer<int32_t>> labels = extend_last_partition(matrix, *previous.model, clusters);
  if (!labels) return std::nullopt;
  const double silhouette = estimate_silhouette(dataset.input.get_view(), *labels, kSilhouetteItemCount).mean;
  if (!(new_silhouette < silhouette + kMinSilhouetteGain)) return std::nullopt;

  const std::vector<Cluster>& last_clusters = previous.model->get_clusters();
  GroupRefreshResult result{{previous.model, std::nullopt, silhouette},
                            false,
                            Buffer<double>(last_clusters.size(), 0.0),
                            concat("kept the model: a new fit changes the silhouette by ",
                                   std::round(1000 * (new_silhouette - silhouette)) / 1000 + 0.0,
                                   ", and needs ", kMinSilhouetteGain)};
  const Buffer<int32_t> previous_clusters(clusters);
  for_each_index({0, clusters.size()}, 8, [&](size_t item) {
    clusters[item] = last_clusters[(*labels)[item]].number;
    ++result.cluster_sizes[(*labels)[item]];
  });
  result.findings.add_moves(previous_clusters, clusters);
  return result;
}

// Only serialization turns the NaN values of such a model into the nulls that Model::load accepts.
std::shared_ptr<const Model> copy_without_state(const Model& model) {
  return std::make_shared<const Model>(Model::load(model.save_without_state().get_view()));
}

}  // namespace

GroupRefreshResult refresh_precomputed_group(const RefreshPolicy& policy,
                                             const std::shared_ptr<const SparseDistanceMatrix>& distances,
                                             std::span<int32_t> clusters, const GroupState& previous,
                                             NoticeCollector& notices) {
  notices.increment_fit_count();
  const uint64_t method_hash = hash_method_options(*policy.method_spec);
  const uint64_t input_hash = method_hash + hash_distances(*distances);
  if (previous.model && previous.fingerprint == input_hash + hash_item_clusters(*distances, clusters))
    return make_unchanged_result(previous);

  const auto method_spec = std::make_shared<const MethodSpec>(*policy.method_spec, previous.model);
  Dataset dataset = make_precomputed_dataset(distances, method_spec->get_preprocessing_options());
  const bool has_same_method =
      previous.model && hash_method_options(previous.model->get_spec()) == method_hash;
  const GraphPartitioner* partitioner = method_spec->get_method().get_graph_partitioner();
  FitResult fit = has_same_method && partitioner != nullptr
                      ? partitioner->refit(dataset, find_cluster_indices(*previous.model, clusters), 0)
                      : fit_dataset(method_spec->get_method(), dataset);
  const double silhouette =
      has_all_pairs(*distances)
          ? estimate_silhouette(dataset.input.get_view(), fit.labels, kSilhouetteItemCount).mean
          : kNaN;
  if (has_same_method && has_center_loss(*method_spec) && !std::isnan(silhouette)) {
    if (auto kept = keep_last_partition(*distances, dataset, previous, silhouette, clusters)) {
      kept->state.fingerprint = input_hash + hash_item_clusters(*distances, clusters);
      return std::move(*kept);
    }
  }
  const Model model = make_model(method_spec, dataset, fit, {clusters.size(), 0}, notices, clusters);
  const Assignments assignments = assign_fitted_rows(model, dataset, fit, OutputLevel::cluster);
  const Buffer<int32_t> previous_clusters(clusters);
  for_each_index({0, clusters.size()}, 8, [&](size_t item) { clusters[item] = assignments[item].cluster; });

  GroupRefreshResult result{
      {copy_without_state(model), input_hash + hash_item_clusters(*distances, clusters), silhouette}, true};
  for (const Cluster& cluster : model.get_clusters()) result.cluster_sizes.push_back(cluster.size);
  if (!previous.model) {
    result.reason = "first fit";
  } else if (!has_same_method) {
    result.reason = "new model: the method has changed";
  } else {
    result.reason = "new model: the distances have changed";
    result.findings.add_moves(previous_clusters, clusters);
  }
  return result;
}

}  // namespace pgc
