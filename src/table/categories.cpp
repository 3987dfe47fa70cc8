#include "table/categories.h"

#include <charconv>
#include <cmath>

#include "runtime/error.h"
#include "runtime/limits.h"
#include "runtime/random.h"
#include "runtime/sort.h"
#include "table/text_folding.h"

namespace pgc {

namespace {

// Returns NaN unless all of `text` is a number.
double parse_decimal(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (end != text.end()) return std::nan("");
  return error == std::errc() ? value : error == std::errc::result_out_of_range ? 0 : std::nan("");
}

}  // namespace

double hash_category(std::string_view text) { return static_cast<double>(hash_bytes(text) >> 12); }

double hash_folded_category(std::string_view text) {
  return static_cast<double>(mix64(hash_bytes(fold_text(text))) >> 12);
}

StringDictionary StringDictionary::make_for_decimals() {
  StringDictionary dictionary;
  dictionary.has_decimals_ = true;
  return dictionary;
}

StringDictionary StringDictionary::make_empty_copy() const {
  return has_decimals_ ? make_for_decimals() : StringDictionary(hasher_, folds_text_);
}

double StringDictionary::add(std::string_view text) {
  const uint32_t index = folds_text_ ? add_folded(text) : add_spelling(text, codes_, texts_);
  if (hasher_) count_in_category(index);
  return codes_.get_keys()[index];
}

// Returns the index of `text` in `texts`.
uint32_t StringDictionary::add_spelling(std::string_view text, ValueIdMap& codes,
                                        std::vector<std::string>& texts) {
  const double code = hash_category(text);
  const uint32_t index = codes.find(code);
  if (index == ValueIdMap::kAbsent) {
    memory_.add_bytes((folds_text_ ? 2 : 1) * (3 * sizeof(std::string) + text.size()));
    texts.emplace_back(text);
    return codes.add(code);
  }
  if (texts[index] != text) {
    throw Error(ErrorCode::data_exception,
                concat("categories ", format_quoted(texts[index]), " and ", format_quoted(text),
                       " have the same hash"),
                "Rename one of the categories.");
  }
  return index;
}

// Returns the index of the string. Each distinct spelling is folded once.
uint32_t StringDictionary::add_folded(std::string_view text) {
  const uint32_t spelling = add_spelling(text, spelling_codes_, spellings_);
  if (spelling == string_members_.size()) {
    const std::string_view trimmed = trim_text(text);
    has_trimmed_text_ |= trimmed.size() < text.size();
    string_members_.push_back({codes_.add(hash_folded_category(text)), 0});
    if (codes_.size() > texts_.size()) {
      texts_.emplace_back(trimmed);
      display_spellings_.push_back(spelling);
    }
  }
  const uint32_t index = string_members_[spelling].group_index;
  const uint64_t count = ++string_members_[spelling].count;
  uint32_t& best = display_spellings_[index];
  if (spelling != best &&
      std::tie(count, spellings_[best]) > std::tie(string_members_[best].count, spellings_[spelling])) {
    best = spelling;
    texts_[index] = trim_text(text);
  }
  return index;
}

void StringDictionary::count_in_category(uint32_t index) {
  // The display text of a folded string depends on the rows so far, but its key does not.
  const auto get_key = [&](uint32_t i) { return folds_text_ ? fold_text(texts_[i]) : texts_[i]; };
  if (index == category_members_.size()) {
    const uint32_t category = category_hashes_.add(static_cast<double>(hasher_(get_key(index)) >> 12));
    if (category == representatives_.size()) representatives_.push_back(index);
    category_members_.push_back({category, 0});
  }
  const uint64_t count = ++category_members_[index].count;
  uint32_t& best = representatives_[category_members_[index].group_index];
  if (index == best || count < category_members_[best].count) return;
  if (count > category_members_[best].count || get_key(index) < get_key(best)) best = index;
}

double StringDictionary::get_representative(double code) const {
  const uint32_t index = hasher_ ? codes_.find(code) : ValueIdMap::kAbsent;
  return index != ValueIdMap::kAbsent
             ? codes_.get_keys()[representatives_[category_members_[index].group_index]]
             : code;
}

const std::string* StringDictionary::find(double code) const {
  const uint32_t found = codes_.find(code);
  return found != ValueIdMap::kAbsent ? &texts_[found] : nullptr;
}

CategoryLevels::CategoryLevels(const Buffer<double>& codes, const StringDictionary* dictionary,
                               bool has_missing_level)
    : is_text_(dictionary != nullptr && !dictionary->has_decimals() && !codes.empty()),
      uses_sql_equality_(dictionary != nullptr),
      folds_text_(is_text_ && dictionary->folds_text()),
      has_missing_level_(has_missing_level) {
  if (dictionary == nullptr) {
    for_each_index({0, codes.size()}, 64, [&](size_t i) { codes_.add(codes[i]); });
    return;
  }
  // Texts are ordered by their bytes, after any folding. Numbers are ordered by value, and by their digits
  // within one double. The missing level is last.
  struct Entry {
    double value;
    const std::string* text;
    const std::string* sort_key;
  };
  Buffer<Entry> entries(codes.size());
  std::vector<std::string> folded_texts(folds_text_ ? codes.size() : 0);
  MemoryReservation folded_memory(folded_texts.size() * sizeof(std::string));
  for_each_index({0, codes.size()}, 256, [&](size_t i) {
    const std::string* text = dictionary->find(codes[i]);
    entries[i] = {text == nullptr ? codes[i] : is_text_ ? 0 : parse_decimal(*text), text, text};
    if (!folds_text_ || text == nullptr) return;
    folded_memory.add_bytes(text->size());
    folded_texts[i] = fold_text(*text);
    entries[i].sort_key = &folded_texts[i];
  });
  sort_by(entries, 64, [](const Entry& a, const Entry& b) {
    if (a.value != b.value) return a.value < b.value;
    return b.text != nullptr && (a.text == nullptr || *a.sort_key < *b.sort_key);
  });
  for_each_index({0, entries.size()}, 512, [&](size_t i) {
    entries[i].text != nullptr ? add_text(*entries[i].text) : add_number(entries[i].value);
  });

  if (!dictionary->has_aliases()) return;
  const std::vector<std::string>& spellings = dictionary->get_spellings();
  for_each_index({0, spellings.size()}, 512, [&](size_t i) {
    const uint32_t level =
        codes_.find(dictionary->get_representative(hash_category(spellings[i], folds_text_)));
    if (level != ValueIdMap::kAbsent && spellings[i] != texts_[level]) add_alias(spellings[i], level);
  });
}

std::shared_ptr<const CategoryLevels> CategoryLevels::make_ordinal(JsonView list) {
  const std::vector<JsonView> items = list.get_items(1, limits::kMaxCategories);
  for (const bool folds_text : {true, false}) {
    auto levels = std::make_shared<CategoryLevels>();
    levels->is_text_ = items[0].is_string();
    levels->folds_text_ = levels->is_text_ && folds_text;
    for_each_index({0, items.size()}, 512, [&](size_t i) {
      levels->is_text_ ? levels->add_text(items[i].get_string()) : levels->add_number(items[i].get_number());
    });
    if (levels->size() == items.size()) return levels;
  }
  list.throw_invalid("an array of distinct values");
}

CategoryLevels::CategoryLevels(JsonView feature) {
  const JsonView saved = feature["levels"];
  const std::vector<JsonView> items = saved.get_items(0, limits::kMaxCategories);
  const auto read_flag = [&](std::string_view name) {
    const auto flag = feature.find(name);
    return flag && flag->get_boolean();
  };
  uses_sql_equality_ = read_flag("sql_equality");
  has_missing_level_ = read_flag("missing_level");
  const bool has_decimals = uses_sql_equality_ && read_flag("decimals");
  is_text_ =
      !has_decimals && !items.empty() && (items[0].is_null() ? read_flag("text") : items[0].is_string());
  folds_text_ = is_text_ && read_flag("folded");
  for_each_index({0, items.size()}, 512, [&](size_t i) {
    if (has_missing_level_ && items[i].is_null()) return add_number(kMissingCode);
    const bool is_decimal = has_decimals && items[i].is_string();
    if (is_decimal && (items[i].get_string().find_first_not_of("-.0123456789") != std::string::npos ||
                       std::isnan(parse_decimal(items[i].get_string()))))
      items[i].throw_invalid("a decimal number");
    is_text_ || is_decimal ? add_text(items[i].get_string()) : add_number(items[i].get_number());
  });
  if (size() != items.size()) saved.throw_invalid("an array of distinct values");

  const auto aliases = feature.find("aliases");
  if (!aliases || !is_text_) return;
  const std::vector<JsonView> members = aliases->get_members();
  for_each_index({0, members.size()}, 512, [&](size_t i) {
    add_alias(std::string(members[i].get_name()),
              members[i].get_integer(0, static_cast<int64_t>(size()) - 1));
  });
}

void CategoryLevels::add_text(const std::string& text) {
  memory_.add_bytes(2 * sizeof(std::string) + text.size());
  texts_.push_back(text);
  const uint32_t level = codes_.add(hash_category(text, folds_text_));
  if (is_text_) add_alias_codes(text, level, ValueIdMap::kAbsent);
}

void CategoryLevels::add_number(double value) {
  codes_.add(value);
  if (!uses_sql_equality_ && !is_text_) return;
  memory_.add_bytes(2 * sizeof(std::string));
  texts_.emplace_back();
}

void CategoryLevels::add_alias(const std::string& text, uint32_t level) {
  memory_.add_bytes(3 * sizeof(std::string) + text.size());
  aliases_.emplace_back(text, level);
  add_alias_codes(text, level, aliases_.size() - 1);
}

void CategoryLevels::add_alias_codes(const std::string& text, uint32_t level, uint32_t alias_index) {
  for (const bool folds_text : {false, true}) {
    if (alias_index == ValueIdMap::kAbsent && folds_text == folds_text_) continue;
    if (alias_codes_.add(hash_category(text, folds_text)) == alias_targets_.size())
      alias_targets_.push_back({level, alias_index});
  }
}

double CategoryLevels::find_alias_level(double code) const {
  const uint32_t index = alias_codes_.find(code);
  return index != ValueIdMap::kAbsent ? alias_targets_[index].level : kUnseen;
}

const std::string* CategoryLevels::find_text(double code) const {
  if (code == kMissingCode) return nullptr;
  if (const uint32_t level = codes_.find(code); level != ValueIdMap::kAbsent)
    return is_text_ || (uses_sql_equality_ && !texts_[level].empty()) ? &texts_[level] : nullptr;
  const uint32_t index = alias_codes_.find(code);
  if (index == ValueIdMap::kAbsent) return nullptr;
  const auto [level, alias_index] = alias_targets_[index];
  return alias_index != ValueIdMap::kAbsent ? &aliases_[alias_index].first : &texts_[level];
}

double CategoryLevels::get_value(size_t level) const {
  if (get_code(level) == kMissingCode) return std::nan("");
  const std::string* digits = find_text(get_code(level));
  return digits != nullptr ? parse_decimal(*digits) : get_code(level);
}

void CategoryLevels::save(Json& feature) const {
  Json levels = Json::make_array();
  bool has_decimals = false;
  for_each_index({0, size()}, 256, [&](size_t level) {
    const std::string* text = find_text(get_code(level));
    has_decimals = has_decimals || (text != nullptr && !is_text_);
    levels.push_back(text != nullptr                   ? Json(*text)
                     : get_code(level) == kMissingCode ? Json()
                                                       : Json(get_code(level)));
  });
  feature.set("levels", std::move(levels));
  if (uses_sql_equality_) feature.set("sql_equality", true);
  if (has_decimals) feature.set("decimals", true);
  if (folds_text_) feature.set("folded", true);
  if (has_missing_level_) feature.set("missing_level", true);
  // Otherwise the first level shows the type.
  if (is_text_ && get_code(0) == kMissingCode) feature.set("text", true);
  if (aliases_.empty()) return;
  Json aliases = Json::make_object();
  for_each_index({0, aliases_.size()}, 256,
                 [&](size_t i) { aliases.set(aliases_[i].first, aliases_[i].second); });
  feature.set("aliases", std::move(aliases));
}

std::string CategoryLevels::format_label(size_t level) const {
  if (get_code(level) == kMissingCode) return "(missing)";
  const std::string* text = find_text(get_code(level));
  return text != nullptr ? *text : concat(get_code(level));
}

}  // namespace pgc
