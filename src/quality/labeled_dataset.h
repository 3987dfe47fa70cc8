// Converts a table and an arbitrary labeling of its rows to points that each have exactly one label.
#pragma once

#include <optional>

#include "preprocessing/dataset.h"
#include "quality/cluster_members.h"

namespace pgc {

// A row's label as an integer: equal labels have equal codes. Clusters are indexed in ascending order of
// code, so the result is independent of row order.
using LabelCode = uint64_t;
inline constexpr LabelCode kNoLabel = 0x8000'0000'0000'0000;

struct LabeledDataset {
  const Points& get_distance_points() const { return partial_points ? *partial_points : points; }

  // Empty if no row is usable.
  std::optional<Encoding> encoding;
  Points points;
  // Per point: an index into `codes`, or -1.
  Buffer<int32_t> labels;
  Buffer<LabelCode> codes;
  // kNoPoint for a row that lacks features or weight.
  Buffer<uint32_t> point_of_row;
  // `points` before imputation, if the metric compares the features that both rows have.
  std::optional<Points> partial_points = std::nullopt;
};

// Fits the preprocessing to all usable rows, as fitting a model does.
LabeledDataset make_labeled_dataset(const FeatureTable& table, std::span<const LabelCode> codes,
                                    const PreprocessingOptions& options);
// Uses a model's `encoding`, which `table` must match.
LabeledDataset make_labeled_dataset(const FeatureTable& table, std::span<const LabelCode> codes,
                                    const Encoding& encoding);

// UniqueRows of a table that was read for a model, which stores doubles.
struct ModelRows {
  Points points;
  Buffer<uint32_t> row_to_point;
};

// All features of the usable rows of a table that matches a model, in the data's units.
ModelRows deduplicate_model_rows(const FeatureTable& table, const TableStatistics& statistics,
                                 const Encoding& encoding, bool map_rows);
Points encode_without_imputation(const Points& rows, const Encoding& encoding);
// Also imputes missing values.
Points encode_points(const Points& rows, const Encoding& encoding);

}  // namespace pgc
