// The figures by which the report compares clusters: their size, their shares of the totals, and the
// outcomes.
#pragma once

#include "report/html/html_report.h"

namespace pgc::report {

// The texts are not escaped.
struct MeasureCell {
  // The number that `text` shows. NaN if it is unknown.
  double value = kNaN;
  std::string text = "-";
  // The count or sum of which `text` is a share.
  std::string amount = {};
  // `value` and `text` over all rows, for an outcome.
  double overall_value = kNaN;
  std::string overall_text = {};
};

struct Measure {
  // `rate` is the frequency of one category or of true; `category` is that of each cluster's own category.
  enum class Kind : uint8_t { size, total, rate, mean, category };

  Kind kind;
  std::string label;
  // The outcome's name, as it is written within a sentence.
  std::string column_words;
  // Parallel to the `cluster_indices` of compute_measures.
  std::vector<MeasureCell> cells = {};
  // For the table row of all clusters.
  MeasureCell overall = {};
  // The value of a full bar, or 0 if the measure has no bars.
  double bar_limit = 0;
};

// The size is first. Throws if there are too many outcomes for a page.
std::vector<Measure> compute_measures(const ClusteredRows& clustered_rows, const ReportInput& input,
                                      std::span<const uint32_t> cluster_indices);

// Markup in the color of the CSS variable --color. Empty if the measure has no bars.
std::string render_measure_bar(const Measure& measure, const MeasureCell& cell);

}  // namespace pgc::report
