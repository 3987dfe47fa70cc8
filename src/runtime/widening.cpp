#include "runtime/widening.h"

#include <cstring>

#include "runtime/parallel.h"

namespace pgc {

Matrix widen_rows(Float32Matrix rows, const RowWidener& widen_row) {
  const size_t row_count = rows.row_count();
  const size_t column_count = rows.column_count();
  const size_t row_bytes = column_count * sizeof(float);
  Matrix widened(rows.extract_values().reinterpret<double>(row_count * column_count), row_count,
                 column_count);
  const auto* bytes = reinterpret_cast<const std::byte*>(widened[0]);
  // The doubles of the upper half of the remaining rows lie beyond all remaining floats.
  for (size_t end = row_count; end > 0 && column_count > 0;) {
    const size_t begin = end == 1 ? 0 : (end + 1) / 2;
    parallel_for_blocks(end - begin, 4 * column_count, [&](IndexRange block) {
      Buffer<float> values(column_count);
      for (size_t i = begin + block.begin; i < begin + block.end; ++i) {
        std::memcpy(values.data(), bytes + i * row_bytes, row_bytes);
        if (widen_row) {
          widen_row(i, values.data(), widened[i]);
        } else {
          std::ranges::copy(values, widened[i]);
        }
      }
    });
    end = begin;
  }
  return widened;
}

}  // namespace pgc
