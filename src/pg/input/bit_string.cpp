#include "pg/input/bit_string.h"

#include <cstring>

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <utils/varbit.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

// For each value of a byte, its bits from the most significant one.
template <class T>
constexpr auto kByteBits = [] {
  std::array<std::array<T, 8>, 256> table{};
  for (size_t byte = 0; byte < table.size(); ++byte) {
    for (size_t i = 0; i < 8; ++i) table[byte][i] = static_cast<T>(byte >> (7 - i) & 1);
  }
  return table;
}();

}  // namespace

void set_bit_format(Column& column) {
  column.format = ColumnFormat::bits;
  // A long bit string is then stored as floats.
  column.significand_bits = kFloat4SignificandBits;
}

void read_bit_string(Datum value, size_t column, FeatureTable& table) {
  VarBit* bit_string = DatumGetVarBitP(value);
  const size_t bit_count = VARBITLEN(bit_string);
  const uint8_t* bytes = VARBITS(bit_string);
  table.write_cells(column, bit_count, [&]<class T>(T* out) {
    for (size_t i = 0; i < bit_count / 8; ++i)
      std::memcpy(out + 8 * i, kByteBits<T>[bytes[i]].data(), 8 * sizeof(T));
    for (size_t i = bit_count / 8 * 8; i < bit_count; ++i) out[i] = kByteBits<T>[bytes[i / 8]][i % 8];
  });
}

}  // namespace pgc::pg
