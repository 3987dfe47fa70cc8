#include "pg/input/key_store.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"

namespace pgc::pg {

KeyStore::KeyStore(const Attribute& key, Oid result_type)
    : key_type_(call_postgres([&] { return getBaseType(key.type); })), result_type_(result_type) {
  const bool is_integer = key_type_ == INT2OID || key_type_ == INT4OID || key_type_ == INT8OID;
  const Oid default_result_type = is_integer ? INT8OID : key_type_ == UUIDOID ? UUIDOID : TEXTOID;
  // A CSV export writes an integer key as 12348.0 once the column has had a missing value.
  if (result_type == INT8OID &&
      (key_type_ == FLOAT4OID || key_type_ == FLOAT8OID || key_type_ == NUMERICOID)) {
    name_ = key.name;
    return;
  }
  if (result_type != default_result_type && result_type != TEXTOID) {
    throw Error(ErrorCode::datatype_mismatch,
                concat("key column ", format_quoted(key.name), " has type ", format_type_name(key.type),
                       ", but result column \"id\" has type ", format_type_name(result_type)),
                concat("Add key_type => NULL::", format_type_name(default_result_type), " to the call."));
  }
  if (result_type != TEXTOID) return;
  call_postgres([&] {
    Oid function = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(key_type_, &function, &is_varlena);
    fmgr_info(function, &output_function_);
  });
}

int64_t KeyStore::convert_to_integer(Datum value) const {
  if (key_type_ == NUMERICOID) {
    const double approximation = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
    if (std::abs(approximation) < 0x1p63) {
      const Datum integer = DirectFunctionCall1(numeric_int8, value);
      if (DatumGetBool(DirectFunctionCall2(numeric_eq, value, DirectFunctionCall1(int8_numeric, integer))))
        return DatumGetInt64(integer);
    }
  } else {
    const double number = key_type_ == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
    if (std::abs(number) < 0x1p63 && number == std::trunc(number)) return static_cast<int64_t>(number);
  }
  throw Error(ErrorCode::datatype_mismatch,
              concat("key column ", format_quoted(name_), " has a value that is not a bigint"),
              "Add key_type => NULL::text to the call.");
}

void KeyStore::add_key(Datum value, bool is_null) {
  nulls_.push_back(is_null);
  if (result_type_ == INT8OID) {
    integers_or_offsets_.push_back(is_null                ? 0
                                   : key_type_ == INT8OID ? DatumGetInt64(value)
                                   : key_type_ == INT4OID ? DatumGetInt32(value)
                                   : key_type_ == INT2OID ? DatumGetInt16(value)
                                                          : convert_to_integer(value));
    return;
  }
  if (!is_null && result_type_ == UUIDOID) {
    bytes_.append({reinterpret_cast<const char*>(DatumGetUUIDP(value)->data), UUID_LEN});
  } else if (!is_null) {
    std::string_view text = OutputFunctionCall(&output_function_, value);
    // Strips trailing spaces as a cast does, so that char(n) keys can be joined to the source.
    if (key_type_ == BPCHAROID) text = text.substr(0, text.find_last_not_of(' ') + 1);
    bytes_.append(text);
  }
  integers_or_offsets_.push_back(static_cast<int64_t>(bytes_.size()));
}

Datum KeyStore::get_datum(size_t row) const {
  if (nulls_[row]) return 0;
  if (result_type_ == INT8OID) return Int64GetDatum(integers_or_offsets_[row]);
  const std::string_view bytes = get_text(row);
  if (result_type_ == UUIDOID) return PointerGetDatum(bytes.data());
  return PointerGetDatum(cstring_to_text_with_len(bytes.data(), static_cast<int>(bytes.size())));
}

std::string_view KeyStore::get_text(size_t row) const {
  const int64_t begin = row == 0 ? 0 : integers_or_offsets_[row - 1];
  return {bytes_.empty() ? "" : bytes_.data() + begin,
          static_cast<size_t>(integers_or_offsets_[row] - begin)};
}

std::strong_ordering KeyStore::compare(size_t a, size_t b) const {
  if (nulls_[a] || nulls_[b]) return nulls_[a] <=> nulls_[b];
  return result_type_ == INT8OID ? integers_or_offsets_[a] <=> integers_or_offsets_[b]
                                 : get_text(a) <=> get_text(b);
}

}  // namespace pgc::pg
