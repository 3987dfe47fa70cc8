#include "methods/kmeans/wide/distance_rows.h"

#include "runtime/grouped_indices.h"
#include "runtime/parallel.h"

namespace pgc::kmeans {
namespace {

constexpr size_t kBlockRowCount = 16;

// Selects the centers to compare with each block of points in one chunk.
class CenterFilter {
 public:
  CenterFilter(const QuantizedVectors& points, const QuantizedVectors& centers, double max_ratio)
      : points_(points),
        centers_(centers),
        max_ratio_(max_ratio),
        all_centers_(make_index_range(centers.size())),
        center_distances_(QuantizedVectors::pad_column_count(centers.size())),
        is_selected_(centers.size()) {}

  // `labels` is empty, or indexed like `rows`. Equal labels are adjacent.
  std::span<const uint32_t> select_centers(std::span<const uint32_t> rows, std::span<const uint32_t> labels) {
    // Filtering costs one row of distances per cluster, so it stops where it has omitted few centers.
    constexpr size_t kProbeBlockCount = 4;
    if (labels.empty() ||
        (block_count_ >= kProbeBlockCount && 8 * omitted_count_ < block_count_ * centers_.size()))
      return all_centers_;

    std::ranges::fill(is_selected_, false);
    double radius = 0;
    for (size_t r = 0; r < rows.size(); ++r) {
      std::array<float, QuantizedVectors::kColumnBlockSize> distance{};
      points_.compute_squared_distances(rows.subspan(r, 1), centers_, labels.subspan(r, 1), distance.data(),
                                        distance.size());
      radius = std::max(radius, points_.add_max_error(rows[r], std::sqrt(std::max(0.0F, distance[0]))));
      if (r + 1 == rows.size() || labels[r + 1] != labels[r])
        select_within(labels[r], max_ratio_ * std::exchange(radius, 0));
    }
    selected_.clear();
    for (const uint32_t c : all_centers_) {
      if (is_selected_[c]) selected_.push_back(c);
    }
    ++block_count_;
    omitted_count_ += centers_.size() - selected_.size();
    return selected_;
  }

 private:
  void select_within(uint32_t center, double distance) {
    if (std::exchange(cached_center_, center) != center) {
      check_for_interrupts();
      centers_.compute_squared_distances({&center, 1}, centers_, all_centers_, center_distances_.data(),
                                         center_distances_.size());
    }
    const double limit = centers_.add_max_error(center, distance);
    for (size_t c = 0; c < centers_.size(); ++c) is_selected_[c] |= center_distances_[c] <= limit * limit;
  }

  const QuantizedVectors& points_;
  const QuantizedVectors& centers_;
  double max_ratio_;
  Buffer<uint32_t> all_centers_;
  // The squared distances from `cached_center_`.
  Buffer<float> center_distances_;
  uint32_t cached_center_ = UINT32_MAX;
  Buffer<bool> is_selected_;
  Buffer<uint32_t> selected_;
  size_t block_count_ = 0;
  size_t omitted_count_ = 0;
};

}  // namespace

void for_each_distance_row(const QuantizedVectors& points, std::span<const uint32_t> rows,
                           CenterFilterOptions options, const QuantizedVectors& centers,
                           const DistanceRowConsumer& consume_row) {
  constexpr size_t kBlockColumnCount = 1024;
  // With fewer centers, sequential access to the points saves more than filtering does.
  constexpr size_t kMinFilteredCenterCount = 48;
  const std::span<const uint32_t> labels = options.labels;
  const bool uses_filter = !labels.empty() && centers.size() >= kMinFilteredCenterCount;
  const GroupedIndices members(rows.size(), centers.size(),
                               [&](size_t i) { return uses_filter ? labels[i] : 0; });
  const size_t stride = QuantizedVectors::pad_column_count(centers.size());
  const size_t distance_cost = points.estimate_distance_cost();
  const ChunkPartition chunks(rows.size(), centers.size() * distance_cost, ChunkPartition::kMaxChunks,
                              kBlockRowCount);
  run_parallel_tasks(chunks.size(), [&](size_t chunk) {
    CenterFilter filter(points, centers, options.max_ratio);
    const DistanceRowConsumer consume = consume_row;
    Buffer<float> distances(kBlockRowCount * stride);
    InterruptPoller poller;
    for (size_t first = chunks[chunk].begin; first < chunks[chunk].end; first += kBlockRowCount) {
      const auto indices =
          members.get_indices().subspan(first, std::min(kBlockRowCount, chunks[chunk].end - first));
      std::array<uint32_t, kBlockRowCount> block_rows{};
      std::array<uint32_t, kBlockRowCount> block_labels{};
      for (size_t r = 0; r < indices.size(); ++r) {
        block_rows[r] = rows[indices[r]];
        if (uses_filter) block_labels[r] = labels[indices[r]];
      }
      const std::span<const uint32_t> block(block_rows.data(), indices.size());
      const auto columns =
          filter.select_centers(block, {block_labels.data(), uses_filter ? block.size() : 0});
      for (size_t m = 0; m < columns.size(); m += kBlockColumnCount) {
        const auto block_columns = columns.subspan(m, std::min(kBlockColumnCount, columns.size() - m));
        points.compute_squared_distances(block, centers, block_columns, &distances[m], stride);
        poller.add_cost(block.size() * (block_columns.size() + 16) * distance_cost);
      }
      for (size_t r = 0; r < block.size(); ++r)
        consume(indices[r], columns, {&distances[r * stride], columns.size()});
    }
  });
}

}  // namespace pgc::kmeans
