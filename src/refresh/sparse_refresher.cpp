#include "refresh/sparse_refresher.h"

#include "pipeline/pipeline.h"
#include "preprocessing/sparse/sparse_encoding.h"
#include "refresh/model_updater.h"
#include "runtime/parallel.h"
#include "runtime/percent.h"

namespace pgc {
namespace {

// The relative gain in the between-cluster sum of squares that makes a fit clearly better.
constexpr double kMinSparseGain = 0.05;

// Noise and skipped rows contribute nothing.
double compute_between_sum_of_squares(const SparseDataset& dataset, const Model& model,
                                      std::span<const int32_t> clusters) {
  Buffer<int32_t> labels(dataset.size(), -1);
  for_each_index({0, clusters.size()}, 64, [&](size_t row) {
    const Cluster* cluster = model.find_cluster(clusters[row]);
    if (cluster != nullptr && dataset.row_to_point[row] != kNoPoint)
      labels[dataset.row_to_point[row]] = cluster->component;
  });
  Buffer<double> sizes(model.get_clusters().size(), 0.0);
  for_each_index({0, labels.size()}, 4, [&](size_t i) {
    if (labels[i] >= 0) sizes[labels[i]] += dataset.weights[i];
  });
  const SparseMatrix overall = compute_sparse_means(dataset, Buffer<int32_t>(dataset.size(), 0), 1);
  const SparseMatrix means = compute_sparse_means(dataset, labels, sizes.size());
  Buffer<double> products(sizes.size(), 0.0);
  accumulate_sparse_product(overall.get_row(0), means.transpose(), products.data());
  const double overall_squared_norm = overall.get_row(0).compute_squared_norm();
  return parallel_sum(sizes.size(), means.estimate_row_cost(4), [&](size_t c) {
    return sizes[c] * (means.get_row(c).compute_squared_norm() - 2 * products[c] + overall_squared_norm);
  });
}

// More clusters always explain more, so each additional one must add half of what a cluster did on average.
double compute_required_ratio(const Model& last_model, const Model& new_model) {
  const auto last_count = static_cast<double>(std::max<size_t>(1, last_model.get_clusters().size()));
  const double added_count = std::max(0.0, static_cast<double>(new_model.get_clusters().size()) - last_count);
  return 1 + kMinSparseGain + 0.5 * added_count / last_count;
}

// Why the last model cannot be compared with a new fit, or an empty string.
std::string_view find_replacement_reason(const RefreshPolicy& policy, const Model* model,
                                         const FeatureTable& rows) {
  if (model == nullptr) return "fitted the first model";
  if (!is_same_method(*policy.method_spec, model->get_spec()))
    return "replaced the model: the method has changed";
  const SparseEncoding* sparse = model->get_encoding().get_sparse();
  const Column& column = rows.get_columns()[0];
  if (policy.is_reconfigured || sparse == nullptr || sparse->get_type() != column.sparse_type ||
      model->get_encoding().get_features()[0].column != column.name)
    return "replaced the model: the columns have changed";
  return model->has_state() ? ""
                            : "replaced the model: the last model's rows are not available for a comparison";
}

class SparseRefresher {
 public:
  SparseRefresher(const RefreshPolicy& policy, const FeatureTable& rows, std::span<const int32_t> stored,
                  const GroupState& previous)
      : result{{previous.model, std::nullopt}},
        policy_(policy),
        rows_(rows),
        stored_(stored),
        last_model_(previous.model) {
    result.reason = find_replacement_reason(policy, last_model_.get(), rows);
    if (result.reason.empty()) {
      compare_with_last_model();
    } else if (PipelineResult fit = fit_rows(*policy.method_spec, stored, notices); fit.model) {
      accept_fit(fit);
    } else {
      result.reason = concat(last_model_ ? "kept the model" : "fitted no model", ": no row can be fitted");
    }
  }

  GroupRefreshResult result;
  // Empty if no row has a cluster.
  Buffer<int32_t> clusters;
  // Those of the model that labels the rows.
  NoticeCollector notices;
  // False if another run on the same rows could change the result.
  bool is_complete = true;

 private:
  PipelineResult fit_rows(const MethodSpec& method_spec, std::span<const int32_t> previous_clusters,
                          NoticeCollector& fit_notices) const {
    return refit_predict(rows_.select_rows(make_index_range(rows_.row_count())),
                         std::make_shared<const MethodSpec>(method_spec, last_model_), previous_clusters,
                         fit_notices);
  }

  void accept_fit(PipelineResult& fit) {
    clusters = extract_clusters(fit.assignments);
    result.state.model = std::make_shared<const Model>(std::move(fit.model.value()));
    result.is_refitted = true;
  }

  bool is_clearly_better(const Model& model, std::span<const int32_t> new_clusters) const {
    const PreprocessingOptions& options = policy_.method_spec->get_preprocessing_options();
    const SparseDataset dataset(rows_, TableStatistics(rows_, options.missing, Metric::euclidean), options);
    return compute_between_sum_of_squares(dataset, model, new_clusters) >
           compute_required_ratio(*last_model_, model) *
               compute_between_sum_of_squares(dataset, *last_model_, clusters);
  }

  void compare_with_last_model() {
    notices.increment_fit_count();
    clusters = extract_clusters(score_table(*last_model_, rows_, OutputLevel::cluster, notices));
    result.findings.add_moves(stored_, clusters);
    if (result.findings.find_violation(policy_.max_moved)) {
      result.reason = "kept the model: too many rows move without a new fit";
      is_complete = false;
      return;
    }
    NoticeCollector fit_notices;
    // The last model has the method that cluster.auto selected.
    PipelineResult fit = fit_rows(last_model_->get_spec(), clusters, fit_notices);
    const Buffer<int32_t> new_clusters = extract_clusters(fit.assignments);
    if (!fit.model || !is_clearly_better(*fit.model, new_clusters)) {
      result.reason = "kept the model: no new fit is clearly better";
      return;
    }
    GuardFindings moves;
    moves.add_moves(stored_, new_clusters);
    if (moves.find_violation(policy_.max_moved)) {
      result.reason = concat(
          "kept the model: a better fit moves ",
          format_percent(static_cast<double>(moves.moved_count) / static_cast<double>(moves.row_count), 1),
          " of the rows, which exceeds max_moved");
      notices.add(make_unused_model_notice(result.reason));
      is_complete = false;
      return;
    }
    result.reason = "replaced the model: a new fit explains clearly more of the variance";
    result.findings = moves;
    notices = std::move(fit_notices);
    accept_fit(fit);
  }

  const RefreshPolicy& policy_;
  const FeatureTable& rows_;
  std::span<const int32_t> stored_;
  std::shared_ptr<const Model> last_model_;
};

}  // namespace

GroupRefreshResult refresh_sparse_group(const RefreshPolicy& policy, const FeatureTable& rows,
                                        const RowHashes& hashes, std::span<int32_t> clusters,
                                        const GroupState& previous, NoticeCollector& notices) {
  SparseRefresher refresher(policy, rows, clusters, previous);
  notices.merge(refresher.notices);
  GroupRefreshResult& result = refresher.result;
  for_each_index({0, clusters.size()}, 2, [&](size_t row) {
    clusters[row] = refresher.clusters.empty() ? kSkippedRow : refresher.clusters[row];
  });
  if (refresher.is_complete && !refresher.clusters.empty())
    result.state.fingerprint = hashes.compute_fingerprint(clusters);
  if (!refresher.clusters.empty())
    result.cluster_sizes = compute_cluster_sizes(*result.state.model, rows, clusters);
  RunBaseline baseline;
  baseline.may_have_former_defaults = false;
  baseline.cluster_sizes = result.cluster_sizes;
  result.state.baseline = baseline.serialize();
  return std::move(result);
}

}  // namespace pgc
