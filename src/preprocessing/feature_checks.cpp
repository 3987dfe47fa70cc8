#include "preprocessing/feature_checks.h"

#include <bit>
#include <cmath>

#include "preprocessing/column_names.h"
#include "preprocessing/missing_values.h"
#include "preprocessing/sentinel_values.h"
#include "preprocessing/sparse/term_weighting.h"
#include "preprocessing/text_formats.h"
#include "runtime/limits.h"

namespace pgc {
namespace {

constexpr size_t kMaxImplicitCategories = 1000;
// In fewer rows, values are often distinct by chance.
constexpr size_t kMinEvidenceRowCount = 30;

constexpr std::string_view kCategoricalHint = " If it is categorical, list it in \"categorical\".";
constexpr std::string_view kIdentifierHint =
    "List the column in \"exclude\" or \"key\", or omit it from the row. If it is a measurement, list it in "
    "\"features\" or \"feature_types\".";

bool has_entry(const auto& feature_map, std::string_view name) {
  return std::ranges::any_of(feature_map, [&](const auto& entry) { return entry.first == name; });
}

bool is_named_categorical(const Column& column, const PreprocessingOptions& options) {
  return std::ranges::contains(options.categorical, column.name);
}

// Whether the user has said what kind of feature the column is.
bool has_declared_type(const Column& column, const PreprocessingOptions& options) {
  return is_named_categorical(column, options) || options.find_feature_type(column.name) != nullptr;
}

bool is_wide(const Column& column) {
  return column.kind == ColumnKind::vector || column.feature_count > kMaxNarrowArrayLength;
}

class ColumnChecker {
 public:
  ColumnChecker(const FeatureTable& table, const PreprocessingOptions& options,
                std::span<const size_t> value_counts)
      : table_(table),
        options_(options),
        value_counts_(value_counts),
        missing_values_(options.missing_values, table) {}

  std::vector<ColumnProblem> find_problems() {
    const bool is_implicit = table_.get_selection() != nullptr;
    if (is_implicit) {
      problems_ = table_.get_selection()->problems;
      check_wide_columns();
    }
    problems_.append_range(find_mixed_sparse_columns(table_));
    for (size_t c = 0; c < table_.get_columns().size(); ++c) {
      check_for_interrupts();
      const Column& column = table_.get_columns()[c];
      check_sentinels(c);
      if (has_declared_type(column, options_)) continue;
      if (column.kind == ColumnKind::text) {
        check_text(c);
      } else if (is_code_column(column, options_)) {
        check_code_count(c);
      } else if (is_implicit && column.is_integer && table_.get_columns().size() > 1 &&
                 !is_named_in_options(column.name, options_)) {
        check_identifier(c);
      }
    }
    return std::move(problems_);
  }

  // The missing-value policy and the metric matter only for incomplete rows and for zero norms.
  std::optional<TableStatistics> extract_statistics() {
    const bool skips_zero_norms = options_.metric == Metric::cosine || options_.metric == Metric::correlation;
    if (skips_zero_norms || (statistics_ && statistics_->incomplete_count > 0)) return std::nullopt;
    return std::move(statistics_);
  }

 private:
  size_t get_feature_index(size_t column) const { return table_.get_columns()[column].first_feature_index; }
  bool is_sample() const { return !table_.get_population().empty(); }

  // `predicate` follows the name of the column in the message.
  void add_problem(size_t column, ErrorCode code, std::string_view predicate, std::string_view hint,
                   std::string_view detail = {}) {
    const std::string name = describe_column(table_, column);
    problems_.push_back({name, Error(code,
                                     concat(table_.get_columns()[column].is_text() ? "text " : "",
                                            table_.has_names() ? "column " : "", name, " ", predicate),
                                     hint, detail)});
  }

  // Calls is_done(value) for the non-missing values of a column until it returns true.
  bool scan_values(size_t column, const auto& is_done) const {
    const size_t feature_index = get_feature_index(column);
    InterruptPoller poller;
    for (size_t row = 0; row < table_.row_count(); ++row) {
      poller.add_cost(64);
      const double value = table_[row][feature_index];
      if (!is_missing_value(value) && is_done(value)) return true;
    }
    return false;
  }

  size_t count_values(size_t column) const {
    if (!value_counts_.empty()) return value_counts_[get_feature_index(column)];
    size_t count = 0;
    scan_values(column, [&](double) { return ++count, false; });
    return count;
  }

  void check_wide_columns() {
    const std::vector<Column>& columns = table_.get_columns();
    const auto wide = std::ranges::find_if(columns, is_wide);
    if (wide == columns.end() || has_entry(options_.feature_weights, wide->name)) return;
    std::vector<std::string> scalars;
    for (const Column& column : columns) {
      if (!is_wide(column) && !is_named_in_options(column.name, options_))
        scalars.push_back(format_quoted(column.name));
    }
    if (scalars.empty()) return;
    add_problem(
        wide - columns.begin(), ErrorCode::invalid_parameter,
        concat("is a vector, but the input also has ", scalars.size() == 1 ? "column " : "columns ",
               join_items(scalars)),
        "List the columns to cluster on in \"features\", or pass only the vector in place of the row. To "
        "combine them, specify \"feature_weights\".",
        "One scaled column can outweigh all elements of a vector.");
  }

  std::optional<TextFormat> detect_format(size_t c) const {
    const Column& column = table_.get_columns()[c];
    const std::string expression = table_.has_names() ? format_sql_quoted(column.name, '"') : "value";
    const std::vector<std::string>& spellings = column.dictionary->get_spellings();
    std::optional<TextFormat> format = detect_text_format(spellings, expression);
    size_t value_count = 0;
    if (format && column.rules.is_blank_missing) scan_values(c, [&](double) { return ++value_count, false; });
    if (value_count == 0 || value_count == table_.row_count()) return format;
    // A missing value may have been blank text, which is not in the dictionary. The cast must accept it.
    std::vector<std::string> texts{""};
    MemoryReservation memory;
    for_each_index({0, spellings.size()}, 128, [&](size_t i) {
      memory.add_bytes(3 * sizeof(std::string) + spellings[i].size());
      texts.push_back(spellings[i]);
    });
    return detect_text_format(texts, expression);
  }

  void check_text(size_t c) {
    const Column& column = table_.get_columns()[c];
    const std::optional<TextFormat> format =
        is_postal_code_name(column.name) ? std::nullopt : detect_format(c);
    if (format) {
      add_problem(
          c, ErrorCode::datatype_mismatch,
          concat("contains ", format->description, ", such as '", truncate_text(format->example), "'"),
          concat("Cast the column with ", format->cast, ", or list it in \"exclude\".", kCategoricalHint),
          format->invalid_example.empty()
              ? ""
              : concat("It also contains values that must be corrected or replaced with NULL, such as '",
                       truncate_text(format->invalid_example), "'."));
      return;
    }
    check_category_count(c, column.dictionary->category_count(), !is_sample(),
                         "Cast the column to a numeric or date type, or omit it. For a source, list it in "
                         "\"exclude\".");
  }

  void check_sentinels(size_t c) {
    const Column& column = table_.get_columns()[c];
    const bool is_measurement = (column.kind == ColumnKind::scalar || column.kind == ColumnKind::array) &&
                                !is_wide(column) && column.format != ColumnFormat::bits &&
                                !column.rules.is_categorical && !column.rules.ordinal_levels &&
                                !is_named_categorical(column, options_) && options_.metric != Metric::hamming;
    if (!is_measurement || table_.row_count() < kMinSentinelRowCount) return;
    if (!statistics_) statistics_.emplace(table_, MissingPolicy::mean, Metric::euclidean);
    for (size_t element = 0; element < column.feature_count; ++element) {
      const size_t f = column.first_feature_index + element;
      if (missing_values_.find_values(table_, c, element) != nullptr) continue;
      const SentinelValues sentinels = find_sentinel_values(
          table_, f, column.unit, {statistics_->min_values[f], statistics_->max_values[f]});
      const std::string name = table_.get_feature_name(c, element);
      if (!sentinels.values.empty() && !std::ranges::contains(options_.categorical, name))
        add_sentinel_problem(name, column.unit, sentinels);
    }
  }

  void add_sentinel_problem(const std::string& name, Unit unit, const SentinelValues& sentinels) {
    std::string list;
    for (const std::string& value : sentinels.values) append_list_item(list, value);
    const Buffer<char> json = Json(name).serialize();
    const auto format_option = [&](std::string_view values) {
      return format_sql_quoted(concat("{", std::string_view(json.data(), json.size()), ": [", values, "]}"),
                               '\'');
    };
    problems_.push_back(
        {format_quoted(name),
         Error(ErrorCode::data_exception,
               concat("feature ", format_quoted(name), " appears to use ", join_items(sentinels.values),
                      " for missing values"),
               concat("Specify missing_values => ", format_option(list), " in the method, or ",
                      format_option(""), " if the values are real."),
               concat(is_sample() ? "It is repeated" : concat("It occurs in ", sentinels.row_count, " rows"),
                      unit == Unit::number
                          ? concat(", and the other values", is_sample() ? " of a sample" : "", " are from ",
                                   sentinels.other_range.min, " to ", sentinels.other_range.max, ".")
                          : ", far from the other values."))});
  }

  void check_code_count(size_t c) {
    ValueIdMap codes;
    const bool is_truncated =
        scan_values(c, [&](double value) { return codes.add(value) >= kMaxImplicitCategories; });
    check_category_count(c, codes.size(), !is_sample() && !is_truncated,
                         "List the code in \"exclude\", replace it with a coarser code, or declare it "
                         "\"numeric\" in \"feature_types\".");
  }

  void check_category_count(size_t c, size_t category_count, bool is_exact_count, std::string_view hint) {
    if (2 * category_count <= kMinEvidenceRowCount) return;
    const size_t row_count = count_values(c);
    const bool exceeds_limit = category_count > kMaxImplicitCategories;
    if (!exceeds_limit && (row_count < kMinEvidenceRowCount || 2 * category_count <= row_count)) return;
    add_problem(c, ErrorCode::datatype_mismatch,
                concat("has ", is_exact_count ? "" : "at least ", category_count, " distinct values in ",
                       row_count, " rows, too many for a categorical feature"),
                concat(hint, kCategoricalHint),
                exceeds_limit ? concat("The maximum is ", kMaxImplicitCategories, " distinct values.")
                              : "The number of distinct values exceeds half the number of rows.");
  }

  void check_identifier(size_t c) {
    const std::string_view suffix = is_sample() ? " in a sample." : ".";
    if (enumerates_rows(c)) {
      add_problem(c, ErrorCode::invalid_parameter, "appears to enumerate the rows", kIdentifierHint,
                  concat("Its values are distinct and nearly consecutive integers", suffix));
    } else if (classify_identifier_name(table_.get_columns()[c].name, false) == IdentifierName::possibly &&
               has_distinct_values(c)) {
      add_problem(c, ErrorCode::invalid_parameter, "appears to be an identifier, not a feature",
                  kIdentifierHint, concat("All values of the column are distinct", suffix));
    }
  }

  bool has_distinct_values(size_t c) const {
    ValueIdMap values;
    size_t count = 0;
    // From 2^53, distinct 64-bit keys can round to the same double, so a duplicate is inconclusive.
    const bool has_duplicate = scan_values(c, [&](double value) {
      ++count;
      const size_t distinct_count = values.size();
      return std::abs(value) < 0x1p53 && values.add(value) < distinct_count;
    });
    return !has_duplicate && count >= kMinEvidenceRowCount;
  }

  // True if at most 1% of the values are repeats, and they fill two thirds of their range. The scan ends as
  // soon as either is impossible, which for a measurement is within about 1% of the rows.
  bool enumerates_rows(size_t c) const {
    const size_t max_count = is_sample() ? count_values(c) : table_.row_count();
    const double max_length = 1.5 * static_cast<double>(max_count);
    // A repeat in a sample implies many in the population.
    const size_t max_repeat_count = is_sample() ? 0 : max_count / 100;
    double min = INFINITY;
    double max = -INFINITY;
    size_t count = 0;
    size_t repeat_count = 0;
    // The values of an enumeration are distinct modulo its maximum length. A sample is too sparse for a
    // bitmap.
    const uint64_t bit_count = is_sample() ? 0 : std::bit_ceil(2 * max_count + 64);
    Buffer<uint64_t> bitmap(bit_count / 64, 0);
    ValueIdMap sampled_values;
    const auto is_repeat = [&](double value) {
      if (is_sample()) return sampled_values.add(value) < count;
      const uint64_t bit = static_cast<uint64_t>(static_cast<int64_t>(value)) & (bit_count - 1);
      const uint64_t mask = uint64_t{1} << bit % 64;
      return (std::exchange(bitmap[bit / 64], bitmap[bit / 64] | mask) & mask) != 0;
    };
    const bool is_refuted = scan_values(c, [&](double value) {
      min = std::min(min, value);
      max = std::max(max, value);
      if (max - min >= max_length || std::abs(value) >= 0x1p53) return true;
      repeat_count += is_repeat(value) ? 1 : 0;
      ++count;
      return repeat_count > max_repeat_count;
    });
    if (is_refuted || count < kMinEvidenceRowCount) return false;
    if (!is_sample()) return repeat_count <= count / 100 && max - min < 1.5 * static_cast<double>(count);
    const PopulationStatistics& population = table_.get_population()[get_feature_index(c)];
    const double length = population.max - population.min;
    return length < max_length && length + 1 >= 0.99 * static_cast<double>(max_count);
  }

  const FeatureTable& table_;
  const PreprocessingOptions& options_;
  std::span<const size_t> value_counts_;
  MissingValueFilter missing_values_;
  // Computed on first use.
  std::optional<TableStatistics> statistics_;
  std::vector<ColumnProblem> problems_;
};

}  // namespace

bool is_named_in_options(std::string_view column_name, const PreprocessingOptions& options) {
  const auto is_match = [&](std::string_view name) {
    return name.starts_with(column_name) &&
           (name.size() == column_name.size() || name[column_name.size()] == '[');
  };
  const auto has_match = [&](const auto& feature_map) {
    return std::ranges::any_of(feature_map, [&](const auto& entry) { return is_match(entry.first); });
  };
  return std::ranges::any_of(options.categorical, is_match) ||
         std::ranges::any_of(options.method_categorical, is_match) || has_match(options.transforms) ||
         has_match(options.feature_weights) || has_match(options.feature_types) ||
         has_match(options.missing_values);
}

bool is_code_column(const Column& column, const PreprocessingOptions& options) {
  return column.kind == ColumnKind::scalar && column.unit == Unit::number &&
         (is_postal_code_name(column.name) || (column.is_integer && is_category_code_name(column.name))) &&
         !has_declared_type(column, options) && !has_entry(options.transforms, column.name);
}

size_t get_category_limit(const Column& column, const PreprocessingOptions& options) {
  // With a hasher, any number of texts can be one category.
  const bool is_checked = column.kind == ColumnKind::text && !has_declared_type(column, options) &&
                          !column.dictionary->has_hasher();
  // Each spelling of a folded category has its own code in a pass.
  constexpr size_t kSpellingsPerCategory = 4;
  return is_checked ? kMaxImplicitCategories * (column.rules.folds_text ? kSpellingsPerCategory : 1)
                    : limits::kMaxCategories;
}

std::vector<ColumnProblem> find_column_problems(const FeatureTable& table,
                                                const PreprocessingOptions& options,
                                                std::span<const size_t> value_counts) {
  return ColumnChecker(table, options, value_counts).find_problems();
}

std::optional<TableStatistics> validate_feature_columns(const FeatureTable& table,
                                                        const PreprocessingOptions& options,
                                                        std::span<const size_t> value_counts) {
  ColumnChecker checker(table, options, value_counts);
  throw_column_problems(checker.find_problems());
  return checker.extract_statistics();
}

}  // namespace pgc
