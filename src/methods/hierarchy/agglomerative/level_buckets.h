// Assigns the levels of each category to a small number of buckets, which searches use as coordinates. Levels
// in one bucket are indistinguishable, so distances in these coordinates are lower bounds.
#pragma once

#include "distance/points.h"

namespace pgc::hierarchy {

class LevelBuckets {
 public:
  static size_t count_buckets(const MetricSpace& space);
  // False for several categories with hundreds of levels, where the buckets are numerous and prune little.
  static bool is_effective(const MetricSpace& space);

  explicit LevelBuckets(const Points& points);

  size_t bucket_count() const { return bucket_count_; }
  // Levels are numbered consecutively across categories. For `category` equal to the category count, returns
  // the total level count.
  size_t get_level_offset(size_t category) const { return level_offsets_[category]; }
  size_t get_bucket(size_t level) const { return buckets_[level]; }

 private:
  void add_category(const Points& points, size_t category);

  size_t bucket_count_ = 0;
  Buffer<size_t> level_offsets_;
  Buffer<uint32_t> buckets_;
};

}  // namespace pgc::hierarchy
