#include "report/sql_export/expression_builder.h"

#include <charconv>
#include <ranges>

#include "runtime/error.h"
#include "runtime/interrupt.h"

namespace pgc::report::sql {
namespace {

// A reference is the index of a variable between two of these, which no quoted text contains.
constexpr std::string_view kDelimiter("\0", 1);
// A longer expression would take the server gigabytes to parse.
constexpr size_t kMaxExpressionBytes = size_t{32} << 20;
// PostgreSQL allows 1664.
constexpr size_t kMaxSubqueryColumns = 1000;

// Calls visit_text(string_view) and visit_reference(index) for the parts of `text`, in order.
void visit_parts(std::string_view text, const auto& visit_text, const auto& visit_reference) {
  InterruptPoller poller;
  for (size_t start = 0; (start = text.find(kDelimiter)) != std::string_view::npos;
       poller.add_cost(64 + start)) {
    visit_text(text.substr(0, start));
    size_t index = 0;
    const char* end = std::from_chars(text.data() + start + 1, text.data() + text.size(), index).ptr;
    visit_reference(index);
    text.remove_prefix(end + 1 - text.data());
  }
  visit_text(text);
}

void visit_references(std::string_view text, const auto& visit_reference) {
  visit_parts(text, [](std::string_view) {}, visit_reference);
}

[[noreturn]] void throw_too_large(std::string_view hint) {
  throw Error(ErrorCode::limit_exceeded,
              concat("SQL expression of the model would exceed ", budget::format_bytes(kMaxExpressionBytes)),
              hint);
}

}  // namespace

void ExpressionBuilder::reserve_text(const std::string& text) {
  check_for_interrupts();
  byte_count_ += text.size() + 8;
  if (byte_count_ > kMaxExpressionBytes) throw_too_large("Fit a model with fewer clusters or features.");
  // The text is copied into its parent, the output and the datum, and strings grow by doubling.
  memory_.add_bytes(4 * text.size() + 2 * sizeof(Definition));
}

size_t ExpressionBuilder::compute_max_depth(std::string_view text) const {
  size_t depth = 0;
  visit_references(text, [&](size_t index) { depth = std::max(depth, variables_[index].depth); });
  return depth;
}

std::string ExpressionBuilder::add_variable(std::string expression) {
  const bool is_reference =
      expression.starts_with(kDelimiter) && expression.find(kDelimiter, 1) == expression.size() - 1;
  if (is_reference) return expression;
  reserve_text(expression);
  const size_t depth = std::max(condition_depth_, compute_max_depth(expression)) + 1;
  variables_.push_back({std::move(expression), depth});
  return concat(kDelimiter, variables_.size() - 1, kDelimiter);
}

void ExpressionBuilder::add_condition(std::string condition) {
  reserve_text(condition);
  const size_t depth = compute_max_depth(condition);
  condition_depth_ = std::max(condition_depth_, depth);
  conditions_.push_back({std::move(condition), depth});
}

double ExpressionBuilder::estimate_inlined_size() const {
  std::vector<double> sizes;
  const auto compute_size = [&](std::string_view text) {
    double size = 0;
    visit_parts(
        text, [&](std::string_view part) { size += static_cast<double>(part.size()); },
        [&](size_t index) { size += sizes[index]; });
    return size;
  };
  for (const Definition& variable : variables_) sizes.push_back(compute_size(variable.text));
  double size = compute_size(result_);
  for (const Definition& condition : conditions_) size += compute_size(condition.text);
  return size;
}

void ExpressionBuilder::append_inlined(std::string_view text, std::string& output) const {
  check_for_interrupts();
  visit_parts(
      text, [&](std::string_view part) { output += part; },
      [&](size_t index) { append_inlined(variables_[index].text, output); });
}

std::string ExpressionBuilder::format_inlined() const {
  const double size = estimate_inlined_size();
  if (size > kMaxExpressionBytes) throw_too_large("Omit \"subquery\".");
  const MemoryReservation memory(3 * static_cast<size_t>(size));
  std::string output;
  // A condition can use variables that rely on the conditions before it.
  size_t open_count = 0;
  for (size_t depth = 0; depth <= condition_depth_; ++depth) {
    size_t count = 0;
    for (const Definition& condition : conditions_) {
      if (condition.depth != depth) continue;
      output += count++ == 0 ? "CASE WHEN " : "\n  AND ";
      append_inlined(condition.text, output);
    }
    if (count == 0) continue;
    output += "\nTHEN ";
    ++open_count;
  }
  append_inlined(result_, output);
  for (size_t i = 0; i < open_count; ++i) output += " END";
  return output;
}

std::vector<bool> ExpressionBuilder::find_used_variables() const {
  std::vector<bool> is_used(variables_.size());
  const auto mark_used = [&](size_t index) { is_used[index] = true; };
  visit_references(result_, mark_used);
  for (const Definition& condition : conditions_) visit_references(condition.text, mark_used);
  for (size_t i = variables_.size(); i-- > 0;) {
    if (is_used[i]) visit_references(variables_[i].text, mark_used);
  }
  return is_used;
}

std::string ExpressionBuilder::format_nested(std::string_view prefix) const {
  const auto resolve_references = [&](std::string_view text) {
    std::string resolved;
    visit_parts(
        text, [&](std::string_view part) { resolved += part; },
        [&](size_t index) { resolved += concat(prefix, index + 1); });
    return resolved;
  };
  const std::vector<bool> is_used = find_used_variables();
  std::string output;
  std::vector<std::string> suffixes;
  for (size_t depth = 0; depth <= std::max(condition_depth_, compute_max_depth(result_)); ++depth) {
    std::vector<std::string> columns;
    for_each_index({0, variables_.size()}, 1024, [&](size_t i) {
      if (is_used[i] && variables_[i].depth == depth)
        columns.push_back(concat(resolve_references(variables_[i].text), " AS ", prefix, i + 1));
    });
    for (const auto chunk : std::views::chunk(columns, kMaxSubqueryColumns)) {
      output += "(SELECT ";
      // OFFSET 0 keeps the planner from inlining the columns.
      suffixes.push_back(concat("\nFROM (SELECT ", join_texts(chunk, ",\n  "), " OFFSET 0) AS step",
                                suffixes.size() + 1, ")"));
    }
    std::vector<std::string> conditions;
    for_each_index({0, conditions_.size()}, 1024, [&](size_t i) {
      if (conditions_[i].depth == depth) conditions.push_back(resolve_references(conditions_[i].text));
    });
    if (conditions.empty()) continue;
    output += concat("CASE WHEN ", join_texts(conditions, "\n  AND "), "\nTHEN ");
    suffixes.emplace_back(" END");
  }
  output += resolve_references(result_);
  for (const std::string& suffix : std::views::reverse(suffixes)) output += suffix;
  return output;
}

}  // namespace pgc::report::sql
