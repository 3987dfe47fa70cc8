#include "refresh/constraint_monitor.h"

#include "methods/capabilities/cluster_constraints.h"

namespace pgc {

void ConstraintMonitor::add_batch(const FeatureTable& rows) {
  if (constraints_ == nullptr || !constraints_->get_max_radius()) return;
  NoticeCollector suppressed_notices;
  const Assignments assignments = score_table(model_, rows, OutputLevel::distance, suppressed_notices);
  for_each_index({0, rows.row_count()}, 16, [&](size_t row) {
    // A fit ignores the rows of weight 0.
    if (assignments[row].cluster != kSkippedRow && rows.get_weight(row) > 0)
      max_distance_ = std::max(max_distance_, assignments[row].distance);
  });
}

std::optional<std::string> ConstraintMonitor::find_violation(std::span<const double> cluster_sizes) const {
  return constraints_ != nullptr ? constraints_->find_violation(cluster_sizes, max_distance_) : std::nullopt;
}

Message ConstraintMonitor::make_notice(const std::string& violation) {
  return {"the model's constraints do not hold on the current rows",
          "Run cluster.refresh with refit => true to fit a model that satisfies them.",
          concat("The run fitted no new model, and ", violation, ".")};
}

}  // namespace pgc
