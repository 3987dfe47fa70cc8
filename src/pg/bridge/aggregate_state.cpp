#include "pg/bridge/aggregate_state.h"

#include <cstring>

namespace pgc::pg {
namespace {

bool is_hashed_group(FunctionCallInfo fcinfo) {
  if (!IsA(fcinfo->context, AggState)) return false;
  const auto* node = reinterpret_cast<AggState*>(fcinfo->context);
  return node->curaggcontext == node->hashcontext;
}

// A hash aggregation spills new groups to disk once its table is full. This fills the table's memory context
// with a block that is never accessed.
void make_hash_table_spill(FunctionCallInfo fcinfo) {
  call_postgres([&] {
    MemoryContext context = nullptr;
    AggCheckCallContext(fcinfo, &context);
    const size_t max_bytes = get_hash_memory_limit();
    if (MemoryContextMemAllocated(context, true) < max_bytes) MemoryContextAllocHuge(context, max_bytes);
  });
}

void read_exact_bytes(BufFile* file, void* data, size_t size) {
  if (BufFileRead(file, data, size) != size)
    ereport(ERROR, errcode_for_file_access(), errmsg("could not read from temporary file of an aggregate"));
}

}  // namespace

bool is_window_aggregate(FunctionCallInfo fcinfo) {
  const int context = AggCheckCallContext(fcinfo, nullptr);
  if (context == 0) throw Error(ErrorCode::internal, "aggregate function called in non-aggregate context");
  return context == AGG_CONTEXT_WINDOW;
}

SpillFile::SpillFile(FunctionCallInfo fcinfo, int method_index)
    : context_(fcinfo->flinfo->fn_mcxt), types_(PG_NARGS()), method_index_(method_index) {
  call_postgres([&] {
    for (int argument_index = 1; argument_index < PG_NARGS(); ++argument_index) {
      get_typlenbyval(get_fn_expr_argtype(fcinfo->flinfo, argument_index), &types_[argument_index].length,
                      &types_[argument_index].by_value);
    }
  });
}

bool SpillFile::is_within_budget_fraction(size_t eighths) const {
  if (!baseline_bytes_) return true;
  const size_t baseline_bytes = std::min(*baseline_bytes_, budget::get_statement_limit());
  return budget::get_reserved_bytes() <=
         baseline_bytes + (budget::get_statement_limit() - baseline_bytes) / 8 * eighths;
}

bool SpillFile::requires_spill(FunctionCallInfo fcinfo) {
  if (!baseline_bytes_) {
    // PostgreSQL calls this when it empties the hash table. After an error it closes the file itself.
    const auto end_batch = [](Datum argument) {
      auto& spill_file = *reinterpret_cast<SpillFile*>(DatumGetPointer(argument));
      spill_file.baseline_bytes_.reset();
      spill_file.file_size_ = 0;
      spill_file.last_method_ = {};
      if (spill_file.file_ != nullptr) BufFileClose(std::exchange(spill_file.file_, nullptr));
    };
    call_postgres([&] { AggRegisterCallback(fcinfo, end_batch, PointerGetDatum(this)); });
    baseline_bytes_ = budget::get_reserved_bytes();
  }
  if (is_within_budget_fraction(1)) return false;
  if (PG_ARGISNULL(0)) make_hash_table_spill(fcinfo);
  return true;
}

// May raise a PostgreSQL error.
void SpillFile::seek_to(int64_t offset) {
  // BufFileSeek resolves an offset beyond the first file segment to a later segment.
  if (BufFileSeek(file_, 0, offset, SEEK_SET) != 0)
    ereport(ERROR, errcode_for_file_access(), errmsg("could not seek in temporary file of an aggregate"));
}

int64_t SpillFile::write_record(std::span<const char> bytes) {
  uint32_t size = bytes.size();
  call_postgres([&] {
    // The file allocates when it is created, and when it adds a segment.
    MemoryContext previous_context = MemoryContextSwitchTo(context_);
    if (file_ == nullptr) file_ = BufFileCreateTemp(false);
    seek_to(file_size_);
    BufFileWrite(file_, &size, sizeof size);
    BufFileWrite(file_, const_cast<char*>(bytes.data()), size);  // Not const before version 16.
    MemoryContextSwitchTo(previous_context);
  });
  return std::exchange(file_size_, file_size_ + static_cast<int64_t>(sizeof size + size));
}

Buffer<char> SpillFile::read_record(int64_t offset) {
  Buffer<char> bytes;
  call_postgres([&] {
    uint32_t size = 0;
    seek_to(offset);
    read_exact_bytes(file_, &size, sizeof size);
    read_exact_bytes(file_, bytes.append_uninitialized(size), size);
  });
  return bytes;
}

void SpillFile::append_argument(Buffer<char>& record, int argument_index, NullableDatum argument) const {
  const auto [length, by_value] = types_[argument_index];
  call_postgres([&] {
    char* end =
        record.append_uninitialized(datumEstimateSpace(argument.value, argument.isnull, by_value, length));
    datumSerialize(argument.value, argument.isnull, by_value, length, &end);
  });
}

int64_t SpillFile::write_row(FunctionCallInfo fcinfo, int64_t last_row_offset) {
  Buffer<char> record(sizeof(RowHeader));
  for (int argument_index = 1; argument_index < PG_NARGS(); ++argument_index) {
    if (argument_index != method_index_) {
      append_argument(record, argument_index, fcinfo->args[argument_index]);
      continue;
    }
    Buffer<char> method;
    append_argument(method, argument_index, fcinfo->args[argument_index]);
    if (std::ranges::equal(method, last_method_)) continue;
    last_method_offset_ = write_record(method);
    last_method_ = std::move(method);
  }
  const RowHeader header{last_row_offset, last_method_offset_};
  std::memcpy(record.data(), &header, sizeof header);
  return write_record(record);
}

void SpillFile::read_rows(int64_t last_row_offset, const std::function<void(const NullableDatum*)>& add_row) {
  const auto read_header = [](const Buffer<char>& record) {
    RowHeader header{};
    std::memcpy(&header, record.data(), sizeof header);
    return header;
  };
  Buffer<int64_t> offsets;
  for (int64_t offset = last_row_offset; offset != kNoOffset;
       offset = read_header(read_record(offset)).previous_row_offset) {
    check_for_interrupts();
    offsets.push_back(offset);
  }
  MemoryContext temporary_context = create_temporary_context(CurrentMemoryContext);
  Buffer<NullableDatum> arguments(types_.size());
  Buffer<char> method;
  int64_t method_offset = kNoOffset;
  for (size_t index = offsets.size(); index-- > 0;) {
    check_for_interrupts();
    Buffer<char> record = read_record(offsets[index]);
    const RowHeader header = read_header(record);
    if (std::exchange(method_offset, header.method_offset) != header.method_offset)
      method = read_record(method_offset);
    call_postgres([&] {
      with_temporary_context(temporary_context, [&] {
        char* row_cursor = record.data() + sizeof header;
        char* method_cursor = method.data();
        for (int argument_index = 1; argument_index < std::ssize(types_); ++argument_index) {
          arguments[argument_index].value =
              datumRestore(argument_index == method_index_ ? &method_cursor : &row_cursor,
                           &arguments[argument_index].isnull);
        }
        add_row(&arguments[1]);
      });
    });
  }
  call_postgres([&] { MemoryContextDelete(temporary_context); });
}

bool GroupStorage::spill_row(FunctionCallInfo fcinfo) {
  is_hashed_ = is_hashed_group(fcinfo);
  // After one row spills, all later rows spill too, which preserves their order.
  if (!has_spilled_rows() && !(is_hashed_ && file_.requires_spill(fcinfo))) return false;
  last_row_offset_ = file_.write_row(fcinfo, last_row_offset_);
  return true;
}

void GroupStorage::read_spilled_rows(const std::function<void(const NullableDatum*)>& add_row) {
  if (has_spilled_rows()) file_.read_rows(std::exchange(last_row_offset_, SpillFile::kNoOffset), add_row);
}

Datum GroupStorage::get_result(const std::function<Datum(std::span<const char>)>& convert) {
  if (!result_) return convert(file_.read_record(result_offset_));
  const Datum converted = convert(*result_);
  if (is_hashed_ && !file_.is_within_budget_fraction(1)) {
    result_offset_ = file_.write_record(*result_);
    result_.reset();
  }
  return converted;
}

}  // namespace pgc::pg
