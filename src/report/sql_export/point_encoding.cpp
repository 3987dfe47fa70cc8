#include "report/sql_export/point_encoding.h"

#include <numeric>

#include "distance/one_hot.h"
#include "preprocessing/reduction/principal_components.h"
#include "runtime/error.h"

namespace pgc::report::sql {
namespace {

// The sine or cosine of an angle of this many degrees, or of a larger one, has a square that is a normal
// double.
constexpr double kMinAngle = 1e-100;

std::string format_clamp(const Number& value, double min, double max) {
  return concat("least(greatest(", value.text, ", ", format_literal(min), "), ", format_literal(max), ")");
}

std::string format_rank(const Transform& transform, const Number& value, ExpressionBuilder& builder) {
  const std::span<const double> knots = transform.get_knot_values();
  const std::span<const double> ranks = transform.get_knot_ranks();
  Buffer<double> widths;
  Buffer<double> min_offsets;
  Buffer<double> increases;
  for (size_t i = 0; i < knots.size(); ++i) {
    const bool is_last = i + 1 == knots.size();
    widths.push_back(is_last ? 1 : knots[i + 1] - knots[i]);
    increases.push_back(is_last ? 0 : ranks[i + 1] - ranks[i]);
    // Keeps the quotient from underflowing.
    min_offsets.push_back(widths.back() * 1e-200);
  }
  const std::string clamped = builder.add_variable(format_clamp(value, knots.front(), knots.back()));
  const std::string index = concat(
      "[", builder.add_variable(concat("width_bucket(", clamped, ", ", format_array(knots), ")")), "]");
  return concat("(", format_array(ranks), index, " + greatest(", clamped, " - ", format_array(knots), index,
                ", ", format_array(min_offsets), index, ") / ", format_array(widths), index, " * ",
                format_array(increases), index, ")");
}

std::string format_logit(const Transform& transform, const Number& value, ExpressionBuilder& builder) {
  const ValueRange bounds = transform.get_bounds();
  const Number clamped{builder.add_variable(format_clamp(value, bounds.min, bounds.max))};
  const auto format_fraction = [&](const Number& distance) {
    return add_constant(divide_by(distance, bounds.get_length()), transform.get_margin()).text;
  };
  return concat("ln(", format_fraction(add_constant(clamped, -bounds.min)), " / ",
                format_fraction({concat("(", format_literal(bounds.max), " - ", clamped.text, ")")}), ")");
}

// Subtracting whole periods first keeps the precision of a timestamp. From 2^52 that product would be
// rounded, so the value is converted to numeric exactly, as a bigint times a power of 2.
Number convert_to_degrees(const Number& value, double period) {
  const std::string& x = value.text;
  const std::string exponent = concat("greatest(0, floor(ln(abs(", x, ")) / ln(float8 '2'))::integer - 54)");
  const Number remainder{concat("CASE WHEN abs(", x, ") >= 4503599627370496 THEN mod((", x,
                                " / float8 '2' ^ ", exponent, ")::bigint * numeric '2' ^ ", exponent, ", ",
                                format_literal(period), ")::float8 ELSE ", x, " - round(",
                                divide_by(value, period).text, ") * ", format_literal(period), " END")};
  return flush_to_zero(multiply_by(divide_by(remainder, period), 360), kMinAngle);
}

Number apply_transform(const Feature& feature, const Number& input, ExpressionBuilder& builder) {
  using enum Transform::Kind;
  const Transform::Kind kind = feature.transform.get_kind();
  if (kind == none || kind == poisson) return input;
  const Number value = builder.add_variable(input);
  const std::string& x = value.text;
  std::string text;
  if (kind == log) {
    // Equals sign(x) ln(1 + |x|), and unlike that keeps the precision of a small x.
    text = concat("asinh((", x, " + ", x, " / (1 + abs(", x, "))) / 2)");
  } else if (kind == sqrt) {
    text = concat("(sign(", x, ") * sqrt(abs(", x, ")))");
  } else if (kind == lognormal) {
    text = concat("ln(", x, ")");
  } else if (kind == cosine || kind == sine) {
    text = concat(kind == cosine ? "cosd(" : "sind(", convert_to_degrees(value, feature.period).text, ")");
  } else {
    text = kind == rank ? format_rank(feature.transform, value, builder)
                        : format_logit(feature.transform, value, builder);
    // greatest() ignores NULL.
    if (value.is_nullable) text = concat("CASE WHEN ", x, " IS NOT NULL THEN ", text, " END");
  }
  return {text, kMinDouble, value.is_nullable};
}

// As normalize_vector().
void normalize_point(std::vector<Number>& point, ExpressionBuilder& builder) {
  std::string magnitudes;
  for (const Number& coordinate : point) append_list_item(magnitudes, "abs(", coordinate.text, ")");
  const std::string max_magnitude = builder.add_variable(concat("greatest(", magnitudes, ")"));
  std::vector<Number> squares;
  for (Number& coordinate : point) {
    coordinate =
        builder.add_variable(Number{concat("CASE WHEN abs(", coordinate.text, ") * 1e100 > ", max_magnitude,
                                           " THEN ", coordinate.text, " / ", max_magnitude, " ELSE 0 END"),
                                    1e-101});
    squares.push_back(raise_to_power(coordinate, 2));
  }
  // The norm is at least 1 unless the vector is 0.
  const std::string factor =
      builder.add_variable(concat("(1 / sqrt(greatest(", add_terms(squares).text, ", 1)))"));
  for (Number& coordinate : point)
    coordinate = builder.add_variable(Number{concat("(", coordinate.text, " * ", factor, ")"), 1e-104});
}

void center_point(std::vector<Number>& point, ExpressionBuilder& builder) {
  const Number mean = builder.add_variable(divide_by(add_terms(point), static_cast<double>(point.size())));
  for (Number& coordinate : point)
    coordinate = builder.add_variable(Number{concat("(", coordinate.text, " - ", mean.text, ")")});
}

void whiten_point(const Matrix& whitening, std::vector<Number>& point, ExpressionBuilder& builder) {
  const std::vector<Number> inputs = flush_coordinates(point, builder);
  for (size_t i = 0; i < point.size(); ++i) {
    Buffer<double> factors;
    for (size_t j = 0; j <= i; ++j) factors.push_back(whitening[j][i]);
    point[i] = builder.add_variable(compute_dot_product(factors, inputs));
  }
}

// As MetricTransform::apply.
void embed_in_sphere(PositionIndices dims, std::vector<Number>& point, ExpressionBuilder& builder) {
  const std::string latitude = flush_to_zero(point[dims.latitude], kMinAngle).text;
  const std::string longitude = flush_to_zero(point[dims.longitude], kMinAngle).text;
  const bool is_in_meters = point.size() > 2;
  const auto add_coordinate = [&](const std::string& text) {
    const Number coordinate{text, 1e-120};
    return builder.add_variable(is_in_meters ? multiply_by(coordinate, kEarthRadiusMeters) : coordinate);
  };
  const auto [x_dim, y_dim] = std::minmax(dims.latitude, dims.longitude);
  point[x_dim] = add_coordinate(concat("(cosd(", latitude, ") * cosd(", longitude, "))"));
  point[y_dim] = add_coordinate(concat("(cosd(", latitude, ") * sind(", longitude, "))"));
  point.push_back(add_coordinate(concat("sind(", latitude, ")")));
}

}  // namespace

std::vector<Number> flush_coordinates(std::span<const Number> coordinates, ExpressionBuilder& builder) {
  std::vector<Number> flushed;
  for (const Number& coordinate : coordinates)
    flushed.push_back(builder.add_variable(flush_to_zero(coordinate, 1e-280)));
  return flushed;
}

std::vector<Number> encode_point(const Encoding& encoding, std::span<const Number> values,
                                 ExpressionBuilder& builder) {
  if (encoding.get_active_features().empty()) return {make_constant(0)};
  std::vector<Number> point;
  for (size_t j = 0; j < encoding.get_active_features().size(); ++j) {
    const Feature& feature = encoding.get_active_feature(j);
    const Number& value = values[encoding.get_active_features()[j]];
    point.push_back(builder.add_variable(
        feature.is_categorical()
            ? value
            : multiply_by(add_constant(apply_transform(feature, value, builder), -feature.offset),
                          feature.factor)));
  }
  const MetricTransform& transform = encoding.get_metric_transform();
  if (transform.is_identity()) return point;
  const Metric metric = encoding.get_space().metric;
  if (metric == Metric::correlation) center_point(point, builder);
  if (metric == Metric::cosine || metric == Metric::correlation) normalize_point(point, builder);
  if (metric == Metric::mahalanobis) whiten_point(transform.get_whitening(), point, builder);
  if (const auto position = transform.get_position_dims()) embed_in_sphere(*position, point, builder);
  return point;
}

std::vector<Number> reduce_point(const Reduction& reduction, const MetricSpace& space,
                                 std::span<const Number> point, ExpressionBuilder& builder) {
  const PrincipalComponents& components = *reduction.get_principal_components();
  const std::span<const double> mean = components.get_mean();
  std::vector<Number> centered;
  for (size_t j = 0; j < space.numeric_dims; ++j) centered.push_back(add_constant(point[j], -mean[j]));
  centered = flush_coordinates(centered, builder);
  std::vector<Number> scores;
  for (size_t c = 0; c < components.size(); ++c) {
    const Buffer<double> direction = components.get_direction(c);
    std::vector<Number> terms{compute_dot_product(std::span(direction).first(space.numeric_dims), centered)};
    size_t first_index = space.numeric_dims;
    for (size_t q = 0; q < space.categories.size(); ++q) {
      const auto weights = std::span(direction).subspan(first_index, space.categories[q].level_count);
      const double offset =
          std::inner_product(weights.begin(), weights.end(), mean.begin() + first_index, 0.0);
      Buffer<double> level_scores(1, -offset);
      for (const double weight : weights)
        level_scores.push_back(get_one_hot_value(space.categories[q]) * weight - offset);
      terms.push_back({concat(format_array(level_scores), "[", point[space.numeric_dims + q].text, "]")});
      first_index += weights.size();
    }
    scores.push_back(builder.add_variable(add_terms(terms)));
  }
  return encode_point(reduction.get_encoding(), scores, builder);
}

}  // namespace pgc::report::sql
