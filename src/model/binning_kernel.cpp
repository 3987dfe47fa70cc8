#include "model/binning_kernel.h"

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/binning_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

void bin_values(const FeatureTable& table, std::span<const uint32_t> rows, BinnedFeatures& binned,
                int64_t* HWY_RESTRICT intervals, double* HWY_RESTRICT deviations) {
  const size_t column_count = binned.features.size();
  const std::span<const double> thresholds = binned.thresholds.get_values();
  const double* first_row = table[0] + binned.features.begin;
  const size_t row_stride = table.feature_count();
  size_t column = 0;
  const auto bin_full_vectors = [&](auto tag) HWY_ATTR {
    const hn::RebindToSigned<decltype(tag)> integer_tag;
    for (; column + hn::Lanes(tag) <= column_count; column += hn::Lanes(tag)) {
      const auto origin = hn::LoadU(tag, &binned.origins[column]);
      auto min_value = hn::LoadU(tag, &binned.min_values[column]);
      auto max_value = hn::LoadU(tag, &binned.max_values[column]);
      size_t output_index = column;
      for (const uint32_t row : rows) {
        const auto value = hn::LoadU(tag, first_row + row * row_stride + column);
        const auto is_present = hn::IsFinite(value);
        min_value = hn::Min(min_value, hn::IfThenElse(is_present, value, min_value));
        max_value = hn::Max(max_value, hn::IfThenElse(is_present, value, max_value));
        auto interval = hn::Set(integer_tag, 1);
        // A true mask is -1.
        for (size_t i = column; i < thresholds.size(); i += column_count) {
          const auto is_above = hn::Gt(value, hn::LoadU(tag, &thresholds[i]));
          interval = hn::Sub(interval, hn::BitCast(integer_tag, hn::VecFromMask(tag, is_above)));
        }
        hn::StoreU(hn::IfThenElseZero(hn::RebindMask(integer_tag, is_present), interval), integer_tag,
                   intervals + output_index);
        hn::StoreU(hn::IfThenElseZero(is_present, hn::Sub(value, origin)), tag, deviations + output_index);
        output_index += column_count;
      }
      hn::StoreU(min_value, tag, &binned.min_values[column]);
      hn::StoreU(max_value, tag, &binned.max_values[column]);
    }
  };
  bin_full_vectors(hn::CappedTag<double, 8>());
  bin_full_vectors(hn::CappedTag<double, 2>());
  bin_full_vectors(hn::CappedTag<double, 1>());
}

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(bin_values);

void bin_values(const FeatureTable& table, std::span<const uint32_t> rows, BinnedFeatures& binned,
                int64_t* intervals, double* deviations) {
  HWY_DYNAMIC_DISPATCH(bin_values)(table, rows, binned, intervals, deviations);
}

}  // namespace pgc
#endif
