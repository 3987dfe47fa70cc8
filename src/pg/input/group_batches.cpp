#include "pg/input/group_batches.h"

#include <cmath>
#include <ranges>

#include "pg/bridge/memory_context.h"
#include "pg/bridge/versions.h"
#include "pipeline/pipeline.h"
#include "preprocessing/feature_checks.h"
#include "preprocessing/table_statistics.h"
#include "runtime/execution_context.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <catalog/pg_operator.h>
#include <utils/tuplesort.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

constexpr size_t kValidationRowCount = 20'000;
// A fit needs several copies of its rows, and the caller needs memory too.
constexpr size_t kBatchesPerBudget = 16;

// The rows of a source, sorted by group. The sort spills to disk beyond work_mem. After a PostgreSQL error,
// transaction abort closes it.
class GroupSpool final : private Source::RowConsumer {
 public:
  explicit GroupSpool(GroupTable& groups) : groups_(groups) {}

  bool is_filled() const { return sort_ != nullptr; }
  size_t row_count() const { return row_count_; }
  size_t get_group_size(size_t group) const { return group < group_sizes_.size() ? group_sizes_[group] : 0; }

  // Stores the columns `selected`, followed by the group id.
  void fill(const Source& source, std::vector<Attribute> selected,
            const std::vector<Attribute>& group_columns) {
    column_count_ = selected.size();
    auto sort_column = static_cast<AttrNumber>(column_count_ + 1);
    TupleDesc descriptor = call_postgres([&] {
      TupleDesc columns = CreateTemplateTupleDesc(sort_column);
      for (AttrNumber c = 1; c <= sort_column; ++c)
        TupleDescInitEntry(columns, c, nullptr, c < sort_column ? selected[c - 1].type : INT4OID, -1, 0);
      return columns;
    });
    finalize_tuple_descriptor(descriptor);
    call_postgres([&] {
      Oid less_operator = Int4LessOperator;
      Oid collation = InvalidOid;
      bool nulls_first = false;
      input_slot_ = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
      output_slot_ = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple);
      sort_ = tuplesort_begin_heap(descriptor, 1, &sort_column, &less_operator, &collation, &nulls_first,
                                   work_mem, nullptr, TUPLESORT_RANDOMACCESS);
    });
    selected.append_range(group_columns);
    source.scan(selected, *this);
    const ProgressPhase phase("sorting rows by group");
    call_postgres([&] { tuplesort_performsort(sort_); });
  }

  // Passes every `stride`-th of the next `count` rows to `consumer`.
  void read_rows(size_t count, size_t stride, Source::RowConsumer& consumer) {
    for_each_block({0, count}, 256 + 64 * column_count_, [&](IndexRange block) {
      call_postgres([&] {
        for (size_t row = block.begin; row < block.end; ++row) {
          tuplesort_gettupleslot(sort_, true, false, output_slot_, nullptr);
          if (row % stride != 0) continue;
          slot_getallattrs(output_slot_);
          with_temporary_context(
              scratch_, [&] { consumer.consume_row(output_slot_->tts_values, output_slot_->tts_isnull); });
        }
      });
    });
  }

  void rewind() {
    call_postgres([&] { tuplesort_rescan(sort_); });
  }

  void close() {
    if (sort_ != nullptr) call_postgres([&] { tuplesort_end(sort_); });
    sort_ = nullptr;
  }

 private:
  void set_row_estimate(double /*estimate*/) override {}

  void consume_row(const Datum* values, const bool* nulls) override {
    const uint32_t group = groups_.get_or_add_group(values + column_count_, nulls + column_count_);
    while (group_sizes_.size() <= group) group_sizes_.push_back(0);
    ++group_sizes_[group];
    ++row_count_;
    ExecClearTuple(input_slot_);
    std::copy_n(values, column_count_, input_slot_->tts_values);
    std::copy_n(nulls, column_count_, input_slot_->tts_isnull);
    input_slot_->tts_values[column_count_] = UInt32GetDatum(group);
    input_slot_->tts_isnull[column_count_] = false;
    tuplesort_puttupleslot(sort_, ExecStoreVirtualTuple(input_slot_));
  }

  GroupTable& groups_;
  size_t column_count_ = 0;
  size_t row_count_ = 0;
  Buffer<size_t> group_sizes_;
  MemoryContext scratch_ = create_temporary_context(CurrentMemoryContext);
  TupleTableSlot* input_slot_ = nullptr;
  TupleTableSlot* output_slot_ = nullptr;
  Tuplesortstate* sort_ = nullptr;
};

class GroupBatchReader {
 public:
  explicit GroupBatchReader(const GroupBatchInputs& inputs) : inputs_(inputs), spool_(inputs.groups) {}

  void read_batches(const std::function<void(GroupBatch)>& consume_batch) {
    summarize_columns();
    if (inputs_.encoding == nullptr) validate_sample();
    IndexRange groups{0, 0};
    do {
      groups = choose_groups(groups.end);
      consume_batch(read_batch(groups));
    } while (groups.end < inputs_.groups.group_count());
  }

  void close() { spool_.close(); }

 private:
  struct ColumnSummary {
    // 0 for an array that is always NULL.
    size_t feature_count = 0;
    size_t value_count = 0;
    double min = INFINITY;
    double max = -INFINITY;
  };

  static size_t get_batch_bytes() {
    const size_t limit = budget::get_statement_limit();
    return (limit - std::min(limit, budget::get_reserved_bytes())) / kBatchesPerBudget;
  }

  // Every reader selects the same columns, so the first one determines those of the spool.
  std::unique_ptr<SourceReader> make_reader(ColumnConsumer consume_columns,
                                            std::function<void(Source::RowConsumer&)> read_rows) {
    auto reader = std::make_unique<SourceReader>(inputs_.source, inputs_.roles, inputs_.encoding,
                                                 &inputs_.preprocessing);
    reader->add_consumer(inputs_.columns, std::move(consume_columns));
    reader->set_scan([this, read = std::move(read_rows)](const std::vector<Attribute>& selected,
                                                         Source::RowConsumer& consumer) {
      if (!spool_.is_filled()) spool_.fill(inputs_.source, selected, inputs_.roles.groups);
      read(consumer);
    });
    return reader;
  }

  // Reads a systematic sample of at most `max_row_count` rows from the whole spool.
  std::unique_ptr<SourceReader> make_sample_reader(size_t max_row_count) {
    return make_reader([](const Datum*, const bool*) {},
                       [this, max_row_count](Source::RowConsumer& consumer) {
                         spool_.read_rows(spool_.row_count(), spool_.row_count() / max_row_count + 1,
                                          consumer);
                         spool_.rewind();
                       });
  }

  void summarize_columns() {
    std::move(*make_sample_reader(SIZE_MAX))
        .read_in_batches({.max_bytes = get_batch_bytes()}, [&](const FeatureTable& rows) {
          const TableStatistics statistics(rows, MissingPolicy::skip, inputs_.preprocessing.metric);
          feature_count_ = rows.feature_count();
          summaries_.resize(rows.get_columns().size());
          for (auto&& [column, summary, missing_count] :
               std::views::zip(rows.get_columns(), summaries_, statistics.missing_counts)) {
            summary.feature_count = column.has_feature_count ? column.feature_count : 0;
            summary.value_count += rows.row_count() - missing_count;
            for (size_t f = column.first_feature_index; f < column.first_feature_index + column.feature_count;
                 ++f) {
              summary.min = std::min(summary.min, statistics.min_values[f]);
              summary.max = std::max(summary.max, statistics.max_values[f]);
            }
          }
        });
  }

  // An array that is NULL in all of `rows` gets the length that it has in the source.
  void set_array_lengths(FeatureTable& rows) const {
    for (size_t c = 0; c < summaries_.size(); ++c) {
      if (!rows.get_columns()[c].has_feature_count && summaries_[c].feature_count > 0)
        rows.set_array_length(c, summaries_[c].feature_count);
    }
  }

  // A batch alone would be misleading: a category may have only distinct values in a few small groups.
  void validate_sample() {
    const size_t max_row_count =
        std::clamp<size_t>(4 * get_batch_bytes() / get_row_bytes(), 1, kValidationRowCount);
    FeatureTable sample = std::move(*make_sample_reader(max_row_count)).read_all();
    set_array_lengths(sample);
    Buffer<PopulationStatistics> population;
    Buffer<size_t> value_counts;
    for (const auto& [column, summary] : std::views::zip(sample.get_columns(), summaries_)) {
      for (size_t element = 0; element < column.feature_count; ++element) {
        population.push_back({summary.min, summary.max, NAN, NAN});
        value_counts.push_back(summary.value_count);
      }
    }
    if (sample.row_count() < spool_.row_count()) sample.set_population(std::move(population));
    validate_feature_columns(sample, inputs_.preprocessing, value_counts);
  }

  size_t get_row_bytes() const { return 64 + feature_count_ * sizeof(double); }

  // At least one group, if there is any.
  IndexRange choose_groups(size_t first_group) const {
    const size_t max_bytes = get_batch_bytes();
    const size_t model_bytes = 1024 + 256 * feature_count_;
    IndexRange groups{first_group, first_group};
    for (size_t bytes = 0; groups.end < inputs_.groups.group_count(); ++groups.end) {
      const size_t model_row_count =
          inputs_.get_model_row_count ? inputs_.get_model_row_count(groups.end) : 0;
      bytes += model_bytes + std::max(spool_.get_group_size(groups.end), model_row_count) * get_row_bytes();
      if (bytes > max_bytes && groups.size() > 0) break;
    }
    return groups;
  }

  GroupBatch read_batch(IndexRange groups) {
    Buffer<uint32_t> group_ids;
    for (size_t index = 0; index < groups.size(); ++index)
      for_each_index({0, spool_.get_group_size(groups.begin + index)}, 2,
                     [&](size_t) { group_ids.push_back(index); });
    const auto reader = make_reader(inputs_.consume_columns, [&](Source::RowConsumer& consumer) {
      spool_.read_rows(group_ids.size(), 1, consumer);
    });
    FeatureTable rows = std::move(*reader).read_all();
    set_array_lengths(rows);
    return {groups, std::move(rows), std::move(group_ids)};
  }

  const GroupBatchInputs& inputs_;
  GroupSpool spool_;
  size_t feature_count_ = 0;
  // By feature column.
  std::vector<ColumnSummary> summaries_;
};

}  // namespace

void for_each_group_batch(const GroupBatchInputs& inputs,
                          const std::function<void(GroupBatch)>& consume_batch) {
  GroupBatchReader reader(inputs);
  MemoryContext context = CurrentMemoryContext;
  try {
    reader.read_batches(consume_batch);
  } catch (const Error&) {
    // The caller may catch the error and use a fallback.
    MemoryContextSwitchTo(context);
    reader.close();
    throw;
  }
  reader.close();
}

void fit_group_batches(const Arguments& arguments, const std::shared_ptr<const MethodSpec>& method_spec,
                       NoticeCollector& notices,
                       const std::function<void(const KeyStore&, const Assignments&)>& consume_batch) {
  const BoundSource source(arguments, &method_spec->get_preprocessing_options());
  const ColumnRoles& roles = source.get_roles();
  GroupTable groups(roles.groups);
  KeyStore keys(roles.get_key(), get_key_type(arguments));
  for_each_group_batch(
      {.source = source.get_source(),
       .roles = roles,
       .encoding = nullptr,
       .preprocessing = method_spec->get_preprocessing_options(),
       .groups = groups,
       .columns = {roles.get_key()},
       .consume_columns = [&](const Datum* values, const bool* nulls) { keys.add_key(*values, *nulls); }},
      [&](const GroupBatch& batch) {
        consume_batch(keys, fit_predict_groups(batch.rows, batch.group_ids, batch.groups.size(), method_spec,
                                               OutputLevel::memberships, notices));
        keys.clear();
      });
}

}  // namespace pgc::pg
