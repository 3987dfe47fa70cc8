// Assembles one SQL expression from variables, which several subexpressions can use, and conditions under
// which the result is not NULL. SQL has no variables, so each is either a column of a subquery or inlined.
#pragma once

#include "report/sql_export/sql_arithmetic.h"
#include "runtime/memory_budget.h"

namespace pgc::report::sql {

class ExpressionBuilder {
 public:
  // Returns a reference to a new variable, for use in later arguments of this object.
  std::string add_variable(std::string expression);
  Number add_variable(const Number& value) {
    return {add_variable(value.text), value.min_magnitude, value.is_nullable};
  }
  // The result is NULL unless `condition` is true, and the variables that are added later are not evaluated.
  // The condition itself must not raise an error, since conditions are evaluated in any order.
  void add_condition(std::string condition);
  // Accounts for a part of the result, which the caller holds. Throws if the expression is too large.
  void reserve_text(const std::string& text);
  void set_result(std::string expression) { result_ = std::move(expression); }

  // In bytes, approximately. Inlining can take exponential space.
  double estimate_inlined_size() const;
  double estimate_nested_size() const { return static_cast<double>(byte_count_); }
  // Without a subquery.
  std::string format_inlined() const;
  // The names of the variables start with `prefix`, as no name of an input column may.
  std::string format_nested(std::string_view prefix) const;

 private:
  struct Definition {
    std::string text;
    // The index of the subquery, from 1, that defines the variable or that the condition follows.
    size_t depth;
  };

  size_t compute_max_depth(std::string_view text) const;
  void append_inlined(std::string_view text, std::string& output) const;
  std::vector<bool> find_used_variables() const;

  std::vector<Definition> variables_;
  std::vector<Definition> conditions_;
  std::string result_;
  size_t condition_depth_ = 0;
  size_t byte_count_ = 0;
  MemoryReservation memory_;
};

}  // namespace pgc::report::sql
