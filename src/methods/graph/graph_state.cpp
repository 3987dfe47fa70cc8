#include "methods/graph/graph_state.h"

#include <cmath>

#include "runtime/limits.h"

namespace pgc::graph {

GraphState::GraphState(const Points& points, std::span<const int32_t> labels, Matrix centers,
                       bool is_approximate)
    : centers_(std::move(centers)), classifier_(points, labels, {}, is_approximate) {}

GraphState::GraphState(JsonView saved, const MetricSpace& space)
    : centers_(saved["centers"].get_matrix(1, limits::kMaxClusterNumber, space.dims(),
                                           space.accepts_missing_values())),
      classifier_(saved["rows"], space, centers_.row_count()) {
  if (centers_.column_count() != space.dims()) saved["centers"].throw_invalid("consistent with the features");
}

int32_t GraphState::predict_label(const double* point) const {
  const std::optional<NearestNeighborClassifier::Match> match = classifier_.find_nearest(point);
  return match ? match->label : kNoise;
}

void GraphState::predict_labels(const Matrix& points, IndexRange range, int32_t* labels) const {
  for (const auto& match : classifier_.find_nearest_in_batch(points, range))
    *labels++ = match ? match->label : kNoise;
}

double GraphState::compute_distance(const double* point, int32_t component) const {
  if (component == kNoise) return std::nan("");
  return classifier_.get_space().compute_distance(point, centers_[component]);
}

Json GraphState::save() const {
  return std::move(Json::make_object().set("centers", centers_).set("rows", classifier_.save()));
}

}  // namespace pgc::graph
