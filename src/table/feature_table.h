// The raw feature matrix: every column converted to doubles, before scaling and row filtering. A table of one
// wide column of floats can store them as floats.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/matrix.h"
#include "runtime/memory_budget.h"
#include "table/categories.h"
#include "table/column_format.h"

namespace pgc {

enum class ColumnKind : uint8_t { scalar, array, point, vector, text, enumeration, sparse };
enum class SparseType : uint8_t { tags, tsvector, jsonb, sparsevec };
inline constexpr std::array<std::string_view, 4> kSparseTypeNames{"text[]", "tsvector", "jsonb", "sparsevec"};
// Dates count days, and timestamps seconds, from 1970-01-01 UTC. Intervals count seconds, and times
// seconds from midnight.
enum class Unit : uint8_t { number, date, timestamp, timestamptz, interval, time };
inline constexpr std::array<std::string_view, 6> kUnitNames{"number",      "date",     "timestamp",
                                                            "timestamptz", "interval", "time"};

// What an SQL expression must know about a column's type, besides its Unit, to read the column. Collated text
// is citext, or has a nondeterministic collation.
enum class TypeClass : uint8_t { plain, boolean, money, timetz, collated_text, point, vector };
inline constexpr std::array<std::string_view, 7> kTypeClassNames{
    "plain", "boolean", "money", "timetz", "collated text", "point", "vector"};

// How the values of a scalar or text column are converted to doubles, in addition to their SQL type.
struct ColumnRules {
  // The numbers are category codes.
  bool is_categorical = false;
  // Texts that differ in letter case or outer white space have one code.
  bool folds_text = false;
  bool is_blank_missing = false;
  // A missing value is stored as kMissingCode instead of NaN.
  bool has_missing_level = false;
  // If not null, a value is stored as its rank among these levels, from 1, and the column is a scalar.
  std::shared_ptr<const CategoryLevels> ordinal_levels = nullptr;
};

inline constexpr uint8_t kFloat8SignificandBits = 53;
inline constexpr uint8_t kFloat4SignificandBits = 24;
inline constexpr uint8_t kFloat2SignificandBits = 11;

// A longer array is treated as a vector: by default its elements are not scaled.
inline constexpr size_t kMaxNarrowArrayLength = 64;

class SparseRows;

struct Column {
  std::string name;
  ColumnKind kind = ColumnKind::scalar;
  Unit unit = Unit::number;
  // Its type is smallint, integer or bigint.
  bool is_integer = false;
  ColumnRules rules = {};
  // A constant without a type, as in (1, 'red') or (1, NULL).
  bool is_literal = false;
  // An array's length is unknown until a value is read; until then it occupies one feature.
  bool has_feature_count = true;
  size_t feature_count = 1;
  // For ColumnKind::sparse. In a table that is to be fitted, a cell is the code of one of `sparse_rows`. In a
  // table that is read for a model, that is null, and the cells are the features of its SparseEncoding.
  SparseType sparse_type = SparseType::tags;
  std::shared_ptr<SparseRows> sparse_rows = nullptr;
  size_t first_feature_index = 0;  // The index of its first feature in a row.
  // For text or exact numeric categories in a table that is to be fitted. select_rows() shares it.
  std::shared_ptr<StringDictionary> dictionary = nullptr;
  // The precision of its SQL type, up to that of a double.
  uint8_t significand_bits = kFloat8SignificandBits;
  TypeClass type_class = TypeClass::plain;
  // For a table that is read for a model, and so has no dictionary: of the texts read so far that are not
  // among the model's levels, the first in byte order. Truncated.
  std::optional<std::string> min_unseen_text = {};
  ColumnFormat format = ColumnFormat::plain;
  // For a spatial format: the SRID of every value.
  int32_t srid = kUnreadSrid;

  bool is_text() const { return kind == ColumnKind::text || kind == ColumnKind::enumeration; }
};

// A feature's statistics over the population of which a table holds a sample.
struct PopulationStatistics {
  double min;
  double max;
  double mean;
  // After imputation: smaller if missing values are replaced by the mean.
  double stddev;
};

struct ColumnSelection;
struct PartialLabels;

class FeatureTable {
 public:
  // `has_names` is false for `(a, b)`, an array or a single value, whose columns have only positions.
  FeatureTable(std::vector<Column> columns, bool has_names, bool has_weights);

  const std::vector<Column>& get_columns() const { return columns_; }
  bool has_names() const { return has_names_; }
  size_t row_count() const { return is_float32_ ? float32_values_.row_count() : values_.row_count(); }
  size_t feature_count() const { return values_.column_count(); }
  // A missing value is any that is not finite. Throws an internal error if is_float32().
  const double* operator[](size_t row) const {
    if (is_float32_) [[unlikely]] {
      throw_wrong_storage();
    }
    return values_[row];
  }
  // Calls visitor(const Matrix&) or visitor(const Float32Matrix&).
  decltype(auto) visit_values(const auto& visitor) const {
    return is_float32_ ? visitor(float32_values_) : visitor(values_);
  }

  // Stores the values as floats if the table has one wide array or vector of at most their precision. Call
  // it before that column's length is known. Such a table is written only by write_cells() and set_missing().
  void allow_float32() { allows_float32_ = true; }
  bool is_float32() const { return is_float32_; }
  void convert_to_float64();

  bool has_weights() const { return has_weights_; }
  double get_weight(size_t row) const { return has_weights_ ? weights_[row] : 1; }

  // Appends a row, to be filled through get_cells().
  void add_row(double weight = 1) {
    if (is_float32_ ? float32_values_.is_full() : values_.is_full()) [[unlikely]] {
      check_growth();
    }
    if (has_weights_) add_weight(weight);
    if (is_float32_) {
      float32_values_.add_row();
    } else {
      values_.add_row();
    }
  }
  // Returns the storage for the `count` values of `column` in the last row.
  double* get_cells(size_t column, size_t count) {
    require_length(column, count);
    return get_last_row() + columns_[column].first_feature_index;
  }
  // Calls write(double*) or write(float*) with that storage.
  void write_cells(size_t column, size_t count, const auto& write) {
    require_length(column, count);
    is_float32_ ? write(float32_values_[row_count() - 1]) : write(get_cells(column, count));
  }
  double* get_last_row() { return const_cast<double*>((*this)[row_count() - 1]); }
  // These two apply the column's rules, and throw if an ordinal value is not a level.
  void set_text(size_t column, std::string_view text);
  void set_number(size_t column, double value);
  void record_unseen_text(size_t column, std::string_view text);
  // Gives equal texts the code of their representative. Call it after reading and before fitting.
  void merge_equal_texts();
  void set_missing(size_t column);
  void set_array_length(size_t column, size_t length);
  // Throws if the column has had a value with another SRID.
  void set_srid(size_t column, int32_t srid);

  // Null without the arguments `must_link` and `seed_labels`. Set after the last row is added.
  const std::shared_ptr<const PartialLabels>& get_partial_labels() const { return partial_labels_; }
  void set_partial_labels(std::shared_ptr<const PartialLabels> labels) {
    partial_labels_ = std::move(labels);
  }

  // Indexed by feature if the rows are a sample; otherwise empty.
  std::span<const PopulationStatistics> get_population() const { return population_; }
  void set_population(Buffer<PopulationStatistics> population) { population_ = std::move(population); }

  // Null if the user listed the features, or if a model determines them.
  const ColumnSelection* get_selection() const { return selection_.get(); }
  void set_selection(std::shared_ptr<const ColumnSelection> selection) { selection_ = std::move(selection); }

  // Lets an out-of-memory error report the total requirement.
  void set_expected_row_count(double estimate) { expected_row_count_ = estimate; }
  // Keeps the capacity for the next batch of rows.
  void clear();
  void shrink_to_fit();
  void release_memory();
  // Leaves the table without rows. T is the type of the stored values.
  template <class T>
  BasicMatrix<T> extract_values() {
    return std::exchange(std::get<BasicMatrix<T>&>(std::tie(values_, float32_values_)),
                         BasicMatrix<T>(0, feature_count()));
  }

  FeatureTable select_rows(std::span<const uint32_t> row_indices) const;
  // A subset of a table whose equal texts are not merged yet. They are merged as if only these rows had been
  // read.
  FeatureTable extract_group(std::span<const uint32_t> row_indices) const;
  // "spend", "embedding[3]"; "f1", "f2" and so on if the columns have no names.
  std::string get_feature_name(size_t column, size_t element) const;

  // The peak memory of deduplicate_rows: the table, its copy and the sort keys.
  static size_t estimate_deduplication_bytes(size_t row_count, size_t feature_count) {
    return row_count * (feature_count * 2 * sizeof(double) + 28);
  }

 private:
  [[noreturn]] static void throw_wrong_storage();
  void require_length(size_t column, size_t count) {
    if (count != columns_[column].feature_count || !columns_[column].has_feature_count) [[unlikely]] {
      set_array_length(column, count);
    }
  }
  void check_growth();
  void add_weight(double weight);
  size_t assign_feature_indices();
  void set_rank(size_t column, double level, std::string_view label);

  std::vector<Column> columns_;
  MemoryReservation columns_memory_;
  // Has no rows if `is_float32_`.
  Matrix values_;
  Float32Matrix float32_values_;
  Buffer<double> weights_;
  Buffer<PopulationStatistics> population_;
  std::shared_ptr<const ColumnSelection> selection_;
  std::shared_ptr<const PartialLabels> partial_labels_;
  double expected_row_count_ = 0;
  size_t merged_row_count_ = 0;
  bool has_names_;
  bool has_weights_;
  bool allows_float32_ = false;
  bool is_float32_ = false;
};

// "spend" in quotes, or "feature 2" if the columns have no names.
std::string describe_column(const FeatureTable& table, size_t column);

}  // namespace pgc
