#include "multipass/aggregate_state.h"

#include "multipass/sample_aggregate.h"
#include "multipass/step_aggregate.h"
#include "runtime/row_hash.h"

namespace pgc {

ReproducibleSums ByteReader::read_sums() {
  ReproducibleSums::State state;
  state.scales = read_array<double>();
  for (Buffer<uint64_t>& bin : state.bins) bin = read_array<uint64_t>();
  require_valid(state.is_valid());
  return ReproducibleSums(std::move(state));
}

void ByteWriter::write_sums(const ReproducibleSums& sums) {
  const ReproducibleSums::State& state = sums.get_state();
  bytes.reserve(bytes.size() + (1 + state.bins.size()) * (1 + sums.size()) * sizeof(uint64_t));
  write_array<double>(state.scales);
  for (const Buffer<uint64_t>& bin : state.bins) write_array<uint64_t>(bin);
}

uint64_t RowChecksum::add_row(const FeatureTable& table, size_t row) {
  const uint64_t hash =
      hash_row<ValueEquality::numeric>({table[row], table.feature_count()}, table.get_weight(row));
  merge({1, hash});
  return hash;
}

void RowChecksum::merge(const RowChecksum& other) {
  if (other.row_count > ReproducibleSums::kMaxTermCount - row_count) {
    throw Error(ErrorCode::limit_exceeded,
                concat("cannot aggregate more than ", ReproducibleSums::kMaxTermCount, " rows"),
                "Fit on a sample, and label the remaining rows with cluster.predict.");
  }
  row_count += other.row_count;
  checksum += other.checksum;
}

std::unique_ptr<AggregateState> AggregateState::deserialize(std::span<const char> bytes) {
  if (ByteReader(bytes).read_value<Kind>() == Kind::overview) return std::make_unique<SampleAggregate>(bytes);
  return std::make_unique<StepAggregate>(bytes);
}

}  // namespace pgc
