// cluster.gustafson_kessel (Gustafson and Kessel, 1979) and cluster.gath_geva (Gath and Geva, 1989): fuzzy
// clustering with one covariance per cluster. Parameters: k, fuzziness and, for Gustafson-Kessel, volumes.
#include <cmath>

#include "methods/registry.h"
#include "methods/soft/covariance_report.h"
#include "methods/soft/fuzzy/fuzzy_method.h"
#include "methods/soft/variance_floors.h"

namespace pgc::fuzzy {
namespace {

using namespace soft;

// The part of the state that is constant across iterations.
struct FuzzyConfiguration {
  FeatureLayout layout;
  VarianceFloors floors;
  double fuzziness;
  // Gustafson-Kessel cluster volumes: one per cluster or one for all. Empty for Gath-Geva.
  Buffer<double> volumes;

  bool is_gath_geva() const { return volumes.empty(); }

  CostCoefficients compute_coefficients(const ClusterParameters& parameters) const {
    CostCoefficients coefficients = compute_covariance_coefficients(layout, parameters);
    for_each_index({0, parameters.get_cluster_count()}, 64 + layout.get_covariance_size(), [&](size_t c) {
      if (is_gath_geva()) {
        coefficients.bases[c] -= 2 * std::log(parameters.sizes[c][0]);
        return;
      }
      const double log_volume =
          std::log(volumes[std::min(c, volumes.size() - 1)]) + std::exchange(coefficients.bases[c], 0.0);
      const double scale_factor = std::exp(log_volume / static_cast<double>(2 * layout.continuous_dims));
      for (double& value : coefficients.whitening_factors.get_row(c)) value *= scale_factor;
      for (double& value : coefficients.shifts.get_row(c)) value *= scale_factor;
    });
    return coefficients;
  }
};

class CovarianceFuzzyState : public SoftState {
 public:
  CovarianceFuzzyState(const std::shared_ptr<const FuzzyConfiguration>& configuration,
                       ClusterParameters parameters, Matrix clamped_fractions = {})
      : SoftState(
            {configuration, &configuration->layout}, std::move(parameters),
            [&](const FeatureLayout&, const ClusterParameters& stored_parameters) {
              return configuration->compute_coefficients(stored_parameters);
            },
            {configuration->is_gath_geva() ? MembershipRule::Kind::exponential : MembershipRule::Kind::fuzzy,
             configuration->fuzziness}),
        configuration_(configuration),
        clamped_fractions_(std::move(clamped_fractions)) {}

  static Pointer make_constrained(const std::shared_ptr<const FuzzyConfiguration>& configuration,
                                  ClusterParameters parameters) {
    normalize_priors(parameters);
    Matrix clamped_fractions =
        configuration->floors.clamp_covariances(configuration->layout, parameters.covariances);
    return std::make_unique<CovarianceFuzzyState>(configuration, std::move(parameters),
                                                  std::move(clamped_fractions));
  }
  Pointer with_parameters(ClusterParameters parameters) const override {
    return make_constrained(configuration_, std::move(parameters));
  }

  // The farthest row dominates the Gath-Geva objective, so the loss is the mean logarithm of its terms
  // instead.
  double compute_loss(const SufficientStatistics& statistics) const override {
    return configuration_->is_gath_geva() ? statistics.get_log_term_sum() / statistics.get_total_weight()
                                          : SoftState::compute_loss(statistics);
  }
  bool is_monotone() const override { return !configuration_->is_gath_geva(); }
  // A Gustafson-Kessel cluster has a fixed volume and cannot collapse, so it has no penalty.
  double compute_penalty(size_t point_count) const override {
    return configuration_->is_gath_geva()
               ? configuration_->floors.compute_penalty(get_layout(), get_parameters(), clamped_fractions_,
                                                        point_count)
               : 0;
  }

  void add_statistics(const SufficientStatistics& statistics, const Encoding& encoding,
                      FitResult& fit) const override {
    fit.statistics.details.set(
        "floored", configuration_->floors.get_clamped_feature_names(clamped_fractions_, encoding));
    add_covariance_statistics(*this, encoding, configuration_->is_gath_geva(), fit);
    add_coincidence_notice(statistics, kReduceFuzzinessHint, fit);
  }

  Json save() const override {
    Json saved = save_parameters(get_parameters(), get_layout(), get_sizes_key());
    configuration_->floors.save(saved);
    return saved;
  }

 private:
  std::shared_ptr<const FuzzyConfiguration> configuration_;
  Matrix clamped_fractions_;
};

void reject_categories(std::string_view method_name, const FeatureTable& table,
                       std::span<const FeatureOptions> feature_options) {
  for (size_t c = 0; c < table.get_columns().size(); ++c) {
    const Column& column = table.get_columns()[c];
    for (const FeatureOptions& options :
         feature_options.subspan(column.first_feature_index, column.feature_count)) {
      if (!options.is_categorical || options.weight == 0) continue;
      throw Error(ErrorCode::datatype_mismatch,
                  concat(method_name, " requires numeric features, but ", describe_column(table, c),
                         " is categorical"),
                  "Exclude the feature, or use cluster.em or cluster.fcm.");
    }
  }
}

class CovarianceFuzzyMethod : public FuzzyMethod {
 public:
  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override {
    if (!encoding.get_space().categories.empty())
      saved.throw_invalid("that of a method that supports categorical features");
    const auto configuration =
        make_configuration(encoding, VarianceFloors(saved, encoding.get_space().numeric_dims));
    return std::make_unique<CovarianceFuzzyState>(configuration,
                                                  load_parameters(saved, configuration->layout, "priors"));
  }

 protected:
  CovarianceFuzzyMethod(OptionReader& options, const char* name)
      : FuzzyMethod(options, {.input_requirements = {.has_metric = false}}) {
    preprocessing_options_.adjust_feature_options = [name](const FeatureTable& table, const TableStatistics&,
                                                           std::span<FeatureOptions> feature_options) {
      reject_categories(name, table, feature_options);
    };
  }

  Buffer<double> volumes_;

 private:
  CovarianceForm get_covariance_form() const override { return CovarianceForm::full; }

  std::shared_ptr<const FuzzyConfiguration> make_configuration(const Encoding& encoding,
                                                               VarianceFloors floors) const {
    return std::make_shared<const FuzzyConfiguration>(
        FuzzyConfiguration{make_layout(encoding.get_space()), std::move(floors), get_fuzziness(), volumes_});
  }

  StateFactory create_state_factory(const Encoding& encoding, const Points& sample,
                                    const Points& all_points) const override {
    const auto configuration =
        make_configuration(encoding, VarianceFloors(sample, all_points, encoding.get_space().numeric_dims));
    return [configuration](Initialization initialization, const Points& points) {
      // The published algorithms start from fuzzy c-means. That splits elongated clusters, so it is only one
      // of the candidates.
      if (initialization.candidate_index == 1) {
        auto fcm = std::make_unique<CMeansState>(
            std::make_shared<const FeatureLayout>(points.space, CovarianceForm::spherical),
            std::move(initialization.parameters), configuration->fuzziness);
        initialization = {
            run_alternating_optimization(std::move(fcm), points, {.max_iterations = 60, .tolerance = 1e-6})
                .model->get_parameters()};
      }
      return CovarianceFuzzyState::make_constrained(
          configuration, initialize_covariances(std::move(initialization), points, configuration->layout,
                                                configuration->fuzziness));
    };
  }
};

class GustafsonKessel : public CovarianceFuzzyMethod {
 public:
  explicit GustafsonKessel(OptionReader& options) : CovarianceFuzzyMethod(options, "Gustafson-Kessel") {
    volumes_ = read_per_cluster_option(options, "volumes");
    if (std::ranges::any_of(volumes_, [](double volume) { return volume < 1e-30 || volume > 1e30; }))
      throw Error(ErrorCode::invalid_parameter, "\"volumes\" must be between 1e-30 and 1e30",
                  "Multiply all volumes by a common factor.",
                  "Only the ratios of the volumes affect the clusters.");
    if (volumes_.empty()) volumes_.push_back(1);
  }
};

class GathGeva : public CovarianceFuzzyMethod {
 public:
  explicit GathGeva(OptionReader& options) : CovarianceFuzzyMethod(options, "Gath-Geva") {}
};

const MethodRegistration kGustafsonKessel("gustafson_kessel", create_method<GustafsonKessel>);
const MethodRegistration kGathGeva("gath_geva", create_method<GathGeva>);

}  // namespace
}  // namespace pgc::fuzzy
