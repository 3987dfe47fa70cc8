#include "report/sql_export/sql_arithmetic.h"

#include <array>
#include <charconv>
#include <cmath>

#include "runtime/error.h"
#include "runtime/interrupt.h"

namespace pgc::report::sql {
namespace {

// A nonzero sum of doubles is at least this fraction of the smallest nonzero one.
constexpr double kMinSumFraction = 0x1p-54;

void reject_zero_byte(std::string_view text) {
  if (text.contains('\0'))
    throw Error(ErrorCode::invalid_text, "cannot write a name or category that contains a zero byte as SQL");
}

std::string format_digits(double value) {
  if (!std::isfinite(value)) return std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
  std::array<char, 32> digits;
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value + 0.0).ptr};
}

Number make_number(std::string text, double min_magnitude, bool is_nullable) {
  return {std::move(text), std::max(min_magnitude, kMinDouble), is_nullable};
}

}  // namespace

std::string quote_name(std::string_view name) {
  reject_zero_byte(name);
  std::string quoted = "\"";
  for (const char byte : name) quoted.append(byte == '"' ? 2 : 1, byte);
  return quoted + '"';
}

std::string quote_text(std::string_view text) {
  reject_zero_byte(text);
  std::string quoted = text.contains('\\') ? "E'" : "'";
  for_each_index({0, text.size()}, 8,
                 [&](size_t i) { quoted.append(text[i] == '\'' || text[i] == '\\' ? 2 : 1, text[i]); });
  return quoted + '\'';
}

std::string format_literal(double value) {
  return std::isfinite(value) ? format_digits(value) : concat("'", format_digits(value), "'::float8");
}

std::string format_array(std::span<const double> values) {
  std::string text = "('{";
  for_each_index({0, values.size()}, 256,
                 [&](size_t i) { text.append(i == 0 ? "" : ",").append(format_digits(values[i])); });
  return text + "}'::float8[])";
}

std::string join_texts(std::span<const std::string> texts, std::string_view separator) {
  std::string joined;
  for_each_index({0, texts.size()}, 4096,
                 [&](size_t i) { joined.append(i == 0 ? "" : separator).append(texts[i]); });
  return joined;
}

std::string join_numbers(std::span<const Number> values) {
  std::string joined;
  for (const Number& value : values) append_list_item(joined, value.text);
  return joined;
}

Number make_constant(double value) {
  return {concat("float8 '", format_digits(value), "'"), value != 0 ? std::abs(value) : 1};
}

Number add_constant(const Number& value, double addend) {
  if (addend == 0) return value;
  return make_number(
      concat("(", value.text, addend > 0 ? " + " : " - ", format_literal(std::abs(addend)), ")"),
      std::abs(addend) * kMinSumFraction, value.is_nullable);
}

Number flush_to_zero(const Number& value, double min_magnitude) {
  if (value.min_magnitude >= min_magnitude) return value;
  const double exponent = std::min(300.0, std::ceil(std::log10(min_magnitude / kMinSumFraction)));
  const std::string addend = concat("1e", static_cast<int>(exponent));
  return {concat("(", value.text, " + ", addend, " - ", addend, ")"), min_magnitude, value.is_nullable};
}

Number multiply_by(const Number& value, double factor) {
  if (factor == 1) return value;
  const double magnitude = std::abs(factor);
  const Number flushed =
      magnitude > 0 && magnitude < 1 ? flush_to_zero(value, 2 * kMinDouble / magnitude) : value;
  return make_number(concat("(", flushed.text, " * ", format_literal(factor), ")"),
                     flushed.min_magnitude * magnitude / 2, value.is_nullable);
}

Number divide_by(const Number& value, double divisor) {
  if (divisor == 1) return value;
  const Number flushed = divisor > 1 ? flush_to_zero(value, 2 * kMinDouble * divisor) : value;
  return make_number(concat("(", flushed.text, " / ", format_literal(divisor), ")"),
                     flushed.min_magnitude / divisor / 2, value.is_nullable);
}

Number raise_to_power(const Number& value, double exponent) {
  const double min_base = std::pow(kMinDouble, 1 / exponent);
  const std::string base = value.is_nullable || value.min_magnitude < min_base
                               ? concat("greatest(abs(", value.text, "), ", format_literal(min_base), ")")
                           : exponent == 2 ? value.text
                                           : concat("abs(", value.text, ")");
  return {concat("(", base, " ^ ", format_literal(exponent), ")")};
}

Number add_terms(std::span<const Number> terms) {
  // The parser recurses once for each operator of a chain.
  constexpr size_t kMaxChainLength = 200;
  if (terms.size() < 2) return terms.empty() ? make_constant(0) : terms[0];
  if (terms.size() > kMaxChainLength) {
    std::vector<Number> sums;
    for (size_t i = 0; i < terms.size(); i += kMaxChainLength)
      sums.push_back(add_terms(terms.subspan(i, std::min(kMaxChainLength, terms.size() - i))));
    return add_terms(sums);
  }
  Number sum{"(", 1};
  for (const Number& term : terms) {
    sum.text.append(&term == terms.data() ? "" : " + ").append(term.text);
    sum.min_magnitude = std::clamp(term.min_magnitude * kMinSumFraction, kMinDouble, sum.min_magnitude);
    sum.is_nullable |= term.is_nullable;
  }
  sum.text += ')';
  return sum;
}

Number compute_dot_product(std::span<const double> factors, std::span<const Number> values) {
  check_for_interrupts();
  std::vector<Number> terms;
  for (size_t i = 0; i < factors.size(); ++i) {
    if (factors[i] != 0) terms.push_back(multiply_by(values[i], factors[i]));
  }
  return add_terms(terms);
}

}  // namespace pgc::report::sql
