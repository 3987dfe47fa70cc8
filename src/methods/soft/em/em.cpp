// cluster.em: expectation-maximization (Dempster, Laird and Rubin, 1977) for a finite mixture. Parameters: k,
// covariance and distributions.
#include "methods/registry.h"
#include "methods/soft/em/distributions.h"
#include "methods/soft/em/mixture.h"
#include "methods/soft/soft_method.h"

namespace pgc::em {
namespace {

using namespace soft;

class Em : public SoftMethod {
 public:
  explicit Em(OptionReader& options)
      : SoftMethod(options, {.input_requirements = {.has_metric = false, .can_marginalize = true}}),
        covariance_type_(options.read_enum<CovarianceType>("covariance", kCovarianceNames)),
        distributions_(options) {
    preprocessing_options_.adjust_feature_options =
        std::bind_front(&Distributions::adjust_feature_options, &distributions_);
    if (preprocessing_options_.may_reduce() && options.find_option("distributions")) {
      throw Error(ErrorCode::invalid_parameter, R"(cannot specify both "distributions" and "reduction")",
                  R"(Use "transform" instead of "distributions".)");
    }
    preprocessing_options_.method_categorical = distributions_.list_categorical_names();
  }

  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override {
    FeatureLayout layout = make_mixture_layout(encoding);
    VarianceFloors floors(saved, layout.continuous_dims);
    ClusterParameters parameters = load_parameters(saved, layout, "priors");
    return std::make_unique<MixtureState>(
        std::make_shared<const MixtureConfiguration>(std::move(layout), std::move(floors), covariance_type_,
                                                     encoding),
        std::move(parameters));
  }

 private:
  CovarianceForm get_covariance_form() const override {
    return covariance_type_ == CovarianceType::full || covariance_type_ == CovarianceType::tied
               ? CovarianceForm::full
               : CovarianceForm::diagonal;
  }

  FeatureLayout make_mixture_layout(const Encoding& encoding) const {
    size_t count_dims = 0;
    for (size_t j = 0; j < encoding.active_numeric_count(); ++j)
      count_dims += encoding.get_active_feature(j).transform.get_kind() == Transform::Kind::poisson ? 1 : 0;
    return make_layout(encoding.get_space(), count_dims);
  }

  StateFactory create_state_factory(const Encoding& encoding, const Points& sample,
                                    const Points& all_points) const override {
    FeatureLayout layout = make_mixture_layout(encoding);
    VarianceFloors floors(sample, all_points, layout.continuous_dims);
    if (covariance_type_ == CovarianceType::spherical) floors.make_uniform();
    const auto configuration = std::make_shared<const MixtureConfiguration>(
        std::move(layout), std::move(floors), covariance_type_, encoding);
    return [configuration](Initialization initialization, const Points& points) {
      ClusterParameters parameters =
          initialize_covariances(std::move(initialization), points, configuration->layout, std::nullopt);
      if (points.size() > parameters.get_cluster_count()) smooth_parameters(*configuration, parameters);
      return MixtureState::make_constrained(configuration, std::move(parameters));
    };
  }

  // A cluster that starts with a level frequency or Poisson rate of 0 could never gain a row with that level
  // or a positive count.
  static void smooth_parameters(const MixtureConfiguration& configuration, ClusterParameters& parameters) {
    constexpr double kSmoothingFraction = 0.05;
    normalize_frequencies(configuration.layout, parameters, kSmoothingFraction);
    for (size_t j = configuration.layout.continuous_dims; j < configuration.layout.get_numeric_dims(); ++j) {
      const Feature& feature = configuration.features[j];
      const double min_coordinate = feature.encode(kSmoothingFraction * std::min(1.0, feature.mean));
      for_each_index({0, parameters.get_cluster_count()}, 8, [&](size_t c) {
        parameters.centers[c][j] = std::max(parameters.centers[c][j], min_coordinate);
      });
    }
  }

  CovarianceType covariance_type_;
  Distributions distributions_;
};

const MethodRegistration kEmRegistration("em", create_method<Em>);

}  // namespace
}  // namespace pgc::em
