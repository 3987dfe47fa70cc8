// Buffers the rows of a pass for an AggregateState, because the kernels are efficient only on many rows.
#pragma once

#include "multipass/aggregate_state.h"
#include "pg/input/field_reader.h"

namespace pgc::pg {

class RowBatch {
 public:
  RowBatch();

  // `features` is a float8[]. Passes the batch to `state` when it is full.
  void add_row(NullableDatum features, NullableDatum weight, AggregateState& state);
  void flush(AggregateState& state);

 private:
  bool is_full() const;

  FieldReader reader_;
  FeatureTable table_;
};

// Registers the elements of the text[] `texts` with `state`, which must be a SampleAggregate.
void add_texts(NullableDatum texts, AggregateState& state);

// Runs `query` in this process, and adds its rows to `state`. Its columns are the features, the weight and,
// for a SampleAggregate, optionally the texts.
void stream_rows(const std::string& query, AggregateState& state);

}  // namespace pgc::pg
