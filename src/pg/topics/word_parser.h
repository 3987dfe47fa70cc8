// Splits texts into words and normalizes them with a text search configuration.
#pragma once

#include <optional>
#include <vector>

#include "pg/server.h"
#include "report/topics/keywords.h"

namespace pgc::pg {

class WordParser {
 public:
  // Without a `configuration`, uses default_text_search_config.
  explicit WordParser(std::optional<Oid> configuration);

  // Restricts add_words() to the lexemes whose hash modulo `partition_count` is `partition_index`.
  void set_partition(size_t partition_index, size_t partition_count) {
    partition_index_ = partition_index;
    partition_count_ = partition_count;
  }
  // Adds the words of `text`, in the database encoding, to the current row of `counter`, as UTF-8. May raise
  // a PostgreSQL error.
  void add_words(std::string_view text, report::TermCounter& counter) const;

 private:
  void parse_chunk(std::string_view chunk, report::TermCounter& counter) const;
  // Empty for a stop word.
  std::string_view normalize_word(std::string_view word) const;

  Oid configuration_ = InvalidOid;
  Oid parser_ = InvalidOid;
  // Indexed by the parser's token type.
  std::vector<bool> is_word_type_;
  MemoryContext temporary_context_;
  size_t partition_index_ = 0;
  size_t partition_count_ = 1;
};

}  // namespace pgc::pg
