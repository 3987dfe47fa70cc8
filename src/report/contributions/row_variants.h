// Copies of one row in which a single feature has another value.
#pragma once

#include "model/model.h"
#include "preprocessing/missing_values.h"

namespace pgc::report {

// Not thread-safe.
class RowVariants {
 public:
  // `model` must not skip `row`. `missing_values` is its filter, and must outlive this object.
  RowVariants(const Model& model, const MissingValueFilter& missing_values, std::span<const double> row)
      : model_(model), missing_values_(missing_values), row_(row), point_(model.get_encoding().dims()) {}

  const Model& get_model() const { return model_; }
  std::span<const double> get_row() const { return row_; }

  // Null if `value` is outside the domain of the feature. The point is valid until the next call.
  const double* encode_variant(size_t feature_index, double value);
  // The cluster number, or kSkippedRow if cluster.predict would reject the row, skip it or read `value` as
  // missing.
  int32_t predict_variant(size_t feature_index, double value);

 private:
  bool is_in_missing_range(size_t feature_index, double value) const;

  const Model& model_;
  const MissingValueFilter& missing_values_;
  Buffer<double> row_;
  Buffer<double> point_;
  InterruptPoller poller_;
};

}  // namespace pgc::report
