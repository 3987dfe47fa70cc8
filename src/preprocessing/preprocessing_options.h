// The preprocessing options, common to all methods, which determine how columns are encoded as points.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "preprocessing/option_reader.h"
#include "preprocessing/transform.h"

namespace pgc {

enum class ScalingMode { automatic, standard, range, robust, none };
inline constexpr std::array<std::string_view, 5> kScalingModeNames{"auto", "standard", "range", "robust",
                                                                   "none"};

enum class MissingPolicy { skip, mean, error, marginalize };
inline constexpr std::array<std::string_view, 4> kMissingPolicyNames{"skip", "mean", "error", "marginalize"};

enum class ReductionMode : uint8_t { automatic, none, pca, whiten, umap };
inline constexpr std::array<std::string_view, 5> kReductionModeNames{"auto", "none", "pca", "whiten", "umap"};

// Whether distances use the features that both rows have: see MetricSpace::dimension_weights.
constexpr bool compares_shared_features(MissingPolicy policy, Metric metric) {
  return policy == MissingPolicy::marginalize && metric == Metric::gower;
}

template <class Value>
using FeatureMap = std::vector<std::pair<std::string, Value>>;

class CategoryLevels;
struct Feature;

// An entry of the option `feature_types`.
struct FeatureType {
  enum class Kind : uint8_t { numeric, categorical, exact_text, ordinal, cyclic };

  Kind kind = Kind::numeric;
  // For Kind::cyclic. 0 selects the period of a time column.
  double period = 0;
  // For Kind::ordinal. Null selects the labels of an enum.
  std::shared_ptr<const CategoryLevels> levels = nullptr;
};
inline constexpr std::array<std::string_view, 5> kFeatureTypeNames{"numeric", "categorical", "exact_text",
                                                                   "ordinal", "cyclic"};

// An entry of the option `missing_values`.
struct MissingValues {
  std::vector<double> numbers;
  std::vector<std::string> texts;
};

// The resolved options of one feature.
struct FeatureOptions {
  // If not null, the feature keeps the transform, offset and factor of this active feature of an earlier fit.
  const Feature* fitted_feature = nullptr;
  std::optional<Transform::Kind> transform;
  // For Transform::Kind::logit, if specified.
  std::optional<ValueRange> bounds;
  double weight = 1;
  // ScalingMode::automatic does not scale the feature.
  bool is_unscaled = false;
  bool is_categorical = false;
  // The feature is not categorical, whatever its values are.
  bool is_numeric = false;
  // Its values differ only by floating-point rounding.
  bool is_rounding_noise = false;
  // Positive for a cyclic feature.
  double period = 0;
};

// A method's requirements on its input.
struct InputRequirements {
  bool has_metric = true;
  // The method receives missing values as NaN under MissingPolicy::marginalize.
  bool can_marginalize = false;
  // The method's options are distances in input units, so 'auto' does not scale.
  bool requires_input_units = false;
  // A new row can be outside every cluster, so an unscaled feature is active even if it was constant.
  bool requires_constant_features = false;
  // Under metric 'precomputed', the source may have only the two key columns.
  bool accepts_pairs_without_distance = false;
};

class FeatureTable;
struct TableStatistics;

struct PreprocessingOptions {
  PreprocessingOptions() = default;
  PreprocessingOptions(OptionReader& reader, InputRequirements method_requirements);

  // Null unless `feature_types` lists `name`.
  const FeatureType* find_feature_type(std::string_view name) const;

  // Whether the method may be fitted on reduced points: see preprocessing/reduction/reduction.h.
  bool may_reduce() const {
    return reduction == ReductionMode::automatic ? reduces_wide_data : reduction != ReductionMode::none;
  }

  InputRequirements requirements;
  ScalingMode scale = ScalingMode::automatic;
  MissingPolicy missing = MissingPolicy::skip;
  // missing => 'auto': blank text is missing, and under MissingPolicy::skip a missing category is a level.
  bool is_missing_automatic = true;
  FeatureMap<MissingValues> missing_values;
  FeatureMap<FeatureType> feature_types;
  bool log_heavy_tails = false;
  // For the numeric features that `transforms` does not list.
  Transform::Kind default_transform = Transform::Kind::none;
  FeatureMap<Transform::Kind> transforms;
  FeatureMap<double> feature_weights;
  // Includes the names that `feature_types` declares categorical.
  std::vector<std::string> categorical;
  // The names of the columns and features that `adjust_feature_options` makes categorical.
  std::vector<std::string> method_categorical;
  Metric metric = Metric::euclidean;
  double p = 2;
  // For the Mahalanobis metric, if specified.
  std::optional<Matrix> covariance;
  ReductionMode reduction = ReductionMode::automatic;
  // The option `dimensions`.
  std::optional<size_t> reduced_dims;
  // Set by a method for which ReductionMode::automatic selects UMAP on wide data.
  bool reduces_wide_data = false;
  // Lets a method modify the options of each feature once the columns are known.
  std::function<void(const FeatureTable&, const TableStatistics&, std::span<FeatureOptions>)>
      adjust_feature_options;
};

}  // namespace pgc
