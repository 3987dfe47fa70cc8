// Reads a datum of type cluster.method or cluster.model. Both types have the same layout, so a model can be
// passed as a method: a 64-bit digest of the content, then the content. The content is the binary form of
// model/model_io.h or, in a datum that version 0.1.0 wrote, JSON text in UTF-8.
#pragma once

#include <span>
#include <string_view>

#include "pg/server.h"
#include "runtime/json.h"

namespace pgc::pg {

inline constexpr size_t kDigestBytes = sizeof(uint64_t);

// A detoasted varlena. If detoasting made a copy, it counts against the memory budget and is freed with this
// object.
class DetoastedValue {
 public:
  explicit DetoastedValue(Datum value);
  // Detoasts only this range of the data, or less if the data ends before it does.
  DetoastedValue(Datum value, IndexRange slice);
  DetoastedValue(const DetoastedValue&) = delete;
  DetoastedValue& operator=(const DetoastedValue&) = delete;
  ~DetoastedValue();

  // Has a 4-byte header, and is aligned.
  varlena* get() const { return detoasted_; }
  std::string_view get_data() const { return {VARDATA(detoasted_), VARSIZE(detoasted_) - VARHDRSZ}; }

 private:
  MemoryReservation memory_;
  varlena* detoasted_;
  bool is_copy_;
};

size_t get_raw_size(Datum value);
uint64_t read_digest(const varlena* detoasted);
// Points into `value`.
std::string_view get_stored_content(const DetoastedValue& value);
inline bool is_text_content(std::string_view content) { return content.starts_with('{'); }

// The JSON value of a datum.
class StoredValue {
 public:
  // The top-level members `unused_keys` may be read as null. In a large TOASTed value they are not fetched.
  explicit StoredValue(Datum value, std::span<const std::string_view> unused_keys = {});

  JsonView get_view() const;
  // The digest of the binary form. Empty unless the datum has that form and was read whole.
  std::optional<uint64_t> get_digest() const;

 private:
  // Set if the value is read in place. Otherwise it is `decoded_`.
  std::optional<DetoastedValue> detoasted_;
  Json decoded_;
};

}  // namespace pgc::pg
