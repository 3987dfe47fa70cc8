#include "methods/hierarchy/agglomerative/level_frequencies.h"

#include <cmath>

#include "neighbors/center_index.h"
#include "runtime/parallel.h"

namespace pgc::hierarchy {
namespace {

// The active clusters never have more entries than their points had. Another 50% is capacity for new lists.
size_t get_max_entry_count(const Points& points) {
  return points.size() * points.space.categories.size() * 3 / 2;
}

}  // namespace

size_t LevelFrequencies::estimate_bytes(const Points& points) {
  if (points.space.categories.empty()) return 0;
  return 2 * (get_max_entry_count(points) * sizeof(LevelFrequency) + points.size() * sizeof(FrequencyList));
}

LevelFrequencies::LevelFrequencies(const Points& points)
    : buckets_(points), category_count_(points.space.categories.size()), lists_(points.size()) {
  const MetricSpace& space = points.space;
  frequencies_.reserve(get_max_entry_count(points));
  frequencies_.resize(points.size() * category_count_);
  parallel_for(points.size(), 16 + 16 * category_count_, [&](size_t i) {
    for (size_t c = 0; c < category_count_; ++c) {
      frequencies_[i * category_count_ + c] = {
          buckets_.get_level_offset(c) + static_cast<size_t>(points[i][space.numeric_dims + c]),
          get_one_hot_value(space.categories[c])};
    }
    lists_[i] = make_list({i * category_count_, (i + 1) * category_count_});
  });
}

LevelFrequencies::FrequencyList LevelFrequencies::make_list(IndexRange range) const {
  double squared_norm = 0;
  for (size_t i = range.begin; i < range.end; ++i)
    squared_norm += frequencies_[i].value * frequencies_[i].value;
  return {range, squared_norm};
}

template <class Body>
void LevelFrequencies::for_each_level(size_t a, size_t b, const Body& body) const {
  const std::span<const LevelFrequency> left = get_frequencies(a);
  const std::span<const LevelFrequency> right = get_frequencies(b);
  size_t l = 0;
  size_t r = 0;
  while (l < left.size() || r < right.size()) {
    const size_t left_level = l < left.size() ? left[l].level : SIZE_MAX;
    const size_t right_level = r < right.size() ? right[r].level : SIZE_MAX;
    const size_t level = std::min(left_level, right_level);
    body(level, left_level == level ? left[l++].value : 0, right_level == level ? right[r++].value : 0);
  }
  // The cost estimates of the callers assume short lists.
  if (l + r > 512) check_for_interrupts();
}

double LevelFrequencies::compute_squared_distance(size_t a, size_t b) const {
  if (lists_[a].size() > lists_[b].size()) std::swap(a, b);
  double sum = 0;
  if (lists_[b].size() < 8 * lists_[a].size()) {
    for_each_level(a, b, [&](size_t, double left, double right) { sum += (left - right) * (left - right); });
    return sum;
  }
  // Binary search in the long list. Levels that occur only there contribute the remainder of its squared
  // norm.
  const std::span<const LevelFrequency> long_list = get_frequencies(b);
  double unmatched_squared_norm = lists_[b].squared_norm;
  for (const LevelFrequency& entry : get_frequencies(a)) {
    const auto found = std::ranges::lower_bound(long_list, entry.level, {}, &LevelFrequency::level);
    const double other = found != long_list.end() && found->level == entry.level ? found->value : 0;
    sum += (entry.value - other) * (entry.value - other);
    unmatched_squared_norm -= other * other;
  }
  return sum + std::max(0.0, unmatched_squared_norm);
}

// Each coordinate is the norm of the frequencies in its bucket. The lower bound follows from the reverse
// triangle inequality.
void LevelFrequencies::compute_sketch(size_t cluster, double* out, size_t stride) const {
  for (size_t j = 0; j < sketch_dims(); ++j) out[j * stride] = 0;
  for (const LevelFrequency& entry : get_frequencies(cluster))
    out[buckets_.get_bucket(entry.level) * stride] += entry.value * entry.value;
  for (size_t j = 0; j < sketch_dims(); ++j) out[j * stride] = std::sqrt(out[j * stride]);
}

void LevelFrequencies::compute_modes(size_t cluster, double* out) const {
  const std::span<const LevelFrequency> frequencies = get_frequencies(cluster);
  size_t end = 0;
  for (size_t c = 0; c < category_count_; ++c) {
    size_t mode_index = end;
    for (; end < frequencies.size() && frequencies[end].level < buckets_.get_level_offset(c + 1); ++end)
      mode_index = frequencies[end].value > frequencies[mode_index].value ? end : mode_index;
    out[c] = static_cast<double>(frequencies[mode_index].level - buckets_.get_level_offset(c));
  }
}

void LevelFrequencies::merge(size_t target, size_t source, double coefficient) {
  const size_t max_size = lists_[target].size() + lists_[source].size();
  if (frequencies_.size() + max_size > frequencies_.capacity()) compact_lists();
  // Prevents reallocation while the two lists are read.
  frequencies_.reserve(frequencies_.size() + max_size);
  const size_t begin = frequencies_.size();
  for_each_level(target, source, [&](size_t level, double target_value, double source_value) {
    frequencies_.push_back({level, target_value + coefficient * (source_value - target_value)});
  });
  lists_[target] = make_list({begin, frequencies_.size()});
  lists_[source] = {};
}

void LevelFrequencies::renumber_clusters(std::span<const uint32_t> old_indices) {
  Buffer<FrequencyList> lists(old_indices.size());
  parallel_for(old_indices.size(), 32, [&](size_t i) { lists[i] = lists_[old_indices[i]]; });
  lists_ = std::move(lists);
  compact_lists();
}

void LevelFrequencies::compact_lists() {
  Buffer<LevelFrequency> frequencies;
  frequencies.reserve(frequencies_.capacity());
  InterruptPoller poller;
  for (size_t cluster = 0; cluster < lists_.size(); ++cluster) {
    const size_t begin = frequencies.size();
    frequencies.append(get_frequencies(cluster));
    lists_[cluster] = {{begin, frequencies.size()}, lists_[cluster].squared_norm};
    poller.add_cost(64 + 16 * lists_[cluster].size());
  }
  frequencies_ = std::move(frequencies);
}

}  // namespace pgc::hierarchy
