#include "pg/input/sparse_reader.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/text_equality.h"
#include "runtime/sort.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <tsearch/ts_type.h>
#include <utils/jsonb.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

// Sums of products of coordinates must be finite as floats.
constexpr double kMaxSparseMagnitude = 1e12;
// A smaller number counts as 0, since its square would underflow.
constexpr double kMinSparseMagnitude = 1e-100;

[[noreturn]] void throw_invalid_jsonb(const std::string& column_name, std::string_view detail) {
  throw Error(ErrorCode::datatype_mismatch,
              concat("jsonb feature ", format_quoted(column_name), " must contain objects of numbers"),
              "Build the objects with jsonb_object_agg(term, amount), or omit the column.", detail);
}

}  // namespace

std::optional<SparseType> find_sparse_type(Oid type) {
  if (type == TSVECTOROID) return SparseType::tsvector;
  if (type == JSONBOID) return SparseType::jsonb;
  const Oid element = call_postgres([&] {
    const Oid element_type = get_element_type(type);
    return element_type != InvalidOid ? getBaseType(element_type) : InvalidOid;
  });
  if (element == TEXTOID || element == VARCHAROID) return SparseType::tags;
  return get_varlena_type_name(type) == "sparsevec" ? std::optional(SparseType::sparsevec) : std::nullopt;
}

bool is_sparse_type(Oid type) {
  return find_sparse_type(call_postgres([&] { return getBaseType(type); })).has_value();
}

void SparseReader::read_value(Datum value, const Encoding* encoding, size_t column, FeatureTable& table) {
  const Column& definition = table.get_columns()[column];
  entries_.clear();
  switch (definition.sparse_type) {
    case SparseType::tags:
      read_tags(value);
      break;
    case SparseType::tsvector:
      read_tsvector(value);
      break;
    case SparseType::jsonb:
      if (!read_jsonb(value, definition.name)) return table.set_missing(column);
      break;
    case SparseType::sparsevec:
      read_sparsevec(value, definition.name);
      break;
  }
  if (GetDatabaseEncoding() != PG_UTF8) {
    for (TermValue& entry : entries_) entry.term = get_utf8_view(entry.term);
  }
  if (encoding != nullptr) {
    const SparseEncoding& sparse = *encoding->get_sparse();
    sparse.encode_value(entries_, scratch_, table.get_cells(column, sparse.get_feature_count()));
  } else if (!definition.sparse_rows) {
    throw_unsupported_sparse_column(definition);
  } else if (entries_.empty() && definition.rules.is_blank_missing) {
    table.set_missing(column);
  } else {
    *table.get_cells(column, 1) = definition.sparse_rows->add_value(entries_);
  }
}

// NULL elements have no data, and are ignored.
void SparseReader::read_tags(Datum value) {
  ArrayType* array = DatumGetArrayTypeP(value);
  const char* const end = reinterpret_cast<const char*>(array) + ARR_SIZE(array);
  for (const char* item = ARR_DATA_PTR(array); item < end; item += INTALIGN(VARSIZE_ANY(item))) {
    CHECK_FOR_INTERRUPTS();
    entries_.push_back({{VARDATA_ANY(item), VARSIZE_ANY_EXHDR(item)}, 1});
  }
  sort_by(entries_, 32, [](const TermValue& a, const TermValue& b) { return a.term < b.term; });
  entries_.resize(std::ranges::unique(entries_, {}, &TermValue::term).begin() - entries_.begin());
}

// A lexeme without positions occurs once.
void SparseReader::read_tsvector(Datum value) {
  TSVector vector = DatumGetTSVector(value);
  const WordEntry* word = ARRPTR(vector);
  const char* const texts = STRPTR(vector);
  entries_.resize(vector->size);
  for (TermValue& entry : entries_) {
    entry = {{texts + word->pos, word->len}, static_cast<double>(std::max(1, POSDATALEN(vector, word)))};
    ++word;
  }
}

void SparseReader::add_number(std::string_view term, double number, const std::string& column_name) {
  if (!(std::abs(number) <= kMaxSparseMagnitude)) {
    throw Error(
        ErrorCode::out_of_range,
        concat("value ", number, " of sparse feature ", format_quoted(column_name), " is out of range"),
        "Divide the values by a constant.", concat("The maximum magnitude is ", kMaxSparseMagnitude, "."));
  }
  if (std::abs(number) >= kMinSparseMagnitude) entries_.push_back({term, number});
}

// An object has a JEntry for each key and then for each value, followed by their data in the same order.
bool SparseReader::read_jsonb(Datum value, const std::string& column_name) {
  const JsonbContainer* object = &DatumGetJsonbP(value)->root;
  if (JsonContainerIsScalar(object) && JBE_ISNULL(object->children[0])) return false;
  if (!JsonContainerIsObject(object)) throw_invalid_jsonb(column_name, "A value is not an object.");
  static const NumericConverter kConverter = NumericConverter::create_for_type(NUMERICOID).value();
  const size_t count = JsonContainerSize(object);
  const JEntry* const children = object->children;
  const char* const data = reinterpret_cast<const char*>(children + 2 * count);
  uint32 key_offset = 0;
  uint32 value_offset = getJsonbOffset(object, static_cast<int>(count));
  for (size_t i = 0; i < count; ++i) {
    CHECK_FOR_INTERRUPTS();
    const char* const key_begin = data + key_offset;
    JBE_ADVANCE_OFFSET(key_offset, children[i]);
    const std::string_view key(key_begin, data + key_offset);
    const JEntry child = children[count + i];
    if (JBE_ISNUMERIC(child)) {
      add_number(key, kConverter.read_double(PointerGetDatum(data + INTALIGN(value_offset)), column_name),
                 column_name);
    } else if (!JBE_ISNULL(child)) {
      const std::string_view utf8_key = get_utf8_view(key);
      throw_invalid_jsonb(column_name, concat("The value of key ", format_quoted(truncate_text(utf8_key)),
                                              " is not a number."));
    }
    JBE_ADVANCE_OFFSET(value_offset, child);
  }
  return true;
}

// A sparsevec has its dimension count, its nonzero count and an unused word, then ascending indices from 0,
// then floats. The type is identified only by name, so each value is validated. A term is an index from 1.
void SparseReader::read_sparsevec(Datum value, const std::string& column_name) {
  constexpr size_t kHeaderWordCount = 3;
  constexpr size_t kMaxDigitCount = 10;
  const varlena* detoasted = PG_DETOAST_DATUM_PACKED(value);
  const size_t bytes = VARSIZE_ANY_EXHDR(detoasted);
  const auto read_word = [&](size_t index) {
    uint32_t word = 0;
    std::memcpy(&word, VARDATA_ANY(detoasted) + index * sizeof word, sizeof word);
    return word;
  };
  const auto require_valid = [&](bool is_valid) {
    if (is_valid) return;
    throw Error(ErrorCode::datatype_mismatch,
                concat("column ", format_quoted(column_name), " does not contain valid pgvector values"),
                "Convert it to a jsonb object of numbers.");
  };
  const size_t count = bytes >= kHeaderWordCount * sizeof(uint32_t) ? read_word(1) : 0;
  require_valid(bytes == (kHeaderWordCount + 2 * count) * sizeof(uint32_t));
  digits_.resize(count * kMaxDigitCount);
  uint64_t last_index = 0;
  for (size_t i = 0; i < count; ++i) {
    CHECK_FOR_INTERRUPTS();
    const uint64_t index = uint64_t{read_word(kHeaderWordCount + i)} + 1;
    require_valid(index > std::exchange(last_index, index));
    char* const text = &digits_[i * kMaxDigitCount];
    add_number({text, std::to_chars(text, text + kMaxDigitCount, index).ptr},
               std::bit_cast<float>(read_word(kHeaderWordCount + count + i)), column_name);
  }
}

}  // namespace pgc::pg
