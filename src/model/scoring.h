// Assigns rows to the clusters of a model.
#pragma once

#include <mutex>
#include <optional>
#include <span>

#include "model/model.h"
#include "model/notice_collector.h"
#include "table/feature_table.h"

namespace pgc {

// The outputs to compute for each row. Each level includes the preceding ones.
enum class OutputLevel { none, cluster, distance, memberships };

struct Assignment {
  int32_t cluster = kSkippedRow;
  double distance = 0;
  std::optional<bool> is_core = {};
  // Indexed by cluster number - 1. Points into the object that returned this assignment.
  std::span<const double> memberships = {};
};

// Indexed by row. Stores only the requested outputs. Different threads may set different rows.
class Assignments {
 public:
  Assignments() = default;
  // All rows are initially kSkippedRow.
  Assignments(size_t row_count, OutputLevel output_level);

  size_t row_count() const { return clusters_.size(); }
  size_t get_max_membership_count() const;
  Assignment operator[](size_t row) const;

  // Allocates the memberships of `row_count` rows or points. Must precede set() for rows that refer to them.
  Matrix& allocate_memberships(size_t row_count, size_t column_count);
  // The row's memberships, if any, are at `membership_index` in the allocated matrix.
  void set(size_t row, const Assignment& assignment, size_t membership_index);
  // Copies row i of `source` to rows[i].
  void scatter_from(Assignments source, std::span<const uint32_t> rows);

 private:
  struct AssignmentDetail {
    double distance;
    uint32_t membership_index;
    // The matrix that `membership_index` refers to. Each group has its own, with its own column count.
    uint32_t matrix_index : 30;
    uint32_t has_core : 1;
    uint32_t is_core : 1;
  };

  Buffer<int32_t> clusters_;
  Buffer<AssignmentDetail> details_;
  std::vector<Matrix> memberships_;
  std::unique_ptr<std::mutex> mutex_;
};

// Not thread-safe.
class Scorer {
 public:
  explicit Scorer(const Model& model) : model_(model), point_(model.get_encoding().dims()) {}

  // Encodes `row` as a point, or returns null if it is skipped. `table` must match the model. The result is
  // valid until the next call.
  const double* encode_row(const FeatureTable& table, size_t row);
  // The memberships are valid until the next call.
  Assignment score_row(const FeatureTable& table, size_t row, OutputLevel output_level);

 private:
  const Model& model_;
  Buffer<double> point_;
  Buffer<double> by_component_;
  Buffer<double> by_number_;
};

Assignments score_table(const Model& model, const FeatureTable& table, OutputLevel output_level,
                        NoticeCollector& notices);

// Assigns the training rows of `model`. `dataset` must have its row mapping unless `output_level` is none.
Assignments assign_fitted_rows(const Model& model, const Dataset& dataset, const FitResult& fit,
                               OutputLevel output_level);

}  // namespace pgc
