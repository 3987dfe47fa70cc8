// Fits an Encoding to a table and applies it, which yields the points that a method clusters.
#pragma once

#include "distance/input.h"
#include "preprocessing/deduplication.h"
#include "preprocessing/encoding.h"
#include "preprocessing/moments.h"

namespace pgc {

struct ReducedDataset;
struct SeedPoints;

struct Dataset {
  Encoding encoding;
  // Unique rows, or the items of a distance matrix. Rounding or a MetricTransform can map two rows to equal
  // points.
  Input input;
  Buffer<uint32_t> row_to_point;
  // Indexed by active feature. `ranges` is in input units; `moments` is computed after the transform.
  Buffer<ValueRange> ranges;
  Buffer<Moments> moments;
  // Like `moments`, but before imputation and the transform.
  Buffer<Moments> input_moments = {};
  // Indexed by active feature: Column::significand_bits.
  Buffer<uint8_t> significand_bits = {};
  // The number of fitted rows, including duplicates; 0 if the points are not from a table.
  size_t row_count = 0;
  // If not null, the method is fitted on these points instead: see preprocessing/reduction/reduction.h.
  std::shared_ptr<const ReducedDataset> reduced = nullptr;
  // The points are a UMAP embedding, whose local density is not that of the data.
  bool is_umap_embedding = false;
  // If false, the caller neither saves the fitted state nor predicts with it, so a method whose state would
  // copy the points may return a placeholder state.
  bool requires_predictions = true;
  // Null unless a fitted row has a seed label: see pipeline/partial_labels/seed_points.h.
  std::shared_ptr<const SeedPoints> seeds = nullptr;
};

// Receives the unique fitted rows before they are encoded: in input units, with a column per active feature.
using UniqueRowObserver = std::function<void(InputView)>;

// Requires `statistics.fitted_count` > 0. The points are compact if the table stores floats and the encoding
// only scales and normalizes them.
Dataset preprocess_table(const FeatureTable& table, const TableStatistics& statistics,
                         const PreprocessingOptions& options, bool build_row_map,
                         const UniqueRowObserver& observe = {});
// Also frees the rows of `table`, and may reuse their storage.
Dataset preprocess_table(FeatureTable&& table, const TableStatistics& statistics,
                         const PreprocessingOptions& options, bool build_row_map,
                         const UniqueRowObserver& observe = {});

}  // namespace pgc
