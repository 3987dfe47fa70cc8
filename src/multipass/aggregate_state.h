// The partial aggregate of one pass over rows. Its size is bounded, and the states of disjoint row sets can
// be merged, so a pass can be split among parallel workers or shards. The final result depends only on the
// multiset of rows, not on their order or partitioning.
#pragma once

#include <cstring>
#include <memory>
#include <span>

#include "linalg/reproducible_sums.h"
#include "preprocessing/table_statistics.h"
#include "runtime/error.h"

namespace pgc {

// Reads a serialized AggregateState, which may be corrupt. Numbers are in native byte order.
class ByteReader {
 public:
  explicit ByteReader(std::span<const char> bytes) : remaining_bytes_(bytes) {}

  template <class T>
  T read_value() {
    T value;
    std::memcpy(&value, consume_bytes(1, sizeof(T)), sizeof(T));
    return value;
  }
  template <class T>
  Buffer<T> read_array() {
    const auto count = read_value<uint64_t>();
    const char* source = consume_bytes(count, sizeof(T));
    Buffer<T> values(count);
    for_each_block({0, count}, sizeof(T), [&](IndexRange block) {
      std::memcpy(&values[block.begin], source + block.begin * sizeof(T), block.size() * sizeof(T));
    });
    return values;
  }
  ReproducibleSums read_sums();
  static void require_valid(bool is_valid) {
    if (!is_valid)
      throw Error(ErrorCode::data_exception, "aggregate state is corrupt or of an unexpected kind");
  }

 private:
  const char* consume_bytes(size_t count, size_t size) {
    require_valid(count <= remaining_bytes_.size() / size);
    return std::exchange(remaining_bytes_, remaining_bytes_.subspan(count * size)).data();
  }

  std::span<const char> remaining_bytes_;
};

class ByteWriter {
 public:
  template <class T>
  void write_value(const T& value) {
    bytes.append({reinterpret_cast<const char*>(&value), sizeof(T)});
  }
  template <class T>
  void write_array(std::span<const T> values) {
    write_value(uint64_t{values.size()});
    bytes.append({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }
  void write_sums(const ReproducibleSums& sums);

  Buffer<char> bytes;
};

// An order-independent checksum, which detects that two passes read different rows.
struct RowChecksum {
  uint64_t row_count = 0;
  uint64_t checksum = 0;

  // Returns the row's hash.
  uint64_t add_row(const FeatureTable& table, size_t row);
  void merge(const RowChecksum& other);
  bool operator==(const RowChecksum&) const = default;
};

class AggregateState {
 public:
  // The first 8 serialized bytes. They also detect a state from a machine with a different byte order.
  enum class Kind : uint64_t {
    overview = 0x3257'4549'5652'564F,
    step = 0x3250'4554'5343'4750,
    sampling_plan = 0x314E'414C'5043'4750
  };

  virtual ~AggregateState() = default;
  static std::unique_ptr<AggregateState> deserialize(std::span<const char> bytes);

  // Must not be called on a deserialized state.
  virtual void add(const FeatureTable& batch) = 0;
  virtual void merge(std::span<const char> other) = 0;
  virtual Buffer<char> serialize() = 0;
};

}  // namespace pgc
