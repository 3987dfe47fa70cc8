#include "preprocessing/dataset.h"

#include <cmath>
#include <numeric>

#include "preprocessing/angles.h"
#include "preprocessing/coordinate_columns.h"
#include "preprocessing/default_weights.h"
#include "preprocessing/feature_options.h"
#include "runtime/error.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"
#include "table/sparse_rows.h"

namespace pgc {
namespace {

[[noreturn]] void throw_range_error(const Feature& feature, ValueRange range) {
  throw Error(
      ErrorCode::out_of_range,
      concat("values of feature ", format_quoted(feature.name), " are too ",
             range.get_length() < 1 && std::abs(range.max) < 1 ? "small" : "large", " to compute distances"),
      "Multiply or divide the column by a constant, or exclude it.",
      concat("The values are from ", range.min, " to ", range.max,
             ". The range of a feature must be from 1e-290 to 1e300, and after scaling from about 1e-100 to "
             "1e100."));
}

// Returns an offset whose subtraction is exact (Sterbenz lemma), so that tied distances stay tied.
double compute_exact_offset(ValueRange range) {
  if (range.min > 0 && range.max <= 2 * range.min) return range.min;
  return range.max < 0 && range.min >= 2 * range.max ? range.max : 0;
}

// Indexed by numeric dimension.
struct Scaling {
  bool is_identity() const {
    return std::ranges::count(offsets, 0.0) + std::ranges::count(factors, 1.0) == 2 * std::ssize(offsets);
  }

  Buffer<double> offsets;
  Buffer<double> factors;
};

// Fits an Encoding and converts unique rows to points in place.
class EncodingBuilder {
 public:
  EncodingBuilder(const FeatureTable& table, const TableStatistics& statistics,
                  const PreprocessingOptions& options)
      : options_(options),
        has_partial_rows_(compares_shared_features(options.missing, options.metric) &&
                          statistics.incomplete_count > 0),
        population_(table.get_population()),
        feature_options_(resolve_feature_options(table, statistics, options)) {
    parameters_.has_names = table.has_names();
    parameters_.requires_explicit_order = !table.has_names() && table.feature_count() > 1;
    parameters_.has_implicit_order = table.get_selection() != nullptr && table.get_columns().size() > 1;
    if (table.get_selection() != nullptr) parameters_.omitted_columns = table.get_selection()->identifiers;
    parameters_.scale = resolve_scaling_mode();
    for (size_t c = 0; c < table.get_columns().size(); ++c) {
      for (size_t e = 0; e < table.get_columns()[c].feature_count; ++e) add_feature(table, statistics, c, e);
    }
    for (const FeatureKind kind : kFeatureKinds) {
      if (kind == FeatureKind::categorical) numeric_dims_ = active_features_.size();
      for (size_t f = 0; f < feature_options_.size(); ++f) {
        if (get_feature_kind(feature_options_[f].is_categorical, feature_options_[f].transform) == kind)
          activate_if_informative(f, {statistics.min_values[f], statistics.max_values[f]});
      }
    }
    if (options.metric == Metric::gower || options.metric == Metric::hamming) {
      parameters_.divisor = 0;
      for (size_t f = 0; f < feature_options_.size(); ++f) {
        const bool is_never_shared = has_partial_rows_ && !active_features_.empty() &&
                                     statistics.min_values[f] > statistics.max_values[f];
        if (!is_never_shared) parameters_.divisor += feature_options_[f].weight;
      }
    }
    if (std::ranges::all_of(feature_options_,
                            [](const FeatureOptions& entry) { return entry.weight == 0; })) {
      throw Error(ErrorCode::invalid_parameter,
                  "\"feature_weights\" must be positive for at least one feature");
    }
    if (options.metric == Metric::haversine) {
      const auto [latitude, longitude] = find_position_features(table, options);
      position_dims_ = {find_dim(latitude), find_dim(longitude)};
    }
  }

  std::span<const uint32_t> get_active_features() const { return active_features_; }

  Dataset encode(UniqueRows rows) && {
    Buffer<ValueRange> data_ranges = ranges_;
    const bool is_compact = rows.points.get_view().is_compact() && can_stay_compact();
    if (is_compact) {
      encode_compact_points(rows.points.get_compact());
    } else {
      rows.points.widen();
      Points& points = rows.points.get_dense();
      // Methods require at least one dimension.
      if (active_features_.empty()) points.coords = Matrix(1, 1, 0.0);
      if (numeric_dims_ > 0) encode_numeric_features(points);
      if (active_features_.size() > numeric_dims_) encode_categorical_features(points);
    }
    Encoding encoding(std::move(parameters_), options_);
    (is_compact ? rows.points.get_compact().space : rows.points.get_dense().space) = encoding.get_space();
    return {std::move(encoding),    std::move(rows.points), std::move(rows.row_to_point),
            std::move(data_ranges), std::move(moments_),    std::move(input_moments_)};
  }

 private:
  Feature& get_feature(size_t dim) { return parameters_.features[active_features_[dim]]; }
  const FeatureOptions& get_feature_options(size_t dim) const {
    return feature_options_[active_features_[dim]];
  }

  size_t find_dim(size_t feature_index) const {
    return std::ranges::find(active_features_, feature_index) - active_features_.begin();
  }

  ScalingMode resolve_scaling_mode() const {
    if (options_.metric == Metric::gower) return ScalingMode::range;
    if (options_.scale != ScalingMode::automatic) return options_.scale;
    const auto is_unscaled = [](const FeatureOptions& entry) {
      return entry.is_unscaled || entry.is_categorical;
    };
    return std::ranges::all_of(feature_options_, is_unscaled) ? ScalingMode::none : ScalingMode::standard;
  }

  // Whether the metric depends on the values themselves, not only on their differences.
  bool is_origin_dependent() const {
    using enum Metric;
    const Metric metric = options_.metric;
    return metric == cosine || metric == correlation || metric == jaccard || metric == haversine;
  }

  void add_feature(const FeatureTable& table, const TableStatistics& statistics, size_t c, size_t element) {
    const Column& column = table.get_columns()[c];
    const size_t f = parameters_.features.size();
    Feature& feature =
        parameters_.features.emplace_back(make_unfitted_feature(table, c, element, feature_options_[f]));
    const ValueRange range{statistics.min_values[f], statistics.max_values[f]};
    feature.mean = is_constant(f, range) ? std::midpoint(range.min, range.max) : std::nan("");
    // Months from 1 to 12, and longitudes from -180 to 180, are reported in their own range.
    if (feature.is_cyclic() && range.get_length() >= 0 && range.get_length() <= feature.period &&
        (range.min < 0 || range.max >= feature.period))
      feature.cycle_start = range.min;
    columns_.push_back(&column);
    if (!feature_options_[f].is_categorical) return;
    feature.levels = make_levels(f, Buffer<double>(std::isnan(feature.mean) ? 0 : 1, feature.mean));
  }

  bool is_constant(size_t f, ValueRange range) const {
    return range.min == range.max ||
           (feature_options_[f].is_rounding_noise && !feature_options_[f].is_categorical);
  }

  std::shared_ptr<const CategoryLevels> make_levels(size_t f, const Buffer<double>& codes) const {
    return std::make_shared<const CategoryLevels>(codes, columns_[f]->dictionary.get(),
                                                  columns_[f]->rules.has_missing_level);
  }

  void activate_if_informative(size_t f, ValueRange range) {
    const bool is_unscaled = parameters_.scale == ScalingMode::none ||
                             (options_.scale == ScalingMode::automatic && feature_options_[f].is_unscaled);
    // A constant feature still counts in the mean for the rows that both have it.
    const bool is_active_if_constant =
        (has_partial_rows_ && range.get_length() == 0) || options_.covariance ||
        ((is_origin_dependent() || options_.requirements.requires_constant_features) && is_unscaled &&
         !requires_covariance_estimate());
    if (!(range.get_length() >= 0) || (is_constant(f, range) && !is_active_if_constant) ||
        feature_options_[f].weight == 0)
      return;
    const bool is_in_range =
        range.get_length() == 0 || (range.get_length() > 1e-290 && range.get_length() < 1e300);
    if (!is_in_range && !feature_options_[f].is_categorical)
      throw_range_error(parameters_.features[f], range);
    if (compares_shared_features(options_.missing, options_.metric))
      parameters_.features[f].weight = feature_options_[f].weight;
    const bool is_cyclic = parameters_.features[f].is_cyclic();
    if (is_cyclic) cyclic_dims_.push_back(active_features_.size());
    for (int i = 0; i < (is_cyclic ? 2 : 1); ++i) {
      active_features_.push_back(f);
      ranges_.push_back(range);
    }
  }

  bool requires_covariance_estimate() const {
    return options_.metric == Metric::mahalanobis && !options_.covariance;
  }

  template <class Function>
  void map_numeric_values(Points& points, size_t cost_per_value, const Function& function) const {
    parallel_for(points.size(), cost_per_value * numeric_dims_, [&, numeric_dims = numeric_dims_](size_t i) {
      double* __restrict point = points.coords[i];
      for (size_t j = 0; j < numeric_dims; ++j) point[j] = function(point[j], j);
    });
  }

  // Whether the encoding is one that CompactPoints can apply, and requires no statistics but moments.
  bool can_stay_compact() const {
    const auto is_plain = [](const FeatureOptions& entry) {
      return !entry.is_categorical && !entry.transform && entry.period == 0 && entry.is_unscaled;
    };
    using enum Metric;
    const Metric metric = options_.metric;
    const bool is_bit_metric = columns_[0]->format == ColumnFormat::bits &&
                               (metric == manhattan || metric == hamming || metric == jaccard);
    return (metric == euclidean || metric == cosine || is_bit_metric) && numeric_dims_ > 0 &&
           options_.missing != MissingPolicy::mean && options_.missing != MissingPolicy::marginalize &&
           options_.scale != ScalingMode::robust && !options_.log_heavy_tails &&
           options_.default_transform == Transform::Kind::none &&
           std::ranges::all_of(feature_options_, is_plain);
  }

  void encode_compact_points(CompactPoints& points) {
    fit_means(points);
    target_variances_.assign(numeric_dims_, 1);
    if (Scaling scaling = fit_scaling(points); !scaling.is_identity()) {
      points.offsets = std::move(scaling.offsets);
      points.factors = std::move(scaling.factors);
    }
    parameters_.metric_transform = MetricTransform(options_.metric, Points(), std::nullopt, {});
    Buffer<Normalization> normalizations(options_.metric == Metric::cosine ? points.weights.size() : 0);
    parallel_for_blocks(normalizations.size(), 4 * numeric_dims_, [&](IndexRange block) {
      Buffer<double> point(numeric_dims_);
      for (size_t i = block.begin; i < block.end; ++i) {
        points.decode_point(i, point.data());
        normalizations[i] = normalize_vector(point.data(), point.size());
      }
    });
    points.normalizations = std::move(normalizations);
  }

  void fit_means(InputView points) {
    input_moments_ = moments_ = estimate_moments(points);
    for (size_t j = 0; j < numeric_dims_; ++j) get_feature(j).mean = moments_[j].mean;
  }

  void encode_numeric_features(Points& points) {
    if (options_.metric == Metric::jaccard) {
      map_numeric_values(
          points, 4, [&](double value, size_t j) { return require_binary(get_feature(j), value), value; });
    }
    fit_means(points);
    for (const size_t dim : cyclic_dims_) get_feature(dim).mean = compute_circular_mean(points, dim);
    fit_count_variances(points);
    if (options_.missing == MissingPolicy::mean) {
      map_numeric_values(
          points, 2, [&](double value, size_t j) { return std::isnan(value) ? get_feature(j).mean : value; });
      update_moments(points);
    }
    embed_cyclic_features(points);
    apply_transforms(points);
    apply_scaling(points);
    apply_metric_transform(points);
  }

  double compute_circular_mean(const Points& points, size_t dim) {
    const Feature& feature = get_feature(dim);
    const Buffer<double> sums = parallel_sums(points.size(), 128, 2, [&](IndexRange block, double* partial) {
      for (size_t i = block.begin; i < block.end; ++i) {
        if (std::isnan(points[i][dim])) continue;
        const auto [sine, cosine] = compute_sin_cos(points[i][dim], feature.period);
        partial[0] += points.weights[i] * cosine;
        partial[1] += points.weights[i] * sine;
      }
    });
    return feature.decode_cyclic(sums.data());
  }

  // Replaces the two copies of each cyclic value with its point on the unit circle.
  void embed_cyclic_features(Points& points) {
    if (cyclic_dims_.empty()) return;
    parallel_for(points.size(), 128 * cyclic_dims_.size(), [&](size_t i) {
      for (const size_t dim : cyclic_dims_) {
        const auto [sine, cosine] = compute_sin_cos(points[i][dim], get_feature(dim).period);
        points.coords[i][dim] = cosine;
        points.coords[i][dim + 1] = sine;
      }
    });
    for (const size_t dim : cyclic_dims_) ranges_[dim] = ranges_[dim + 1] = {-1, 1};
    update_moments(points);
  }

  void fit_count_variances(const Points& points) {
    Buffer<uint32_t> dims;
    for (size_t j = 0; j < numeric_dims_ && options_.scale == ScalingMode::automatic; ++j) {
      const FeatureOptions& entry = get_feature_options(j);
      if (!entry.is_unscaled && !entry.is_numeric && get_feature(j).unit == Unit::number &&
          can_be_sparse_count(ranges_[j], moments_[j]))
        dims.push_back(j);
    }
    target_variances_ = compute_target_variances(points, numeric_dims_, dims);
  }

  // For a sample, uses the population's mean and standard deviation where they are known.
  Buffer<Moments> estimate_moments(InputView points) {
    Buffer<Moments> moments = compute_moments(points, std::span(ranges_).first(numeric_dims_));
    for (size_t j = 0; j < numeric_dims_ && !population_.empty(); ++j) {
      const PopulationStatistics& population = population_[active_features_[j]];
      const bool is_known =
          std::isfinite(population.mean) && std::isfinite(population.stddev) && population.stddev > 0;
      if (!is_known || get_feature(j).is_cyclic() ||
          get_feature(j).transform.get_kind() != Transform::Kind::none)
        continue;
      moments[j].mean = population.mean;
      moments[j].stddev = population.stddev;
    }
    return moments;
  }

  // A binary feature remains binary although mean imputation adds a third value.
  void update_moments(const Points& points) {
    const Buffer<Moments> previous = std::exchange(moments_, estimate_moments(points));
    for (size_t j = 0; j < numeric_dims_; ++j) moments_[j].is_binary = previous[j].is_binary;
  }

  Transform::Kind select_transform(size_t dim) const {
    if (const auto specified = get_feature_options(dim).transform) return *specified;
    const Column& column = *columns_[active_features_[dim]];
    if (get_feature_options(dim).period > 0 || column.rules.ordinal_levels) return Transform::Kind::none;
    // A logarithm would increase a left skew, such as that of a fraction that is usually 1.
    const Moments& moments = moments_[dim];
    const bool is_skewed =
        ranges_[dim].min < 0 ? moments.is_heavy_tailed() : !moments.is_binary && moments.skewness > 1;
    if (options_.log_heavy_tails && column.kind != ColumnKind::point && column.kind != ColumnKind::vector &&
        is_skewed)
      return Transform::Kind::log;
    // The center of a flag must remain a proportion, and the origin of a date or time is arbitrary.
    const bool is_flag = moments.is_binary && ranges_[dim].min == 0 && ranges_[dim].max == 1;
    const bool is_quantity = column.unit == Unit::number || column.unit == Unit::interval;
    return is_quantity && !is_flag ? options_.default_transform : Transform::Kind::none;
  }

  void apply_transforms(Points& points) {
    bool has_transform = false;
    for (size_t j = 0; j < numeric_dims_; ++j) {
      const Transform::Kind kind = select_transform(j);
      if (kind == Transform::Kind::none) continue;
      const Feature* fitted = get_feature_options(j).fitted_feature;
      const Transform& transform = get_feature(j).transform =
          fitted != nullptr ? fitted->transform
                            : Transform(kind, points, j, ranges_[j], get_feature_options(j).bounds);
      const ValueRange previous =
          std::exchange(ranges_[j], {transform.apply(ranges_[j].min), transform.apply(ranges_[j].max)});
      if (previous.get_length() > 0 && ranges_[j].get_length() < 1e-290)
        throw_range_error(get_feature(j), previous);
      has_transform = true;
    }
    if (!has_transform) return;
    map_numeric_values(points, 40,
                       [&](double value, size_t j) { return get_feature(j).transform.apply(value); });
    update_moments(points);
  }

  // Returns the value that maps to 0 and the length that maps to 1.
  std::pair<double, double> compute_offset_and_scale(InputView points, size_t dim) const {
    ScalingMode scale = options_.scale;
    if (options_.metric == Metric::gower) {
      scale = ScalingMode::range;
    } else if (requires_covariance_estimate()) {
      scale = ScalingMode::standard;
    } else if (scale == ScalingMode::automatic) {
      scale = get_feature_options(dim).is_unscaled ? ScalingMode::none
              : moments_[dim].is_binary            ? ScalingMode::range
                                                   : ScalingMode::standard;
    }
    if (get_feature_options(dim).period > 0)
      return {0, compute_cyclic_scale(dim, scale == ScalingMode::none)};
    if (scale == ScalingMode::none || ranges_[dim].get_length() == 0) {
      const bool keeps_origin =
          options_.metric == Metric::haversine ? position_dims_.contains(dim) : is_origin_dependent();
      return {keeps_origin ? 0 : compute_exact_offset(ranges_[dim]), 1};
    }
    if (scale == ScalingMode::range) return {ranges_[dim].min, ranges_[dim].get_length()};
    if (scale == ScalingMode::robust) {
      const EmpiricalDistribution values(points.get_dense(), dim);
      const double interquartile_range = values.compute_quantile(0.75) - values.compute_quantile(0.25);
      if (interquartile_range > 0) return {values.compute_quantile(0.5), interquartile_range};
    }
    return {moments_[dim].mean, moments_[dim].stddev / std::sqrt(target_variances_[dim])};
  }

  // The length on the unit circle that maps to 1. It is the same for both coordinates.
  double compute_cyclic_scale(size_t dim, bool is_unscaled) const {
    // Gower's distance is a Manhattan distance, and must not exceed 1.
    if (options_.metric == Metric::gower) return 2 * std::numbers::sqrt2;
    const size_t first_dim = std::ranges::binary_search(cyclic_dims_, dim) ? dim : dim - 1;
    const double stddev = std::hypot(moments_[first_dim].stddev, moments_[first_dim + 1].stddev);
    // Values that differ by multiples of the period are constant but for rounding.
    if (is_unscaled || stddev < 1e-12) return 1 / compute_radius(get_feature_options(dim).period);
    return options_.scale == ScalingMode::range ? 2 : stddev;
  }

  Scaling fit_scaling(InputView points) {
    // The p-th power of a difference must also be finite.
    const double max_magnitude = std::pow(limits::kMaxMagnitude / 4, 2 / std::max(2.0, options_.p));
    Buffer<double> offsets;
    Buffer<double> factors;
    size_t largest_dim = 0;
    const auto compute_magnitude = [&](size_t j) {
      return std::max(std::abs(ranges_[j].min - offsets[j]), std::abs(ranges_[j].max - offsets[j])) *
             factors[j];
    };
    for (size_t j = 0; j < numeric_dims_; ++j) {
      const auto [origin, scale_length] = compute_offset_and_scale(points, j);
      const Feature* fitted = get_feature_options(j).fitted_feature;
      offsets.push_back(get_feature(j).offset = fitted != nullptr ? fitted->offset : origin);
      factors.push_back(get_feature(j).factor = fitted != nullptr
                                                    ? fitted->factor
                                                    : get_feature_options(j).weight / scale_length);
      if (!(compute_magnitude(j) <= max_magnitude && factors[j] > 0))
        throw_range_error(get_feature(j), ranges_[j]);
      if (compute_magnitude(j) > compute_magnitude(largest_dim)) largest_dim = j;
    }
    if (compute_magnitude(largest_dim) > 0 && compute_magnitude(largest_dim) < 1 / max_magnitude)
      throw_range_error(get_feature(largest_dim), ranges_[largest_dim]);
    return {std::move(offsets), std::move(factors)};
  }

  void apply_scaling(Points& points) {
    const Scaling scaling = fit_scaling(points);
    if (scaling.is_identity()) return;
    map_numeric_values(
        points, 1, [&](double value, size_t j) { return (value - scaling.offsets[j]) * scaling.factors[j]; });
  }

  void apply_metric_transform(Points& points) {
    const MetricTransform& metric_transform = parameters_.metric_transform =
        MetricTransform(options_.metric, points, options_.covariance, position_dims_);
    if (metric_transform.is_identity()) return;
    if (metric_transform.get_output_dims(numeric_dims_) != numeric_dims_) {
      Matrix expanded(points.size(), metric_transform.get_output_dims(numeric_dims_));
      parallel_for(points.size(), 8, [&](size_t i) { std::copy_n(points[i], numeric_dims_, expanded[i]); });
      points.coords = std::move(expanded);
    }
    parallel_for(points.size(), metric_transform.estimate_point_cost(numeric_dims_),
                 [&](size_t i) { metric_transform.apply(points.coords[i], numeric_dims_); });
  }

  // Returns the level count, and stores the levels unless it exceeds limits::kMaxCategories.
  size_t fit_levels(const Points& points, size_t dim) {
    ValueIdMap unique_codes;
    Buffer<double> weights;
    for_each_index({0, points.size()}, 32, [&](size_t i) {
      if (std::isnan(points[i][dim])) return;
      const size_t index = unique_codes.add(points[i][dim]);
      if (index == weights.size()) weights.push_back(0);
      weights[index] += points.weights[i];
    });
    Feature& category = get_feature(dim);
    if (unique_codes.size() > limits::kMaxCategories) return unique_codes.size();
    Buffer<double> codes;
    double max_weight = 0;
    for (const uint32_t index : argsort(unique_codes.get_keys().data(), unique_codes.size())) {
      codes.push_back(unique_codes.get_keys()[index]);
      if (weights[index] <= max_weight) continue;
      max_weight = weights[index];
      category.mean = codes.back();
    }
    category.levels = make_levels(active_features_[dim], codes);
    category.factor = get_feature_options(dim).weight * compute_mismatch_distance(codes.size(), options_);
    if (const Feature* fitted = get_feature_options(dim).fitted_feature) category.factor = fitted->factor;
    return unique_codes.size();
  }

  void encode_categorical_features(Points& points) {
    const size_t categorical_count = active_features_.size() - numeric_dims_;
    Buffer<size_t> level_counts(categorical_count);
    parallel_for(categorical_count, 32 * points.size(),
                 [&](size_t c) { level_counts[c] = fit_levels(points, numeric_dims_ + c); });
    for (size_t c = 0; c < categorical_count; ++c) {
      if (level_counts[c] <= limits::kMaxCategories) continue;
      throw Error(ErrorCode::limit_exceeded,
                  concat("feature ", format_quoted(get_feature(numeric_dims_ + c).name), " has ",
                         level_counts[c], " categories, but the maximum is ", limits::kMaxCategories));
    }
    parallel_for(points.size(), 16 * categorical_count, [&](size_t i) {
      for (size_t dim = numeric_dims_; dim < active_features_.size(); ++dim) {
        double& value = points.coords[i][dim];
        if (std::isnan(value) && options_.missing == MissingPolicy::marginalize) continue;
        value = get_feature(dim).levels->find_level(std::isnan(value) ? get_feature(dim).mean : value);
      }
    });
  }

  const PreprocessingOptions& options_;
  // Some distances omit features.
  bool has_partial_rows_;
  Encoding::Parameters parameters_;
  PositionIndices position_dims_;
  // Indexed by feature.
  std::span<const PopulationStatistics> population_;
  std::vector<FeatureOptions> feature_options_;
  std::vector<const Column*> columns_;
  // Indexed by dimension: numeric dimensions first, then categorical ones.
  size_t numeric_dims_ = 0;
  Buffer<uint32_t> active_features_;
  Buffer<ValueRange> ranges_;
  Buffer<Moments> moments_;
  Buffer<Moments> input_moments_;
  Buffer<double> target_variances_;
  // The first dimension of each cyclic feature.
  Buffer<uint32_t> cyclic_dims_;
};

template <class TableType>
Dataset build_dataset(TableType&& table, const TableStatistics& statistics,
                      const PreprocessingOptions& options, bool build_row_map,
                      const UniqueRowObserver& observe) {
  if (const Column* column = find_sparse_column(table)) throw_unsupported_sparse_column(*column);
  EncodingBuilder builder(table, statistics, options);
  Buffer<uint8_t> feature_bits;
  for (const Column& column : table.get_columns()) {
    for (size_t e = 0; e < column.feature_count; ++e) feature_bits.push_back(column.significand_bits);
  }
  UniqueRows rows = deduplicate_rows(std::forward<TableType>(table), statistics,
                                     builder.get_active_features(), build_row_map);
  const ProgressPhase phase("scaling");
  if (observe) observe(rows.points);
  Dataset dataset = std::move(builder).encode(std::move(rows));
  for (const uint32_t f : dataset.encoding.get_active_features())
    dataset.significand_bits.push_back(feature_bits[f]);
  dataset.row_count = statistics.fitted_count;
  return dataset;
}

}  // namespace

Dataset preprocess_table(const FeatureTable& table, const TableStatistics& statistics,
                         const PreprocessingOptions& options, bool build_row_map,
                         const UniqueRowObserver& observe) {
  return build_dataset(table, statistics, options, build_row_map, observe);
}

Dataset preprocess_table(FeatureTable&& table, const TableStatistics& statistics,
                         const PreprocessingOptions& options, bool build_row_map,
                         const UniqueRowObserver& observe) {
  Dataset dataset = build_dataset(std::move(table), statistics, options, build_row_map, observe);
  table.release_memory();  // NOLINT(bugprone-use-after-move): only the values may have been moved.
  return dataset;
}

}  // namespace pgc
