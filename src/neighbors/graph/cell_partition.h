// Partitions vectors into compact cells of bounded size, by a few iterations of k-means on a sample.
#pragma once

#include "neighbors/graph/vector_panels.h"
#include "runtime/grouped_indices.h"

namespace pgc::ivf {

struct PartitionOptions {
  size_t sample_size_per_cell = 32;
  size_t iteration_count = 3;
  // Otherwise the initial centers are points, of which those near the mean attract all others in many
  // dimensions.
  bool starts_from_random_partition = false;
};

// No cell is empty or larger than a few times `cell_size`. A prefix of `vectors` should be a random sample.
GroupedIndices partition_into_cells(const QuantizedVectors& vectors, size_t cell_size,
                                    const PartitionOptions& options = {});

// The mean of each group.
QuantizedVectors compute_centroids(const QuantizedVectors& vectors, const GroupedIndices& groups);

// Indexed by row of `vectors`, the nearest of the `center_count` columns of `centers`. Sets only `rows`.
void assign_to_centers(const QuantizedVectors& vectors, std::span<const uint32_t> rows,
                       const VectorPanels& centers, size_t center_count, Buffer<uint32_t>& labels);

}  // namespace pgc::ivf
