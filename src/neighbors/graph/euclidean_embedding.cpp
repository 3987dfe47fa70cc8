#include "neighbors/graph/euclidean_embedding.h"

#include <cmath>

#include "distance/one_hot.h"
#include "runtime/parallel.h"
#include "runtime/random.h"

namespace pgc::ivf {
namespace {

// A category with more levels is a vector of this many random signs rather than one-hot.
constexpr size_t kMaxCategoryDims = 16;
// Relative to a typical point. Sums of squares of such coordinates fit a float.
constexpr double kMaxCoordinate = 0x1p50;

// Reorders `values`. 0 if it is empty.
double select_median(Buffer<double>& values) {
  if (values.empty()) return 0;
  std::nth_element(values.begin(), values.begin() + values.size() / 2, values.end());
  return values[values.size() / 2];
}

}  // namespace

EuclideanEmbedding::EuclideanEmbedding(const PointSource& points, const MetricSpace& space)
    : space_(space), origin_(space.numeric_dims) {
  Buffer<const double*> sample(std::min<size_t>(points.count, 31));
  Matrix buffer(sample.size(), space.dims());
  for (size_t i = 0; i < sample.size(); ++i) sample[i] = points.read_point(i, buffer[i]);
  Buffer<double> values;
  for_each_index({0, origin_.size()}, 32 * sample.size(), [&](size_t j) {
    values.clear();
    for (const double* point : sample) {
      if (!std::isnan(point[j])) values.push_back(point[j]);
    }
    origin_[j] = select_median(values);
  });
  values.clear();
  for (const double* point : sample) {
    double max_offset = 0;
    for (const Category& category : space.categories)
      max_offset = std::max(max_offset, category.mismatch_distance);
    for (size_t j = 0; j < origin_.size(); ++j)
      max_offset = std::fmax(max_offset, std::abs(point[j] - origin_[j]));
    if (max_offset > 0) values.push_back(max_offset);
  }
  if (!values.empty())
    scale_factor_ = std::ldexp(1.0, std::clamp(-std::ilogb(select_median(values)), -500, 500));
}

size_t EuclideanEmbedding::get_dims(const MetricSpace& space) {
  size_t dims = space.numeric_dims;
  for (const Category& category : space.categories)
    dims += std::min<size_t>(category.level_count, kMaxCategoryDims);
  return std::max<size_t>(dims, 1);
}

QuantizedVectors EuclideanEmbedding::embed_points(const PointSource& points) const {
  const size_t dims = get_dims(space_);
  QuantizedVectors vectors(points.count, dims);
  parallel_for_blocks(points.count, 64 + 4 * dims, [&](IndexRange block) {
    Buffer<float> vector(QuantizedVectors::get_padded_dims(dims), 0.0F);
    Buffer<double> buffer(space_.dims());
    for (size_t i = block.begin; i < block.end; ++i) {
      embed_point(points.read_point(i, buffer.data()), vector.data());
      vectors.set_row(i, vector.data());
    }
  });
  return vectors;
}

bool EuclideanEmbedding::is_accurate(const QuantizedVectors& vectors, size_t row, float squared_distance) {
  // The errors of quantization and of float cancellation grow with the norm. The constant covers underflow.
  const float squared_norm = vectors.get_squared_norm(row);
  return squared_distance > 0x1p-15F * squared_norm + 0x1p-60F &&
         squared_norm < kMaxCoordinate * kMaxCoordinate / 2;
}

// A missing value maps to the origin.
void EuclideanEmbedding::embed_point(const double* point, float* __restrict out) const {
  const double* origin = origin_.data();
  for (size_t j = 0, dims = origin_.size(); j < dims; ++j) {
    const auto offset = static_cast<float>((point[j] - origin[j]) * scale_factor_);
    constexpr auto kLimit = static_cast<float>(kMaxCoordinate);
    const float clamped = std::min(std::max(offset, -kLimit), kLimit);
    out[j] = std::isnan(offset) ? 0 : clamped;
  }
  point += origin_.size();
  out += origin_.size();
  for (const Category& category : space_.categories) {
    const double level = *point++;
    const auto value =
        static_cast<float>(std::min(get_one_hot_value(category) * scale_factor_, kMaxCoordinate));
    const size_t dims = std::min<size_t>(category.level_count, kMaxCategoryDims);
    std::fill_n(out, dims, 0.0F);
    if (level >= 0 && level < category.level_count) {
      const auto index = static_cast<size_t>(level);
      if (category.level_count <= kMaxCategoryDims) {
        out[index] = value;
      } else {
        for (size_t j = 0; j < dims; ++j)
          out[j] = (hash_term(index, 0) >> j & 1) != 0 ? value / 4 : -value / 4;
      }
    }
    out += dims;
  }
}

}  // namespace pgc::ivf
