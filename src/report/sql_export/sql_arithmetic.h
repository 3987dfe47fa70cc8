// SQL literals, and float8 arithmetic as SQL text. PostgreSQL raises an error where a product, quotient or
// power underflows to 0, so these functions guard each operation that can.
#pragma once

#include <limits>
#include <span>
#include <string>
#include <vector>

namespace pgc::report::sql {

inline constexpr double kMinDouble = std::numeric_limits<double>::denorm_min();

// An expression of type float8.
struct Number {
  // Parenthesized unless it is a name, a function call or a CASE.
  std::string text;
  // A lower bound of its absolute value unless that is 0.
  double min_magnitude = kMinDouble;
  bool is_nullable = false;
};

std::string quote_name(std::string_view name);
// The result does not depend on standard_conforming_strings.
std::string quote_text(std::string_view text);
// Reads back as the same double where the context requires a float8.
std::string format_literal(double value);
std::string format_array(std::span<const double> values);
std::string join_texts(std::span<const std::string> texts, std::string_view separator);
// The values, separated by commas.
std::string join_numbers(std::span<const Number> values);

Number make_constant(double value);
Number add_constant(const Number& value, double addend);
Number multiply_by(const Number& value, double factor);
Number divide_by(const Number& value, double divisor);
// Rounds `value` so that it is 0 or at least `min_magnitude`. It is unchanged from 2^110 times that.
Number flush_to_zero(const Number& value, double min_magnitude);
// |value| ^ exponent, or about 0 if `value` is NULL.
Number raise_to_power(const Number& value, double exponent);
// In order, unless there are hundreds of terms.
Number add_terms(std::span<const Number> terms);
// The sum of factors[i] * values[i], for each element of `factors`.
Number compute_dot_product(std::span<const double> factors, std::span<const Number> values);

}  // namespace pgc::report::sql
