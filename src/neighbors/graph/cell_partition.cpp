#include "neighbors/graph/cell_partition.h"

#include "runtime/parallel.h"

namespace pgc::ivf {
namespace {

using RowList = std::span<const uint32_t>;

void store_centroid(const QuantizedVectors& vectors, size_t count, const auto& get_row,
                    QuantizedVectors& centroids, size_t index) {
  Buffer<float> mean(QuantizedVectors::get_padded_dims(vectors.dims()), 0.0F);
  for_each_index({0, count}, 32 + vectors.dims(), [&](size_t i) {
    vectors.prefetch_row(get_row(std::min(i + 8, count - 1)));
    vectors.blend_into(get_row(i), 1 / static_cast<float>(count), 1, mean.data());
  });
  centroids.set_row(index, mean.data());
}

class CellPartitioner {
 public:
  CellPartitioner(const QuantizedVectors& vectors, size_t cell_size, const PartitionOptions& options)
      : vectors_(vectors), cell_size_(cell_size), options_(options), labels_(vectors.size()) {}

  GroupedIndices build_cells() && {
    split_rows(make_index_range(vectors_.size()), 0);
    return {std::span<const uint32_t>(labels_), cell_count_};
  }

 private:
  // Only vectors that are nearly equal remain together at this depth.
  static constexpr size_t kMaxDepth = 4;

  void split_rows(RowList rows, size_t depth) {
    if (rows.size() <= 3 * cell_size_ || depth == kMaxDepth) {
      const size_t count = rows.size() <= 3 * cell_size_ ? 1 : rows.size() / cell_size_;
      for_each_index({0, rows.size()}, 16, [&](size_t i) { labels_[rows[i]] = cell_count_ + i % count; });
      cell_count_ += count;
      return;
    }
    const GroupedIndices groups = run_kmeans(rows);
    for (size_t group = 0; group < groups.group_count(); ++group) {
      Buffer<uint32_t> members(groups.get_members(group));
      for_each_index({0, members.size()}, 4, [&](size_t i) { members[i] = rows[members[i]]; });
      if (!members.empty()) split_rows(members, depth + 1);
      check_for_interrupts();
    }
  }

  // The groups hold indices into `rows`.
  GroupedIndices run_kmeans(RowList rows) {
    size_t center_count = rows.size() / cell_size_;
    const RowList sample = rows.first(std::min(rows.size(), options_.sample_size_per_cell * center_count));
    VectorPanels centers(vectors_, rows.last(center_count));
    const auto assign_rows = [&](RowList assigned) {
      assign_to_centers(vectors_, assigned, centers, center_count, labels_);
      return GroupedIndices(assigned.size(), center_count, [&](size_t i) { return labels_[assigned[i]]; });
    };
    for (size_t iteration = 0; iteration < options_.iteration_count; ++iteration) {
      const GroupedIndices groups =
          iteration == 0 && options_.starts_from_random_partition
              ? GroupedIndices(sample.size(), center_count, [&](size_t i) { return i % center_count; })
              : assign_rows(sample);
      // In high dimensions the mean of a few points attracts no others, so such groups are dropped.
      Buffer<uint32_t> retained;
      for (size_t group = 0; group < center_count; ++group) {
        if (groups.get_range(group).size() >= std::min<size_t>(3, sample.size() / center_count))
          retained.push_back(group);
      }
      center_count = retained.size();
      QuantizedVectors centroids(center_count, vectors_.dims());
      parallel_for(center_count, options_.sample_size_per_cell * vectors_.dims(), [&](size_t c) {
        const RowList members = groups.get_members(retained[c]);
        store_centroid(vectors_, members.size(), [&](size_t i) { return sample[members[i]]; }, centroids, c);
      });
      centers = VectorPanels(centroids);
    }
    return assign_rows(rows);
  }

  const QuantizedVectors& vectors_;
  size_t cell_size_;
  PartitionOptions options_;
  // The cell of each row that has one. k-means uses the elements of the other rows.
  Buffer<uint32_t> labels_;
  size_t cell_count_ = 0;
};

}  // namespace

GroupedIndices partition_into_cells(const QuantizedVectors& vectors, size_t cell_size,
                                    const PartitionOptions& options) {
  return CellPartitioner(vectors, cell_size, options).build_cells();
}

QuantizedVectors compute_centroids(const QuantizedVectors& vectors, const GroupedIndices& groups) {
  QuantizedVectors centroids(groups.group_count(), vectors.dims());
  parallel_for(
      groups.group_count(), vectors.size() / groups.group_count() * vectors.dims(), [&](size_t group) {
        const RowList members = groups.get_members(group);
        store_centroid(vectors, members.size(), [&](size_t i) { return members[i]; }, centroids, group);
      });
  return centroids;
}

void assign_to_centers(const QuantizedVectors& vectors, RowList rows, const VectorPanels& centers,
                       size_t center_count, Buffer<uint32_t>& labels) {
  const ChunkPartition chunks(rows.size(), center_count * vectors.estimate_distance_cost());
  run_parallel_tasks(chunks.size(), [&](size_t s) {
    centers.scan_columns(
        vectors, rows.subspan(chunks[s].begin, chunks[s].size()), {0, center_count},
        [&](uint32_t row, std::span<DistanceCode> codes) { labels[row] = find_min_code(codes); });
  });
}

}  // namespace pgc::ivf
