#include "distance/compact_points.h"

#include "distance/float_source.h"
#include "runtime/simd.h"
#include "runtime/widening.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "distance/compact_points.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace {

// The compiler vectorizes these loops for each target.
void decode_row(const CompactPoints& points, size_t index, const float* HWY_RESTRICT row,
                double* HWY_RESTRICT out) {
  const size_t dims = points.values.column_count();
  const auto store_normalized = [&](const auto& get_scaled) HWY_ATTR {
    if (points.normalizations.empty()) {
      for (size_t j = 0; j < dims; ++j) out[j] = get_scaled(j);
      return;
    }
    const auto [max_magnitude, inverse_norm] = points.normalizations[index];
    for (size_t j = 0; j < dims; ++j) out[j] = get_scaled(j) / max_magnitude * inverse_norm;
  };
  if (points.factors.empty()) return store_normalized([&](size_t j) HWY_ATTR { return double{row[j]}; });
  const double* HWY_RESTRICT offsets = points.offsets.data();
  const double* HWY_RESTRICT factors = points.factors.data();
  store_normalized([&](size_t j) HWY_ATTR { return (row[j] - offsets[j]) * factors[j]; });
}

}  // namespace
}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(decode_row);

void CompactPoints::decode_values(size_t index, const float* row, double* out) const {
  HWY_DYNAMIC_DISPATCH(decode_row)(*this, index, row, out);
}

void CompactPoints::decode_point(size_t index, double* out) const {
  if (superset != nullptr) return superset->decode_point(superset_indices[index], out);
  decode_values(index, values[index], out);
}

CompactPoints CompactPoints::select_subset(Buffer<uint32_t> indices) const {
  Buffer<double> subset_weights(indices.size());
  for_each_index({0, indices.size()}, 4, [&](size_t i) { subset_weights[i] = weights[indices[i]]; });
  return {.values = {0, values.column_count()},
          .weights = std::move(subset_weights),
          .space = space,
          .superset = this,
          .superset_indices = std::move(indices)};
}

Points CompactPoints::widen() && {
  Points points(space);
  points.coords = widen_rows({values.extract_values(), weights.size(), values.column_count()},
                             [&](size_t i, const float* row, double* out) { decode_values(i, row, out); });
  points.weights = std::move(weights);
  if (!factors.empty() || !normalizations.empty()) {
    points.float_source = std::make_shared<const FloatSource>(std::move(offsets), std::move(factors),
                                                              std::move(normalizations));
  }
  return points;
}

}  // namespace pgc
#endif
