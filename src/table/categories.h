// Categorical values. A table stores a string as a numeric code, so that text and numeric categories are
// handled alike.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/json.h"
#include "table/value_id_map.h"

namespace pgc {

// A 52-bit hash. It depends only on `text`, so scoring a new row needs no dictionary. It is never stored.
double hash_category(std::string_view text);
// The same for all spellings that fold_text() maps to one text. Its values are independent of those of
// hash_category, so one lookup table can hold both.
double hash_folded_category(std::string_view text);
inline double hash_category(std::string_view text, bool folds_text) {
  return folds_text ? hash_folded_category(text) : hash_category(text);
}

// The code of NULL and of blank text in a feature where they form a category. It is never stored.
inline constexpr double kMissingCode = 0x1.3c6ef372fe94fp+200;
inline bool is_missing_value(double value) { return !std::isfinite(value) || value == kMissingCode; }

// The distinct strings of a column.
class StringDictionary {
 public:
  // Returns the same hash for strings that SQL considers equal. add() calls it once per distinct string.
  using Hasher = std::function<uint64_t(std::string_view)>;

  // Without a hasher, texts are equal if their bytes are. With `folds_text`, the spellings that fold_text()
  // maps to one text are one string, which is displayed as the most frequent of them, trimmed.
  explicit StringDictionary(Hasher hasher = {}, bool folds_text = false)
      : folds_text_(folds_text), hasher_(std::move(hasher)) {}
  // For a numeric column: stores the decimal digits of the values that a double does not identify.
  static StringDictionary make_for_decimals();
  StringDictionary make_empty_copy() const;

  double add(std::string_view text);
  const std::string& get_text(double code) const { return texts_.at(codes_.find(code)); }
  // Null if no string has this `code`.
  const std::string* find(double code) const;
  const std::vector<std::string>& get_texts() const { return texts_; }
  // The distinct arguments of add().
  const std::vector<std::string>& get_spellings() const { return folds_text_ ? spellings_ : texts_; }
  // Whether some spelling is not the display text of its category.
  bool has_aliases() const { return has_trimmed_text_ || get_spellings().size() > category_count(); }
  bool folds_text() const { return folds_text_; }
  bool has_hasher() const { return static_cast<bool>(hasher_); }
  bool has_decimals() const { return has_decimals_; }

  // Equal texts count once.
  size_t category_count() const { return hasher_ ? representatives_.size() : texts_.size(); }
  // The code of the most frequent of the texts equal to this one; on a tie, of the first in byte order.
  double get_representative(double code) const;

 private:
  // The members of a group are counted to find the most frequent one.
  struct GroupMember {
    uint32_t group_index;
    uint64_t count;
  };

  uint32_t add_spelling(std::string_view text, ValueIdMap& codes, std::vector<std::string>& texts);
  uint32_t add_folded(std::string_view text);
  void count_in_category(uint32_t index);

  ValueIdMap codes_;
  std::vector<std::string> texts_;
  bool has_decimals_ = false;
  bool folds_text_;
  bool has_trimmed_text_ = false;
  // Used only with `folds_text_`. The first three are indexed by spelling, the fourth by string.
  ValueIdMap spelling_codes_;
  std::vector<std::string> spellings_;
  Buffer<GroupMember> string_members_;
  Buffer<uint32_t> display_spellings_;
  Hasher hasher_;
  // Used only with a hasher. The first is indexed by string, the next two by category.
  Buffer<GroupMember> category_members_;
  ValueIdMap category_hashes_;
  Buffer<uint32_t> representatives_;
  MemoryReservation memory_;
};

// A label encoder: the training values of a categorical feature, numbered from 0 in ascending order.
class CategoryLevels {
 public:
  static constexpr double kUnseen = -1;

  CategoryLevels() = default;
  // `codes` are distinct and ascending. If `dictionary` is null, they are the values themselves.
  CategoryLevels(const Buffer<double>& codes, const StringDictionary* dictionary,
                 bool has_missing_level = false);
  // The levels of an ordinal feature, in the order of `list`, an array of strings or of numbers. Texts are
  // folded unless that would merge two levels.
  static std::shared_ptr<const CategoryLevels> make_ordinal(JsonView list);
  // This constructor and save() use several keys of the `feature` object.
  explicit CategoryLevels(JsonView feature);
  void save(Json& feature) const;

  size_t size() const { return codes_.size(); }
  // The number of other spellings in the training data.
  size_t alias_count() const { return aliases_.size(); }
  bool is_text() const { return is_text_; }
  // If false, texts are compared as bytes and numbers as doubles, as in every model of version 0.1.0.
  bool uses_sql_equality() const { return uses_sql_equality_; }
  // Whether the codes of the levels are those of hash_folded_category. find_level() accepts both kinds of
  // code, so that rows which were read for one model can be scored with another.
  bool folds_text() const { return folds_text_; }
  // Whether a missing value is read as kMissingCode, which is a level if it occurred in the training data.
  bool has_missing_level() const { return has_missing_level_; }
  double find_level(double code) const {
    const uint32_t level = codes_.find(code);
    return level != ValueIdMap::kAbsent ? level : find_alias_level(code);
  }
  double get_code(size_t level) const { return codes_.get_keys()[level]; }
  const std::string& get_text(size_t level) const { return texts_[level]; }
  // Of a numeric level: the nearest double, or NaN for the missing level.
  double get_value(size_t level) const;
  // The text, alias or decimal digits with this code. Null if the code is unseen, is kMissingCode, or is the
  // value itself.
  const std::string* find_text(double code) const;
  // The level's text, its code formatted as a number, or "(missing)".
  std::string format_label(size_t level) const;

 private:
  void add_text(const std::string& text);
  void add_number(double value);
  void add_alias(const std::string& text, uint32_t level);
  void add_alias_codes(const std::string& text, uint32_t level, uint32_t alias_index);
  double find_alias_level(double code) const;

  struct AliasTarget {
    uint32_t level;
    // The index in `aliases_`, or ValueIdMap::kAbsent for another code of the level's own text.
    uint32_t alias_index;
  };

  bool is_text_ = false;
  bool uses_sql_equality_ = false;
  bool folds_text_ = false;
  bool has_missing_level_ = false;
  // Indexed by level. For a number, its decimal digits if a double does not identify it.
  std::vector<std::string> texts_;
  // The other spellings in the training data, and their levels.
  std::vector<std::pair<std::string, uint32_t>> aliases_;
  ValueIdMap alias_codes_;
  Buffer<AliasTarget> alias_targets_;
  MemoryReservation memory_;
  ValueIdMap codes_;
};

}  // namespace pgc
