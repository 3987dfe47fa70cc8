#include "methods/soft/em/mixture.h"

#include <cmath>
#include <numbers>

#include "methods/soft/covariance_report.h"
#include "methods/soft/kernels/tile.h"

namespace pgc::em {
namespace {

using namespace soft;

// Every level and count has positive probability in every cluster, so every row has a finite log density.
constexpr double kMinFrequency = 1e-9;
constexpr double kMinRate = 1e-9;

const double kLogTwoPi = std::log(2 * std::numbers::pi);

// Decodes a count and removes the rounding error that scaling adds to an integer.
double decode_count(const Feature& feature, double coordinate) {
  const double count = feature.decode(coordinate);
  const double nearest_integer = std::nearbyint(count);
  return std::abs(count - nearest_integer) <= 1e-12 * (1 + count + std::abs(feature.offset)) ? nearest_integer
                                                                                             : count;
}

double compute_log_factorial(double count) {
  const auto evaluate_lgamma = [](double value) {
    int sign = 0;
    return lgamma_r(value + 1, &sign);  // std::lgamma writes to a global.
  };
  static const auto kLookupTable = [&] {
    std::array<double, 256> table{};
    for (size_t n = 0; n < table.size(); ++n) table[n] = evaluate_lgamma(static_cast<double>(n));
    return table;
  }();
  const bool is_tabulated = count < kLookupTable.size() && count == std::floor(count);
  return is_tabulated ? kLookupTable[static_cast<size_t>(count)] : evaluate_lgamma(count);
}

// -2 (count * log(rate) - rate), which is linear in the count's coordinate.
void add_poisson_terms(const MixtureConfiguration& configuration, const double* center, size_t c,
                       CostCoefficients& coefficients) {
  const FeatureLayout& layout = configuration.layout;
  for (size_t j = layout.continuous_dims; j < layout.get_numeric_dims(); ++j) {
    const Feature& feature = configuration.features[j];
    const double rate = std::max(feature.decode(center[j]), kMinRate);
    const double slope = coefficients.poisson_coefficients[c][j - layout.continuous_dims] =
        -2 * std::log(rate) / feature.factor;
    const double base = 2 * (rate - feature.offset * std::log(rate));
    coefficients.poisson_bases[c][j - layout.continuous_dims] = base;
    coefficients.bases[c] += base;
    if (layout.has_missing_values) coefficients.missing_corrections[c][j] = base + slope * center[j];
  }
}

// Coefficients of -2 log(prior * density), excluding the terms of compute_constant_log_density().
CostCoefficients compute_mixture_coefficients(const MixtureConfiguration& configuration,
                                              const ClusterParameters& parameters) {
  const FeatureLayout& layout = configuration.layout;
  const size_t cluster_count = parameters.get_cluster_count();
  CostCoefficients coefficients = compute_covariance_coefficients(layout, parameters);
  coefficients.poisson_coefficients = Matrix(cluster_count, layout.get_count_dims());
  coefficients.poisson_bases = Matrix(cluster_count, layout.get_count_dims());
  coefficients.level_costs = Matrix(cluster_count, layout.get_slot_count(), 0.0);
  if (layout.has_missing_values)
    coefficients.missing_corrections = Matrix(cluster_count, layout.get_numeric_dims(), kLogTwoPi);
  for_each_index(
      {0, cluster_count}, 32 * (1 + layout.get_numeric_dims() + layout.get_slot_count()), [&](size_t c) {
        coefficients.bases[c] +=
            static_cast<double>(layout.continuous_dims) * kLogTwoPi - 2 * std::log(parameters.sizes[c][0]);
        for (size_t j = 0; layout.has_missing_values && layout.form == CovarianceForm::diagonal &&
                           j < layout.continuous_dims;
             ++j)
          coefficients.missing_corrections[c][j] += std::log(parameters.covariances[c][j]);
        add_poisson_terms(configuration, parameters.centers[c], c, coefficients);
        for (size_t q = 0; q < layout.get_category_count(); ++q) {
          const IndexRange levels = layout.get_level_range(q);
          const double min_frequency = kMinFrequency / static_cast<double>(levels.size());
          for (size_t l = levels.begin; l < levels.end; ++l)
            coefficients.level_costs[c][l] =
                -2 * std::log(std::max(parameters.frequencies[c][l], min_frequency));
          coefficients.level_costs[c][layout.get_unseen_slot(q)] = -2 * std::log(min_frequency);
        }
      });
  return coefficients;
}

void make_spherical(Matrix& variances) {
  for_each_index({0, variances.row_count()}, 8 * variances.column_count(), [&](size_t c) {
    double mean = 0;
    for (const double variance : variances.get_row(c))
      mean += variance / static_cast<double>(variances.column_count());
    std::ranges::fill(variances.get_row(c), mean);
  });
}

}  // namespace

MixtureConfiguration::MixtureConfiguration(FeatureLayout feature_layout, VarianceFloors variance_floors,
                                           CovarianceType type, const Encoding& encoding)
    : layout(std::move(feature_layout)),
      floors(std::move(variance_floors)),
      covariance_type(type),
      reservation(encoding.active_numeric_count() * sizeof(Feature)),
      is_linear(!layout.has_missing_values),
      imputes_mean(encoding.get_missing_policy() == MissingPolicy::mean) {
  for (size_t j = 0; j < encoding.active_numeric_count(); ++j) {
    const Feature& feature = features.emplace_back(encoding.get_active_feature(j));
    log_scale_jacobian += j < layout.continuous_dims ? std::log(feature.factor) : 0;
    is_linear = is_linear && feature.transform.get_kind() == Transform::Kind::none;
  }
}

MixtureState::MixtureState(const std::shared_ptr<const MixtureConfiguration>& configuration,
                           ClusterParameters parameters, Matrix clamped_fractions)
    : SoftState({configuration, &configuration->layout}, std::move(parameters),
                [&](const FeatureLayout&, const ClusterParameters& stored_parameters) {
                  return compute_mixture_coefficients(*configuration, stored_parameters);
                },
                {MembershipRule::Kind::posterior}),
      configuration_(configuration),
      clamped_fractions_(std::move(clamped_fractions)) {}

SoftState::Pointer MixtureState::make_constrained(
    const std::shared_ptr<const MixtureConfiguration>& configuration, ClusterParameters parameters) {
  normalize_priors(parameters);
  normalize_frequencies(configuration->layout, parameters, kMinFrequency);
  if (configuration->covariance_type == CovarianceType::tied) pool_covariances(parameters, 1);
  if (configuration->covariance_type == CovarianceType::spherical) make_spherical(parameters.covariances);
  Matrix clamped_fractions =
      configuration->floors.clamp_covariances(configuration->layout, parameters.covariances);
  return std::make_unique<MixtureState>(configuration, std::move(parameters), std::move(clamped_fractions));
}

// The log Jacobian of the continuous features' transforms and scaling, minus the log factorials of the
// counts.
double MixtureState::compute_constant_log_density(const double* point) const {
  double sum = configuration_->log_scale_jacobian;
  for (size_t j = 0; !configuration_->is_linear && j < configuration_->features.size(); ++j) {
    const Feature& feature = configuration_->features[j];
    if (j >= get_layout().continuous_dims) {
      if (!std::isnan(point[j])) sum -= compute_log_factorial(decode_count(feature, point[j]));
    } else if (std::isnan(point[j])) {
      sum -= std::log(feature.factor);
    } else if (feature.transform.get_kind() != Transform::Kind::none) {
      const double transformed = point[j] / feature.factor + feature.offset;
      // Remove the rounding error that scaling adds to 0.
      sum += feature.transform.compute_log_jacobian(
          std::abs(transformed) <= 1e-14 * std::abs(feature.offset) ? 0 : transformed);
    }
  }
  return sum;
}

double MixtureState::compute_constant_objective(const Points& points, IndexRange range) const {
  double sum = 0;
  for_each_index(range, 32 * get_layout().get_numeric_dims(),
                 [&](size_t i) { sum += points.weights[i] * compute_constant_log_density(points[i]); });
  return sum;
}

// Encoding accepts fractional counts, because it also encodes centers. The mean is valid as an imputed count.
void MixtureState::validate_point(const double* point) const {
  for (size_t j = get_layout().continuous_dims; j < get_layout().get_numeric_dims(); ++j) {
    const Feature& feature = configuration_->features[j];
    if (std::isnan(point[j]) || (configuration_->imputes_mean && point[j] == feature.encode(feature.mean)))
      continue;
    const double count = decode_count(feature, point[j]);
    if (count != std::floor(count)) require_count(feature.name, std::nearbyint(count * 1e9) / 1e9);
  }
}

double MixtureState::compute_log_density(const double* point) const {
  validate_point(point);
  Tile tile(*this, 1, Tile::Mode::scoring);
  tile.compute_costs(point, nullptr, 1);
  return tile.write_memberships(nullptr) + compute_constant_log_density(point);
}

size_t MixtureState::count_free_parameters() const {
  const FeatureLayout& layout = get_layout();
  if (configuration_->features.empty() && layout.get_category_count() == 0) return 0;
  const size_t covariance_parameter_count = configuration_->covariance_type == CovarianceType::spherical
                                                ? std::min<size_t>(layout.continuous_dims, 1)
                                                : layout.get_second_moment_count();
  const size_t covariance_count =
      configuration_->covariance_type == CovarianceType::tied ? 1 : get_component_count();
  return get_component_count() *
             (1 + layout.get_numeric_dims() + layout.level_count - layout.get_category_count()) +
         covariance_count * covariance_parameter_count - 1;
}

void MixtureState::add_statistics(const SufficientStatistics& statistics, const Encoding& encoding,
                                  FitResult& fit) const {
  const double log_likelihood = statistics.get_objective();
  const auto parameter_count = static_cast<double>(count_free_parameters());
  fit.statistics.bic = parameter_count * std::log(statistics.get_total_weight()) - 2 * log_likelihood;
  fit.statistics.details.set("log_likelihood", log_likelihood)
      .set("aic", 2 * parameter_count - 2 * log_likelihood)
      .set("floored", configuration_->floors.get_clamped_feature_names(clamped_fractions_, encoding));
  add_covariance_statistics(*this, encoding, true, fit);
}

Json MixtureState::save() const {
  Json saved = save_parameters(get_parameters(), get_layout(), get_sizes_key());
  configuration_->floors.save(saved);
  return saved;
}

}  // namespace pgc::em
