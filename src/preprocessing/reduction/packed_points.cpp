#include "preprocessing/reduction/packed_points.h"

#include <bit>
#include <cstring>

#include "distance/stored_points.h"
#include "runtime/error.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/typed_array.h"

namespace pgc {

static_assert(limits::kMaxCategories < size_t{1} << 21, "a level must survive the rounding");

PackedPoints::PackedPoints(const Matrix& coords, const MetricSpace& space)
    : space_(space), word_count_(get_word_count(space.dims())), words_(coords.row_count() * word_count_) {
  parallel_for(size(), 8 + 2 * word_count_,
               [&](size_t i) { write_words(coords[i], &words_[i * word_count_]); });
}

PackedPoints::PackedPoints(JsonView saved, const MetricSpace& space)
    : space_(space),
      word_count_(get_word_count(space.dims())),
      words_(decode_typed_array<int32_t>(saved["coordinates"],
                                         saved["count"].get_integer(1, limits::kMaxRows) * word_count_)) {
  parallel_for_blocks(size(), 16 + 4 * word_count_, [&](IndexRange block) {
    Buffer<double> point(space.dims());
    for (size_t i = block.begin; i < block.end; ++i) {
      read_point(i, point.data());
      if (!has_valid_magnitudes(point.data(), space) || !has_valid_levels(point.data(), space))
        saved["coordinates"].throw_invalid("valid points");
    }
  });
}

Json PackedPoints::save() const {
  return std::move(Json::make_object().set("count", size()).set("coordinates", encode_typed_array(words_)));
}

// Adding 0 converts -0.
void PackedPoints::write_words(const double* point, int32_t* words) const {
  const size_t dims = space_.dims();
  if (word_count_ == dims) {
    for (size_t j = 0; j < dims; ++j)
      words[j] = static_cast<int32_t>((std::bit_cast<uint64_t>(point[j] + 0.0) + (1U << 31)) >> 32);
    return;
  }
  for (size_t j = 0; j < dims; ++j) {
    const double value = point[j] + 0.0;
    std::memcpy(&words[2 * j], &value, sizeof value);
  }
}

void PackedPoints::read_point(size_t index, double* point) const {
  const int32_t* words = &words_[index * word_count_];
  if (word_count_ != space_.dims()) {
    std::memcpy(point, words, word_count_ * sizeof(int32_t));
    return;
  }
  for (size_t j = 0; j < word_count_; ++j)
    point[j] = std::bit_cast<double>(static_cast<uint64_t>(words[j]) << 32);
}

std::string_view PackedPoints::pack_point(const double* point, Buffer<int32_t>& scratch) const {
  scratch.resize(word_count_);
  write_words(point, scratch.data());
  return to_bytes(scratch);
}

Matrix PackedPoints::unpack_points() const {
  Matrix coords(size(), space_.dims());
  parallel_for(size(), 8 + 4 * word_count_, [&](size_t i) { read_point(i, coords[i]); });
  return coords;
}

}  // namespace pgc
