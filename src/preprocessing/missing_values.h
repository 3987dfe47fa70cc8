// The option `missing_values`: which values of which features are read as NULL.
#pragma once

#include <map>
#include <optional>

#include "preprocessing/encoding.h"

namespace pgc {

// The numbers from `min` to `max`, both included.
struct MissingRange {
  double min;
  double max;

  bool contains(double value) const { return value >= min && value <= max; }
};

// The values of type `unit` that fall on `date`, which has the form YYYY-MM-DD; for timestamptz, in any time
// zone. nullopt if `date` is invalid or `unit` has no dates.
std::optional<MissingRange> parse_date_range(std::string_view date, Unit unit);

// A missing range of one feature, for rows that are already converted to doubles.
struct FeatureMissingRange {
  uint64_t feature_index;
  MissingRange range;
  // NaN, or kMissingCode if a missing value is a category.
  double replacement;
};

// A copy of `table` in which the values in `ranges` are replaced. nullopt if there are no ranges.
std::optional<FeatureTable> mask_missing_values(const FeatureTable& table,
                                                std::span<const FeatureMissingRange> ranges);

// A JSON array of numbers and strings.
MissingValues read_missing_values(JsonView list);
Json save_missing_values(const MissingValues& values);

class MissingValueFilter {
 public:
  MissingValueFilter() = default;
  // For fitting: the names refer to the columns of `table`, whose array lengths may be unknown. Throws if a
  // value does not suit the type of its column.
  MissingValueFilter(const FeatureMap<MissingValues>& option, const FeatureTable& table);
  // For tables with the features of a model.
  explicit MissingValueFilter(const Encoding& encoding);

  bool empty() const { return entries_.empty(); }
  // The option's entry for an element, or else for its column. Null if there is neither.
  const MissingValues* find_values(const FeatureTable& table, size_t column, size_t element) const;
  bool is_missing(const FeatureTable& table, size_t column, size_t element, double value) const;
  // Ignores letter case and outer white space, unless the feature is exact text.
  bool is_missing(const FeatureTable& table, size_t column, std::string_view text) const;
  // These two are for a filter of an Encoding. The texts are sorted, and folded unless the feature is exact
  // text.
  std::span<const MissingRange> get_ranges(size_t feature_index) const;
  std::span<const std::string> get_texts(size_t feature_index) const;

  // The ranges of the features that are stored as their own values: all but text and ordinal ones. Sorted by
  // feature.
  Buffer<FeatureMissingRange> list_ranges(const FeatureTable& table) const;
  static Buffer<FeatureMissingRange> list_ranges(const Encoding& encoding);

 private:
  struct Entry {
    // `is_numeric` requires every text to be a number or, depending on `unit`, a date.
    Entry(const std::string& name, const MissingValues& option_values, Unit unit, bool is_numeric,
          bool is_exact_text);

    MissingValues values;
    std::vector<MissingRange> ranges;
    bool is_exact;
    // Includes the numbers. Sorted, and folded unless `is_exact`.
    std::vector<std::string> texts;
    MemoryReservation memory;
  };
  static constexpr size_t kAny = SIZE_MAX;

  const Entry* find_entry(const FeatureTable& table, size_t column, size_t element) const;

  // The key is (column, element), (column, kAny), or (kAny, feature index). Features can share an entry.
  std::map<std::pair<size_t, size_t>, std::shared_ptr<const Entry>> entries_;
};

}  // namespace pgc
