#include "pg/multipass/exact_categories.h"

#include "pg/bridge/text.h"
#include "runtime/limits.h"

namespace pgc::pg {

std::string ExactCategories::add_column(const Source& source, const FieldReader& reader,
                                        const FeatureTable& table, size_t column_index) {
  const std::string value = source.format_column_reference(reader.get_attributes()[column_index]);
  const size_t element_count = table.get_columns()[column_index].feature_count;
  std::string expressions;
  std::string digits;
  std::string condition;
  for (size_t element_index = 0; element_index < element_count; ++element_index) {
    if (element_index > 0) expressions += ", ";
    if (!reader.is_exact_category(table, column_index, element_index)) {
      expressions += concat("(cluster.numbers(", value, ", ", element_count, "))[", element_index + 1, "]");
      continue;
    }
    const std::string arguments = concat("(", value, ", ", element_index + 1, ", ", element_count, ")");
    expressions += concat("cluster.category_code", arguments);
    append_list_item(digits, "cluster.category_digits", arguments);
    condition +=
        concat(condition.empty() ? "" : " OR ", "cluster.category_digits", arguments, " IS NOT NULL");
  }
  if (digits.empty()) return expressions;
  // A shard evaluates the WHERE clause, and so sends only the rows that have digits. If the LIMIT is
  // exceeded, some feature has too many categories to be fitted.
  pending_queries_.push_back(
      {concat("SELECT pg_catalog.array_agg(digits) FROM (SELECT DISTINCT pg_catalog.unnest(ARRAY[", digits,
              "]) FROM ", source.format_from_item(), " WHERE ", condition, " LIMIT ",
              element_count * limits::kMaxCategories + 2, ") AS found(digits) WHERE digits IS NOT NULL"),
       table.get_columns()[column_index].dictionary});
  return expressions;
}

void ExactCategories::load_digits(const QueryRunner& run_query) {
  for (const DigitsQuery& pending : std::exchange(pending_queries_, {})) {
    run_query(pending.query, [&](Datum array) {
      const std::vector<std::string> digits = get_texts(array, "digits");
      for_each_index({0, digits.size()}, 256, [&](size_t i) { pending.dictionary->add(digits[i]); });
    });
  }
}

}  // namespace pgc::pg
