#include "table/column_selection.h"

#include <algorithm>

#include "runtime/limits.h"

namespace pgc {

std::vector<OmittedColumn> load_omitted_columns(JsonView list) {
  std::vector<OmittedColumn> columns;
  for (const JsonView saved : list.get_items(0, limits::kMaxFeatures))
    columns.push_back({saved["name"].get_string(), saved["reason"].get_string(), saved["key"].get_boolean()});
  return columns;
}

Json save_omitted_columns(std::span<const OmittedColumn> columns) {
  Json list = Json::make_array();
  for (const OmittedColumn& column : columns) {
    Json saved = Json::make_object();
    saved.set("name", column.name).set("reason", column.reason).set("key", column.is_key);
    list.push_back(std::move(saved));
  }
  return list;
}

void throw_column_problems(std::span<const ColumnProblem> problems) {
  if (problems.empty()) return;
  if (problems.size() == 1) throw Error(problems[0].error);
  std::vector<std::string> columns;
  std::string detail;
  std::string hint;
  for (size_t i = 0; i < problems.size(); ++i) {
    const auto& [column, error] = problems[i];
    if (!std::ranges::contains(columns, column)) columns.push_back(column);
    const Message& message = error.get_message();
    const std::string prefix = concat(i == 0 ? "(" : "\n(", i + 1, ") ");
    std::string sentence = message.text;
    if (sentence[0] >= 'a' && sentence[0] <= 'z') sentence[0] = static_cast<char>(sentence[0] - 'a' + 'A');
    detail += concat(prefix, sentence, ".", message.detail.empty() ? "" : " ", message.detail);
    hint += concat(prefix, message.hint);
  }
  throw Error(problems[0].error.get_code(),
              concat("input has ", problems.size(), " problems, with ", join_items(columns)), hint, detail);
}

Message make_identifier_notice(const ColumnSelection& selection) {
  std::vector<std::string> names;
  std::string detail;
  for (const OmittedColumn& column : selection.identifiers) {
    names.push_back(format_quoted(column.name));
    if (column.is_key) detail = concat("Column ", names.back(), " is the key.");
  }
  return {concat("omitted identifier ", names.size() == 1 ? "column " : "columns ", join_items(names),
                 " from the features"),
          "To cluster on such a column, list it in \"features\" or \"categorical\".", detail};
}

}  // namespace pgc
