// cluster.ling: (k, r)-clusters (Ling, 1972), in which each row is within eps of min_links others.
// Parameters: eps (required) and min_links (default: 2).
#include "methods/density/radius_method.h"
#include "methods/density/threshold_graph/isolation.h"
#include "methods/density/threshold_graph/k_core.h"
#include "methods/registry.h"
#include "methods/resolution.h"
#include "neighbors/core_distances.h"
#include "runtime/limits.h"

namespace pgc::density {
namespace {

// Stores the clustered rows. A new row that has enough links to them joins the cluster of the nearest.
class LingState final : public NearestNeighborState {
 public:
  LingState(const Points& points, const DbscanResult& clusters, double radius, size_t min_links)
      : NearestNeighborState(points, clusters.labels, clusters.is_core),
        cluster_count_(clusters.cluster_count),
        radius_(radius),
        min_links_(min_links) {
    for_each_index({0, points.size()}, 4, [&](size_t i) {
      row_weight_ = std::min(row_weight_, points.weights[i]);
      if (clusters.is_core[i]) weights_.push_back(points.weights[i]);
    });
  }
  LingState(JsonView saved, const MetricSpace& space, size_t cluster_count, size_t min_links)
      : NearestNeighborState(saved["rows"], space, cluster_count),
        cluster_count_(cluster_count),
        radius_(saved["radius"].get_number_above(0)),
        min_links_(min_links),
        row_weight_(saved["row_weight"].get_number(0, 1)),
        weights_(saved["weights"].get_numbers(classifier_.size(), classifier_.size())) {
    if (cluster_count > classifier_.size()) saved["count"].throw_invalid("at most the number of rows");
  }

  size_t get_component_count() const override { return cluster_count_; }

  Prediction predict(const double* point) const override {
    const auto nearest = classifier_.find_nearest(point, reduced_radius_);
    if (!nearest || !(nearest->is_equal || has_enough_links(point))) return {kNoise, kNoiseDistance, false};
    return {nearest->label, classifier_.get_space().to_distance(nearest->reduced_distance),
            nearest->is_equal};
  }

  Json save() const override {
    Json saved = Json::make_object();
    saved.set("count", cluster_count_).set("radius", radius_).set("row_weight", row_weight_);
    saved.set("rows", classifier_.save()).set("weights", weights_);
    return saved;
  }

 private:
  bool has_enough_links(const double* point) const {
    // The search widens only if the weights are below 1.
    for (size_t count = min_links_;; count *= 4) {
      const NeighborGraph nearest = classifier_.find_neighbors(point, std::min(count, classifier_.size()));
      double weight = row_weight_;
      for (size_t i = 0; i < nearest.neighbors.size(); ++i) {
        if (nearest.reduced_distances[i] > reduced_radius_) return false;
        weight += weights_[nearest.neighbors[i]];
        if (weight >= get_weight_threshold(static_cast<double>(min_links_ + 1))) return true;
      }
      if (count >= classifier_.size()) return false;
      check_for_interrupts();
    }
  }

  size_t cluster_count_;
  double radius_;
  double reduced_radius_ = classifier_.get_space().to_reduced_radius(radius_);
  size_t min_links_;
  // The weight of a new row. No training row is lighter, so one that was noise is predicted as noise.
  double row_weight_ = 1;
  // Indexed by stored row.
  Buffer<double> weights_;
};

class Ling final : public RadiusMethod {
 public:
  explicit Ling(OptionReader& options)
      : RadiusMethod(options, true), min_links_(options.read_count("min_links", 1, kMaxLinks).value_or(2)) {
    require_radius();
    options.store_option("min_links", min_links_);
  }

  bool accepts_compact_points(InputView /*points*/) const override { return false; }
  double compute_default_min_points(const Dataset& /*dataset*/) const override { return get_min_weight(); }

  FitResult fit_clusters(const Dataset& dataset, std::optional<double> /*previous_eps*/) const override {
    validate_dataset(dataset);
    const InputView points = dataset.input;
    const double radius = add_rounding_error(dataset, *get_eps());
    DbscanResult clusters =
        find_core_components(points, points.space.to_reduced_radius(radius), get_min_weight());
    FitResult fit{.state = make_placeholder_state(clusters.cluster_count), .labels = {}, .objective = NAN};
    if (dataset.requires_predictions || points.is_precomputed())
      fit.component_statistics = compute_isolation_statistics(points, clusters, min_links_);
    if (dataset.requires_predictions && !points.is_precomputed())
      fit.state = std::make_unique<LingState>(points.get_dense(), clusters, radius, min_links_);
    fit.labels = std::move(clusters.labels);
    fit.distances = std::move(clusters.distances);
    fit.is_core = std::move(clusters.is_core);
    fit.statistics.details.set("eps", *get_eps());
    report_noise(points, fit, R"(Increase "eps" or decrease "min_links".)");
    return fit;
  }

  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override {
    return std::make_unique<LingState>(saved, encoding.get_space(),
                                       saved["count"].get_integer(0, limits::kMaxClusterNumber), min_links_);
  }

 private:
  // A prediction searches this many neighbors.
  static constexpr size_t kMaxLinks = 1000;

  double get_min_weight() const { return static_cast<double>(min_links_ + 1); }

  size_t min_links_;
};

const MethodRegistration kLingRegistration("ling", create_method<Ling>);

}  // namespace
}  // namespace pgc::density
