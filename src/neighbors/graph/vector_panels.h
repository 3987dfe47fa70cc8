// A transposed copy of QuantizedVectors, in panels of kPanelSize vectors. Distances to a panel need no
// horizontal sums, so they are fast in 20 dimensions as well as in 1,000.
#pragma once

#include <functional>

#include "neighbors/graph/distance_codes.h"
#include "neighbors/quantized_vectors.h"

namespace pgc::ivf {

// Receives a query and its padded codes, which it may overwrite.
using CodeVisitor = std::function<void(uint32_t query, std::span<DistanceCode> codes)>;
// Stores a row of round_up_to_panels(column count) codes for each query.
using CodeKernel = std::function<void(std::span<const uint32_t> queries, DistanceCode* out)>;

// Runs `kernel` on tiles of `queries`, with interrupt checks, and visits the rows in order.
void for_each_code_row(std::span<const uint32_t> queries, size_t column_count, size_t distance_cost,
                       const CodeKernel& kernel, const CodeVisitor& visit);

class VectorPanels {
 public:
  VectorPanels() = default;
  // Column i is vectors[rows[i]].
  VectorPanels(const QuantizedVectors& vectors, std::span<const uint32_t> rows);
  explicit VectorPanels(const QuantizedVectors& vectors);

  // Visits the codes from each of the rows `queries` of `vectors` to `columns`, which start at a panel. A
  // code is the bits of the float squared distance, and is the same in both directions.
  void scan_columns(const QuantizedVectors& vectors, std::span<const uint32_t> queries, IndexRange columns,
                    const CodeVisitor& visit) const;

 private:
  // For each panel and pair of dimensions, that pair of each vector.
  Buffer<int16_t> values_;
  Buffer<float> scales_;
  Buffer<float> squared_norms_;
};

}  // namespace pgc::ivf
