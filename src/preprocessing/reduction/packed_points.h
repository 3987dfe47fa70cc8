// The coordinates of training points in a model. Those of wide points are rounded to 32 bits: the upper half
// of a double, which has its range and 21 significant bits.
#pragma once

#include <string_view>

#include "distance/points.h"
#include "runtime/json.h"

namespace pgc {

class PackedPoints {
 public:
  PackedPoints(const Matrix& coords, const MetricSpace& space);
  // Throws unless there is a point, and all are valid in `space`.
  PackedPoints(JsonView saved, const MetricSpace& space);
  Json save() const;

  static size_t get_coordinate_bytes(size_t dims) { return get_word_count(dims) / dims * sizeof(int32_t); }
  size_t size() const { return words_.size() / word_count_; }
  const MetricSpace& get_space() const { return space_; }
  // Points that are equal after rounding have equal bytes.
  std::string_view get_bytes(size_t index) const {
    return to_bytes({&words_[index * word_count_], word_count_});
  }
  // Valid while `scratch` is unchanged.
  std::string_view pack_point(const double* point, Buffer<int32_t>& scratch) const;
  Matrix unpack_points() const;

 private:
  static size_t get_word_count(size_t dims) { return dims > 16 ? dims : 2 * dims; }
  static std::string_view to_bytes(std::span<const int32_t> words) {
    return {reinterpret_cast<const char*>(words.data()), words.size_bytes()};
  }
  void write_words(const double* point, int32_t* words) const;
  void read_point(size_t index, double* point) const;

  MetricSpace space_;
  // Per point.
  size_t word_count_;
  Buffer<int32_t> words_;
};

}  // namespace pgc
