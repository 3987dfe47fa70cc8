#include "model/training_distribution.h"

#include <cmath>
#include <numeric>

#include "preprocessing/empirical_distribution.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr size_t kMaxNumericBins = 10;
// With more features, as in an embedding, quartiles replace deciles to keep the model small.
constexpr size_t kMaxDecileFeatures = 100;
// Smaller bins would make the PSI noisy, and their edges would approximate the rows themselves.
constexpr size_t kMinRowsPerBin = 20;
constexpr size_t kMaxBinnedLevels = 50;

constexpr std::array<std::pair<std::string_view, double FeatureDistribution::*>, 6> kScalarMembers{
    {{"min", &FeatureDistribution::min},
     {"max", &FeatureDistribution::max},
     {"stddev", &FeatureDistribution::stddev},
     {"missing", &FeatureDistribution::missing_share},
     {"low", &FeatureDistribution::low_magnitude},
     {"high", &FeatureDistribution::high_magnitude}}};

// Rounds to a multiple of 10^exponent, unless a double cannot represent that power exactly.
double round_to_power_of_ten(double value, double exponent) {
  if (!(std::abs(exponent) <= 22)) return value;
  const double power = std::pow(10.0, std::abs(exponent));
  return exponent < 0 ? std::round(value * power) / power : std::round(value / power) * power;
}

// A short decimal in [lower, upper), near the midpoint.
double compute_bin_edge(double lower, double upper) {
  const double half_gap = (upper - lower) / 2;
  const double edge = round_to_power_of_ten(lower + half_gap, std::floor(std::log10(half_gap)));
  return edge >= lower && edge < upper ? edge + 0.0 : lower;
}

// Each edge is at the gap between distinct values that is nearest to its quantile, so ties are never split,
// and the rare value of a binary feature has its own bin.
void fit_numeric_bins(const EmpiricalDistribution& values, double total_weight, size_t bin_count,
                      FeatureDistribution& distribution) {
  const auto add_edge = [&](double lower, double upper, double share) {
    distribution.bins.push_back(compute_bin_edge(lower, upper));
    distribution.shares.push_back(round_share(share));
  };
  size_t gap = 0;
  double weight_below_gap = values.get_weight(0);
  double binned_weight = 0;
  for (size_t quantile = 1; quantile < bin_count && values.size() > 1; ++quantile) {
    const double target = total_weight * static_cast<double>(quantile) / static_cast<double>(bin_count);
    while (gap + 2 < values.size() && weight_below_gap + values.get_weight(gap + 1) / 2 < target)
      weight_below_gap += values.get_weight(++gap);
    if (weight_below_gap == binned_weight) continue;
    add_edge(values.get_value(gap), values.get_value(gap + 1),
             (weight_below_gap - binned_weight) / total_weight);
    binned_weight = weight_below_gap;
  }
  // The sample has one value, but other rows may differ.
  if (const double value = values.get_value(0); values.size() == 1) {
    if (distribution.min < value) add_edge(distribution.min, value, 0);
    if (value < distribution.max) {
      add_edge(value, distribution.max, 1);
      binned_weight = total_weight;
    }
  }
  distribution.shares.push_back(round_share((total_weight - binned_weight) / total_weight));
}

void fit_magnitudes(const EmpiricalDistribution& values, FeatureDistribution& distribution) {
  double nonzero_weight = 0;
  for (size_t i = 0; i < values.size(); ++i)
    nonzero_weight += values.get_value(i) != 0 ? values.get_weight(i) : 0;
  // Visits the values in descending order of magnitude.
  double visited_weight = 0;
  for (size_t begin = 0, end = values.size(); begin < end && visited_weight < 0.95 * nonzero_weight;) {
    const size_t i = -values.get_value(begin) > values.get_value(end - 1) ? begin++ : --end;
    const double magnitude = std::abs(values.get_value(i));
    if (visited_weight <= 0.05 * nonzero_weight) distribution.high_magnitude = 2 * magnitude;
    distribution.low_magnitude = magnitude / 2;
    visited_weight += values.get_weight(i);
  }
  distribution.low_magnitude = round_to_digits(distribution.low_magnitude, 2);
  distribution.high_magnitude = round_to_digits(distribution.high_magnitude, 2);
}

void fit_numeric_distribution(const Points& sample, size_t dim, const Feature& feature, size_t bin_count,
                              FeatureDistribution& distribution) {
  const EmpiricalDistribution values(sample, dim);
  if (values.size() == 0) return;
  double total_weight = 0;
  for (size_t i = 0; i < values.size(); ++i) total_weight += values.get_weight(i);
  fit_numeric_bins(values, total_weight, bin_count, distribution);
  if (bin_count > 2 && values.size() > 1 && !feature.is_cyclic() && !feature.is_ordinal())
    fit_magnitudes(values, distribution);
}

// An extreme value belongs to one row, and readers of a model need not be readers of its source. So each end
// moves outward to a multiple of a power of two that is about 2% of the range.
void widen_range(FeatureDistribution& distribution) {
  const double length = distribution.max - distribution.min;
  if (!std::isnormal(length / 64)) return;
  const double step = std::ldexp(1.0, std::ilogb(length) - 5);
  const double min = std::floor(distribution.min / step) * step;
  const double max = std::ceil(distribution.max / step) * step;
  if (!std::isfinite(max - min)) return;
  distribution.min = min;
  distribution.max = max;
}

// Each of the most frequent levels has a bin.
void fit_category_distribution(const Points& sample, size_t dim, const Feature& feature,
                               FeatureDistribution& distribution) {
  struct LevelWeight {
    double level;
    double weight;
  };
  ValueIdMap indices;
  Buffer<LevelWeight> levels;
  double total_weight = 0;
  double missing_weight = 0;
  for (size_t i = 0; i < sample.size(); ++i) {
    if (sample[i][dim] == kMissingCode) missing_weight += sample.weights[i];
    const double level = is_missing_value(sample[i][dim]) ? -1 : feature.levels->find_level(sample[i][dim]);
    if (level < 0) continue;
    const size_t index = indices.add(level);
    if (index == levels.size()) levels.push_back({level, 0});
    levels[index].weight += sample.weights[i];
    total_weight += sample.weights[i];
  }
  if (missing_weight > 0) distribution.missing_share = missing_weight / (missing_weight + total_weight);
  if (levels.empty()) return;
  std::ranges::sort(levels, {}, [](LevelWeight entry) { return std::pair(-entry.weight, entry.level); });
  const std::span binned = std::span(levels).first(std::min(levels.size(), kMaxBinnedLevels));
  std::ranges::sort(binned, {}, &LevelWeight::level);
  double other_weight = total_weight;
  for (const auto [level, weight] : binned) {
    distribution.bins.push_back(level);
    distribution.shares.push_back(round_share(weight / total_weight));
    other_weight -= weight;
  }
  distribution.shares.push_back(round_share(other_weight / total_weight));
}

void load_bins(JsonView bins, JsonView shares, const Feature& feature, FeatureDistribution& distribution) {
  for (const JsonView bin :
       bins.get_items(0, feature.is_categorical() ? kMaxBinnedLevels : kMaxNumericBins - 1)) {
    const double value = bin.get_number();
    if (feature.is_categorical() &&
        (value < 0 || value != std::floor(value) || value >= static_cast<double>(feature.levels->size())))
      bins.throw_invalid("valid levels of the features");
    if (!distribution.bins.empty() && value <= distribution.bins.back()) bins.throw_invalid("ascending");
    distribution.bins.push_back(value);
  }
  const size_t bin_count = distribution.bins.size() + 1;
  for (const JsonView share : shares.get_items(bin_count == 1 ? 0 : bin_count, bin_count))
    distribution.shares.push_back(share.get_number(0, 1));
}

}  // namespace

double round_share(double share) { return std::round(std::clamp(share, 0.0, 1.0) * 1e6) / 1e6; }

double round_to_digits(double value, int significant_digits) {
  return round_to_power_of_ten(value, std::floor(std::log10(std::abs(value))) + 1 - significant_digits);
}

Points sample_unique_rows(InputView unique_rows) {
  // Sampling adds about (bin count - 1) / sample size to the PSI: at most 0.01.
  const size_t sample_size =
      std::clamp<size_t>(100'000 / std::max<size_t>(1, unique_rows.dims()), 500, 10'000);
  if (unique_rows.size() <= sample_size)
    return unique_rows.select_subset(make_index_range(unique_rows.size()));
  // Systematic sampling by weight. A prefix of the rows could omit one that is repeated many times.
  const Buffer<double>& weights = unique_rows.weights;
  const double total_weight = parallel_sum(weights.size(), 1, [&](size_t i) { return weights[i]; });
  const double step = total_weight / static_cast<double>(sample_size);
  Points sample(Matrix(0, unique_rows.dims()), {});
  PointReader reader(unique_rows);
  double pending_weight = step / 2;
  for_each_index({0, weights.size()}, 4 + unique_rows.dims(), [&](size_t i) {
    pending_weight += weights[i];
    if (pending_weight < step) return;
    const double draw_count = step > 0 ? std::floor(pending_weight / step) : 1;
    pending_weight -= draw_count * step;
    if (sample.size() < sample_size) sample.add_point(reader.read_point(i), draw_count);
  });
  return sample;
}

TrainingDistributions::TrainingDistributions(const FeatureTable& table, const TableStatistics& statistics)
    : features_(table.feature_count()), memory_(features_.size() * sizeof(FeatureDistribution)) {
  const size_t feature_count = features_.size();
  const auto count_missing = [&](IndexRange block, double* counts) {
    table.visit_values([&](const auto& rows) {
      for (size_t row = block.begin; row < block.end; ++row) {
        if (is_complete(rows[row], feature_count)) continue;
        for (size_t f = 0; f < feature_count; ++f) counts[f] += std::isfinite(rows[row][f]) ? 0 : 1;
      }
    });
  };
  const Buffer<double> missing_counts =
      statistics.incomplete_count > 0
          ? parallel_sums(table.row_count(), 2 * feature_count, feature_count, count_missing)
          : Buffer<double>();
  for (size_t f = 0; f < feature_count; ++f) {
    set_missing_share(f, missing_counts.empty() ? 0 : static_cast<size_t>(missing_counts[f]),
                      table.row_count());
    if (statistics.min_values[f] > statistics.max_values[f]) continue;
    features_[f].min = statistics.min_values[f];
    features_[f].max = statistics.max_values[f];
  }
}

void TrainingDistributions::set_missing_share(size_t feature_index, size_t missing_count, size_t row_count) {
  features_[feature_index].missing_share =
      static_cast<double>(missing_count) / static_cast<double>(row_count);
}

void TrainingDistributions::add_sample(const Points& sample, const Encoding& encoding,
                                       std::span<const Moments> input_moments, size_t fitted_row_count) {
  const size_t bin_count = std::clamp<size_t>(fitted_row_count / kMinRowsPerBin, 2,
                                              features_.size() <= kMaxDecileFeatures ? kMaxNumericBins : 4);
  parallel_for(encoding.get_active_features().size(), 64 * sample.size(), [&](size_t dim) {
    const Feature& feature = encoding.get_features()[encoding.get_active_features()[dim]];
    FeatureDistribution& distribution = features_[encoding.get_active_features()[dim]];
    if (feature.is_categorical()) return fit_category_distribution(sample, dim, feature, distribution);
    // Both dimensions of a cyclic feature have the same input values.
    if (encoding.get_active_feature(dim).transform.get_kind() == Transform::Kind::sine) return;
    distribution.stddev = input_moments[dim].stddev;
    fit_numeric_distribution(sample, dim, feature, bin_count, distribution);
  });
  for (size_t f = 0; f < features_.size(); ++f) {
    FeatureDistribution& distribution = features_[f];
    const Feature& feature = encoding.get_features()[f];
    // The code of a text is a hash, which a model must not store.
    if (feature.is_categorical()) distribution.min = distribution.max = FeatureDistribution::kUnknown;
    const bool is_constant =
        feature.is_categorical() ? feature.levels->size() == 1 : distribution.min == distribution.max;
    if (!is_constant) {
      widen_range(distribution);
      continue;
    }
    if (!feature.is_categorical()) distribution.stddev = 0;
    if (feature.mean == kMissingCode) distribution.missing_share = 1;
    distribution.bins.clear();
    distribution.shares.assign(1, 1);
  }
}

TrainingDistributions::TrainingDistributions(JsonView saved, const Encoding& encoding)
    : features_(encoding.get_features().size()), memory_(features_.size() * sizeof(FeatureDistribution)) {
  const size_t feature_count = features_.size();
  for (const auto& [name, member] : kScalarMembers) {
    const std::vector<JsonView> items = saved[name].get_items(feature_count, feature_count);
    const bool is_signed = member == &FeatureDistribution::min || member == &FeatureDistribution::max;
    const double max_value =
        member == &FeatureDistribution::missing_share ? 1 : std::numeric_limits<double>::max();
    for (size_t f = 0; f < feature_count; ++f) {
      if (!items[f].is_null())
        features_[f].*member = items[f].get_number(is_signed ? -max_value : 0, max_value);
    }
  }
  const std::vector<JsonView> bins = saved["bins"].get_items(feature_count, feature_count);
  const std::vector<JsonView> shares = saved["shares"].get_items(feature_count, feature_count);
  for_each_index({0, feature_count}, 2048,
                 [&](size_t f) { load_bins(bins[f], shares[f], encoding.get_features()[f], features_[f]); });
}

// One array per member, so that a wide model does not repeat the names.
Json TrainingDistributions::save() const {
  Json saved = Json::make_object();
  Buffer<double> values(features_.size());
  for (const auto& [name, member] : kScalarMembers) {
    std::ranges::transform(features_, values.begin(), member);
    saved.set(name, values);
  }
  Json bins = Json::make_array();
  Json shares = Json::make_array();
  for_each_index({0, features_.size()}, 2048, [&](size_t f) {
    bins.push_back(features_[f].bins);
    shares.push_back(features_[f].shares);
  });
  saved.set("bins", std::move(bins)).set("shares", std::move(shares));
  return saved;
}

}  // namespace pgc
