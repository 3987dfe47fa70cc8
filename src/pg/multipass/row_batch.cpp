#include "pg/multipass/row_batch.h"

#include "multipass/sample_aggregate.h"
#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/source.h"

namespace pgc::pg {
namespace {

class BatchConsumer final : public Source::RowConsumer {
 public:
  BatchConsumer(AggregateState& state, bool has_texts) : state_(state), has_texts_(has_texts) {}

  void set_row_estimate(double /*estimate*/) override {}
  void consume_row(const Datum* values, const bool* nulls) override {
    if (has_texts_) add_texts({values[2], nulls[2]}, state_);
    batch_.add_row({values[0], nulls[0]}, {values[1], nulls[1]}, state_);
  }
  void flush() { batch_.flush(state_); }

 private:
  AggregateState& state_;
  bool has_texts_;
  RowBatch batch_;
};

}  // namespace

RowBatch::RowBatch()
    : reader_(std::vector<Attribute>{{.name = "f1", .type = FLOAT8ARRAYOID}}, false),
      table_(reader_.make_table(true)) {}

void RowBatch::add_row(NullableDatum features, NullableDatum weight, AggregateState& state) {
  if (weight.isnull) throw_null_weight();
  table_.add_row(DatumGetFloat8(weight.value));
  call_postgres([&] { reader_.read_row(&features.value, &features.isnull, table_); });
  if (is_full()) flush(state);
}

// A batch of narrow rows stays in the cache. One of wide rows is large enough to divide among threads.
bool RowBatch::is_full() const {
  const size_t value_count = table_.row_count() * (table_.feature_count() + 8);
  if (table_.row_count() >= 512 && value_count >= 65'536) return true;
  return table_.row_count() >= 64 &&
         value_count >= budget::get_statement_limit() / (value_count < 65'536 ? 128 : 512);
}

void RowBatch::flush(AggregateState& state) {
  // If all rows were NULL, the array length is still unknown and there is nothing to add.
  if (table_.get_columns()[0].has_feature_count) state.add(table_);
  table_.clear();
}

void add_texts(NullableDatum texts, AggregateState& state) {
  if (texts.isnull) return;
  auto& overview = dynamic_cast<SampleAggregate&>(state);
  call_postgres([&] {
    Datum* items = nullptr;
    bool* nulls = nullptr;
    int text_count = 0;
    deconstruct_array(DatumGetArrayTypeP(texts.value), TEXTOID, -1, false, TYPALIGN_INT, &items, &nulls,
                      &text_count);
    for (int i = 0; i < text_count; ++i) {
      if (!nulls[i]) overview.add_text(get_utf8_view(items[i]));
    }
  });
}

void stream_rows(const std::string& query, AggregateState& state) {
  const Source source(call_postgres([&] { return CStringGetTextDatum(query.c_str()); }));
  BatchConsumer consumer(state, source.get_attributes().size() > 2);
  source.scan(source.get_attributes(), consumer);
  consumer.flush();
}

}  // namespace pgc::pg
