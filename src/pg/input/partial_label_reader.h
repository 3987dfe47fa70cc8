// Reads the columns that the arguments `must_link` and `seed_labels` name.
#pragma once

#include "model/method_spec.h"
#include "pg/input/source_reader.h"
#include "table/partial_labels.h"

namespace pgc::pg {

// Throws if the method does not support one of the two arguments that the call specifies.
void validate_partial_labels(const Arguments& arguments, const MethodSpec& method_spec);

// Calls `body`, which holds all rows in memory because of the two arguments, and replaces the hint of an
// out-of-memory error.
decltype(auto) run_without_fallback(const auto& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::out_of_memory) throw;
    const Message& message = error.get_message();
    throw Error(error.get_code(), message.text,
                "Use fewer rows or \"group_by\", or ask a superuser to increase the memory limit.",
                concat(message.detail, message.detail.empty() ? "" : " ",
                       "With \"must_link\" or \"seed_labels\", all rows must fit in memory."));
  }
}

class PartialLabelReader {
 public:
  // Adds its consumers to `reader`.
  PartialLabelReader(const ColumnRoles& roles, SourceReader& reader);
  PartialLabelReader(const PartialLabelReader&) = delete;
  PartialLabelReader& operator=(const PartialLabelReader&) = delete;

  // Selects the same columns without reading them, for a scan that shares a spool with others.
  static void select_columns(const ColumnRoles& roles, SourceReader& reader);

  // After the scan. Does nothing without either column.
  void attach_to(FeatureTable& table) &&;

 private:
  uint32_t read_seed_id(Datum value);

  PartialLabels labels_;
  PartialLabels::Dictionary dictionary_;
  // Holds the values of `links_`.
  MemoryContext link_context_ = nullptr;
  std::optional<GroupTable> links_;
  Oid seed_type_ = InvalidOid;
  FmgrInfo seed_output_{};
};

}  // namespace pgc::pg
