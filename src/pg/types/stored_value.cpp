#include "pg/types/stored_value.h"

#include "model/model_io.h"
#include "pg/bridge/error_boundary.h"
#include "runtime/error.h"
#include "runtime/json_encoding.h"

namespace pgc::pg {
namespace {

// Reading by members takes about two index lookups for each, which costs more than fetching a smaller value.
constexpr size_t kMinSlicedBytes = size_t{256} << 10;

bool can_fetch_slices(Datum value) {
  const auto* raw = reinterpret_cast<const varlena*>(DatumGetPointer(value));
  if (!VARATT_IS_EXTERNAL_ONDISK(raw)) return false;
  varatt_external pointer;
  VARATT_EXTERNAL_GET_POINTER(pointer, raw);
  return !VARATT_EXTERNAL_IS_COMPRESSED(pointer) &&
         std::cmp_greater_equal(pointer.va_rawsize, kMinSlicedBytes) &&
         DetoastedValue(value, {kDigestBytes, kDigestBytes + 1}).get_data().starts_with(kBinaryVersion);
}

// Fetches the top-level object of a datum in binary form, with null for the members `unused_keys`.
Json fetch_members(Datum value, std::span<const std::string_view> unused_keys) {
  constexpr size_t kMaxMemberHeaderBytes = UINT8_MAX + 2 * kMaxJsonHeaderBytes;
  const size_t data_bytes = get_raw_size(value) - VARHDRSZ;
  Json object = Json::make_object();
  for (size_t offset = kDigestBytes + sizeof kBinaryVersion + kMaxJsonHeaderBytes; offset < data_bytes;) {
    const DetoastedValue prefix(value, {offset, offset + kMaxMemberHeaderBytes});
    std::string_view remaining = prefix.get_data();
    const std::string_view key = consume_json_value(remaining, {}).get_string_view();
    const size_t begin = offset + (prefix.get_data().size() - remaining.size());
    offset = begin + decode_json_header(remaining).get_total_bytes();
    if (offset > data_bytes) throw_invalid_encoding("a value is truncated");
    Json member = std::ranges::contains(unused_keys, key)
                      ? Json()
                      : Json(decode_json(DetoastedValue(value, {begin, offset}).get_data()));
    object.set(key, std::move(member));
  }
  return object;
}

}  // namespace

size_t get_raw_size(Datum value) {
  return call_postgres([&] { return toast_raw_datum_size(value); });
}

DetoastedValue::DetoastedValue(Datum value) : is_copy_(VARATT_IS_EXTENDED(DatumGetPointer(value))) {
  if (is_copy_) memory_.add_bytes(get_raw_size(value));
  detoasted_ = call_postgres([&] { return PG_DETOAST_DATUM(value); });
}

DetoastedValue::DetoastedValue(Datum value, IndexRange slice)
    : memory_(slice.size()),
      detoasted_(call_postgres([&] { return PG_DETOAST_DATUM_SLICE(value, slice.begin, slice.size()); })),
      is_copy_(true) {}

DetoastedValue::~DetoastedValue() {
  if (is_copy_) pfree(detoasted_);
}

uint64_t read_digest(const varlena* detoasted) {
  if (VARSIZE_ANY_EXHDR(detoasted) < kDigestBytes)
    throw Error(ErrorCode::data_exception, "stored model or method is corrupt");
  return load_unaligned<uint64_t>(VARDATA_ANY(detoasted));
}

std::string_view get_stored_content(const DetoastedValue& value) {
  read_digest(value.get());
  return value.get_data().substr(kDigestBytes);
}

StoredValue::StoredValue(Datum value, std::span<const std::string_view> unused_keys) {
  if (!unused_keys.empty() && can_fetch_slices(value)) {
    decoded_ = fetch_members(value, unused_keys);
  } else if (const std::string_view content = get_stored_content(detoasted_.emplace(value));
             is_text_content(content)) {
    decoded_ = Json::parse(content);
    detoasted_.reset();
  }
}

JsonView StoredValue::get_view() const {
  return detoasted_ ? decode_binary(get_stored_content(*detoasted_)) : decoded_.get_view();
}

std::optional<uint64_t> StoredValue::get_digest() const {
  return detoasted_ ? std::optional(read_digest(detoasted_->get())) : std::nullopt;
}

}  // namespace pgc::pg
