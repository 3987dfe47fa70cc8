#include "preprocessing/transform.h"

#include <cmath>
#include <numeric>

#include "preprocessing/angles.h"
#include "runtime/error.h"

namespace pgc {
namespace {

// A knot at least every 1/500 of the weight keeps a model small and a rank within 0.002 of the true one.
constexpr size_t kRankSteps = 500;
constexpr size_t kMaxKnots = 2 * kRankSteps + 2;

constexpr std::array<std::string_view, 7> kStoredKindNames{"none",      "log",   "sqrt",   "rank",
                                                           "lognormal", "logit", "poisson"};

// Values on a logit's bounds must not become outliers. If no training value is on a bound, the margin only
// keeps new values finite.
constexpr double kBoundaryMargin = 0.005;
constexpr double kInteriorMargin = 1e-15;

[[noreturn]] void throw_domain_error(std::string_view feature, double value, std::string_view family,
                                     std::string_view range, std::string_view hint) {
  throw Error(ErrorCode::out_of_range,
              concat("feature ", format_quoted(feature), " has value ", value, ", but distribution '", family,
                     "' requires ", range),
              hint);
}

double interpolate(const Buffer<double>& from, const Buffer<double>& to, double value) {
  if (std::isnan(value)) return value;
  const size_t upper_index = std::ranges::upper_bound(from, value) - from.begin();
  if (upper_index == 0) return to[0];
  if (upper_index == from.size()) return to.back();
  return std::lerp(to[upper_index - 1], to[upper_index],
                   (value - from[upper_index - 1]) / (from[upper_index] - from[upper_index - 1]));
}

Buffer<double> read_ascending_numbers(JsonView list, size_t min_count, size_t max_count) {
  Buffer<double> numbers = list.get_numbers(min_count, max_count);
  if (!std::ranges::is_sorted(numbers) || !std::isfinite(numbers.back() - numbers[0]))
    list.throw_invalid("in ascending order");
  return numbers;
}

}  // namespace

Transform::Transform(Kind kind, const Points& points, size_t dim, ValueRange range,
                     std::optional<ValueRange> bounds)
    : kind_(kind), bounds_(bounds.value_or(range)), has_explicit_bounds_(bounds.has_value()) {
  margin_ = range.min == bounds_.min || range.max == bounds_.max ? kBoundaryMargin : kInteriorMargin;
  if (kind != Kind::rank) return;
  const EmpiricalDistribution distribution(points, dim);
  for_each_index({0, distribution.size()}, 16, [&](size_t i) {
    if (i == 0 || i + 1 == distribution.size() ||
        distribution.get_mid_rank(i + 1) - ranks_.back() > 1.0 / kRankSteps) {
      values_.push_back(distribution.get_value(i));
      ranks_.push_back(distribution.get_mid_rank(i));
    }
  });
}

Transform::Transform(JsonView feature) {
  if (const auto name = feature.find("transform"))
    kind_ = static_cast<Kind>(name->parse_enum(kStoredKindNames));
  if (kind_ == Kind::logit) {
    const Buffer<double> bounds = read_ascending_numbers(feature["bounds"], 2, 2);
    if (bounds[0] == bounds[1]) feature["bounds"].throw_invalid("two distinct numbers");
    bounds_ = {bounds[0], bounds[1]};
    margin_ = feature["margin"].get_number(kInteriorMargin, 1);
    has_explicit_bounds_ = feature["bounds_given"].get_boolean();
  }
  if (kind_ != Kind::rank) return;
  values_ = read_ascending_numbers(feature["rank_values"], 1, kMaxKnots);
  ranks_ = read_ascending_numbers(feature["ranks"], values_.size(), values_.size());
}

void Transform::save(Json& feature) const {
  if (kind_ != Kind::none) feature.set("transform", get_enum_name(kind_, kStoredKindNames));
  if (kind_ == Kind::rank) feature.set("rank_values", values_).set("ranks", ranks_);
  if (kind_ != Kind::logit) return;
  const std::array bounds{bounds_.min, bounds_.max};
  feature.set("bounds", std::span<const double>(bounds))
      .set("margin", margin_)
      .set("bounds_given", has_explicit_bounds_);
}

std::string_view Transform::get_function_name() const {
  if (kind_ == Kind::none || kind_ == Kind::poisson) return {};
  if (kind_ == Kind::cosine || kind_ == Kind::sine) return kind_ == Kind::cosine ? "cos" : "sin";
  return get_enum_name(kind_ == Kind::lognormal ? Kind::log : kind_, kStoredKindNames);
}

double Transform::compute_signed_log(double value) {
  return std::copysign(std::log1p(std::abs(value)), value);
}

double Transform::apply_nonlinear(double value) const {
  switch (kind_) {
    case Kind::log:
      return compute_signed_log(value);
    case Kind::sqrt:
      return std::copysign(std::sqrt(std::abs(value)), value);
    case Kind::lognormal:
      return value > 0 ? std::log(value) : std::nan("");
    case Kind::poisson:
      return value >= 0 ? value : std::nan("");
    case Kind::cosine:
      return compute_sin_cos(value, period_).cosine;
    case Kind::sine:
      return compute_sin_cos(value, period_).sine;
    case Kind::logit: {
      const double clamped = std::clamp(value, bounds_.min, bounds_.max);
      if (has_explicit_bounds_ && clamped != value) return std::nan("");
      return std::log(((clamped - bounds_.min) / bounds_.get_length() + margin_) /
                      ((bounds_.max - clamped) / bounds_.get_length() + margin_));
    }
    default:
      return interpolate(values_, ranks_, value);
  }
}

double Transform::apply_nonlinear_inverse(double value) const {
  switch (kind_) {
    case Kind::log:
      return std::copysign(std::expm1(std::abs(value)), value);
    case Kind::sqrt:
      return value * std::abs(value);
    case Kind::lognormal:
      return std::exp(value);
    case Kind::poisson:
      return std::max(value, 0.0);
    case Kind::cosine:
    case Kind::sine:
      return std::nan("");
    case Kind::logit:
      return std::lerp(bounds_.min, bounds_.max,
                       std::clamp((1 + 2 * margin_) / (1 + std::exp(-value)) - margin_, 0.0, 1.0));
    default:
      return interpolate(ranks_, values_, value);
  }
}

double Transform::compute_log_jacobian(double result) const {
  const double magnitude = std::abs(result);
  switch (kind_) {
    case Kind::log:
      return -magnitude;
    case Kind::sqrt:
      // The derivative at 0 is infinite, so the mean slope over [0, 1] is used there.
      return magnitude == 0 ? 0 : -std::log(2 * magnitude);
    case Kind::lognormal:
      return -result;
    case Kind::logit:
      return magnitude + 2 * std::log1p(std::exp(-magnitude)) -
             std::log(bounds_.get_length() * (1 + 2 * margin_));
    case Kind::rank: {
      if (ranks_.size() < 2) return 0;
      const size_t upper_index =
          std::clamp<size_t>(std::ranges::upper_bound(ranks_, result) - ranks_.begin(), 1, ranks_.size() - 1);
      return std::log(ranks_[upper_index] - ranks_[upper_index - 1]) -
             std::log(values_[upper_index] - values_[upper_index - 1]);
    }
    default:
      return 0;
  }
}

void Transform::require_in_range(Kind kind, std::optional<ValueRange> bounds, std::string_view feature,
                                 double value) {
  if (kind == Kind::lognormal && value <= 0) {
    throw_domain_error(
        feature, value, "lognormal", "positive values",
        "For values that can be zero or negative, use distribution 'normal' with transform 'log'.");
  }
  if (kind == Kind::logit && bounds && (value < bounds->min || value > bounds->max)) {
    throw_domain_error(feature, value, "logit", concat("values from ", bounds->min, " to ", bounds->max),
                       "Widen the bounds, or omit them to compute them from the data.");
  }
  if (kind == Kind::poisson && value < 0) require_count(feature, value);
}

void Transform::require_in_range(std::string_view feature, double value) const {
  require_in_range(kind_, has_explicit_bounds_ ? std::optional(bounds_) : std::nullopt, feature, value);
}

void require_count(std::string_view feature, double value) {
  if (value >= 0 && value == std::floor(value)) return;
  throw_domain_error(feature, value, "poisson", "non-negative integers",
                     "Use distribution 'normal' or 'lognormal' for continuous values.");
}

}  // namespace pgc
