// A label of any type, as an argument of an aggregate or a window function.
#pragma once

#include "pg/input/group_table.h"
#include "quality/labeled_dataset.h"

namespace pgc::pg {

// One per call site.
class LabelArgument {
 public:
  LabelArgument(FunctionCallInfo fcinfo, int argument_index);
  // For a column of a source. Allocates in the current context, which must outlive this.
  explicit LabelArgument(const Attribute& column);

  // Labels that are equal in SQL have equal codes; kNoLabel for NULL. May raise a PostgreSQL error, and
  // allocate in the current context.
  LabelCode get_label_code(NullableDatum label) const;
  // Whether the label is the number 0, which can denote noise. False and '0' cannot.
  bool is_zero(LabelCode code) const {
    return code == 0 && number_type_ && type_ != BOOLOID && number_type_->get_unit() == Unit::number;
  }

 private:
  LabelArgument(Oid type, Oid collation, MemoryContext context);
  LabelCode get_group_code(Datum label) const;

  Oid type_;
  std::optional<NumericConverter> number_type_;
  std::optional<TextEquality> text_equality_;
  // For a type that has a hash function, unless its text output identifies its values.
  mutable std::optional<GroupTable> groups_;
  mutable Buffer<LabelCode> group_codes_;
  mutable ValueIdMap used_codes_;
  mutable FmgrInfo output_function_{};
};

}  // namespace pgc::pg
