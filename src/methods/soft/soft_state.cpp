#include "methods/soft/soft_state.h"

#include <cmath>
#include <numeric>

#include "distance/euclidean.h"
#include "methods/soft/kernels/tile.h"

namespace pgc::soft {

SoftState::SoftState(std::shared_ptr<const FeatureLayout> layout, ClusterParameters parameters,
                     const CoefficientFactory& compute_coefficients, MembershipRule rule)
    : layout_(std::move(layout)),
      parameters_(std::move(parameters)),
      coefficients_(compute_coefficients(*layout_, parameters_)),
      rule_(rule),
      frequency_squared_norms_(parameters_.get_cluster_count(), layout_->get_category_count()) {
  rule_.etas = parameters_.sizes[0];
  for_each_index({0, parameters_.get_cluster_count()}, 4 * layout_->level_count, [&](size_t c) {
    const double* frequencies = parameters_.frequencies[c];
    for (size_t q = 0; q < layout_->get_category_count(); ++q) {
      const auto [begin, end] = layout_->get_level_range(q);
      frequency_squared_norms_[c][q] =
          std::inner_product(frequencies + begin, frequencies + end, frequencies + begin, 0.0);
    }
  });
}

int32_t SoftState::predict_label(const double* point) const {
  int32_t component = 0;
  predict_memberships(point, 1, nullptr, &component);
  return component;
}

// Tile checks for interrupts itself, so a block can always be as large as a tile.
size_t SoftState::estimate_membership_cost() const {
  return std::min(64 + get_component_count() * get_layout().estimate_cycles(),
                  kCostPerInterruptCheck / Tile::compute_capacity(get_layout(), get_component_count()));
}

std::optional<double> SoftState::get_fuzziness() const {
  return rule_.kind == MembershipRule::Kind::posterior ? std::nullopt : std::optional(rule_.fuzziness);
}

void SoftState::predict_memberships(const double* points, size_t point_count, double* memberships,
                                    int32_t* labels) const {
  const size_t dims = get_layout().space.dims();
  for (size_t i = 0; labels != nullptr && i < point_count; ++i) validate_point(points + i * dims);
  Tile tile(*this, point_count, Tile::Mode::scoring);
  for (size_t first = 0; first < point_count; first += tile.get_capacity()) {
    tile.compute_costs(points + first * dims, nullptr, std::min(tile.get_capacity(), point_count - first));
    if (labels != nullptr) tile.assign_labels(labels + first);
    if (memberships != nullptr) tile.write_memberships(memberships + first * parameters_.get_cluster_count());
  }
}

double SoftState::compute_distance(const double* point, int32_t component) const {
  const FeatureLayout& layout = get_layout();
  const double* center = parameters_.centers[component];
  double squared_sum = 0;
  for (size_t j = 0; j < layout.get_numeric_dims(); ++j) {
    if (!std::isnan(point[j])) squared_sum += (point[j] - center[j]) * (point[j] - center[j]);
  }
  for (size_t q = 0; q < layout.get_category_count(); ++q) {
    const double level = point[layout.get_numeric_dims() + q];
    if (std::isnan(level)) continue;
    const double frequency = level < 0 ? 0 : parameters_.frequencies[component][layout.get_slot(q, level)];
    const double mismatch_distance = layout.space.categories[q].mismatch_distance;
    squared_sum += mismatch_distance * mismatch_distance / 2 *
                   std::max(0.0, 1 + frequency_squared_norms_[component][q] - 2 * frequency);
  }
  return layout.space.to_distance(squared_sum);
}

ClusterParameters SoftState::update_parameters(const SufficientStatistics& statistics) const {
  return run_maximization_step(get_layout(), parameters_, statistics, CenterUpdate::recompute);
}

double SoftState::compute_loss(const SufficientStatistics& statistics) const {
  return std::log(std::max(statistics.get_objective() / statistics.get_total_weight(), 1e-300));
}

bool SoftState::is_coincident(const SufficientStatistics& statistics, size_t a, size_t b) const {
  // (1/20)^2: a twentieth of a cluster's radius.
  constexpr double kMaxRelativeSquaredDistance = 0.0025;
  const FeatureLayout& layout = get_layout();
  double squared_sum =
      compute_squared_distance(parameters_.centers[a], parameters_.centers[b], layout.get_numeric_dims());
  for (size_t q = 0; q < layout.get_category_count(); ++q) {
    const auto [begin, end] = layout.get_level_range(q);
    const double mismatch_distance = layout.space.categories[q].mismatch_distance;
    squared_sum += mismatch_distance * mismatch_distance / 2 *
                   compute_squared_distance(parameters_.frequencies[a] + begin,
                                            parameters_.frequencies[b] + begin, end - begin);
  }
  if (layout.form == CovarianceForm::spherical)
    return squared_sum <= kMaxRelativeSquaredDistance *
                              std::min(statistics.get_cost_sum(a) / statistics.get_membership_sum(a),
                                       statistics.get_cost_sum(b) / statistics.get_membership_sum(b));

  // Clusters with different covariances are distinct even if their centers are equal.
  const double* covariance = parameters_.covariances[a];
  const double* other_covariance = parameters_.covariances[b];
  double standardized_squared_sum = 0;
  for (size_t i = 0; i < layout.continuous_dims; ++i)
    standardized_squared_sum += std::pow(parameters_.centers[a][i] - parameters_.centers[b][i], 2) /
                                covariance[layout.get_variance_index(i)];
  if (standardized_squared_sum > kMaxRelativeSquaredDistance * static_cast<double>(layout.continuous_dims))
    return false;
  check_for_interrupts();
  for (size_t i = 0; i < layout.get_covariance_size(); ++i) {
    const double unit = std::sqrt(covariance[layout.get_variance_index(i / layout.continuous_dims)]) *
                        std::sqrt(covariance[layout.get_variance_index(i % layout.continuous_dims)]);
    if (std::abs(covariance[i] - other_covariance[i]) > std::sqrt(kMaxRelativeSquaredDistance) * unit)
      return false;
  }
  return true;
}

void SoftState::add_coincidence_notice(const SufficientStatistics& statistics, std::string_view hint,
                                       FitResult& fit) const {
  Buffer<size_t> distinct;
  InterruptPoller poller;
  for (size_t c = 0; c < get_component_count(); ++c) {
    if (std::ranges::none_of(distinct, [&](size_t other) { return is_coincident(statistics, c, other); }))
      distinct.push_back(c);
    poller.add_cost(distinct.size() * (32 + 4 * get_layout().get_numeric_dims() + get_layout().level_count));
  }
  if (distinct.size() == get_component_count()) return;
  fit.notices.push_back({concat("centers coincide: ", get_component_count(), " clusters have only ",
                                format_count(distinct.size(), "distinct center")),
                         std::string(hint),
                         {}});
}

}  // namespace pgc::soft
