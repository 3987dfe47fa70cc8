#include "preprocessing/reduction/reduction.h"

#include <cmath>

#include "preprocessing/reduction/principal_components.h"
#include "preprocessing/reduction/umap.h"
#include "preprocessing/reduction/umap_layout.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr size_t kDefaultUmapDims = 4;
// By default, 'pca' retains this fraction of the variance.
constexpr double kDefaultVarianceFraction = 0.9;

// The metric of principal components. Empty if the metric compares the features themselves.
std::optional<Metric> get_component_metric(Metric metric) {
  using enum Metric;
  if (metric == cosine || metric == correlation) return cosine;
  if (metric == euclidean || metric == manhattan || metric == chebyshev || metric == minkowski) return metric;
  return std::nullopt;
}

Dataset make_component_dataset(const Dataset& dataset, const Reduction& reduction) {
  const Points& input = dataset.input.get_dense();
  const Encoding& encoding = reduction.get_encoding();
  const UmapEmbedding* embedding = reduction.get_umap_embedding();
  Points points(embedding != nullptr ? embedding->get_positions() : reduction.reduce_points(input.coords),
                input.weights);
  points.space = encoding.get_space();
  Buffer<ValueRange> ranges;
  for (const double value : points.coords.get_row(0)) ranges.push_back({value, value});
  for_each_index({1, points.size()}, 4 * points.dims(), [&](size_t i) {
    for (size_t j = 0; j < points.dims(); ++j)
      ranges[j] = {std::min(ranges[j].min, points[i][j]), std::max(ranges[j].max, points[i][j])};
  });
  Buffer<Moments> moments = compute_moments(points, ranges);
  for (size_t j = 0; j < points.dims(); ++j) {
    const double factor = encoding.get_features()[j].factor;
    ranges[j] = {ranges[j].min / factor, ranges[j].max / factor};
    moments[j].mean /= factor;
    moments[j].stddev /= factor;
  }
  Dataset result{encoding, std::move(points), {}, std::move(ranges), moments, moments};
  result.significand_bits.assign(encoding.dims(), kFloat8SignificandBits);
  result.row_count = dataset.row_count;
  result.requires_predictions = dataset.requires_predictions;
  result.is_umap_embedding = embedding != nullptr;
  return result;
}

}  // namespace

size_t select_component_count(std::span<const double> variances, double total_variance,
                              bool is_limited_by_variance) {
  // Under the cosine metric, one component would leave only its sign.
  constexpr size_t kMinCount = 2;
  const double required_variance = kDefaultVarianceFraction * total_variance;
  double retained_variance = 0;
  size_t count = 0;
  for (const double variance : variances) {
    if (variance == 0 ||
        (is_limited_by_variance && count >= kMinCount && retained_variance >= required_variance))
      break;
    retained_variance += variance;
    ++count;
  }
  return std::max<size_t>(1, count);
}

Reduction::Reduction(const Points& points, ReductionMode mode, std::optional<size_t> dims)
    : mode_(mode), input_dims_(points.dims()) {
  const ProgressPhase phase("reducing dimensions");
  if (mode == ReductionMode::umap) {
    embedding_ = std::make_unique<UmapEmbedding>(points, dims.value_or(kDefaultUmapDims),
                                                 UmapEmbedding::Purpose::clustering);
  } else {
    components_ = std::make_unique<PrincipalComponents>(
        points, points.space, dims.value_or(kMaxDefaultComponentCount), PrincipalComponents::Accuracy::high);
    components_->truncate(select_component_count(components_->get_variances(),
                                                 components_->compute_total_variance(),
                                                 !dims && mode == ReductionMode::pca));
    for (const double variance : components_->get_variances())
      factors_.push_back(mode == ReductionMode::whiten && variance > 0 ? 1 / std::sqrt(variance) : 1);
  }
  build_encoding(points.space);
}

Reduction::Reduction(JsonView saved, const MetricSpace& space)
    : mode_(static_cast<ReductionMode>(saved["mode"].parse_enum(kReductionModeNames))),
      input_dims_(space.dims()) {
  if (mode_ == ReductionMode::automatic || mode_ == ReductionMode::none ||
      (mode_ != ReductionMode::umap && !get_component_metric(space.metric)))
    saved["mode"].throw_invalid("a reduction that supports the metric");
  if (mode_ == ReductionMode::umap) {
    embedding_ = std::make_unique<UmapEmbedding>(saved, space);
  } else {
    components_ = std::make_unique<PrincipalComponents>(saved, space);
    for (const JsonView factor : saved["factors"].get_items(components_->size(), components_->size()))
      factors_.push_back(factor.get_number_above(0));
  }
  build_encoding(space);
}

Reduction::~Reduction() = default;

Json Reduction::save() const {
  Json saved = Json::make_object();
  saved.set("mode", get_enum_name(mode_, kReductionModeNames));
  embedding_ ? embedding_->save(saved) : components_->save(saved.set("factors", factors_));
  return saved;
}

void Reduction::build_encoding(const MetricSpace& input_space) {
  PreprocessingOptions options;
  if (embedding_) {
    factors_.assign(embedding_->get_positions().column_count(), 1);
  } else {
    options.metric = get_component_metric(input_space.metric).value();
    options.p = input_space.p;
  }
  Encoding::Parameters parameters;
  for (const double factor : factors_) {
    Feature& feature = parameters.features.emplace_back();
    feature.name = feature.column = concat("component ", parameters.features.size());
    feature.factor = factor;
  }
  parameters.metric_transform = MetricTransform(options.metric, Points(), std::nullopt, {});
  encoding_.emplace(std::move(parameters), options);
}

Reduction::Result Reduction::reduce_points(const double* points, size_t count) const {
  Result result{Matrix(count, encoding_->dims()), {}};
  if (embedding_) {
    result.are_outliers = embedding_->embed_points(points, count, result.coords[0]);
    return result;
  }
  parallel_for_blocks(count, estimate_point_cost(), [&](IndexRange block) {
    Buffer<double> scratch;
    std::array<double, limits::kMaxCovarianceFeatures> scores;
    for (size_t i = block.begin; i < block.end; ++i) {
      components_->project_point(points + i * input_dims_, scratch, scores.data());
      encoding_->encode(scores.data(), result.coords[i]);
    }
  });
  return result;
}

size_t Reduction::estimate_point_cost() const {
  return embedding_ ? embedding_->estimate_point_cost() : 256 + components_->estimate_point_cost();
}

bool is_wide_data(InputView points) {
  constexpr size_t kMinDims = 32;
  constexpr size_t kMinPointCount = 50;
  return !points.is_precomputed() && points.space.numeric_dims >= kMinDims && points.size() >= kMinPointCount;
}

void validate_reduction_options(const PreprocessingOptions& options) {
  if (!options.may_reduce()) {
    if (!options.reduced_dims) return;
    throw Error(ErrorCode::invalid_parameter, "\"dimensions\" requires \"reduction\"",
                "Specify reduction 'pca', 'whiten' or 'umap'.");
  }
  const bool is_linear =
      options.reduction == ReductionMode::pca || options.reduction == ReductionMode::whiten;
  if (!is_linear && options.reduced_dims.value_or(0) > kMaxUmapDims) {
    throw Error(ErrorCode::invalid_parameter, concat("\"dimensions\" must be at most ", kMaxUmapDims,
                                                     " for reduction 'umap', not ", *options.reduced_dims));
  }
  if (options.reduction == ReductionMode::automatic) return;
  const std::string subject =
      concat("cannot use reduction '", get_enum_name(options.reduction, kReductionModeNames), "' with ");
  if (options.metric == Metric::precomputed || (is_linear && !get_component_metric(options.metric))) {
    throw Error(ErrorCode::invalid_parameter,
                concat(subject, "metric '", get_enum_name(options.metric, kMetricNames), "'"),
                options.metric == Metric::precomputed ? "Omit \"reduction\"."
                                                      : "Use reduction 'umap', or metric 'euclidean'.");
  }
  if (options.missing == MissingPolicy::marginalize && options.metric != Metric::gower) {
    throw Error(ErrorCode::invalid_parameter, concat(subject, "missing => 'marginalize'"),
                "Use missing => 'mean' or 'skip'.");
  }
}

ReductionMode resolve_reduction_mode(InputView points, const PreprocessingOptions& options) {
  if (options.reduction != ReductionMode::automatic) return options.reduction;
  return options.reduces_wide_data && is_wide_data(points) ? ReductionMode::umap : ReductionMode::none;
}

std::shared_ptr<ReducedDataset> reduce_dataset(const Dataset& dataset, const PreprocessingOptions& options) {
  const ReductionMode mode = resolve_reduction_mode(dataset.input, options);
  if (mode == ReductionMode::none) return nullptr;
  const auto reduction =
      std::make_shared<const Reduction>(dataset.input.get_dense(), mode, options.reduced_dims);
  return std::make_shared<ReducedDataset>(reduction, make_component_dataset(dataset, *reduction));
}

}  // namespace pgc
