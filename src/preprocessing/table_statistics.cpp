#include "preprocessing/table_statistics.h"

#include <bit>
#include <cmath>
#include <limits>

#include "runtime/error.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

bool is_column_complete(const FeatureTable& table, size_t row, size_t column) {
  const Column& definition = table.get_columns()[column];
  return table.visit_values([&](const auto& rows) {
    return is_complete(rows[row] + definition.first_feature_index, definition.feature_count);
  });
}

}  // namespace

template <class T>
bool has_zero_norm(const T* row, size_t feature_count, Metric metric) {
  if (metric != Metric::cosine && metric != Metric::correlation) return false;
  const T baseline = metric == Metric::cosine ? 0 : row[0];
  return std::all_of(row, row + feature_count, [&](T value) { return value == baseline; });
}

template <class T>
bool is_complete(const T* row, size_t feature_count) {
  // An exponent of all ones carries into the sign bit. Unlike isfinite, this vectorizes.
  using Bits = std::conditional_t<std::is_same_v<T, float>, uint32_t, uint64_t>;
  constexpr auto kExponentMask = std::bit_cast<Bits>(std::numeric_limits<T>::infinity());
  constexpr auto kExponentUnit = std::bit_cast<Bits>(std::numeric_limits<T>::min());
  Bits carries = 0;
  for (size_t j = 0; j < feature_count; ++j)
    carries |= (std::bit_cast<Bits>(row[j]) & kExponentMask) + kExponentUnit;
  return !std::signbit(std::bit_cast<T>(carries));
}

template <class T>
bool is_incomplete_row_skipped(const T* row, size_t feature_count, MissingPolicy policy, Metric metric) {
  return policy == MissingPolicy::skip ||
         (compares_shared_features(policy, metric) &&
          std::none_of(row, row + feature_count, [](double value) { return std::isfinite(value); }));
}

template bool has_zero_norm(const double*, size_t, Metric);
template bool is_complete(const float*, size_t);
template bool is_complete(const double*, size_t);
template bool is_incomplete_row_skipped(const double*, size_t, MissingPolicy, Metric);

void throw_missing_value(const FeatureTable& table, size_t row) {
  size_t column = 0;
  while (is_column_complete(table, row, column)) ++column;
  throw_missing_in_column(table, column);
}

void throw_missing_in_column(const FeatureTable& table, size_t column) {
  throw Error(
      ErrorCode::null_value, concat("missing value in ", describe_column(table, column)),
      "Use missing => 'skip' to skip rows with missing values, or missing => 'mean' to impute the values.",
      "NULL, NaN and infinity are treated as missing values.");
}

TableStatistics::TableStatistics(const FeatureTable& table, MissingPolicy policy, Metric metric)
    : row_statuses(table.row_count()), missing_counts(table.get_columns().size(), 0) {
  const size_t feature_count = table.feature_count();
  std::atomic<size_t> total_fitted{0};
  std::atomic<size_t> total_incomplete{0};
  std::atomic<size_t> total_zero_norm{0};
  std::atomic<size_t> total_skipped{0};
  // The minima, then the negated maxima, so that one min reduction computes both.
  const auto scan_block = [&]<class T>(const BasicMatrix<T>& rows, IndexRange block, double* totals) {
    Buffer<T> block_extremes(2 * feature_count, kInfinity);
    T* __restrict minima = block_extremes.data();
    T* __restrict negated_maxima = minima + feature_count;
    size_t block_fitted_count = 0;
    size_t block_incomplete_count = 0;
    size_t block_skipped_count = 0;
    for (size_t row = block.begin; row < block.end; ++row) {
      const T* values = rows[row];
      const bool is_row_complete = is_complete(values, feature_count);
      block_incomplete_count += is_row_complete ? 0 : 1;
      const bool is_zero_norm = is_row_complete && has_zero_norm(values, feature_count, metric);
      if (is_zero_norm) ++total_zero_norm;
      const RowStatus status =
          is_zero_norm ||
                  (!is_row_complete && is_incomplete_row_skipped(values, feature_count, policy, metric))
              ? RowStatus::skipped
          : table.get_weight(row) == 0 ? RowStatus::zero_weight
                                       : RowStatus::fitted;
      row_statuses[row] = status;
      block_skipped_count += status == RowStatus::skipped ? 1 : 0;
      if (status != RowStatus::fitted) continue;
      ++block_fitted_count;
      for (size_t j = 0; j < feature_count; ++j) {
        // An infinity becomes NaN, for which both comparisons are false.
        const T value = values[j] + (values[j] - values[j]);  // NOLINT(misc-redundant-expression)
        minima[j] = value < minima[j] ? value : minima[j];
        negated_maxima[j] = -value < negated_maxima[j] ? -value : negated_maxima[j];
      }
    }
    for (size_t j = 0; j < block_extremes.size(); ++j)
      totals[j] = std::min<double>(totals[j], block_extremes[j]);
    total_fitted += block_fitted_count;
    total_skipped += block_skipped_count;
    total_incomplete += block_incomplete_count;
  };
  const Buffer<double> extremes = parallel_reduce(
      table.row_count(), 2 * feature_count + 8, 2 * feature_count, kInfinity,
      [&](IndexRange block, double* totals) {
        table.visit_values([&](const auto& rows) { scan_block(rows, block, totals); });
      },
      [](double a, double b) { return std::min(a, b); });
  fitted_count = total_fitted;
  incomplete_count = total_incomplete;
  zero_norm_count = total_zero_norm;
  skipped_count = total_skipped;
  for (size_t j = 0; j < feature_count; ++j) {
    min_values.push_back(extremes[j] + 0.0);
    max_values.push_back(-extremes[feature_count + j] + 0.0);
    if (table.get_population().empty() || min_values[j] > max_values[j]) continue;
    min_values[j] = std::min(min_values[j], table.get_population()[j].min);
    max_values[j] = std::max(max_values[j], table.get_population()[j].max);
  }

  if (total_incomplete == 0 || (skipped_count == zero_norm_count && policy != MissingPolicy::error)) return;
  for_each_index({0, table.row_count()}, 2 * feature_count, [&](size_t row) {
    if (policy == MissingPolicy::error &&
        !table.visit_values([&](const auto& rows) { return is_complete(rows[row], feature_count); }))
      throw_missing_value(table, row);
    if (row_statuses[row] != RowStatus::skipped) return;
    for (size_t column = 0; column < missing_counts.size(); ++column) {
      missing_counts[column] += is_column_complete(table, row, column) ? 0 : 1;
    }
  });
}

}  // namespace pgc
