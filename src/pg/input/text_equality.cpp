#include "pg/input/text_equality.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"

namespace pgc::pg {

std::string get_varlena_type_name(Oid type) {
  return call_postgres([&] {
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
    if (tuple == nullptr) elog(ERROR, "cache lookup failed for type %u", type);
    const auto* form = reinterpret_cast<Form_pg_type>(GETSTRUCT(tuple));
    const char* name =
        form->typlen == -1 && form->typtype == TYPTYPE_BASE ? pstrdup(NameStr(form->typname)) : "";
    ReleaseSysCache(tuple);
    return name;
  });
}

bool is_string_type(Oid type) {
  return type == TEXTOID || type == VARCHAROID || type == BPCHAROID ||
         get_varlena_type_name(type) == "citext";
}

std::optional<TextEquality> TextEquality::find(Oid type, Oid collation) {
  if (type != TEXTOID && type != VARCHAROID && type != BPCHAROID) return TextEquality(type, collation);
  if (collation == InvalidOid || call_postgres([&] { return get_collation_isdeterministic(collation); }))
    return std::nullopt;
  return TextEquality(TEXTOID, collation);
}

TextEquality::TextEquality(Oid type, Oid collation)
    : type_(call_postgres([&] { return lookup_type_cache(type, TYPECACHE_HASH_EXTENDED_PROC_FINFO); })),
      collation_(collation) {
  if (type_->hash_extended_proc_finfo.fn_oid != InvalidOid) return;
  throw Error(ErrorCode::datatype_mismatch,
              concat("type ", format_type_name(type), " has no extended hash function"),
              "Update the extension that defines it, or cast the value to text.");
}

uint64_t TextEquality::compute_hash(std::string_view utf8) const {
  char* converted = convert_from_utf8(utf8);
  text* value = cstring_to_text(converted);
  const Datum hash = FunctionCall2Coll(&type_->hash_extended_proc_finfo, collation_, PointerGetDatum(value),
                                       Int64GetDatum(0));
  pfree(value);
  pfree(converted);
  return DatumGetUInt64(hash);
}

}  // namespace pgc::pg
