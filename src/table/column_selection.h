// What was decided about the columns of an input before its rows were read.
#pragma once

#include <string>
#include <vector>

#include "runtime/error.h"
#include "runtime/json.h"

namespace pgc {

// A reason why the input cannot be clustered as it is.
struct ColumnProblem {
  // As a message names it: "age" in quotes, feature 2, the key.
  std::string column;
  Error error;
};

struct OmittedColumn {
  std::string name;
  // Why it is an identifier, such as "foreign key".
  std::string reason;
  bool is_key = false;
};

std::vector<OmittedColumn> load_omitted_columns(JsonView list);
Json save_omitted_columns(std::span<const OmittedColumn> columns);

// Exists only for named columns that the user did not list in `features`.
struct ColumnSelection {
  std::vector<OmittedColumn> identifiers;
  // Reported together with the problems in the values of the other columns.
  std::vector<ColumnProblem> problems;
};

// Throws one error that has the text and hint of every problem, unless there is none.
void throw_column_problems(std::span<const ColumnProblem> problems);

// Requires at least one identifier.
Message make_identifier_notice(const ColumnSelection& selection);

}  // namespace pgc
