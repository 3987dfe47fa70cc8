#include "pg/topics/word_parser.h"

#include <array>

#include "pg/bridge/memory_context.h"
#include "pg/bridge/text.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <tsearch/ts_cache.h>
#include <tsearch/ts_utils.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

// The parser copies its input into wide characters, outside the memory budget and without interrupt checks.
constexpr size_t kMaxChunkBytes = size_t{32} << 10;
constexpr int kMaxWordBytes = 100;

// Token types that do not name a topic. The parts of a hyphenated word would repeat the whole word.
constexpr auto kIgnoredTokenTypes =
    std::to_array<std::string_view>({"int", "uint", "float", "sfloat", "version", "email", "url", "url_path",
                                     "hword_part", "hword_asciipart", "hword_numpart"});

// Ends after white space if possible. In every server encoding, an ASCII byte is a whole character.
std::string_view get_first_chunk(std::string_view text) {
  if (text.size() <= kMaxChunkBytes) return text;
  const size_t space_index = text.substr(0, kMaxChunkBytes).find_last_of(" \t\r\n");
  return text.substr(0, space_index != std::string_view::npos
                            ? space_index + 1
                            : pg_mbcliplen(text.data(), static_cast<int>(text.size()), kMaxChunkBytes));
}

}  // namespace

WordParser::WordParser(std::optional<Oid> configuration)
    : temporary_context_(create_temporary_context(CurrentMemoryContext)) {
  call_postgres([&] {
    configuration_ = configuration ? *configuration : getTSCurrentConfig(true);
    if (!SearchSysCacheExists1(TSCONFIGOID, ObjectIdGetDatum(configuration_)))
      throw Error(ErrorCode::invalid_parameter,
                  concat("text search configuration with OID ", configuration_, " does not exist"));
    parser_ = lookup_ts_config_cache(configuration_)->prsId;
    const auto* type = reinterpret_cast<const LexDescr*>(
        DatumGetPointer(OidFunctionCall1(lookup_ts_parser_cache(parser_)->lextypeOid, 0)));
    const TSConfigCacheEntry* entry = lookup_ts_config_cache(configuration_);
    is_word_type_.resize(entry->lenmap);
    for (; type != nullptr && type->lexid != 0; ++type) {
      if (type->lexid < entry->lenmap && entry->map[type->lexid].len > 0)
        is_word_type_[type->lexid] =
            !std::ranges::contains(kIgnoredTokenTypes, std::string_view(type->alias));
    }
  });
}

void WordParser::add_words(std::string_view text, report::TermCounter& counter) const {
  while (!text.empty()) {
    const std::string_view chunk = get_first_chunk(text);
    with_temporary_context(temporary_context_, [&] { parse_chunk(chunk, counter); });
    text.remove_prefix(chunk.size());
    check_for_interrupts();
  }
}

// to_tsvector would lose the spellings, and run the dictionaries for every occurrence of a word.
void WordParser::parse_chunk(std::string_view chunk, report::TermCounter& counter) const {
  TSParserCacheEntry* parser = lookup_ts_parser_cache(parser_);
  const Datum state = FunctionCall2(&parser->prsstart, PointerGetDatum(pnstrdup(chunk.data(), chunk.size())),
                                    Int32GetDatum(static_cast<int32>(chunk.size())));
  char* token = nullptr;
  int length = 0;
  while (const size_t type = DatumGetInt32(
             FunctionCall3(&parser->prstoken, state, PointerGetDatum(&token), PointerGetDatum(&length)))) {
    if (type >= is_word_type_.size() || !is_word_type_[type] || length > kMaxWordBytes) continue;
    const std::string_view word = get_utf8_view(std::string_view(token, length));
    if (counter.try_add_word(word)) continue;
    const std::string_view lexeme = normalize_word(std::string_view(token, length));
    if (!lexeme.empty() && (hash_bytes(lexeme) >> 32) % partition_count_ != partition_index_) continue;
    counter.register_word(word, lexeme);
    counter.try_add_word(word);
  }
  FunctionCall1(&parser->prsend, state);
}

// Of several lexemes, the first is that of the whole word.
std::string_view WordParser::normalize_word(std::string_view word) const {
  ParsedText parsed{};
  parsed.lenwords = 2;
  parsed.words = static_cast<ParsedWord*>(palloc(parsed.lenwords * sizeof(ParsedWord)));
  parsetext(configuration_, &parsed, pnstrdup(word.data(), word.size()), static_cast<int32>(word.size()));
  return parsed.curwords == 0 ? std::string_view()
                              : std::string_view(parsed.words[0].word, parsed.words[0].len);
}

}  // namespace pgc::pg
