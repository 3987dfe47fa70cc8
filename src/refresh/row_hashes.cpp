#include "refresh/row_hashes.h"

#include "runtime/parallel.h"
#include "runtime/random.h"
#include "runtime/row_hash.h"
#include "runtime/sort.h"
#include "table/partial_labels.h"

namespace pgc {

RowHashes::RowHashes(const FeatureTable& table, const MethodSpec& method_spec) : hashes_(table.row_count()) {
  const Buffer<char> options = method_spec.get_canonical_options().serialize();
  header_hash_ = hash_bytes({options.data(), options.size()});
  for (const Column& column : table.get_columns()) {
    header_hash_ +=
        hash_term(hash_bytes(column.name) + column.feature_count +
                      hash_term(static_cast<uint64_t>(column.unit), static_cast<size_t>(column.kind)),
                  column.first_feature_index);
    // Renaming an enum label does not change the ranks in the rows.
    const CategoryLevels* levels = column.rules.ordinal_levels.get();
    for_each_index({0, levels != nullptr ? levels->size() : 0}, 8, [&](size_t level) {
      header_hash_ += hash_term(std::bit_cast<uint64_t>(levels->get_code(level)), level);
    });
  }
  parallel_for(
      table.row_count(), 8 + 4 * table.feature_count(), [&, value_count = table.feature_count()](size_t row) {
        hashes_[row] = hash_row<ValueEquality::bitwise>({table[row], value_count}, table.get_weight(row));
      });
  if (const PartialLabels* labels = table.get_partial_labels().get()) {
    parallel_for(table.row_count(), 32, [&](size_t row) { hashes_[row] += labels->hash_row(row); });
  }
}

uint64_t RowHashes::sum_labeled_hashes(std::span<const int32_t> clusters) const {
  std::atomic<uint64_t> total{0};
  parallel_for_blocks(hashes_.size(), 4, [&](IndexRange block) {
    uint64_t sum = 0;
    for (size_t row = block.begin; row < block.end; ++row) sum += hash_term(hashes_[row], clusters[row]);
    total += sum;
  });
  return total;
}

Buffer<uint32_t> RowHashes::sample_rows(double fraction, uint64_t seed) const {
  Buffer<uint64_t> order(hashes_.size());
  parallel_for(order.size(), 1,
               [&](size_t row) { order[row] = pack_sort_key(get_sort_value(hashes_[row]), row); });
  sort_keys(order);
  const auto is_tied_with_previous = [&](size_t i) {
    return get_sort_value(order[i]) == get_sort_value(order[i - 1]);
  };
  Buffer<uint32_t> row_indices;
  double pending_draws = SplitMix64(seed).next_uniform();
  uint32_t representative_row = 0;
  for_each_index({0, order.size()}, 4, [&](size_t i) {
    // A sort key holds only 32 bits of the hash. The row with the minimum full hash represents all tied
    // rows.
    if (i == 0 || !is_tied_with_previous(i) ||
        hashes_[get_sort_index(order[i])] < hashes_[representative_row])
      representative_row = get_sort_index(order[i]);
    pending_draws += std::min(1.0, fraction);
    if (i + 1 < order.size() && is_tied_with_previous(i + 1)) return;
    for (; pending_draws >= 1; --pending_draws) row_indices.push_back(representative_row);
  });
  return row_indices;
}

}  // namespace pgc
