#include "multipass/priority_sample.h"

#include <cmath>

#include "runtime/limits.h"

namespace pgc {

PrioritySample::PrioritySample(ByteReader& reader, size_t feature_count)
    : threshold_(reader.read_value<double>()) {
  const Buffer<double> values = reader.read_array<double>();
  ByteReader::require_valid(values.size() % (feature_count + kExtraValueCount) == 0 && threshold_ >= 0);
  rows_ = Matrix(values.size() / (feature_count + kExtraValueCount), feature_count + kExtraValueCount);
  for_each_index({0, size()}, rows_.column_count(), [&](size_t row) {
    rows_.set_row(row, &values[row * rows_.column_count()]);
    const double* extras = rows_[row] + feature_count;
    ByteReader::require_valid(extras[kWeight] > 0 && extras[kWeight] <= limits::kMaxWeight &&
                              extras[kCount] >= 1 && extras[kCount] <= ReproducibleSums::kMaxTermCount &&
                              extras[kImportance] > 0 && extras[kHash] >= 0 &&
                              extras[kHash] < uint64_t{1} << kHashBits);
  });
}

void PrioritySample::write(ByteWriter& writer) const {
  writer.write_value(threshold_);
  writer.write_array<double>(rows_.get_values());
}

PrioritySample::Entry PrioritySample::get_extra_values(size_t row_index) const {
  const double* extras = rows_[row_index] + get_extra_offset();
  return {nullptr, extras[kWeight], extras[kCount], extras[kImportance],
          static_cast<uint64_t>(extras[kHash])};
}

PrioritySample::Entry PrioritySample::get_entry(size_t row_index) const {
  Entry entry = get_extra_values(row_index);
  if (is_float32()) std::ranges::copy(float32_rows_.get_row(row_index), decoded_row_.begin());
  entry.values = is_float32() ? decoded_row_.data() : rows_[row_index];
  return entry;
}

size_t PrioritySample::find_or_index_row(const Entry& entry) {
  const auto is_equal = [](double a, double b) { return a == b || (!std::isfinite(a) && !std::isfinite(b)); };
  // A different row with the same hash takes the next free code.
  for (uint64_t code = entry.hash;; ++code) {
    const size_t indexed_count = row_index_.size();
    const size_t row = row_index_.add(static_cast<double>(code));
    if (row == indexed_count) return row;
    const auto has_equal_values = [&](const auto& rows) {
      return std::equal(entry.values, entry.values + get_feature_count(), rows[row], is_equal);
    };
    if (entry.weight == get_extra_values(row).weight &&
        (is_float32() ? has_equal_values(float32_rows_) : has_equal_values(rows_)))
      return row;
  }
}

void PrioritySample::add(const Entry& entry) {
  for_each_index({row_index_.size(), size()}, 128 + decoded_row_.size(),
                 [&](size_t row) { ByteReader::require_valid(find_or_index_row(get_entry(row)) == row); });
  const size_t row = find_or_index_row(entry);
  if (row < size()) {
    rows_[row][get_extra_offset() + kCount] += entry.count;
    return;
  }
  std::transform(entry.values, entry.values + float32_rows_.column_count(), float32_rows_.add_row(),
                 [](double value) { return static_cast<float>(value); });
  double* extras = std::copy_n(entry.values, get_extra_offset(), rows_.add_row());
  extras[kWeight] = entry.weight;
  extras[kCount] = entry.count;
  extras[kImportance] = entry.importance;
  extras[kHash] = static_cast<double>(entry.hash);
}

void PrioritySample::merge(const PrioritySample& other) {
  threshold_ = std::min(threshold_, other.threshold_);
  for_each_index({0, other.size()}, 128 + rows_.column_count(),
                 [&](size_t row) { add(other.get_entry(row)); });
}

void PrioritySample::shrink(size_t capacity, const std::function<bool(const Entry&)>& is_required) {
  row_index_ = {};
  if (size() > capacity) {
    Buffer<double> keys(size());
    for_each_index({0, size()}, 16, [&](size_t row) { keys[row] = compute_key(get_extra_values(row)); });
    std::nth_element(keys.begin(), keys.begin() + capacity, keys.end());
    threshold_ = std::min(threshold_, keys[capacity]);
  }
  size_t kept_count = 0;
  for_each_index({0, size()}, 32 + 8 * get_feature_count(), [&](size_t row) {
    const Entry entry = get_entry(row);
    if (!is_drawn(entry) && !is_required(entry)) return;
    if (is_float32()) float32_rows_.set_row(kept_count, float32_rows_[row]);
    rows_.set_row(kept_count++, rows_[row]);
  });
  rows_.resize_rows(kept_count);
  float32_rows_.resize_rows(kept_count);
}

void PrioritySample::reserve_float32_rows(size_t row_count) {
  float32_rows_.resize_rows(row_count);
  float32_rows_.resize_rows(0);
}

void PrioritySample::truncate(size_t row_count) {
  row_index_ = {};
  rows_.resize_rows(row_count);
  rows_.shrink_to_fit();
  float32_rows_.resize_rows(row_count);
  float32_rows_.shrink_to_fit();
}

}  // namespace pgc
