#include "pg/input/group_table.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "runtime/random.h"

namespace pgc::pg {

GroupTable::GroupTable(const std::vector<Attribute>& attributes, MemoryContext context) : context_(context) {
  for (const Attribute& attribute : attributes) {
    TypeCacheEntry* type = call_postgres([&] {
      return lookup_type_cache(attribute.type, TYPECACHE_HASH_PROC_FINFO | TYPECACHE_EQ_OPR_FINFO);
    });
    FmgrInfo* hash_function = &type->hash_proc_finfo;
    // The type cache has no hash function for an anonymous record, whose field types are unknown.
    if (attribute.type == RECORDOID) {
      call_postgres([&] {
        hash_function = static_cast<FmgrInfo*>(MemoryContextAlloc(context, sizeof(FmgrInfo)));
        fmgr_info_cxt(fmgr_internal_function("hash_record"), hash_function, context);
      });
    }
    if (hash_function->fn_oid == InvalidOid || type->eq_opr_finfo.fn_oid == InvalidOid) {
      throw Error(ErrorCode::datatype_mismatch,
                  concat("cannot group by column ", format_quoted(attribute.name), " of type ",
                         format_type_name(attribute.type)),
                  "Cast it to text in a source query.");
    }
    key_columns_.push_back({type, attribute.collation, hash_function});
  }
}

uint64_t GroupTable::hash_key(const Datum* values, const bool* nulls) const {
  uint64_t sum = 0;
  for (size_t c = 0; c < key_columns_.size(); ++c) {
    if (nulls[c]) continue;
    sum += hash_term(DatumGetUInt32(FunctionCall1Coll(key_columns_[c].hash_function,
                                                      key_columns_[c].collation, values[c])),
                     c);
  }
  return sum;
}

bool GroupTable::has_key(size_t group_id, const Datum* values, const bool* nulls) const {
  for (size_t c = 0; c < key_columns_.size(); ++c) {
    const NullableDatum& stored_value = values_[group_id * key_columns_.size() + c];
    if (stored_value.isnull != nulls[c]) return false;
    if (nulls[c]) continue;
    if (!DatumGetBool(FunctionCall2Coll(&key_columns_[c].type->eq_opr_finfo, key_columns_[c].collation,
                                        stored_value.value, values[c])))
      return false;
  }
  return true;
}

void GroupTable::copy_key(const Datum* values, const bool* nulls) {
  for (size_t c = 0; c < key_columns_.size(); ++c) {
    const TypeCacheEntry* type = key_columns_[c].type;
    Datum value = nulls[c] ? 0 : values[c];
    if (!nulls[c] && !type->typbyval) {
      if (type->typlen == -1) value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
      // palloc rounds the size up to a power of two.
      copy_reservation_.add_bytes(2 * datumGetSize(value, false, type->typlen) + 16);
      MemoryContext previous_context = MemoryContextSwitchTo(context_);
      value = datumCopy(value, false, type->typlen);
      MemoryContextSwitchTo(previous_context);
    }
    values_.push_back({value, nulls[c]});
  }
}

uint32_t GroupTable::get_or_add_group(const Datum* values, const bool* nulls) {
  const uint64_t key_hash = hash_key(values, nulls);
  const uint32_t group_id =
      group_ids_.find_if(key_hash, [&](uint32_t id) { return has_key(id, values, nulls); });
  if (group_id != IdHashTable::kAbsent) return group_id;
  copy_key(values, nulls);
  return group_ids_.append_key(key_hash);
}

}  // namespace pgc::pg
