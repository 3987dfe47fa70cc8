#include "report/sql_export/text_lookup.h"

#include <map>
#include <ranges>

#include "report/sql_export/sql_arithmetic.h"
#include "runtime/error.h"
#include "table/text_folding.h"

namespace pgc::report::sql {
namespace {

// Maps a text to an SQL value.
using LookupTable = std::map<std::string, std::string>;

class TextLookupWriter {
 public:
  explicit TextLookupWriter(const Charset& charset) : charset_(charset) {}

  // An earlier entry for `key` takes precedence.
  void add_entry(LookupTable& table, std::string key, const std::string& value) {
    memory_.add_bytes(256 + 4 * key.size());
    poller_.add_cost(1024 + 32 * key.size());
    if (charset_.can_encode(key)) table.try_emplace(std::move(key), value);
  }

  std::string format_case(const std::string& key, const LookupTable& table, const std::string& fallback) {
    if (table.empty()) return fallback;
    std::string text = concat("CASE ", key);
    for (const auto& [entry_key, value] : table) {
      poller_.add_cost(512);
      text += concat(" WHEN ", quote_text(entry_key), " THEN ", value);
    }
    return concat(text, " ELSE ", fallback, " END");
  }

  std::string format_trim(const std::string& text) const {
    static const std::vector<Character> kWhiteSpace = list_white_space();
    std::string escapes;
    for (const auto& [code_point, utf8] : kWhiteSpace) {
      if (!charset_.can_encode(utf8) || (utf8.size() > 1 && !charset_.has_characters)) continue;
      escapes += "\\u";
      for (const int shift : {12, 8, 4, 0}) escapes += "0123456789ABCDEF"[code_point >> shift & 0xF];
    }
    return concat("btrim(", text, ", E'", escapes, "')");
  }

  // Folds the non-ASCII characters whose folded form occurs in a key of `table`. A text with any other
  // foldable character equals no key, whether that is folded or not. replace() rejects a nondeterministic
  // collation.
  std::string format_folding(std::string text, const LookupTable& table, bool can_replace) {
    static const std::vector<Character> kFoldable = list_foldable_characters();
    std::string keys;
    for (const std::string& key : std::views::keys(table)) keys.append(key).append(" ");
    std::string sources;
    std::string targets;
    for (const Character& character : kFoldable) {
      poller_.add_cost(64 + keys.size());
      const std::string folded = fold_text(character.utf8);
      if (!keys.contains(folded) || !charset_.can_encode(character.utf8)) continue;
      if (charset_.has_characters &&
          std::ranges::count_if(folded, [](char byte) { return (byte & 0xC0) != 0x80; }) == 1) {
        sources += character.utf8;
        targets += folded;
      } else if (can_replace) {
        text = concat("replace(", text, ", ", quote_text(character.utf8), ", ", quote_text(folded), ")");
      }
    }
    return sources.empty()
               ? text
               : concat("translate(", text, ", ", quote_text(sources), ", ", quote_text(targets), ")");
  }

 private:
  const Charset& charset_;
  MemoryReservation memory_;
  InterruptPoller poller_;
};

}  // namespace

std::string format_text_lookup(const std::string& column, const Feature& feature, const ColumnRules& rules,
                               std::span<const std::string> missing_texts, const LookupResults& results,
                               const Charset& charset) {
  const CategoryLevels& levels = feature.is_ordinal() ? *feature.ordinal_levels : *feature.levels;
  const bool folds_missing_texts = feature.is_ordinal() || levels.folds_text();
  TextLookupWriter writer(charset);
  // Most values are spelled like their level, and the lookup in `exact` is much faster than folding.
  LookupTable exact;
  LookupTable folded;
  LookupTable collated;
  for (const std::string& text : missing_texts)
    writer.add_entry(folds_missing_texts ? folded : exact, text, results.missing);
  for (size_t level = 0; level < levels.size(); ++level) {
    if (levels.get_code(level) == kMissingCode) continue;
    const std::string& text = levels.get_text(level);
    const std::string key = fold_text(text);
    const bool is_missing = folds_missing_texts && std::ranges::binary_search(missing_texts, key);
    const std::string value = is_missing ? results.missing : concat(results.first_level + level);
    writer.add_entry(exact, text, value);
    if (levels.folds_text()) writer.add_entry(folded, key, value);
    if (feature.type_class == TypeClass::collated_text && levels.uses_sql_equality())
      writer.add_entry(collated, levels.folds_text() ? key : text, value);
  }
  if (feature.is_ordinal() || rules.is_blank_missing) writer.add_entry(folded, "", results.missing);

  // lower() would depend on the column's collation here, so translate() converts the ASCII letters.
  const std::string collated_key =
      levels.folds_text() && !collated.empty()
          ? writer.format_folding(concat("translate(", writer.format_trim(column + "::text"),
                                         ", 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz')"),
                                  collated, false)
          : column;
  std::string lookup = writer.format_case(collated_key, collated, results.unseen);
  const std::string bytes = column + "::text COLLATE \"C\"";
  lookup = writer.format_case(
      writer.format_folding(concat("lower(", writer.format_trim(bytes), ")"), folded, true), folded, lookup);
  lookup = writer.format_case(bytes, exact, lookup);
  return concat("CASE WHEN ", column, " IS NULL THEN ", results.missing, " ELSE ", lookup, " END");
}

}  // namespace pgc::report::sql
