#include "model/unseen_categories.h"

#include <cmath>

#include "runtime/error.h"

namespace pgc {
namespace {

template <class Value>
void keep_minimum(std::optional<Value>& minimum, const Value& value) {
  if (!minimum || value < *minimum) minimum = value;
}

}  // namespace

void UnseenCategories::merge(const UnseenCategories& other) {
  row_count += other.row_count;
  if (other.min_text) keep_minimum(min_text, *other.min_text);
  if (other.min_number) keep_minimum(min_number, *other.min_number);
}

std::string UnseenCategories::format_example() const {
  return min_text ? format_quoted(*min_text) : min_number ? format_quoted(concat(*min_number)) : "";
}

UnseenCategories find_unseen_categories(const Encoding& encoding, const FeatureTable& table,
                                        size_t feature_index) {
  const CategoryLevels& levels = *encoding.get_features()[feature_index].levels;
  const Column& column = *std::prev(
      std::ranges::upper_bound(table.get_columns(), feature_index, {}, &Column::first_feature_index));
  UnseenCategories unseen;
  for_each_index({0, table.row_count()}, 16, [&](size_t row) {
    const double code = table[row][feature_index];
    if (!std::isfinite(code) || levels.find_level(code) != CategoryLevels::kUnseen) return;
    ++unseen.row_count;
    if (const std::string* text = column.dictionary ? column.dictionary->find(code) : nullptr) {
      keep_minimum(unseen.min_text, *text);
    } else if (!column.is_text() && code != kMissingCode) {
      keep_minimum(unseen.min_number, code);
    }
  });
  if (unseen.row_count > 0 && column.min_unseen_text) keep_minimum(unseen.min_text, *column.min_unseen_text);
  return unseen;
}

}  // namespace pgc
