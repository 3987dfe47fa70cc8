#include "report/topics/exemplars.h"

#include <cmath>
#include <limits>

#include "model/encoded_centers.h"
#include "runtime/parallel.h"

namespace pgc::report {

CenterDistances::CenterDistances(const Model& model) : model_(model) {
  const MethodCapabilities& capabilities = model.get_spec().get_method().get_capabilities();
  if (capabilities.stores_training_rows && capabilities.center_statistic != CenterStatistic::medoid)
    centers_ = encode_model_centers(model);
}

Buffer<double> CenterDistances::compute_distances(const FeatureTable& table,
                                                  const Assignments& assignments) const {
  const Encoding& encoding = model_.get_encoding();
  Buffer<double> distances(table.row_count(), std::numeric_limits<double>::infinity());
  const size_t row_cost =
      centers_ ? 2 * encoding.get_metric_transform().estimate_point_cost(table.feature_count()) + 64 : 8;
  parallel_for_blocks(table.row_count(), row_cost, [&](IndexRange block) {
    Scorer scorer(model_);
    for (size_t row = block.begin; row < block.end; ++row) {
      const Assignment assignment = assignments[row];
      if (assignment.cluster <= 0) continue;
      const double distance = centers_ ? encoding.get_space().compute_distance(
                                             scorer.encode_row(table, row),
                                             (*centers_)[get_cluster_index(model_, assignment.cluster)])
                                       : assignment.distance;
      if (!std::isnan(distance)) distances[row] = distance;
    }
  });
  return distances;
}

}  // namespace pgc::report
