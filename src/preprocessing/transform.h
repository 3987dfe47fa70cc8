// A monotonically increasing function applied to one feature before scaling. The kinds of the option
// `transform` are defined for every finite value, so they accept any new row. The others belong to a
// distribution, and their domain is its support.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "preprocessing/empirical_distribution.h"
#include "preprocessing/moments.h"
#include "runtime/json.h"

namespace pgc {

inline constexpr std::array<std::string_view, 4> kTransformNames{"none", "log", "sqrt", "rank"};

class Transform {
 public:
  // `poisson` leaves values unchanged, and marks them as counts. `cosine` and `sine` are the two
  // coordinates of a cyclic feature: they are not monotonic, have no inverse, and are never stored.
  enum class Kind : uint8_t { none, log, sqrt, rank, lognormal, logit, poisson, cosine, sine };

  Transform() = default;
  // Fits the transform to dimension `dim`, whose minimum and maximum are `range`. `bounds` is optional and
  // applies to Kind::logit.
  Transform(Kind kind, const Points& points, size_t dim, ValueRange range, std::optional<ValueRange> bounds);
  // For Kind::cosine and Kind::sine.
  Transform(Kind kind, double period) : kind_(kind), period_(period) {}
  explicit Transform(JsonView feature);
  void save(Json& feature) const;

  Kind get_kind() const { return kind_; }
  // The parameters of Kind::rank, then those of Kind::logit.
  std::span<const double> get_knot_values() const { return values_; }
  std::span<const double> get_knot_ranks() const { return ranks_; }
  ValueRange get_bounds() const { return bounds_; }
  double get_margin() const { return margin_; }
  bool has_explicit_bounds() const { return has_explicit_bounds_; }
  // The name of the function that apply() computes, for labels. Empty if it leaves values unchanged.
  std::string_view get_function_name() const;
  // NaN if `value` is outside the domain.
  double apply(double value) const { return kind_ == Kind::none ? value : apply_nonlinear(value); }
  double apply_inverse(double value) const {
    return kind_ == Kind::none ? value : apply_nonlinear_inverse(value);
  }
  // The logarithm of the derivative at the input that maps to `result`. It converts a density to input units.
  double compute_log_jacobian(double result) const;

  // Throws if `value` is outside the domain of `kind`.
  static void require_in_range(Kind kind, std::optional<ValueRange> bounds, std::string_view feature,
                               double value);
  void require_in_range(std::string_view feature, double value) const;

  static double compute_signed_log(double value);

 private:
  double apply_nonlinear(double value) const;
  double apply_nonlinear_inverse(double value) const;

  Kind kind_ = Kind::none;
  // A rank is interpolated between these knots.
  Buffer<double> values_;
  Buffer<double> ranks_;
  // The logit's poles lie `margin_` times the length of `bounds_` outside the bounds. Bounds estimated from
  // the data do not restrict new rows: values outside them are clamped.
  ValueRange bounds_;
  double margin_ = 0;
  bool has_explicit_bounds_ = false;
  double period_ = 0;
};

// Throws unless `value` is a non-negative integer.
void require_count(std::string_view feature, double value);

}  // namespace pgc
