// SQL equality for text that is not compared bytewise: citext, or text under a nondeterministic collation.
#pragma once

#include <optional>
#include <string_view>

#include "pg/server.h"

namespace pgc::pg {

class TextEquality {
 public:
  // Empty if values are equal only when their bytes are. `type` is a text type and not a domain.
  static std::optional<TextEquality> find(Oid type, Oid collation);

  // Equal texts have equal hashes. They depend on the collation's version, so they are never stored.
  // May raise a PostgreSQL error.
  uint64_t compute_hash(std::string_view utf8) const;

 private:
  TextEquality(Oid type, Oid collation);

  TypeCacheEntry* type_;
  Oid collation_;
};

// The types of other extensions are identified by name, so that those need not be installed.
// Empty unless `type` is a base type of variable length.
std::string get_varlena_type_name(Oid type);
// text, varchar, char or citext.
bool is_string_type(Oid type);

}  // namespace pgc::pg
