// Reads values of the sparse types: text[], tsvector, jsonb and pgvector's sparsevec.
#pragma once

#include <optional>

#include "pg/input/numeric_converter.h"
#include "preprocessing/sparse/sparse_encoding.h"

namespace pgc::pg {

// `type` must not be a domain.
std::optional<SparseType> find_sparse_type(Oid type);

// The same for any type.
bool is_sparse_type(Oid type);

class SparseReader {
 public:
  // Fills `column` of the table's last row: with a code if the column has SparseRows, and otherwise with the
  // features of `encoding`. May raise a PostgreSQL error, and allocate in the current context.
  void read_value(Datum value, const Encoding* encoding, size_t column, FeatureTable& table);

 private:
  void read_tags(Datum value);
  void read_tsvector(Datum value);
  // False for a JSON null.
  bool read_jsonb(Datum value, const std::string& column_name);
  void read_sparsevec(Datum value, const std::string& column_name);
  void add_number(std::string_view term, double number, const std::string& column_name);

  Buffer<TermValue> entries_;
  // The terms of a sparsevec.
  Buffer<char> digits_;
  SparseEncoding::Scratch scratch_;
};

}  // namespace pgc::pg
