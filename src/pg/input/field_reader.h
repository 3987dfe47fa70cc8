// Reads selected columns of SQL rows into a FeatureTable. Every SQL function reads its features through this.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pg/input/numeric_converter.h"
#include "pg/input/postgis_type.h"
#include "pg/input/sparse_reader.h"
#include "pg/input/text_equality.h"
#include "preprocessing/missing_values.h"

namespace pgc::pg {

// A column of the input rows.
struct Attribute {
  std::string name;
  Oid type = InvalidOid;
  Oid collation = InvalidOid;
  size_t index = 0;  // Index in the datums of the row.
  int32 typmod = -1;
  // The column of a table or view that it is selected from, if known.
  Oid origin_relation = InvalidOid;
  AttrNumber origin_column = 0;
};

std::vector<Attribute> get_tuple_attributes(TupleDesc descriptor);

class FieldReader {
 public:
  // For fitting. Numeric values that `options` declares categorical are read exactly.
  FieldReader(const std::vector<Attribute>& attributes, bool has_column_names,
              const PreprocessingOptions* options = nullptr);
  // For scoring: reads those of `available_attributes` that `encoding` requires. `is_order_explicit`
  // is as for match_columns.
  FieldReader(const std::vector<Attribute>& available_attributes, bool has_column_names,
              const Encoding& encoding, bool is_order_explicit = false);

  const std::vector<Attribute>& get_attributes() const { return attributes_; }
  // For the tables that make_table() returns.
  void set_selection(std::shared_ptr<const ColumnSelection> selection) { selection_ = std::move(selection); }
  const ColumnSelection* get_selection() const { return selection_.get(); }
  // Renumbers the attribute indices for rows that contain only the columns of get_attributes().
  void use_projected_indices();
  // Applies to the tables that are created afterwards. Throws if the column's type does not suit the rules.
  void set_column_rules(size_t column, ColumnRules rules);
  const MissingValueFilter& get_missing_values() const { return missing_values_; }
  void set_missing_values(MissingValueFilter filter);
  // For two readers whose rows are compared: a text column takes the nondeterministic collation of either.
  void unify_equality(FieldReader& other);
  // Whether an element of a numeric column is read by NumericConverter::read_exact.
  bool is_exact_category(const FeatureTable& table, size_t column, size_t element) const;

  // See FeatureTable::allow_float32; a table for a model stores doubles.
  FeatureTable make_table(bool is_weighted, bool allows_float32 = false) const;
  // Returns a reusable table of one row. It has no dictionary, so it does not grow.
  FeatureTable make_single_row_table() const;
  // Fills the table's last row. May raise a PostgreSQL error, and allocate in the current context.
  void read_row(const Datum* values, const bool* nulls, FeatureTable& table) const;

 private:
  enum class DatumKind : uint8_t {
    scalar,
    array,
    point,
    vector,
    half_vector,
    text,
    literal,
    enumeration,
    sparse,
    bits,
    geometry
  };
  struct Field {
    size_t index;
    DatumKind kind;
    NumericConverter converter;
    // The base type of a text or of an array's elements. Then the storage properties of those elements.
    Oid element_type = InvalidOid;
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    // For a numeric scalar or array: whether some element can be an exact category.
    bool can_be_exact = false;
    std::optional<TextEquality> equality = {};
    // With `equality` and a model, filled on first use: the hashes of the levels, and a level's code for
    // each.
    mutable size_t hashed_level_count = 0;
    mutable ValueIdMap level_hashes = {};
    mutable Buffer<double> level_codes = {};
    SparseType sparse_type = SparseType::tags;
    std::optional<PostgisType> postgis_type = {};
  };

  void add_field(const Attribute& attribute);
  void apply_options(const PreprocessingOptions& options);
  void apply_model_rules();
  Field make_field(const Attribute& attribute) const;
  void read_array(const Field& field, Datum value, size_t column, FeatureTable& table) const;
  bool can_be_exact_category(const Attribute& attribute) const;
  const CategoryLevels* find_sql_levels(const FeatureTable& table, size_t column, size_t element) const;
  double read_number(const Field& field, Datum value, size_t column, size_t element,
                     const FeatureTable& table) const;
  void read_text(const Field& field, Datum value, size_t column, FeatureTable& table) const;
  static double match_level(const Field& field, const CategoryLevels& levels, std::string_view text);
  void mask_elements(size_t column, FeatureTable& table) const;
  void read_vector(const Field& field, Datum value, size_t column, FeatureTable& table) const;

  std::vector<Attribute> attributes_;
  std::vector<Field> fields_;
  std::vector<Column> columns_;
  std::shared_ptr<const ColumnSelection> selection_;
  mutable SparseReader sparse_reader_;
  MissingValueFilter missing_values_;
  // The same values, if `is_all_scalar_`.
  Buffer<FeatureMissingRange> scalar_missing_ranges_;
  bool has_column_names_;
  bool is_all_scalar_ = true;
  const Encoding* encoding_ = nullptr;
  // Only is_exact_category() can rule out a column.
  bool can_any_be_exact_ = false;
  // For fitting. The names are of columns or features, and sorted.
  bool is_all_categorical_ = false;
  std::vector<std::string> categorical_names_;
};

// The UTF-8 text of a value whose base type is `type`: a text type, an enum or unknown. May raise a
// PostgreSQL error, and allocate in the current context.
std::string_view read_text_value(Datum value, Oid type, bool is_enum);

[[noreturn]] void throw_null_weight();

}  // namespace pgc::pg
