#include "report/clustered_rows.h"

#include "quality/labeled_dataset.h"
#include "report/formatting.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::report {
namespace {

Buffer<int32_t> predict_cluster_indices(const Points& rows, const Model& model) {
  ProgressPhase phase("labeling rows");
  const Encoding& encoding = model.get_encoding();
  const auto noise_index = static_cast<int32_t>(model.get_clusters().size());
  Buffer<int32_t> component_to_cluster(model.get_clusters().size());
  for (int32_t cluster_index = 0; cluster_index < noise_index; ++cluster_index)
    component_to_cluster[model.get_clusters()[cluster_index].component] = cluster_index;

  Buffer<int32_t> cluster_indices(rows.size());
  std::atomic<size_t> completed_count{0};
  const size_t cost = encoding.get_metric_transform().estimate_point_cost(rows.dims()) +
                      model.get_state().estimate_batch_cost() + 4 * rows.dims();
  parallel_for_blocks(rows.size(), cost, [&](IndexRange block) {
    Matrix points(block.size(), encoding.dims());
    for (size_t i = 0; i < block.size(); ++i) encoding.encode(rows[block.begin + i], points[i]);
    const std::span labels(&cluster_indices[block.begin], block.size());
    model.get_state().predict_labels(points, {0, block.size()}, labels.data());
    for (int32_t& label : labels) label = label == kNoise ? noise_index : component_to_cluster[label];
    phase.set_progress(static_cast<double>(completed_count += block.size()) /
                       static_cast<double>(rows.size()));
  });
  return cluster_indices;
}

Points collect_skipped_rows(const FeatureTable& table, const Encoding& encoding, TableStatistics statistics) {
  statistics.fitted_count = 0;
  for_each_index({0, statistics.skipped_count > 0 ? table.row_count() : 0}, 2, [&](size_t row) {
    const bool is_collected = statistics.row_statuses[row] == RowStatus::skipped && table.get_weight(row) > 0;
    statistics.row_statuses[row] = is_collected ? RowStatus::fitted : RowStatus::skipped;
    statistics.fitted_count += is_collected ? 1 : 0;
  });
  // Deduplication converts infinities to NaN only if these counts show that it receives incomplete rows.
  statistics.skipped_count = statistics.zero_norm_count = 0;
  return deduplicate_model_rows(table, statistics, encoding, false).points;
}

// Splits each of `unique_rows` by the labels of its table rows, and appends those to `labels`. The canonical
// order is preserved.
Points split_by_label(const FeatureTable& table, const ModelRows& unique_rows, Labels row_labels,
                      Buffer<int32_t>& labels) {
  const Points& points = unique_rows.points;
  const GroupedIndices groups(table.row_count(), points.size(), [&](size_t row) {
    return unique_rows.row_to_point[row] == kNoPoint ? -1 : int64_t{unique_rows.row_to_point[row]};
  });
  Points split_points(points.space);
  Buffer<uint32_t> rows;
  for_each_index({0, points.size()}, 64 + points.dims(), [&](size_t point) {
    rows.clear();
    rows.append(groups.get_members(point));
    // A floating-point sum depends on the order of its terms.
    sort_by(rows, 16, [&](uint32_t a, uint32_t b) {
      return std::pair(row_labels[a], table.get_weight(a)) < std::pair(row_labels[b], table.get_weight(b));
    });
    for_each_index({0, rows.size()}, 16, [&](size_t i) {
      if (i == 0 || row_labels[rows[i]] != labels.back()) {
        split_points.add_point(points[point], 0);
        labels.push_back(row_labels[rows[i]]);
      }
      split_points.weights.back() += table.get_weight(rows[i]);
    });
  });
  return split_points;
}

}  // namespace

ClusteredRows::ClusteredRows(const FeatureTable& table, const Model& model, NoticeCollector& notices,
                             RowLabeling* labeling)
    : ClusteredRows(model.get_encoding(), &model, predict_contents(table, model, notices, labeling)) {}

ClusteredRows::ClusteredRows(const FeatureTable& table, const Encoding& encoding, const RowLabeling& labeling,
                             const Model* model)
    : ClusteredRows(encoding, model, collect_contents(table, encoding, labeling, model != nullptr)) {}

ClusteredRows::ClusteredRows(const Encoding& encoding, const Model* model, Contents contents)
    : encoding_(encoding),
      model_(model),
      contents_(std::move(contents)),
      members_(contents_.labels, contents_.rows.weights, get_noise_index() + 1) {}

ClusteredRows::Contents ClusteredRows::predict_contents(const FeatureTable& table, const Model& model,
                                                        NoticeCollector& notices, RowLabeling* labeling) {
  const Encoding& encoding = model.get_encoding();
  const TableStatistics statistics(table, encoding.get_missing_policy(), encoding.get_space().metric);
  ModelRows rows = deduplicate_model_rows(table, statistics, encoding, labeling != nullptr);
  Contents contents;
  contents.rows = std::move(rows.points);
  contents.labels = predict_cluster_indices(contents.rows, model);
  contents.skipped_count = statistics.skipped_count;
  contents.skipped_rows = collect_skipped_rows(table, encoding, statistics);
  for (const Cluster& cluster : model.get_clusters()) {
    contents.clusters_memory.add_bytes(2 * sizeof(ClusterIdentity) +
                                       (cluster.name ? cluster.name->size() : 0));
    contents.clusters.push_back({cluster.number, cluster.name});
  }
  notices.add_skipped_rows(table, statistics);
  if (labeling == nullptr) return contents;
  *labeling = {Buffer<int32_t>(table.row_count()), contents.clusters, contents.clusters_memory};
  for_each_index({0, table.row_count()}, 16, [&](size_t row) {
    const uint32_t point = rows.row_to_point[row];
    labeling->row_labels[row] = point == kNoPoint ? RowLabeling::kNoCluster : contents.labels[point];
  });
  return contents;
}

ClusteredRows::Contents ClusteredRows::collect_contents(const FeatureTable& table, const Encoding& encoding,
                                                        const RowLabeling& labeling, bool has_model) {
  TableStatistics statistics(table, encoding.get_missing_policy(), encoding.get_space().metric);
  Contents contents;
  contents.skipped_count = statistics.skipped_count;
  for_each_index({0, table.row_count()}, 4, [&](size_t row) {
    if (labeling.row_labels[row] != RowLabeling::kNoCluster ||
        statistics.row_statuses[row] != RowStatus::fitted)
      return;
    statistics.row_statuses[row] = RowStatus::skipped;
    --statistics.fitted_count;
    ++contents.skipped_count;
  });
  if (statistics.fitted_count > 0) {
    contents.rows = split_by_label(table, deduplicate_model_rows(table, statistics, encoding, true),
                                   labeling.row_labels, contents.labels);
  }
  // A row without a label may belong to any cluster, so it does not lower the precision of a rule.
  statistics.skipped_count = contents.skipped_count;
  if (has_model) contents.skipped_rows = collect_skipped_rows(table, encoding, statistics);
  contents.clusters_memory = labeling.clusters_memory;
  contents.clusters = labeling.clusters;
  return contents;
}

Buffer<int32_t> ClusteredRows::make_cluster_labels() const {
  Buffer<int32_t> labels = contents_.labels;
  for_each_index({0, members_.get_members(get_noise_index()).size()}, 4,
                 [&](size_t i) { labels[members_.get_members(get_noise_index())[i]] = -1; });
  return labels;
}

const std::string* ClusteredRows::find_name(size_t cluster_index) const {
  if (cluster_index == get_noise_index()) return nullptr;
  const std::optional<std::string>& name = contents_.clusters[cluster_index].name;
  return name ? &*name : nullptr;
}

void ClusteredRows::set_name(size_t cluster_index, std::string name) {
  contents_.clusters_memory.add_bytes(name.size());
  contents_.clusters[cluster_index].name = std::move(name);
}

std::string ClusteredRows::format_title(size_t cluster_index) const {
  if (cluster_index == get_noise_index()) return std::string(kNoiseTitle);
  const auto& [number, name] = contents_.clusters[cluster_index];
  return format_cluster_title(number, name);
}

Buffer<uint32_t> ClusteredRows::get_nonempty_clusters() const {
  Buffer<uint32_t> cluster_indices;
  for (size_t cluster_index = 0; cluster_index < get_label_count(); ++cluster_index) {
    if (!members_.get_members(cluster_index).empty()) cluster_indices.push_back(cluster_index);
  }
  return cluster_indices;
}

void require_features(const PreprocessingOptions& options) {
  if (options.metric != Metric::precomputed) return;
  throw Error(ErrorCode::invalid_parameter, "cannot use this function with metric 'precomputed'",
              "Use cluster.choose_k for silhouettes, or cluster.plot_dendrogram for a plot.",
              "The function requires feature values.");
}

}  // namespace pgc::report
