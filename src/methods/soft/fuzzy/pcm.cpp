// cluster.pcm: possibilistic c-means (Krishnapuram and Keller, 1993). Parameters: k, fuzziness, eta and
// adapt_eta.
#include <cmath>

#include "methods/registry.h"
#include "methods/soft/expectation_step.h"
#include "methods/soft/fuzzy/fuzzy_method.h"
#include "runtime/sort.h"

namespace pgc::fuzzy {
namespace {

using namespace soft;

// The option eta is a squared distance in the metric's units; the state stores it as a reduced distance.
double to_reduced_eta(const MetricSpace& space, double eta) {
  return space.is_on_sphere() ? std::clamp(space.to_reduced_radius(std::sqrt(eta)), 1e-280, 4.0) : eta;
}

double to_metric_eta(const MetricSpace& space, double reduced_eta) {
  return space.is_on_sphere() ? std::pow(space.to_distance(reduced_eta), 2) : reduced_eta;
}

class PcmState : public SoftState {
 public:
  // If `min_eta` is set, each iteration re-estimates the etas.
  PcmState(std::shared_ptr<const FeatureLayout> layout, ClusterParameters parameters, double fuzziness,
           std::optional<double> min_eta)
      : SoftState(std::move(layout), std::move(parameters), compute_distance_coefficients,
                  {MembershipRule::Kind::possibilistic, fuzziness}),
        min_eta_(min_eta) {}

  std::string_view get_sizes_key() const override { return "widths"; }
  bool is_monotone() const override { return !min_eta_; }
  bool requires_cost_sums() const override { return min_eta_.has_value(); }

  ClusterParameters update_parameters(const SufficientStatistics& statistics) const override {
    ClusterParameters next = SoftState::update_parameters(statistics);
    next.sizes = get_parameters().sizes;
    for (size_t c = 0; min_eta_ && c < get_component_count(); ++c) {
      if (statistics.get_membership_sum(c) > 0)
        next.sizes[c][0] = std::max(*min_eta_, statistics.get_cost_sum(c) / statistics.get_membership_sum(c));
    }
    return next;
  }

  Pointer with_parameters(ClusterParameters parameters) const override {
    normalize_centers(get_layout(), parameters);
    return std::make_unique<PcmState>(get_shared_layout(), std::move(parameters),
                                      get_membership_rule().fuzziness, min_eta_);
  }

  void add_statistics(const SufficientStatistics& statistics, const Encoding& /*encoding*/,
                      FitResult& fit) const override {
    for_each_index({0, get_component_count()}, 512, [&](size_t c) {
      fit.component_statistics.emplace_back(Json::make_object())
          .set("eta", to_metric_eta(get_layout().space, get_parameters().sizes[c][0]));
    });
    add_coincidence_notice(statistics, "Decrease \"eta\" or \"k\", or use cluster.fcm.", fit);
  }

  Json save() const override {
    Json saved = save_parameters(get_parameters(), get_layout(), get_sizes_key());
    if (min_eta_) saved.set("least_width", *min_eta_);
    return saved;
  }

 private:
  std::optional<double> min_eta_;
};

// The membership-weighted mean squared distance in each cluster of `fcm`.
Matrix estimate_etas(const SoftState& fcm, const Points& points) {
  const Buffer<double> sums = run_expectation_step(fcm, points, {.with_moments = false, .for_report = true});
  const SufficientStatistics statistics(fcm.get_layout(), sums);
  // `fallback_eta` is for a cluster whose rows all equal its center.
  const double distance_scale =
      fcm.compute_distance(points[0], 0) + fcm.compute_distance(points[points.size() - 1], 0);
  const double fallback_eta = to_reduced_eta(
      points.space, distance_scale > 0 ? std::max(1e-12 * distance_scale * distance_scale, 1e-280) : 1);
  Matrix reduced_etas(fcm.get_component_count(), 1);
  for (size_t c = 0; c < reduced_etas.row_count(); ++c) {
    const double reduced_eta = statistics.get_cost_sum(c) / statistics.get_membership_sum(c);
    reduced_etas[c][0] = reduced_eta > 1e-280 ? reduced_eta : fallback_eta;
  }
  return reduced_etas;
}

class Pcm : public SphericalFuzzyMethod {
 public:
  explicit Pcm(OptionReader& options)
      : SphericalFuzzyMethod(options, "possibilistic c-means"),
        etas_(read_per_cluster_option(options, "eta")) {
    const auto option = options.find_option("adapt_eta");
    adapts_eta_ = option && option->get_boolean();
    options.store_option("adapt_eta", adapts_eta_);
  }

  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override {
    const auto layout = std::make_shared<const FeatureLayout>(make_layout(encoding.get_space()));
    const auto min_eta =
        adapts_eta_ ? std::optional(saved["least_width"].get_number(1e-300, 1e300)) : std::nullopt;
    return std::make_unique<PcmState>(layout, load_parameters(saved, *layout, "widths"), get_fuzziness(),
                                      min_eta);
  }

 private:
  // Fuzzy c-means provides the centers unless start is specified, and the etas unless eta is specified.
  SoftState::Pointer initialize_state(const Points& points, const FitContext& context) const override {
    SoftState::Pointer fcm = SphericalFuzzyMethod::initialize_state(points, context);
    ClusterParameters parameters = fcm->get_parameters();
    const bool is_ordered = get_iteration_options().start || etas_.size() == 1;
    if (context.start == nullptr || etas_.empty()) {
      // A tighter user tolerance also applies to this fit, down to the level of rounding error.
      OptimizationOptions options = get_default_optimization_options(points);
      options.tolerance = std::clamp(get_iteration_options().tolerance.value_or(1), 1e-5 * options.tolerance,
                                     options.tolerance);
      fcm = run_alternating_optimization(std::move(fcm), points, options).model;
    }
    if (context.start == nullptr) parameters = fcm->get_parameters();
    parameters.sizes = !etas_.empty() && is_ordered ? Matrix(parameters.get_cluster_count(), 1, 0.0)
                                                    : estimate_etas(*fcm, points);
    if (!etas_.empty()) assign_etas(points.space, is_ordered, parameters.sizes.get_values());

    // An adaptive eta could otherwise shrink indefinitely around one row.
    const double min_eta = 1e-6 * std::ranges::min(parameters.sizes.get_values());
    return std::make_unique<PcmState>(std::make_shared<const FeatureLayout>(fcm->get_layout()),
                                      std::move(parameters), get_fuzziness(),
                                      adapts_eta_ ? std::optional(min_eta) : std::nullopt);
  }

  // Without start the clusters have no order, so the specified etas are matched by rank to the estimated
  // ones.
  void assign_etas(const MetricSpace& space, bool is_ordered, std::span<double> reduced_etas) const {
    const Buffer<uint32_t> cluster_order = argsort(reduced_etas.data(), reduced_etas.size());
    const Buffer<uint32_t> eta_order = argsort(etas_.data(), etas_.size());
    for_each_index({0, reduced_etas.size()}, 4096, [&](size_t rank) {
      const size_t eta_rank = std::min(rank, etas_.size() - 1);
      reduced_etas[is_ordered ? rank : cluster_order[rank]] =
          to_reduced_eta(space, etas_[is_ordered ? eta_rank : eta_order[eta_rank]]);
    });
  }

  Buffer<double> etas_;
  bool adapts_eta_ = false;
};

const MethodRegistration kPcmRegistration("pcm", create_method<Pcm>);

}  // namespace
}  // namespace pgc::fuzzy
