#include "methods/hierarchy/agglomerative/level_buckets.h"

#include <cmath>

#include "neighbors/center_index.h"
#include "runtime/sort.h"

namespace pgc::hierarchy {
namespace {

// More buckets distinguish more levels, but increase the cost of every search.
size_t count_category_buckets(const MetricSpace& space, size_t category) {
  constexpr size_t kMinBucketCount = 4;
  const size_t level_count = space.categories[category].level_count;
  const size_t max_bucket_count = std::min<size_t>(32, 256 / space.categories.size());
  return std::min(
      level_count,
      std::max(kMinBucketCount, std::min(max_bucket_count, static_cast<size_t>(std::sqrt(level_count)))));
}

}  // namespace

size_t LevelBuckets::count_buckets(const MetricSpace& space) {
  size_t total = 0;
  for (size_t c = 0; c < space.categories.size(); ++c) total += count_category_buckets(space, c);
  return total;
}

bool LevelBuckets::is_effective(const MetricSpace& space) {
  return get_one_hot_dims(space) - space.numeric_dims <= 256 || count_buckets(space) <= 80;
}

LevelBuckets::LevelBuckets(const Points& points) : level_offsets_(1, 0) {
  for (size_t c = 0; c < points.space.categories.size(); ++c) {
    check_for_interrupts();
    add_category(points, c);
    level_offsets_.push_back(buckets_.size());
  }
}

// Assigns the levels, in descending order of frequency, to the bucket with the fewest points. This keeps the
// number of point pairs with different levels in one bucket low.
void LevelBuckets::add_category(const Points& points, size_t category) {
  Buffer<double> level_counts(points.space.categories[category].level_count, 0.0);
  for_each_index({0, points.size()}, 32, [&](size_t i) {
    ++level_counts[static_cast<size_t>(points[i][points.space.numeric_dims + category])];
  });
  const Buffer<uint32_t> order = argsort(level_counts.data(), level_counts.size());
  uint32_t* buckets = buckets_.append_uninitialized(level_counts.size());
  Buffer<double> bucket_sizes(count_category_buckets(points.space, category), 0.0);
  for_each_index({0, order.size()}, 64, [&](size_t rank) {
    const uint32_t level = order[order.size() - 1 - rank];
    double* smallest = std::ranges::min_element(bucket_sizes);
    *smallest += level_counts[level];
    buckets[level] = bucket_count_ + (smallest - bucket_sizes.data());
  });
  bucket_count_ += bucket_sizes.size();
}

}  // namespace pgc::hierarchy
