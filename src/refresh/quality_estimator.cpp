#include "refresh/quality_estimator.h"

#include "model/scoring.h"
#include "quality/imputation.h"
#include "quality/silhouette.h"
#include "runtime/random.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

double compute_sample_silhouette(Points& points, Labels labels, const Model& model,
                                 size_t silhouette_row_count) {
  if (labels.empty()) return kNaN;
  if (!points.space.accepts_missing_values()) impute_missing(points, model.get_encoding());
  return estimate_mean_silhouette(points, labels, silhouette_row_count);
}

// A row's silhouette compares it with its own cluster and the nearest other one, so the sample must contain
// many rows of each. Its rows, their points and the references together use at most 3/8 of the budget.
double compute_sample_size(size_t feature_count, std::optional<size_t> cluster_count) {
  const size_t min_size = std::clamp<size_t>(200'000 / feature_count, 2000, 20'000);
  const size_t max_size = budget::get_statement_limit() / 8 / ((feature_count + 3) * sizeof(double));
  return static_cast<double>(
      std::max(min_size, cluster_count ? std::min(max_size, kMinReferenceCount * *cluster_count) : max_size));
}

}  // namespace

std::optional<size_t> estimate_cluster_count(const MethodSpec* method_spec, const Model* last_model) {
  const Method& method = (method_spec != nullptr ? *method_spec : last_model->get_spec()).get_method();
  if (method.get_density_parameters() != nullptr) return std::nullopt;
  if (method_spec != nullptr && !method.get_k() && !method.requires_k_selection()) return std::nullopt;
  return std::max(method.get_k().value_or(0), last_model != nullptr ? last_model->get_clusters().size() : 0);
}

EvaluationSample::EvaluationSample(const FeatureTable& table, const RowHashes& hashes, size_t total_row_count,
                                   std::optional<size_t> cluster_count, uint64_t seed)
    : row_indices_(hashes.sample_rows(
          compute_sample_size(table.feature_count(), cluster_count) / static_cast<double>(total_row_count),
          seed)),
      table_(table.select_rows(row_indices_)) {}

void EvaluationSample::append_points(Points& points, Buffer<int32_t>& labels, const Model& model,
                                     std::span<const int32_t> clusters) const {
  Scorer scorer(model);
  const size_t cost = model.get_encoding().get_metric_transform().estimate_point_cost(table_.feature_count());
  for_each_index({0, row_indices_.size()}, cost, [&](size_t i) {
    const Cluster* cluster = model.find_cluster(clusters[row_indices_[i]]);
    const double* point =
        cluster != nullptr && table_.get_weight(i) > 0 ? scorer.encode_row(table_, i) : nullptr;
    if (point == nullptr) return;
    points.add_point(point, table_.get_weight(i));
    labels.push_back(cluster->component);
  });
}

double EvaluationSample::compute_silhouette(const Model& model, std::span<const int32_t> clusters,
                                            size_t silhouette_row_count) const {
  Points points(model.get_encoding().get_space());
  Buffer<int32_t> labels;
  append_points(points, labels, model, clusters);
  return compute_sample_silhouette(points, labels, model, silhouette_row_count);
}

void BatchQualityEstimator::add_batch(const FeatureTable& rows, const RowHashes& hashes,
                                      std::span<const int32_t> clusters) {
  // The fitted row count estimates the source's. If the source has grown, the sampling fraction decreases
  // from batch to batch.
  scored_row_count_ += rows.row_count();
  const EvaluationSample evaluation_sample(
      rows, hashes, std::max({model_.get_summary().row_counts.fitted_count, scored_row_count_, size_t{1}}),
      estimate_cluster_count(nullptr, &model_), scored_row_count_);
  evaluation_sample.append_points(sample_, sample_labels_, model_, clusters);
}

double BatchQualityEstimator::compute_silhouette() const {
  // The sample is in source order, and the silhouette estimate requires a pseudorandom order.
  Points shuffled(sample_.space);
  Buffer<int32_t> labels;
  Buffer<uint64_t> order;
  for (size_t i = 0; i < sample_.size(); ++i) order.push_back(pack_sort_key(get_sort_index(mix64(i)), i));
  sort_keys(order);
  for (const uint64_t key : order) {
    shuffled.add_point(sample_[get_sort_index(key)], sample_.weights[get_sort_index(key)]);
    labels.push_back(sample_labels_[get_sort_index(key)]);
  }
  return compute_sample_silhouette(shuffled, labels, model_, kMaxSilhouetteRowCount);
}

}  // namespace pgc
