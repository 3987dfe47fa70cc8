#include "model/scoring.h"

#include "methods/capabilities/membership_predictor.h"
#include "model/fitted_rows.h"
#include "model/linked_rows.h"
#include "model/reduced_state.h"
#include "preprocessing/column_matching.h"
#include "preprocessing/sparse/sparse_encoding.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr uint32_t kNoMatrix = (1 << 30) - 1;

// The number of a removed cluster gets membership 0.
void reorder_by_cluster_number(const Model& model, const double* by_component, std::span<double> by_number) {
  if (by_number.size() > model.get_clusters().size()) std::ranges::fill(by_number, 0.0);
  for (const Cluster& cluster : model.get_clusters())
    by_number[cluster.number - 1] = by_component[cluster.component];
}

bool requires_memberships(const Model& model, OutputLevel output_level) {
  return output_level == OutputLevel::memberships && model.get_state().get_membership_predictor() != nullptr;
}

void fill_memberships(const Model& model, const Points& points, Matrix& memberships) {
  const size_t component_count = model.get_state().get_component_count();
  parallel_for_blocks(points.size(), model.get_state().estimate_batch_cost() + memberships.column_count(),
                      [&](IndexRange block) {
                        Matrix by_component(block.size(), component_count);
                        model.get_state().get_membership_predictor()->predict_memberships(
                            points[block.begin], block.size(), by_component[0], nullptr);
                        for (size_t i = 0; i < block.size(); ++i)
                          reorder_by_cluster_number(model, by_component[i],
                                                    memberships.get_row(block.begin + i));
                      });
}

// For a state that has_batch_prediction(). `memberships` may be null.
void score_block(const Model& model, const FeatureTable& table, IndexRange block, OutputLevel output_level,
                 Assignments& assignments, Matrix* memberships) {
  Scorer scorer(model);
  Matrix points(0, model.get_encoding().dims());
  Buffer<uint32_t> rows;
  for (size_t row = block.begin; row < block.end; ++row) {
    const double* point = scorer.encode_row(table, row);
    if (point == nullptr) continue;
    points.add_row(point);
    rows.push_back(row);
  }
  if (rows.empty()) return;
  const FittedState& state = model.get_state();
  if (const ReducedState* reduced_state = state.get_reduced_state();
      reduced_state != nullptr && output_level >= OutputLevel::distance &&
      state.get_membership_predictor() == nullptr) {
    const Reduction::Result reduced = reduced_state->get_reduction().reduce_points(points[0], rows.size());
    for_each_index({0, rows.size()}, reduced_state->get_inner_state().estimate_predict_cost(), [&](size_t i) {
      const auto [component, distance, is_core] = reduced_state->predict_reduced(reduced, i);
      assignments.set(rows[i], {model.get_cluster_number(component), distance, is_core}, rows[i]);
    });
    return;
  }
  Buffer<int32_t> components(rows.size());
  Matrix by_component(memberships != nullptr ? rows.size() : 0, state.get_component_count());
  if (memberships != nullptr) {
    state.get_membership_predictor()->predict_memberships(points[0], rows.size(), by_component[0],
                                                          components.data());
  } else {
    state.predict_labels(points, {0, rows.size()}, components.data());
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    Assignment assignment{model.get_cluster_number(components[i])};
    if (output_level >= OutputLevel::distance)
      assignment.distance = state.compute_distance(points[i], components[i]);
    assignments.set(rows[i], assignment, rows[i]);
    if (memberships != nullptr)
      reorder_by_cluster_number(model, by_component[i], memberships->get_row(rows[i]));
  }
}

// For a table that has SparseRows. Encodes it in batches, so that memory does not grow with the feature
// count.
Assignments score_sparse_table(const Model& model, const FeatureTable& table, OutputLevel output_level,
                               NoticeCollector& notices) {
  validate_sparse_columns(model.get_encoding(), table.get_columns());
  const SparseEncoding& encoding = *model.get_encoding().get_sparse();
  const size_t batch_size = 1 + (size_t{1} << 17) / encoding.get_feature_count();
  const Buffer<uint32_t> rows = make_index_range(table.row_count());
  Assignments assignments(table.row_count(), output_level);
  for (size_t begin = 0; begin < rows.size(); begin += batch_size) {
    check_for_interrupts();
    const IndexRange batch{begin, std::min(rows.size(), begin + batch_size)};
    assignments.scatter_from(score_table(model, encoding.encode_table(table, batch), output_level, notices),
                             std::span(rows).subspan(begin, batch.size()));
  }
  return assignments;
}

}  // namespace

Assignments::Assignments(size_t row_count, OutputLevel output_level)
    : clusters_(output_level == OutputLevel::none ? 0 : row_count, kSkippedRow),
      details_(output_level >= OutputLevel::distance ? row_count : 0),
      mutex_(std::make_unique<std::mutex>()) {}

size_t Assignments::get_max_membership_count() const {
  size_t max_column_count = 0;
  for (const Matrix& matrix : memberships_)
    max_column_count = std::max(max_column_count, matrix.column_count());
  return max_column_count;
}

Assignment Assignments::operator[](size_t row) const {
  Assignment assignment{.cluster = clusters_[row]};
  if (details_.empty() || assignment.cluster == kSkippedRow) return assignment;
  const AssignmentDetail& details = details_[row];
  assignment.distance = details.distance;
  if (details.has_core != 0) assignment.is_core = details.is_core != 0;
  if (details.matrix_index != kNoMatrix)
    assignment.memberships = memberships_[details.matrix_index].get_row(details.membership_index);
  return assignment;
}

Matrix& Assignments::allocate_memberships(size_t row_count, size_t column_count) {
  return memberships_.emplace_back(row_count, column_count);
}

void Assignments::set(size_t row, const Assignment& assignment, size_t membership_index) {
  clusters_[row] = assignment.cluster;
  if (details_.empty()) return;
  details_[row] = {assignment.distance, static_cast<uint32_t>(membership_index),
                   memberships_.empty() ? kNoMatrix : 0, assignment.is_core.has_value(),
                   assignment.is_core.value_or(false)};
}

void Assignments::scatter_from(Assignments source, std::span<const uint32_t> rows) {
  size_t first_matrix = 0;
  if (!source.memberships_.empty()) {
    const std::lock_guard lock(*mutex_);
    first_matrix = memberships_.size();
    std::ranges::move(source.memberships_, std::back_inserter(memberships_));
  }
  for_each_index({0, source.row_count()}, 32, [&](size_t i) {
    clusters_[rows[i]] = source.clusters_[i];
    if (details_.empty() || source.clusters_[i] == kSkippedRow) return;
    AssignmentDetail& details = details_[rows[i]] = source.details_[i];
    if (details.matrix_index != kNoMatrix) details.matrix_index += first_matrix;
  });
}

const double* Scorer::encode_row(const FeatureTable& table, size_t row) {
  const Encoding& encoding = model_.get_encoding();
  if (!is_complete(table[row], table.feature_count())) {
    if (encoding.get_missing_policy() == MissingPolicy::error) throw_missing_value(table, row);
    if (is_incomplete_row_skipped(table[row], table.feature_count(), encoding.get_missing_policy(),
                                  encoding.get_space().metric))
      return nullptr;
  }
  if (has_zero_norm(table[row], table.feature_count(), encoding.get_space().metric)) return nullptr;
  encoding.encode(table[row], point_.data());
  return point_.data();
}

Assignment Scorer::score_row(const FeatureTable& table, size_t row, OutputLevel output_level) {
  const double* point = encode_row(table, row);
  if (point == nullptr) return {};
  const FittedState& state = model_.get_state();
  if (output_level < OutputLevel::distance) return {model_.get_cluster_number(state.predict_label(point))};

  const Prediction prediction = state.predict(point);
  Assignment assignment{model_.get_cluster_number(prediction.component), prediction.distance};
  assignment.is_core = prediction.is_core;
  if (requires_memberships(model_, output_level)) {
    by_component_.resize(state.get_component_count());
    by_number_.resize(model_.get_max_cluster_number());
    state.get_membership_predictor()->predict_memberships(point, 1, by_component_.data(), nullptr);
    reorder_by_cluster_number(model_, by_component_.data(), by_number_);
    assignment.memberships = by_number_;
  }
  return assignment;
}

Assignments score_table(const Model& model, const FeatureTable& table, OutputLevel output_level,
                        NoticeCollector& notices) {
  if (find_sparse_column(table) != nullptr) return score_sparse_table(model, table, output_level, notices);
  ProgressPhase phase("labeling rows");
  const Encoding& encoding = model.get_encoding();
  notices.add_skipped_rows(
      table, TableStatistics(table, encoding.get_missing_policy(), encoding.get_space().metric));
  Assignments assignments(table.row_count(), output_level);
  if (!validate_columns(encoding, table)) return assignments;
  notices.add_unseen_categories(encoding, table);
  Matrix* memberships =
      requires_memberships(model, output_level)
          ? &assignments.allocate_memberships(table.row_count(), model.get_max_cluster_number())
          : nullptr;

  std::atomic<size_t> completed_count{0};
  const size_t row_cost = encoding.get_metric_transform().estimate_point_cost(table.feature_count()) +
                          model.get_state().estimate_batch_cost() +
                          (memberships != nullptr ? memberships->column_count() : 0);
  parallel_for_blocks(table.row_count(), row_cost, [&](IndexRange block) {
    if (model.get_state().has_batch_prediction()) {
      score_block(model, table, block, output_level, assignments, memberships);
    } else {
      Scorer scorer(model);
      for (size_t row = block.begin; row < block.end; ++row)
        assignments.set(row, scorer.score_row(table, row, output_level), row);
    }
    phase.set_progress(static_cast<double>(completed_count += block.size()) /
                       static_cast<double>(table.row_count()));
  });
  assign_linked_rows(model, table, assignments);
  return assignments;
}

Assignments assign_fitted_rows(const Model& model, const Dataset& dataset, const FitResult& fit,
                               OutputLevel output_level) {
  const ProgressPhase phase("labeling rows");
  const InputView points = dataset.input;
  Assignments assignments(dataset.row_to_point.size(), output_level);
  if (requires_memberships(model, output_level))
    fill_memberships(model, points.get_dense(),
                     assignments.allocate_memberships(points.size(), model.get_max_cluster_number()));

  // Distances are computed per point: the access is sequential, and duplicate rows are computed once.
  Buffer<double> computed_distances(
      output_level >= OutputLevel::distance && fit.distances.empty() ? points.size() : 0);
  parallel_for_blocks(computed_distances.size(), 32 * (1 + points.dims()), [&](IndexRange block) {
    PointReader reader(points);
    for (size_t i = block.begin; i < block.end; ++i)
      computed_distances[i] = model.get_state().compute_distance(reader.read_point(i), fit.labels[i]);
  });
  const Buffer<double>& distances = computed_distances.empty() ? fit.distances : computed_distances;

  Buffer<int32_t> cluster_numbers(model.get_clusters().size());
  for (const Cluster& cluster : model.get_clusters()) cluster_numbers[cluster.component] = cluster.number;
  set_fitted_rows(dataset.row_to_point, fit, distances, cluster_numbers, output_level, assignments);
  return assignments;
}

}  // namespace pgc
