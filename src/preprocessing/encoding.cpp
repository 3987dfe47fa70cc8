#include "preprocessing/encoding.h"

#include <cmath>

#include "preprocessing/angles.h"
#include "preprocessing/sparse/sparse_encoding.h"
#include "runtime/error.h"
#include "runtime/limits.h"

namespace pgc {
namespace {

// Encoding and decoding turns 2 into 2.0000000000000004. Returns a short decimal if one is within that
// rounding error of `value`.
double remove_rounding_error(double value, double magnitude) {
  if (!(magnitude > 1e-9 && magnitude < 1e11)) return value;
  const double decimal_scale = std::pow(10.0, 11 - std::floor(std::log10(magnitude)));
  const double rounded = std::nearbyint(value * decimal_scale) / decimal_scale;
  return std::abs(rounded - value) <= 0x1p-50 * magnitude ? rounded + 0.0 : value;
}

Feature load_feature(JsonView saved) {
  Feature feature;
  feature.name = saved["name"].get_string();
  const auto column = saved.find("column");
  feature.column = column ? column->get_string() : feature.name;
  if (const auto unit = saved.find("unit")) feature.unit = static_cast<Unit>(unit->parse_enum(kUnitNames));
  if (const auto type = saved.find("type_class"))
    feature.type_class = static_cast<TypeClass>(type->parse_enum(kTypeClassNames));
  if (const auto format = saved.find("type"))
    feature.format = static_cast<ColumnFormat>(format->parse_enum(kColumnFormatNames));
  if (const auto srid = saved.find("srid"))
    feature.srid = static_cast<int32_t>(srid->get_integer(0, INT32_MAX));
  feature.factor = saved["factor"].get_number(0, std::numeric_limits<double>::max());
  if (const auto weight = saved.find("weight"))
    feature.weight = weight->get_number(std::numeric_limits<double>::denorm_min(), limits::kMaxMagnitude);
  if (saved.find("levels")) {
    feature.levels = std::make_shared<const CategoryLevels>(saved);
    const auto max_level = static_cast<int64_t>(feature.levels->size()) - 1;
    feature.mean = max_level < 0 && feature.factor == 0
                       ? std::nan("")
                       : feature.levels->get_code(saved["commonest"].get_integer(0, max_level));
    saved["factor"].get_number(0, limits::kMaxMagnitude);
    return feature;
  }
  feature.mean = saved["mean"].get_number_or_nan();
  feature.transform = Transform(saved);
  feature.offset = saved["offset"].get_number();
  if (const auto levels = saved.find("ordinal_levels"))
    feature.ordinal_levels = CategoryLevels::make_ordinal(*levels);
  if (const auto period = saved.find("period")) {
    feature.period = period->get_number(1 / limits::kMaxMagnitude, limits::kMaxMagnitude);
    feature.cycle_start = saved["cycle_start"].get_number();
    if (feature.transform.get_kind() != Transform::Kind::none || feature.offset != 0 || feature.is_ordinal())
      period->throw_invalid("absent from a feature with a transform, an offset or ordinal levels");
  }
  return feature;
}

// The coordinates of a model with sparse prototypes are already distances.
Metric resolve_point_metric(const SparseEncoding* sparse, Metric metric) {
  return sparse != nullptr && sparse->get_kind() != ProjectionKind::components ? Metric::euclidean : metric;
}

Json save_feature(const Feature& feature) {
  Json saved = Json::make_object();
  saved.set("name", feature.name).set("factor", feature.factor);
  if (feature.column != feature.name) saved.set("column", feature.column);
  if (feature.format != ColumnFormat::plain)
    saved.set("type", get_enum_name(feature.format, kColumnFormatNames));
  if (feature.srid != kUnreadSrid) saved.set("srid", feature.srid);
  if (feature.weight != 1) saved.set("weight", feature.weight);
  if (feature.unit != Unit::number) saved.set("unit", get_enum_name(feature.unit, kUnitNames));
  if (feature.type_class != TypeClass::plain)
    saved.set("type_class", get_enum_name(feature.type_class, kTypeClassNames));
  if (feature.is_categorical()) {
    feature.levels->save(saved);
    if (feature.levels->size() > 0)
      saved.set("commonest", static_cast<int64_t>(feature.levels->find_level(feature.mean)));
  } else {
    saved.set("mean", feature.mean).set("offset", feature.offset);
    feature.transform.save(saved);
  }
  if (feature.is_cyclic()) saved.set("period", feature.period).set("cycle_start", feature.cycle_start);
  if (feature.is_ordinal()) {
    Json ordinal = Json::make_object();
    feature.ordinal_levels->save(ordinal);
    saved.set("ordinal_levels", Json(ordinal.get_view()["levels"]));
  }
  return saved;
}

}  // namespace

std::string Feature::format_nearest_level(double rank) const {
  const double max_rank = static_cast<double>(ordinal_levels->size());
  return ordinal_levels->format_label(static_cast<size_t>(std::round(std::clamp(rank, 1.0, max_rank))) - 1);
}

double Feature::decode_cyclic(const double* coordinates) const {
  const double phase = compute_phase({.sine = coordinates[1], .cosine = coordinates[0]}, period);
  // The first call keeps a phase that is `cycle_start` but for rounding from wrapping around.
  return remove_rounding_error(wrap_to_period(remove_rounding_error(phase, period), cycle_start, period),
                               period);
}

void require_binary(const Feature& feature, double value) {
  if (value == 0 || value == 1 || std::isnan(value)) return;
  throw Error(ErrorCode::out_of_range,
              concat("metric 'jaccard' requires binary features, but feature ", format_quoted(feature.name),
                     " has value ", value),
              "Convert the column to boolean, as in spend > 0, or use metric 'gower'.");
}

Encoding::Encoding(Parameters parameters, const PreprocessingOptions& options)
    : parameters_(std::move(parameters)), missing_policy_(options.missing) {
  build_space(options);
}

Encoding::Encoding(JsonView model, const PreprocessingOptions& options) : missing_policy_(options.missing) {
  if (options.metric == Metric::precomputed && !model["state"].is_null())
    model["state"].throw_invalid("null for metric 'precomputed'");
  size_t numeric_dims = 0;
  for (const JsonView saved : model["features"].get_items(1, limits::kMaxFeatures)) {
    const Feature& feature = parameters_.features.emplace_back(load_feature(saved));
    numeric_dims += feature.factor != 0 && !feature.is_categorical() ? 1 : 0;
  }
  parameters_.has_names = model["named"].get_boolean();
  if (const auto flag = model.find("explicit_order"))
    parameters_.requires_explicit_order = flag->get_boolean();
  if (const auto list = model.find("omitted")) parameters_.omitted_columns = load_omitted_columns(*list);
  parameters_.scale = static_cast<ScalingMode>(model["scale"].parse_enum(kScalingModeNames));
  if (const auto sparse = model.find("sparse")) {
    parameters_.sparse =
        std::make_shared<const SparseEncoding>(*sparse, get_features(), options, !model["state"].is_null());
  }
  if (numeric_dims > 0) {
    parameters_.metric_transform =
        MetricTransform(resolve_point_metric(get_sparse(), options.metric), model, numeric_dims);
  }
  if (const auto divisor = model.find("divisor")) parameters_.divisor = divisor->get_number_above(0);
  build_space(options);
  if (!parameters_.metric_transform.is_identity() &&
      !(space_.categories.empty() && cyclic_coordinates_.empty()))
    model["features"].throw_invalid(
        concat("numeric for metric '", get_enum_name(options.metric, kMetricNames), "'"));
}

void Encoding::add_active_feature(size_t feature_index) {
  const Feature& feature = get_features()[feature_index];
  if (feature.is_categorical())
    space_.categories.push_back({static_cast<uint32_t>(feature.levels->size()), feature.factor});
  if (!feature.is_cyclic()) return active_features_.push_back(feature_index);
  cyclic_indices_.resize(active_features_.size());
  for (const Transform::Kind kind : {Transform::Kind::cosine, Transform::Kind::sine}) {
    memory_.add_bytes(2 * sizeof(Feature) + feature.name.size() + feature.column.size());
    active_features_.push_back(feature_index);
    cyclic_indices_.push_back(cyclic_coordinates_.size());
    cyclic_coordinates_.emplace_back(feature).transform = Transform(kind, feature.period);
  }
}

void Encoding::build_space(const PreprocessingOptions& options) {
  is_missing_automatic_ = options.is_missing_automatic;
  missing_values_ = options.missing_values;
  for (const OmittedColumn& column : get_omitted_columns())
    memory_.add_bytes(sizeof(OmittedColumn) + column.name.size() + column.reason.size());
  for (const FeatureKind kind : kFeatureKinds) {
    for (size_t f = 0; f < get_features().size(); ++f) {
      const Feature& feature = get_features()[f];
      if (get_feature_kind(feature.is_categorical(), feature.transform.get_kind()) != kind) continue;
      memory_.add_bytes(sizeof(Feature) + feature.name.size() + feature.column.size());
      if (feature.factor != 0) add_active_feature(f);
    }
  }
  if (active_features_.size() > limits::kMaxFeatures) {
    throw Error(ErrorCode::limit_exceeded,
                concat("features have ", active_features_.size(), " coordinates, but the maximum is ",
                       limits::kMaxFeatures),
                "Cluster on fewer features.", "A cyclic feature has two coordinates.");
  }
  for (size_t f = count_visible_features(*this); f < get_features().size(); ++f)
    parameters_.features[f].is_latent = true;
  space_.metric = resolve_point_metric(get_sparse(), options.metric);
  space_.p = options.p;
  space_.divisor = parameters_.divisor;
  if (compares_shared_features(options.missing, options.metric)) {
    for (const uint32_t f : active_features_)
      space_.dimension_weights.push_back(get_features()[f].weight / (get_features()[f].is_cyclic() ? 2 : 1));
  }
  space_.numeric_dims =
      active_features_.empty() ? 1 : get_metric_transform().get_output_dims(active_numeric_count());

  const auto is_affine = [](const Feature& feature) {
    return feature.factor != 0 && !feature.is_categorical() && !feature.is_cyclic() &&
           feature.transform.get_kind() == Transform::Kind::none;
  };
  if (space_.metric == Metric::jaccard || !std::ranges::all_of(get_features(), is_affine)) return;
  for (const Feature& feature : get_features()) {
    offsets_.push_back(feature.offset);
    factors_.push_back(feature.factor);
  }
}

void Encoding::save(Json& model) const {
  Json saved = Json::make_array();
  for (const Feature& feature : get_features()) saved.push_back(save_feature(feature));
  model.set("named", has_names())
      .set("scale", get_enum_name(get_scaling_mode(), kScalingModeNames))
      .set("features", std::move(saved));
  if (requires_explicit_order()) model.set("explicit_order", true);
  if (!get_omitted_columns().empty()) model.set("omitted", save_omitted_columns(get_omitted_columns()));
  if (parameters_.divisor != 1) model.set("divisor", parameters_.divisor);
  if (get_sparse() != nullptr) model.set("sparse", get_sparse()->save(!model.get_view()["state"].is_null()));
  get_metric_transform().save(model);
}

ColumnRules Encoding::get_column_rules(size_t feature_index) const {
  const Feature& feature = get_features()[feature_index];
  if (!feature.is_categorical()) return {.ordinal_levels = feature.ordinal_levels};
  return {.folds_text = feature.levels->folds_text(),
          .is_blank_missing = is_missing_automatic_,
          .has_missing_level = feature.levels->has_missing_level()};
}

void Encoding::require_features() const {
  if (space_.metric != Metric::precomputed) return;
  throw Error(ErrorCode::feature_not_supported,
              "cannot predict with a model fitted with metric 'precomputed'",
              "Pass the method and the pairs to cluster.assign.");
}

void Encoding::encode(const double* row, double* point) const {
  require_features();
  if (!encode_affine(row, point)) encode_general(row, point);
  if (!get_metric_transform().is_identity()) get_metric_transform().apply(point, active_numeric_count());
}

// Returns false if the row requires encode_general.
bool Encoding::encode_affine(const double* row, double* point) const {
  bool is_in_range = !factors_.empty();
  for (size_t j = 0; j < factors_.size(); ++j) {
    point[j] = (row[j] - offsets_[j]) * factors_[j];
    is_in_range &= std::abs(point[j]) <= limits::kMaxMagnitude;
  }
  return is_in_range;
}

void Encoding::encode_general(const double* row, double* point) const {
  point[0] = 0;
  for (size_t j = 0; j < active_features_.size(); ++j) {
    const Feature& feature = get_active_feature(j);
    double value = row[active_features_[j]];
    if (!std::isfinite(value)) [[unlikely]] {
      if (missing_policy_ == MissingPolicy::marginalize) {
        point[j] = std::nan("");
        continue;
      }
      value = feature.mean;
    } else if (space_.metric == Metric::jaccard) {
      require_binary(feature, value);
    }
    point[j] = feature.is_categorical() ? feature.levels->find_level(value) : feature.encode(value);
    if (!(std::abs(point[j]) <= limits::kMaxMagnitude)) [[unlikely]] {
      feature.transform.require_in_range(feature.name, value);
      throw Error(ErrorCode::out_of_range,
                  concat("value ", value, " of feature ", format_quoted(feature.name), " is out of range"),
                  "Check the value and its units.");
    }
  }
}

Buffer<double> Encoding::decode(const double* point) const {
  Buffer<double> row;
  for (const Feature& feature : get_features())
    row.push_back(feature.is_categorical() ? std::nan("") : feature.mean);
  Buffer<double> coordinates(std::span(point, space_.numeric_dims));
  get_metric_transform().apply_inverse(coordinates.data(), active_numeric_count());
  for (size_t j = 0; j < active_numeric_count(); ++j) {
    const Feature& feature = get_active_feature(j);
    if (feature.is_cyclic()) {
      if (feature.transform.get_kind() == Transform::Kind::cosine)
        row[active_features_[j]] = feature.decode_cyclic(&coordinates[j]);
      continue;
    }
    const double value = feature.decode(coordinates[j]);
    row[active_features_[j]] = remove_rounding_error(value, std::abs(value) + std::abs(feature.mean));
  }
  return row;
}

}  // namespace pgc
