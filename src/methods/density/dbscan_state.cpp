#include "methods/density/dbscan_state.h"

namespace pgc::density {

DbscanState::DbscanState(const Points& points, const DbscanRun& run, bool has_noise)
    : NearestNeighborState(points, run.result.labels, run.result.is_core),
      cluster_count_(run.result.cluster_count),
      eps_(run.eps),
      radius_(run.radius),
      reduced_radius_(points.space.to_reduced_radius(radius_)),
      has_noise_(has_noise) {}

DbscanState::DbscanState(JsonView saved, const MetricSpace& space, size_t cluster_count, bool has_noise)
    : NearestNeighborState(saved["cores"], space, cluster_count),
      cluster_count_(cluster_count),
      eps_(has_noise ? saved["eps"].get_number_above(0)
                     : saved["eps"].get_number(0, std::numeric_limits<double>::max())),
      radius_(saved.find("radius") ? saved["radius"].get_number_above(0) : eps_),
      reduced_radius_(space.to_reduced_radius(radius_)),
      has_noise_(has_noise) {
  if (cluster_count > classifier_.size()) saved["count"].throw_invalid("at most the number of core rows");
}

Json DbscanState::save() const {
  Json saved = Json::make_object();
  saved.set("count", cluster_count_).set("eps", eps_).set("cores", classifier_.save());
  if (radius_ != eps_) saved.set("radius", radius_);
  return saved;
}

Prediction DbscanState::predict(const double* point) const {
  const auto core = classifier_.find_nearest(point, reduced_radius_);
  return core ? Prediction{core->label, classifier_.get_space().to_distance(core->reduced_distance),
                           core->is_equal}
              : Prediction{kNoise, kNoiseDistance, false};
}

// From 1 for a core point to 0.5 at eps from one.
std::optional<double> DbscanState::compute_strength(const double* point) const {
  const Prediction prediction = predict(point);
  if (prediction.component == kNoise) return 0;
  return prediction.distance == 0 ? 1 : 1 - std::min(1.0, prediction.distance / radius_) / 2;
}

// From 0 for a core point, through 0.5 at eps from one.
std::optional<double> DbscanState::compute_outlier_score(const double* point) const {
  if (!has_noise_) return std::nullopt;
  const auto core = classifier_.find_nearest(point);
  if (!core) return 1;
  const double ratio = classifier_.get_space().to_distance(core->reduced_distance) / radius_;
  return 1 - 1 / (1 + ratio * ratio);
}

}  // namespace pgc::density
