#include "report/sql_export/cost_writer.h"

#include <cmath>
#include <numeric>

#include "report/sql_export/point_encoding.h"
#include "runtime/error.h"

namespace pgc::report::sql {
namespace {

// PostgreSQL raises an error on overflow. A cost that can overflow is limited to this.
constexpr double kMaxCost = 1e300;

Number limit_number(const Number& value, double max) {
  return {concat("least(", value.text, ", ", format_literal(max), ")")};
}

Number replace_null(const Number& value, double replacement) {
  if (!value.is_nullable) return value;
  return {concat("coalesce(", value.text, ", ", format_literal(replacement), ")"),
          replacement != 0 ? std::min(value.min_magnitude, std::abs(replacement)) : value.min_magnitude};
}

}  // namespace

CostWriter::CostWriter(const CostTerms& terms, std::vector<Number> point, ExpressionBuilder& builder)
    : terms_(terms), point_(std::move(point)) {
  if (!terms.has_whitening()) return;
  const std::span continuous = std::span(point_).first(terms.continuous_dims);
  std::ranges::move(flush_coordinates(continuous, builder), continuous.begin());
  if (terms.precisions.get_values().empty() || std::ranges::none_of(continuous, &Number::is_nullable)) return;
  missing_dims_ =
      builder.add_variable(concat("array_positions(ARRAY[", join_numbers(continuous), "], NULL)"));
}

// Coordinates are at most limits::kMaxMagnitude.
bool CostWriter::can_overflow(size_t component) const {
  if (terms_.space.get_norm() == Norm::minkowski) return terms_.space.p > 2.9;
  const Matrix& factors = terms_.has_scales() ? terms_.scales : terms_.whitening_factors;
  return !factors.get_values().empty() && std::ranges::any_of(factors.get_row(component), [](double factor) {
    return std::abs(factor) > 1e45;
  });
}

Number CostWriter::format_norm_term(const Number& difference, bool is_clamped) const {
  const Norm norm = terms_.space.get_norm();
  const Number magnitude{concat("abs(", difference.text, ")"), difference.min_magnitude,
                         difference.is_nullable};
  if (norm != Norm::euclidean && norm != Norm::minkowski) return replace_null(magnitude, 0);
  const double exponent = norm == Norm::euclidean ? 2 : terms_.space.p;
  return raise_to_power(
      is_clamped ? limit_number(replace_null(magnitude, 0), 1.01 * std::pow(kMaxCost, 1 / exponent))
                 : difference,
      exponent);
}

void CostWriter::add_continuous_terms(size_t component, std::vector<Number>& summands) const {
  if (terms_.has_whitening()) return add_whitened_terms(component, summands);
  const bool is_clamped = can_overflow(component);
  for_each_index({0, terms_.continuous_dims}, 2048, [&](size_t j) {
    const double center = terms_.centers[component][j];
    if (std::isnan(center)) return;
    const double scale = terms_.has_scales() ? terms_.scales[component][j] : 1;
    summands.push_back(format_norm_term(multiply_by(add_constant(point_[j], -center), scale), is_clamped));
  });
}

void CostWriter::add_whitened_terms(size_t component, std::vector<Number>& summands) const {
  const size_t dims = terms_.continuous_dims;
  const double* center = terms_.centers[component];
  const bool is_clamped = can_overflow(component);
  std::vector<Number> imputed;
  for (size_t i = 0; i < dims; ++i) {
    imputed.push_back(replace_null(point_[i], center[i]));
    const auto factors = terms_.whitening_factors.get_row(component).subspan(i * dims, i + 1);
    const double shift = std::inner_product(factors.begin(), factors.end(), center, 0.0);
    summands.push_back(
        format_norm_term(add_constant(compute_dot_product(factors, imputed), -shift), is_clamped));
  }
  if (has_subquery()) summands.push_back(format_marginalization(component));
}

// The whitened terms take a missing coordinate to be that of the center. With precision P, missing dimensions
// m and differences d, the marginal cost exceeds their sum by log det P_mm - b' inverse(P_mm) b, where b = (P
// d)_m. Gaussian elimination of [P_mm b] yields both. P is scaled to a unit diagonal, so that a pivot is at
// most 1 and the addends 1e-100 suffice to prevent underflow.
Number CostWriter::format_marginalization(size_t component) const {
  constexpr std::string_view kFlush = " + 1e-100 - 1e-100";
  const size_t dims = terms_.continuous_dims;
  const double* precision = terms_.precisions[component];
  Buffer<double> correlations;
  Buffer<double> log_diagonal;
  std::vector<Number> differences;
  for (size_t i = 0; i < dims; ++i) {
    const double root = std::sqrt(precision[i * (dims + 1)]);
    for (size_t j = 0; j < dims; ++j) {
      const double correlation = precision[i * dims + j] / root / std::sqrt(precision[j * (dims + 1)]);
      correlations.push_back(std::abs(correlation) < 1e-100 ? 0 : correlation);
    }
    log_diagonal.push_back(2 * std::log(root));
    differences.push_back(flush_to_zero(
        replace_null(multiply_by(add_constant(point_[i], -terms_.centers[component][i]), root), 0), 1e-100));
  }
  const std::string& m = missing_dims_;
  // unnest() has a lower row estimate than generate_series(), and the estimate decides on JIT compilation.
  return {concat(
      "CASE WHEN cardinality(", m, ") = 0 THEN 0 ELSE (WITH RECURSIVE elimination(n, a, total) AS (",
      "SELECT cardinality(", m, "), ARRAY(SELECT CASE WHEN s.j > 0 THEN g.p[(r.i - 1) * ", dims, " + s.j]",
      " ELSE (SELECT sum(g.p[(r.i - 1) * ", dims, " + e.l] * e.d) FROM unnest(g.d) WITH ORDINALITY e(d, l))",
      kFlush, " END FROM unnest(", m, ") r(i), unnest(", m,
      " || 0) WITH ORDINALITY s(j, l) ORDER BY r.i, s.l),", " (SELECT sum(", format_array(log_diagonal),
      "[r.i]) FROM unnest(", m, ") r(i))", " FROM (SELECT ", format_array(correlations), ", ARRAY[",
      join_numbers(differences), "] OFFSET 0) g(p, d)",
      " UNION ALL SELECT n - 1, ARRAY(SELECT e.v - a[e.l - 1 - (e.l - 1) % (n + 1) + 1] * a[(e.l - 1) % (n + "
      "1) + 1]",
      " / a[1]", kFlush, " FROM unnest(a) WITH ORDINALITY e(v, l) WHERE e.l > n + 1 AND e.l % (n + 1) <> 1",
      " ORDER BY e.l), total + ln(a[1]) - a[n + 1] * a[n + 1] / a[1] FROM elimination WHERE n > 0)",
      " SELECT total FROM elimination WHERE n = 0) END")};
}

// Gower's distance over the dimensions that both points have. See MetricSpace::dimension_weights.
Number CostWriter::scale_to_shared_dimensions(size_t component, const Number& sum) const {
  const MetricSpace& space = terms_.space;
  std::vector<Number> missing_weights;
  std::vector<std::string> shared_conditions;
  for_each_index({0, space.dims()}, 2048, [&](size_t j) {
    if (std::isnan(terms_.compute_term(component, j, 0))) {
      missing_weights.push_back(make_constant(space.dimension_weights[j]));
      return;
    }
    missing_weights.push_back({concat("CASE WHEN ", point_[j].text, " IS NULL THEN ",
                                      make_constant(space.dimension_weights[j]).text, " ELSE 0 END")});
    shared_conditions.push_back(point_[j].text + " IS NOT NULL");
  });
  if (shared_conditions.empty()) return make_constant(space.divisor);
  const std::string divisor = format_literal(space.divisor);
  return {concat("CASE WHEN ", join_texts(shared_conditions, " OR "), " THEN ", sum.text, " * (", divisor,
                 " / greatest(", divisor, " - ", add_terms(missing_weights).text, ", ",
                 format_literal(space.divisor / kMaxMissingFactor), ")) ELSE ", divisor, " END")};
}

Number CostWriter::combine_terms(size_t component, std::span<const Number> summands) const {
  const Norm norm = terms_.space.get_norm();
  if (norm == Norm::chebyshev && !summands.empty()) return {concat("greatest(", join_numbers(summands), ")")};
  Number sum = add_terms(summands);
  if (terms_.space.accepts_missing_values()) return scale_to_shared_dimensions(component, sum);
  if (norm != Norm::jaccard) return sum;
  std::vector<Number> maxima;
  for (size_t j = 0; j < terms_.space.numeric_dims; ++j)
    maxima.push_back(
        {concat("greatest(", point_[j].text, ", ", format_literal(terms_.centers[component][j]), ")")});
  return {concat("coalesce(", sum.text, " / nullif(", add_terms(maxima).text, ", 0), 0)")};
}

// The terms are added in the order of the kernels, so that most ties are broken as they are there.
Number CostWriter::format_cost(size_t component) const {
  const MetricSpace& space = terms_.space;
  std::vector<Number> summands;
  add_continuous_terms(component, summands);
  double base = terms_.bases[component];
  for_each_index({0, space.numeric_dims}, 1024, [&](size_t j) {
    const double offset = terms_.get_offset(component, j);
    if (j >= terms_.continuous_dims) {
      const double slope = terms_.count_slopes[component][j - terms_.continuous_dims];
      summands.push_back(replace_null(add_constant(multiply_by(point_[j], slope), offset), 0));
    } else if (point_[j].is_nullable && offset != 0) {
      summands.push_back({concat("CASE WHEN ", point_[j].text, " IS NULL THEN 0 ELSE ",
                                 make_constant(offset).text, " END")});
    } else {
      base += offset;
    }
  });
  for_each_index({0, space.categories.size()}, 2048, [&](size_t q) {
    const std::span<const double> costs = terms_.get_level_costs(component, q);
    if (std::isnan(costs[0])) return;
    const Number& level = point_[space.numeric_dims + q];
    summands.push_back(
        replace_null({concat(format_array(costs), "[", level.text, "]"), kMinDouble, level.is_nullable}, 0));
  });
  Number cost = add_constant(combine_terms(component, summands), base);
  if (can_overflow(component)) cost = limit_number(cost, kMaxCost);
  const double divisor = terms_.get_divisor(component);
  return divide_by(divisor < 1e-90 ? limit_number(cost, kMaxCost * divisor) : cost, divisor);
}

}  // namespace pgc::report::sql
