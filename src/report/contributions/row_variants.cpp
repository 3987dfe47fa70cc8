#include "report/contributions/row_variants.h"

#include "preprocessing/table_statistics.h"
#include "table/text_folding.h"

namespace pgc::report {
namespace {

// Returns `fallback` if compute() rejects a value as out of range.
template <class Result>
Result try_in_range(Result fallback, const auto& compute) {
  try {
    return compute();
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::out_of_range) throw;
    return fallback;
  }
}

}  // namespace

const double* RowVariants::encode_variant(size_t feature_index, double value) {
  const Encoding& encoding = model_.get_encoding();
  poller_.add_cost(4096 + encoding.get_metric_transform().estimate_point_cost(row_.size()) +
                   model_.get_state().estimate_predict_cost());
  const double original = std::exchange(row_[feature_index], value);
  const bool is_encoded =
      !has_zero_norm(row_.data(), row_.size(), encoding.get_space().metric) && try_in_range(false, [&] {
        encoding.encode(row_.data(), point_.data());
        return true;
      });
  row_[feature_index] = original;
  return is_encoded ? point_.data() : nullptr;
}

int32_t RowVariants::predict_variant(size_t feature_index, double value) {
  const Feature& feature = model_.get_encoding().get_features()[feature_index];
  // The fit has no level that is a missing value, but the ordinal levels are the user's.
  if (feature.is_ordinal()) {
    const CategoryLevels& levels = *feature.ordinal_levels;
    const auto level = static_cast<size_t>(value) - 1;
    if (levels.is_text() ? std::ranges::binary_search(missing_values_.get_texts(feature_index),
                                                      fold_text(levels.get_text(level)))
                         : is_in_missing_range(feature_index, levels.get_value(level)))
      return kSkippedRow;
  } else if (!feature.is_categorical() && is_in_missing_range(feature_index, value)) {
    return kSkippedRow;
  }
  const double* point = encode_variant(feature_index, value);
  if (point == nullptr) return kSkippedRow;
  return try_in_range(kSkippedRow,
                      [&] { return model_.get_cluster_number(model_.get_state().predict_label(point)); });
}

bool RowVariants::is_in_missing_range(size_t feature_index, double value) const {
  return std::ranges::any_of(missing_values_.get_ranges(feature_index),
                             [&](const MissingRange& range) { return range.contains(value); });
}

}  // namespace pgc::report
