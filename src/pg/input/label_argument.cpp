#include "pg/input/label_argument.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/feature_argument.h"
#include "runtime/error.h"
#include "runtime/random.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <utils/numeric.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

LabelCode hash_label_text(std::string_view text) { return hash_bytes(text) | 1; }

// May raise a PostgreSQL error.
bool has_hashable_fields(Datum record) {
  HeapTupleHeader tuple = DatumGetHeapTupleHeader(record);
  TupleDesc descriptor =
      lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(tuple), HeapTupleHeaderGetTypMod(tuple));
  bool is_hashable = true;
  for (int i = 0; i < descriptor->natts; ++i) {
    const auto* field = TupleDescAttr(descriptor, i);
    is_hashable &= field->attisdropped ||
                   lookup_type_cache(field->atttypid, TYPECACHE_HASH_PROC)->hash_proc != InvalidOid;
  }
  ReleaseTupleDesc(descriptor);
  return is_hashable;
}

}  // namespace

LabelArgument::LabelArgument(FunctionCallInfo fcinfo, int argument_index)
    : LabelArgument(call_postgres([&] { return get_fn_expr_argtype(fcinfo->flinfo, argument_index); }),
                    get_argument_collation(fcinfo, argument_index), fcinfo->flinfo->fn_mcxt) {}

LabelArgument::LabelArgument(const Attribute& column)
    : LabelArgument(column.type, column.collation, CurrentMemoryContext) {}

LabelArgument::LabelArgument(Oid type, Oid collation, MemoryContext context) : type_(type) {
  if (type_ == InvalidOid)
    throw Error(ErrorCode::datatype_mismatch, "could not determine the type of the label");
  type_ = call_postgres([&] { return getBaseType(type_); });
  number_type_ = NumericConverter::create_for_type(type_);
  call_postgres([&] {
    Oid function = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type_, &function, &is_varlena);
    fmgr_info_cxt(function, &output_function_, context);
  });
  if (type_ == TEXTOID || type_ == VARCHAROID || type_ == BPCHAROID ||
      get_varlena_type_name(type_) == "citext") {
    text_equality_ = TextEquality::find(type_, collation);
    return;
  }
  const bool requires_group_table = call_postgres([&] {
    if (type_is_enum(type_) || type_ == UUIDOID || (type_is_collatable(type_) && collation == InvalidOid))
      return false;
    return type_ == RECORDOID || lookup_type_cache(type_, TYPECACHE_HASH_PROC)->hash_proc != InvalidOid;
  });
  if (requires_group_table && (!number_type_ || type_ == INTERVALOID))
    groups_.emplace(std::vector<Attribute>{{"label", type_, collation}}, context);
}

// The code depends on the order of the rows only if the hashes of two different labels collide.
LabelCode LabelArgument::get_group_code(Datum label) const {
  const bool is_null = false;
  const uint32_t group = groups_->get_or_add_group(&label, &is_null);
  if (group == group_codes_.size()) {
    LabelCode code = groups_->get_hash(group) >> 12;
    while (used_codes_.add(static_cast<double>(code)) != group) ++code;
    group_codes_.push_back(code);
  }
  return group_codes_[group];
}

LabelCode LabelArgument::get_label_code(NullableDatum label) const {
  if (label.isnull) return kNoLabel;
  // The field types of an anonymous record are unknown until its first value is read.
  if (type_ == RECORDOID && groups_ && groups_->group_count() == 0 && !has_hashable_fields(label.value))
    groups_.reset();
  if (groups_) return get_group_code(label.value);
  // Conversion to double would merge distinct values of these types.
  if (type_ == INT8OID || type_ == MONEYOID || type_ == DATEOID || type_ == TIMESTAMPOID ||
      type_ == TIMESTAMPTZOID)
    return label.value == kNoLabel ? mix64(kNoLabel) : label.value;
  if (type_ == NUMERICOID) {
    const std::string_view digits = numeric_normalize(DatumGetNumeric(label.value));
    return digits == "0" ? 0 : hash_label_text(digits);
  }
  // kNoLabel is the bit pattern of -0, which `number + 0.0` never produces.
  if (number_type_) {
    const double number = number_type_->read_double(label.value, "label");
    return std::bit_cast<LabelCode>(std::isnan(number) ? std::numeric_limits<double>::quiet_NaN()
                                                       : number + 0.0);
  }
  std::string_view text = OutputFunctionCall(&output_function_, label.value);
  if (type_ == BPCHAROID) text = text.substr(0, text.find_last_not_of(' ') + 1);
  return text_equality_ ? text_equality_->compute_hash(get_utf8_view(text)) | 1 : hash_label_text(text);
}

}  // namespace pgc::pg
