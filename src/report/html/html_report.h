// cluster.report: a self-contained HTML page without scripts. Its text calls a cluster a segment.
#pragma once

#include "report/outcomes.h"
#include "report/rule_sql.h"
#include "report/topics/topics.h"

namespace pgc::report {

struct ReportInput {
  std::string title;
  std::optional<std::string> label_column;
  std::optional<std::string> weight_column;
  const SqlDialect& dialect;
  // May be null.
  const Outcomes* outcomes;
  Topics topics;
};

// Assigns its suggested names to the unnamed clusters of `clustered_rows`.
std::string render_html_report(ClusteredRows& clustered_rows, const ReportInput& input);

}  // namespace pgc::report
