// The `features` argument of the aggregate, window and scalar functions: a row, an array or one value.
#pragma once

#include <optional>
#include <vector>

#include "pg/input/field_reader.h"

namespace pgc::pg {

// The collation of one argument. The call's own collation is derived from all of them.
Oid get_argument_collation(FunctionCallInfo fcinfo, int argument_index);

// Deforms a value into attributes. One per call site.
class FeatureArgument {
 public:
  FeatureArgument(FunctionCallInfo fcinfo, int argument_index);

  // The type of an anonymous record is unknown until the first non-NULL value.
  bool is_type_known() const { return !attributes_.empty() || descriptor_ != nullptr; }
  bool has_column_names() const { return has_column_names_; }
  const std::vector<Attribute>& get_attributes() const { return attributes_; }
  const Datum* get_values() const { return values_.data(); }
  const bool* get_nulls() const { return nulls_.data(); }
  // For fitting. It omits the identifiers among named columns. `options` may be null.
  FieldReader make_reader(const PreprocessingOptions* options) const;

  // May raise a PostgreSQL error, and allocate in the current context.
  void deform(Datum value, bool is_null);
  // The same for a scalar function, whose row type may differ between calls. Each change increments
  // get_type_change_count().
  void deform_any_type(Datum value, bool is_null);
  size_t get_type_change_count() const { return type_change_count_; }

 private:
  void resolve_row_type(Oid type, int32 typmod);

  MemoryContext context_;
  bool is_row_ = false;
  bool has_column_names_ = false;
  TupleDesc descriptor_ = nullptr;
  const TypeCacheEntry* named_type_ = nullptr;
  uint64 type_version_ = 0;
  size_t type_change_count_ = 0;
  std::vector<Attribute> attributes_;
  Buffer<Datum> values_;
  Buffer<bool> nulls_;
};

// Collects the rows of one group or partition.
class RowCollector {
 public:
  // See FeatureTable::allow_float32.
  explicit RowCollector(bool is_weighted, bool allows_float32 = false)
      : is_weighted_(is_weighted), allows_float32_(allows_float32) {}

  // Adds the row that `argument` last deformed. make_reader() is called for the first row whose type is
  // known, and must return a reader that outlives the collector. May raise a PostgreSQL error, and allocate
  // in the current context.
  template <class MakeReader>
  void add_row(const FeatureArgument& argument, double weight, const MakeReader& make_reader) {
    if (reader_ == nullptr) [[unlikely]] {
      if (!argument.is_type_known()) {
        pending_weights_.push_back(weight);
        return;
      }
      reader_ = &make_reader();
      initialize_table(reader_->make_table(is_weighted_, allows_float32_));
    }
    table_->add_row(weight);
    reader_->read_row(argument.get_values(), argument.get_nulls(), *table_);
  }

  FeatureTable& get_table();

 private:
  void initialize_table(FeatureTable table);

  bool is_weighted_;
  bool allows_float32_;
  const FieldReader* reader_ = nullptr;
  std::optional<FeatureTable> table_;
  // The weights of the NULL rows that were added before the type was known.
  Buffer<double> pending_weights_;
};

}  // namespace pgc::pg
