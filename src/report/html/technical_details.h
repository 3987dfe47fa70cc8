// The last section of the report: the method, the profile of every feature, and the quality measures.
#pragma once

#include "quality/quality_metrics.h"
#include "report/html/segment_summary.h"

namespace pgc::report {

// The encoded rows of a ClusteredRows, after imputation.
struct EvaluatedPoints {
  explicit EvaluatedPoints(const ClusteredRows& clustered_rows);

  Points points;
  Buffer<int32_t> labels;
  QualityMetrics metrics;
};

// What the scatter plots of the report show between the clusters.
enum class PlotSeparation : uint8_t { unknown, no_gap, gap };

std::string render_technical_details(const Profile& profile, const SegmentSummary& summary,
                                     const EvaluatedPoints& evaluated, const ReportInput& input,
                                     PlotSeparation separation);

}  // namespace pgc::report
