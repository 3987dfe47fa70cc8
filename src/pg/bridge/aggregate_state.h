// The state of an aggregate that collects rows. A hash aggregation keeps many groups in memory at once and
// does not account for their allocations, so their rows and results spill to a temporary file once they
// exceed a fraction of the memory budget.
#pragma once

#include <functional>
#include <optional>

#include "pg/bridge/memory_context.h"
#include "runtime/buffer.h"
#include "runtime/error.h"
#include "runtime/memory_budget.h"

extern "C" {
#include <storage/buffile.h>
}

namespace pgc::pg {

// One per call site of a transition function.
class SpillFile {
 public:
  static constexpr int64_t kNoOffset = -1;

  // `method_index` is the index of the cluster.method argument, if there is one.
  SpillFile(FunctionCallInfo fcinfo, int method_index);

  // Call it for each row of a hashed group. True if the row must go to the file.
  bool requires_spill(FunctionCallInfo fcinfo);
  // Whether the groups in the hash table use at most `eighths` / 8 of the memory that was available without
  // them.
  bool is_within_budget_fraction(size_t eighths) const;

  // Appends the call's arguments to the linked list of rows that ends at `last_row_offset`, and returns the
  // offset of the new row.
  int64_t write_row(FunctionCallInfo fcinfo, int64_t last_row_offset);
  // Calls add_row with the arguments after the state, in the order of writing and inside call_postgres.
  void read_rows(int64_t last_row_offset, const std::function<void(const NullableDatum*)>& add_row);

  int64_t write_record(std::span<const char> bytes);
  Buffer<char> read_record(int64_t offset);

 private:
  struct ArgumentType {
    int16 length;
    bool by_value;
  };
  struct RowHeader {
    int64_t previous_row_offset;
    int64_t method_offset;
  };

  void append_argument(Buffer<char>& record, int argument_index, NullableDatum argument) const;
  void seek_to(int64_t offset);

  MemoryContext context_;
  Buffer<ArgumentType> types_;
  int method_index_;
  // These members are reset when the hash table is emptied.
  std::optional<size_t> baseline_bytes_;
  BufFile* file_ = nullptr;
  int64_t file_size_ = 0;
  // A method can be as large as a model, so consecutive rows refer to one copy of it.
  Buffer<char> last_method_;
  int64_t last_method_offset_ = kNoOffset;
};

// The part of a group's state that does not depend on the aggregate.
class GroupStorage {
 public:
  explicit GroupStorage(SpillFile& file) : file_(file) {}

  // Writes the call's arguments to the file if they are not to be added now.
  bool spill_row(FunctionCallInfo fcinfo);
  bool has_spilled_rows() const { return last_row_offset_ != SpillFile::kNoOffset; }
  void read_spilled_rows(const std::function<void(const NullableDatum*)>& add_row);

  // The result replaces the rows, because a rescan may call the final function again. Any thread may set it.
  bool has_result() const { return result_ || result_offset_ != SpillFile::kNoOffset; }
  void set_result(Buffer<char> result) { result_ = std::move(result); }
  // Returns convert(result).
  Datum get_result(const std::function<Datum(std::span<const char>)>& convert);

 private:
  SpillFile& file_;
  bool is_hashed_ = false;
  int64_t last_row_offset_ = SpillFile::kNoOffset;
  std::optional<Buffer<char>> result_;
  int64_t result_offset_ = SpillFile::kNoOffset;
};

// True for a window aggregate, whose frame may receive more rows after the final function.
bool is_window_aggregate(FunctionCallInfo fcinfo);

// Returns the transition state, which the first call constructs from `arguments`.
template <class State, class... Arguments>
State& get_aggregate_state(FunctionCallInfo fcinfo, Arguments&... arguments) {
  MemoryContext context = nullptr;
  if (AggCheckCallContext(fcinfo, &context) == 0)
    throw Error(ErrorCode::internal, "aggregate function called in non-aggregate context");
  return PG_ARGISNULL(0) ? create_in_context<State>(context, arguments...)
                         : *reinterpret_cast<State*>(PG_GETARG_POINTER(0));
}

// The state of an aggregate whose result is a tuple. Collector has a constructor from FunctionCache, and
// add_row(FunctionCache&, const NullableDatum*). FunctionCache has a SpillFile named spill_file.
template <class FunctionCache, class Collector>
class CollectedGroup {
 public:
  explicit CollectedGroup(FunctionCache& cache) : cache_(cache), storage_(cache.spill_file) {}

  static Datum add_row(FunctionCallInfo fcinfo) {
    auto& group = get_aggregate_state<CollectedGroup>(fcinfo, get_function_cache<FunctionCache>(fcinfo));
    if (!group.storage_.spill_row(fcinfo)) call_postgres([&] { group.add_arguments(&fcinfo->args[1]); });
    return PointerGetDatum(&group);
  }

  static Datum compute_result(FunctionCallInfo fcinfo, Datum (*compute)(FunctionCallInfo, Collector&)) {
    auto& group = *reinterpret_cast<CollectedGroup*>(PG_GETARG_POINTER(0));
    if (is_window_aggregate(fcinfo)) return compute(fcinfo, *group.collector_);
    if (!group.storage_.has_result()) {
      group.storage_.read_spilled_rows(
          [&](const NullableDatum* arguments) { group.add_arguments(arguments); });
      const auto* row = static_cast<const char*>(DatumGetPointer(compute(fcinfo, *group.collector_)));
      group.collector_.reset();
      group.storage_.set_result(Buffer<char>(std::span(row, VARSIZE(row))));
    }
    return group.storage_.get_result([](std::span<const char> row) {
      return call_postgres([&] { return datumCopy(PointerGetDatum(row.data()), false, -1); });
    });
  }

 private:
  void add_arguments(const NullableDatum* arguments) {
    if (!collector_) collector_ = std::make_unique<Collector>(cache_);
    collector_->add_row(cache_, arguments);
  }

  MemoryReservation memory_{sizeof(CollectedGroup)};
  FunctionCache& cache_;
  GroupStorage storage_;
  std::unique_ptr<Collector> collector_;
};

}  // namespace pgc::pg
