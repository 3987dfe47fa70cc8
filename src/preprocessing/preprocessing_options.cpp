#include "preprocessing/preprocessing_options.h"

#include <cmath>

#include "linalg/decompositions.h"
#include "preprocessing/missing_values.h"
#include "runtime/error.h"
#include "runtime/limits.h"
#include "table/feature_table.h"

namespace pgc {
namespace {

// Reads a JSON object from feature to value. An error about a value names the option as well as the feature.
template <class Read>
auto read_feature_map(JsonView object, const Read& read) {
  FeatureMap<decltype(read(object))> values;
  for (const JsonView member : object.get_members()) {
    const std::string label =
        concat(format_quoted(object.get_name()), " of ", format_quoted(member.get_name()));
    values.emplace_back(member.get_name(), read(member.with_name(label)));
  }
  return values;
}

Matrix read_covariance(JsonView input) {
  Matrix matrix = input.get_matrix(1, limits::kMaxCovarianceFeatures);
  bool is_symmetric = matrix.row_count() == matrix.column_count();
  for (size_t i = 0; is_symmetric && i < matrix.row_count(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      is_symmetric = is_symmetric &&
                     std::abs(matrix[i][j] - matrix[j][i]) <= 1e-9 * std::sqrt(matrix[i][i] * matrix[j][j]);
    }
  }
  if (!is_symmetric || !factor_cholesky(matrix)) {
    throw Error(ErrorCode::invalid_parameter,
                "\"covariance\" must be a square, symmetric, positive definite matrix",
                "Omit \"covariance\" to use the covariance of the data.");
  }
  return matrix;
}

void read_transform(OptionReader& reader, PreprocessingOptions& options) {
  const auto input = reader.find_option("transform");
  // SQL passes this option as text, whether it is a mode name or a JSON object.
  Json parsed;
  if (input && input->is_string() && input->get_string().find('{') != std::string::npos) {
    try {
      parsed = Json::parse(input->get_string());
    } catch (const Error& error) {
      if (error.get_code() != ErrorCode::invalid_text) throw;
    }
  }
  const JsonView object = input && input->is_object() ? *input : parsed.get_view("transform");
  if (object.is_object()) {
    options.transforms = read_feature_map(object, [](JsonView value) {
      return static_cast<Transform::Kind>(value.parse_enum(kTransformNames));
    });
    Json canonical = Json::make_object();
    for (const auto& [name, kind] : options.transforms)
      canonical.set(name, get_enum_name(kind, kTransformNames));
    reader.store_option("transform", std::move(canonical));
    return;
  }
  try {
    std::vector<std::string_view> mode_names(std::from_range, kTransformNames);
    mode_names.emplace_back("auto");
    const auto index = reader.read_enum<size_t>("transform", mode_names);
    options.log_heavy_tails = index == kTransformNames.size();
    if (!options.log_heavy_tails) options.default_transform = static_cast<Transform::Kind>(index);
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::invalid_parameter) throw;
    input.value().throw_invalid(
        R"('none', 'auto', 'log', 'sqrt', 'rank' or a JSON object such as '{"spend": "log"}')");
  }
}

void read_missing_policy(OptionReader& reader, PreprocessingOptions& options) {
  std::vector<std::string_view> names{"auto"};
  names.append_range(std::span(kMissingPolicyNames).first(options.requirements.can_marginalize ? 4 : 3));
  const auto index = reader.read_enum<size_t>("missing", names);
  options.is_missing_automatic = index == 0;
  options.missing = index == 0 ? MissingPolicy::skip : static_cast<MissingPolicy>(index - 1);
}

FeatureType read_feature_type(JsonView input) {
  using enum FeatureType::Kind;
  const auto name = input.is_object() ? input.find("type") : input;
  const auto throw_invalid = [&] {
    input.throw_invalid(
        R"(a type name, {"type": "ordinal", "levels": [...]} or {"type": "cyclic", "period": 24})");
  };
  if (!name) throw_invalid();
  FeatureType type{
      static_cast<FeatureType::Kind>(name->with_name(input.get_name()).parse_enum(kFeatureTypeNames))};
  if (!input.is_object()) return type;
  for (const JsonView member : input.get_members()) {
    const std::string label = concat(format_quoted(member.get_name()), " in ", input.get_name());
    if (type.kind == ordinal && member.get_name() == "levels") {
      type.levels = CategoryLevels::make_ordinal(member.with_name(label));
    } else if (type.kind == cyclic && member.get_name() == "period") {
      type.period = member.with_name(label).get_number(1 / limits::kMaxMagnitude, limits::kMaxMagnitude);
    } else if (member.get_name() != "type") {
      throw_invalid();
    }
  }
  return type;
}

// Rejects options that would have no effect because the metric fixes the units of its features.
void validate_metric_options(const PreprocessingOptions& options) {
  const Metric metric = options.metric;
  const auto reject_if = [&](bool is_specified, std::string_view option,
                             std::initializer_list<Metric> metrics) {
    if (!is_specified || std::ranges::find(metrics, metric) == metrics.end()) return;
    throw Error(ErrorCode::invalid_parameter,
                concat("cannot use ", option, " with metric '", get_enum_name(metric, kMetricNames), "'"),
                concat("Omit ", option, ", or use metric 'euclidean' or 'manhattan'."));
  };
  using enum Metric;
  const bool has_scaling = options.scale != ScalingMode::automatic && options.scale != ScalingMode::none;
  reject_if(has_scaling, "\"scale\"", {mahalanobis, hamming, jaccard, haversine, precomputed});
  reject_if(has_scaling && options.scale != ScalingMode::range, "\"scale\"", {gower});
  reject_if(options.log_heavy_tails || options.default_transform != Transform::Kind::none ||
                !options.transforms.empty(),
            "\"transform\"", {hamming, jaccard, haversine, precomputed});
  reject_if(!options.feature_weights.empty(), "\"feature_weights\"", {mahalanobis, precomputed});
  reject_if(!options.missing_values.empty(), "\"missing_values\"", {precomputed});
  reject_if(!options.feature_types.empty(), "\"feature_types\"", {precomputed});
  reject_if(options.missing == MissingPolicy::mean, "missing => 'mean'", {haversine, precomputed});
}

void read_metric(OptionReader& reader, PreprocessingOptions& options) {
  options.metric = reader.read_enum<Metric>("metric", kMetricNames);
  // Above p = 16, powers overflow a double on ordinary data, and the distance is close to Chebyshev's.
  const std::optional<double> p = reader.read_number("p", 1, 16);
  if (p.has_value() != (options.metric == Metric::minkowski)) {
    throw Error(ErrorCode::invalid_parameter,
                p ? "\"p\" requires metric 'minkowski'" : "metric 'minkowski' requires \"p\"",
                "Specify both, as in metric => 'minkowski', p => 3.");
  }
  options.p = p.value_or(2);
  if (const auto input = reader.find_option("covariance")) {
    if (options.metric != Metric::mahalanobis) {
      throw Error(ErrorCode::invalid_parameter, "\"covariance\" requires metric 'mahalanobis'");
    }
    options.covariance = read_covariance(*input);
    reader.store_option("covariance", *options.covariance);
  }
  validate_metric_options(options);
}

// The default is not stored, so that a method equals its stored form of before these options existed.
void read_reduction(OptionReader& reader, PreprocessingOptions& options) {
  if (const auto input = reader.find_option("reduction"))
    options.reduction = static_cast<ReductionMode>(input->parse_enum(kReductionModeNames));
  if (options.reduction != ReductionMode::automatic)
    reader.store_option("reduction", get_enum_name(options.reduction, kReductionModeNames));
  options.reduced_dims = reader.read_count("dimensions", 1, limits::kMaxCovarianceFeatures);
}

}  // namespace

PreprocessingOptions::PreprocessingOptions(OptionReader& reader, InputRequirements method_requirements)
    : requirements(method_requirements), scale(reader.read_enum<ScalingMode>("scale", kScalingModeNames)) {
  read_missing_policy(reader, *this);
  if (const auto input = reader.read_option("missing_values"))
    missing_values = read_feature_map(*input, read_missing_values);
  if (const auto input = reader.read_option("feature_types"))
    feature_types = read_feature_map(*input, read_feature_type);
  for (const auto& [name, type] : feature_types) {
    if (type.kind == FeatureType::Kind::categorical) categorical.push_back(name);
  }
  if (const auto names = reader.read_option("categorical")) {
    for (const JsonView name : names->get_items(0, limits::kMaxFeatures))
      categorical.push_back(name.get_string());
  }
  read_transform(reader, *this);
  if (const auto input = reader.find_option("feature_weights")) {
    feature_weights = read_feature_map(*input, [](JsonView weight) { return weight.get_number(0, 1e12); });
    Json canonical = Json::make_object();
    for (const auto& [name, weight] : feature_weights) canonical.set(name, weight);
    reader.store_option("feature_weights", std::move(canonical));
  }
  if (requirements.has_metric) read_metric(reader, *this);
  if (is_missing_automatic && metric == Metric::gower) missing = MissingPolicy::marginalize;
  read_reduction(reader, *this);
}

const FeatureType* PreprocessingOptions::find_feature_type(std::string_view name) const {
  // The members of a JSON object are sorted.
  const auto found = std::ranges::lower_bound(
      feature_types, name, {}, [](const auto& entry) { return std::string_view(entry.first); });
  return found != feature_types.end() && found->first == name ? &found->second : nullptr;
}

}  // namespace pgc
