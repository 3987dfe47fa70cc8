#include "multipass/count_min_sketch.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace pgc {
namespace {

constexpr size_t kMinWidth = 256;
// Each level takes 16 bits of the hash.
constexpr size_t kMaxWidth = 65'536;

}  // namespace

CountMinSketch::CountMinSketch(size_t sample_capacity)
    : counters_(kDepth * std::clamp(std::bit_floor(sample_capacity / kDepth), kMinWidth, kMaxWidth), 0) {}

CountMinSketch::CountMinSketch(ByteReader& reader) : counters_(reader.read_array<uint64_t>()) {
  ByteReader::require_valid(empty() || (std::has_single_bit(counters_.size()) && get_width() >= kMinWidth &&
                                        get_width() <= kMaxWidth));
}

void CountMinSketch::add(uint64_t hash) {
  for (size_t level = 0; level < kDepth; ++level) ++counters_[get_counter_index(hash, level)];
}

void CountMinSketch::merge(const CountMinSketch& other) {
  ByteReader::require_valid(empty() == other.empty());
  // The wider sketch is folded to the width of the narrower.
  const size_t width = std::min(get_width(), other.get_width());
  Buffer<uint64_t> merged(kDepth * width, 0);
  for (const CountMinSketch* sketch : {&std::as_const(*this), &other}) {
    for_each_index({0, sketch->counters_.size()}, 32, [&](size_t i) {
      merged[i / sketch->get_width() * width + (i & (width - 1))] += sketch->counters_[i];
    });
  }
  counters_ = std::move(merged);
}

double CountMinSketch::get_upper_bound(uint64_t hash) const {
  uint64_t bound = UINT64_MAX;
  for (size_t level = 0; level < kDepth; ++level)
    bound = std::min(bound, counters_[get_counter_index(hash, level)]);
  return static_cast<double>(bound);
}

CountMinSketch::Noise CountMinSketch::estimate_noise() const {
  Buffer<uint64_t> counters(std::span(counters_.data(), get_width()));
  const auto find_quantile = [&](size_t percent) {
    uint64_t* nth = counters.begin() + counters.size() * percent / 100;
    std::nth_element(counters.begin(), nth, counters.end());
    return static_cast<double>(*nth);
  };
  // Frequent rows only increase counters, so the lower half estimates the noise. The 16th percentile is one
  // standard deviation below the median.
  const double median = find_quantile(50);
  return {median, std::max(1.0, median - find_quantile(16))};
}

double CountMinSketch::estimate_second_moment() const {
  const double mean =
      std::accumulate(counters_.begin(), counters_.end(), 0.0) / static_cast<double>(counters_.size());
  double sum_of_squares = 0;
  for (const uint64_t counter : counters_) sum_of_squares += std::pow(static_cast<double>(counter) - mean, 2);
  return sum_of_squares / kDepth;
}

double CountMinSketch::get_heavy_hitter_fraction() const {
  return std::max(1.0 / 64, 128 / static_cast<double>(get_width()));
}

}  // namespace pgc
