#include "quality/labeled_dataset.h"

#include <numeric>

#include "preprocessing/column_matching.h"
#include "quality/imputation.h"
#include "runtime/error.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

Buffer<LabelCode> collect_unique_codes(std::span<const LabelCode> codes) {
  Buffer<LabelCode> sorted(codes);
  sort_keys(sorted);
  Buffer<LabelCode> unique_codes;
  for_each_index({0, sorted.size()}, 2, [&](size_t i) {
    if (sorted[i] != kNoLabel && (i == 0 || sorted[i] != sorted[i - 1])) unique_codes.push_back(sorted[i]);
  });
  if (unique_codes.size() > limits::kMaxClusters) {
    throw Error(ErrorCode::limit_exceeded,
                concat("input has ", unique_codes.size(), " distinct labels, but the maximum is ",
                       limits::kMaxClusters),
                "Pass each row's cluster as the label, not its key.");
  }
  return unique_codes;
}

// Deduplication merged equal `rows` with different labels into one point. Creates a new point for each label.
void split_points(const FeatureTable& table, Labels row_labels, Buffer<uint32_t> rows, LabeledDataset& out) {
  const auto get_key = [&](uint32_t row) { return std::pair(out.point_of_row[row], row_labels[row]); };
  sort_by(rows, 64, [&](uint32_t a, uint32_t b) {
    return std::pair(get_key(a), table.get_weight(a)) < std::pair(get_key(b), table.get_weight(b));
  });
  Buffer<double> coordinates(out.points.dims());
  std::pair previous_key(kNoPoint, 0);
  for_each_index({0, rows.size()}, 64 + coordinates.size(), [&](size_t i) {
    const uint32_t row = rows[i];
    if (get_key(row) != previous_key) {
      previous_key = get_key(row);
      out.labels[previous_key.first] = -1;
      std::copy_n(out.points[previous_key.first], coordinates.size(), coordinates.data());
      out.points.add_point(coordinates.data(), 0);
      out.labels.push_back(previous_key.second);
    }
    out.points.weights.back() += table.get_weight(row);
    out.point_of_row[row] = out.points.size() - 1;
  });
}

void attach_labels(const FeatureTable& table, std::span<const LabelCode> codes, LabeledDataset& out) {
  out.codes = collect_unique_codes(codes);
  Buffer<int32_t> row_labels(codes.size());
  parallel_for(codes.size(), 32, [&](size_t row) {
    row_labels[row] =
        codes[row] == kNoLabel
            ? -1
            : static_cast<int32_t>(std::ranges::lower_bound(out.codes, codes[row]) - out.codes.begin());
  });

  constexpr int32_t kUnassigned = -2;
  constexpr int32_t kConflicting = -3;
  out.labels.assign(out.points.size(), kUnassigned);
  bool has_conflict = false;
  for_each_index({0, codes.size()}, 32, [&](size_t row) {
    if (out.point_of_row[row] == kNoPoint) return;
    int32_t& label = out.labels[out.point_of_row[row]];
    label = label == kUnassigned || label == row_labels[row] ? row_labels[row] : kConflicting;
    has_conflict = has_conflict || label == kConflicting;
  });
  if (!has_conflict) return;
  Buffer<uint32_t> rows;
  for_each_index({0, codes.size()}, 32, [&](size_t row) {
    if (out.point_of_row[row] != kNoPoint && out.labels[out.point_of_row[row]] == kConflicting)
      rows.push_back(row);
  });
  split_points(table, row_labels, std::move(rows), out);
}

}  // namespace

LabeledDataset make_labeled_dataset(const FeatureTable& table, std::span<const LabelCode> codes,
                                    const PreprocessingOptions& options) {
  const TableStatistics statistics(table, options.missing, options.metric);
  LabeledDataset out;
  if (statistics.fitted_count == 0) {
    out.point_of_row.assign(table.row_count(), kNoPoint);
    return out;
  }
  Dataset dataset = preprocess_table(table, statistics, options, true);
  out.encoding.emplace(std::move(dataset.encoding));
  out.points = std::move(dataset.input.get_dense());
  out.point_of_row = std::move(dataset.row_to_point);
  attach_labels(table, codes, out);
  out.partial_points = impute_missing(out.points, *out.encoding);
  return out;
}

LabeledDataset make_labeled_dataset(const FeatureTable& table, std::span<const LabelCode> codes,
                                    const Encoding& encoding) {
  ModelRows rows = deduplicate_model_rows(
      table, TableStatistics(table, encoding.get_missing_policy(), encoding.get_space().metric), encoding,
      true);
  LabeledDataset out{
      encoding, encode_without_imputation(rows.points, encoding), {}, {}, std::move(rows.row_to_point)};
  rows.points = {};
  attach_labels(table, codes, out);
  out.partial_points = impute_missing(out.points, encoding);
  return out;
}

ModelRows deduplicate_model_rows(const FeatureTable& table, const TableStatistics& statistics,
                                 const Encoding& encoding, bool map_rows) {
  Buffer<uint32_t> features(encoding.get_features().size());
  std::iota(features.begin(), features.end(), 0);
  if (!validate_columns(encoding, table) || statistics.fitted_count == 0)
    return {{Matrix(0, features.size()), {}}, Buffer<uint32_t>(map_rows ? table.row_count() : 0, kNoPoint)};
  UniqueRows rows = deduplicate_rows(table, statistics, features, map_rows);
  return {std::move(rows.points.get_dense()), std::move(rows.row_to_point)};
}

Points encode_without_imputation(const Points& rows, const Encoding& encoding) {
  Points points(encoding.get_space());
  points.coords.resize_rows(rows.size());
  points.weights = rows.weights;
  parallel_for(rows.size(), encoding.get_metric_transform().estimate_point_cost(rows.dims()),
               [&](size_t i) { encoding.encode(rows[i], points.coords[i]); });
  return points;
}

Points encode_points(const Points& rows, const Encoding& encoding) {
  Points points = encode_without_imputation(rows, encoding);
  impute_missing(points, encoding);
  return points;
}

}  // namespace pgc
