#include "methods/density/hdbscan_state.h"

namespace pgc::density {

HdbscanState::HdbscanState(const Points& points, const HdbscanResult& clusters,
                           std::span<const int32_t> labels, bool assigns_noise, bool is_approximate)
    : NearestNeighborState(points, labels, std::span<const bool>(), is_approximate),
      birth_distances_(clusters.birth_distances),
      assigns_noise_(assigns_noise),
      scores_(std::in_place, clusters, points.space) {}

HdbscanState::HdbscanState(JsonView saved, const MetricSpace& space, Buffer<double> birth_distances,
                           bool assigns_noise)
    : NearestNeighborState(saved["rows"], space, birth_distances.size()),
      birth_distances_(std::move(birth_distances)),
      assigns_noise_(assigns_noise) {
  if (const auto scores = saved.find("scores")) scores_.emplace(*scores, classifier_.size());
}

Json HdbscanState::save() const {
  Json saved = Json::make_object();
  saved.set("reaches", birth_distances_).set("rows", classifier_.save());
  if (scores_) saved.set("scores", scores_->save());
  return saved;
}

Prediction HdbscanState::predict(const double* point) const {
  const auto row = classifier_.find_nearest(point);
  if (!row || get_label(row) == kNoise) return {kNoise, kNoiseDistance};
  return {row->label, get_distance(*row)};
}

void HdbscanState::predict_labels(const Matrix& points, IndexRange range, int32_t* labels) const {
  for (const auto& row : classifier_.find_nearest_in_batch(points, range)) *labels++ = get_label(row);
}

std::optional<double> HdbscanState::compute_strength(const double* point) const {
  const HdbscanScores& scores = get_scores();
  const auto row = classifier_.find_nearest(point);
  return row && is_in_cluster(*row) ? scores.compute_strength(row->point_index, get_distance(*row)) : 0;
}

std::optional<double> HdbscanState::compute_outlier_score(const double* point) const {
  const HdbscanScores& scores = get_scores();
  const auto row = classifier_.find_nearest(point);
  return row ? scores.compute_outlier_score(row->point_index, get_distance(*row)) : 1;
}

const HdbscanScores& HdbscanState::get_scores() const {
  if (scores_) return *scores_;
  throw Error(ErrorCode::object_not_in_prerequisite_state,
              "cannot score rows with this cluster.hdbscan model", "Refit the model.",
              "The release that fitted it did not store the densities of its rows.");
}

}  // namespace pgc::density
