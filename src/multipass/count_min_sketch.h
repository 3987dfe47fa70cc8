// Count-min sketch (Cormode and Muthukrishnan, J. Algorithms 55, 2005) of row frequencies, with kDepth levels
// and a width derived from `sample_capacity`. The counters are sums, so they do not depend on the row order.
#pragma once

#include "multipass/aggregate_state.h"

namespace pgc {

class CountMinSketch {
 public:
  // The distribution of a counter to which no frequent row hashes.
  struct Noise {
    double median = 0;
    double stddev = 0;
  };

  CountMinSketch() = default;
  // Allocates about one counter per sample row.
  explicit CountMinSketch(size_t sample_capacity);
  explicit CountMinSketch(ByteReader& reader);
  void write(ByteWriter& writer) const { writer.write_array<uint64_t>(counters_); }

  bool empty() const { return counters_.empty(); }
  void add(uint64_t hash);
  void merge(const CountMinSketch& other);

  // At least the number of times that `hash` was added. These require a sketch that is not empty.
  double get_upper_bound(uint64_t hash) const;
  double get_max_counter() const { return static_cast<double>(std::ranges::max(counters_)); }
  Noise estimate_noise() const;
  // The sum, over distinct rows, of the square of the row's count.
  double estimate_second_moment() const;
  // A row is a heavy hitter if it accounts for this fraction of all rows. There can be so few that no other
  // row is likely to collide with them in every level.
  double get_heavy_hitter_fraction() const;

 private:
  static constexpr size_t kDepth = 4;

  size_t get_width() const { return counters_.size() / kDepth; }
  size_t get_counter_index(uint64_t hash, size_t level) const {
    return level * get_width() + (hash >> 16 * level & (get_width() - 1));
  }

  // kDepth arrays whose width is a power of two.
  Buffer<uint64_t> counters_;
};

}  // namespace pgc
