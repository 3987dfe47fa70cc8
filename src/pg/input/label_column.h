// Reads the column of a source that the argument "label" names.
#pragma once

#include "pg/input/label_argument.h"
#include "pg/input/source_reader.h"
#include "report/clustered_rows.h"

namespace pgc::pg {

class LabelColumn {
 public:
  // Adds this object to the consumers of `reader`.
  LabelColumn(const Attribute& column, SourceReader& reader);
  LabelColumn(const LabelColumn&) = delete;
  LabelColumn& operator=(const LabelColumn&) = delete;

  // kNoLabel for NULL.
  std::span<const LabelCode> get_row_codes() const { return row_codes_; }
  // Of the label's spellings, the first in byte order, as UTF-8.
  std::string format_label(LabelCode code) const;

  // If all labels are 32-bit integers, they are the cluster numbers. Otherwise they are the names of clusters
  // that are numbered from 1 in descending order of row count.
  report::RowLabeling make_labeling() const;

 private:
  struct CodeHash {
    uint64_t operator()(LabelCode code) const { return mix64(code); }
  };

  void add_row(NullableDatum label);

  std::string name_;
  bool is_boolean_;
  LabelArgument argument_;
  // Holds the text of one row.
  KeyStore row_text_;
  Buffer<LabelCode> row_codes_;
  DenseIdMap<LabelCode, CodeHash> label_ids_;
  // By label ID. The texts are in the database encoding.
  std::vector<std::string> texts_;
  Buffer<size_t> row_counts_;
  MemoryReservation texts_memory_;
};

}  // namespace pgc::pg
