// Maps a text column to the levels of a feature in SQL, with the case folding and trimming of fold_text().
// The result does not depend on the locale or on the server's Unicode version.
#pragma once

#include <functional>

#include "preprocessing/encoding.h"

namespace pgc::report::sql {

// The character set of the database.
struct Charset {
  // Whether it has all characters of a UTF-8 text.
  std::function<bool(std::string_view)> can_encode;
  // False for SQL_ASCII, in which the text functions operate on bytes.
  bool has_characters;
};

// The SQL value for each outcome of a lookup. Level i gives first_level + i.
struct LookupResults {
  size_t first_level;
  std::string missing;
  std::string unseen;
};

// `feature` is categorical or ordinal. `missing_texts` is the result of MissingValueFilter::get_texts.
std::string format_text_lookup(const std::string& column, const Feature& feature, const ColumnRules& rules,
                               std::span<const std::string> missing_texts, const LookupResults& results,
                               const Charset& charset);

}  // namespace pgc::report::sql
