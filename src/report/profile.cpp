#include "report/profile.h"

#include <cmath>
#include <numeric>

#include "preprocessing/angles.h"
#include "quality/labeled_dataset.h"
#include "quality/one_hot_terms.h"
#include "report/formatting.h"
#include "runtime/parallel.h"
#include "runtime/percent.h"
#include "runtime/sort.h"

namespace pgc::report {
namespace {

// The non-missing values of one feature, grouped by cluster.
struct GroupedValues {
  // `rows` are those of `clustered_rows`, or their encoded points.
  GroupedValues(const ClusteredRows& clustered_rows, const Points& rows, size_t feature)
      : values(rows.size()), weights(values.size()), missing_weights(clustered_rows.get_label_count(), 0.0) {
    for (size_t c = 0; c < clustered_rows.get_label_count(); ++c) {
      const size_t first = clustered_rows.get_members().get_range(c).begin;
      ranges.push_back({first, first});
    }
    bool has_missing = false;
    for_each_index({0, rows.size()}, 16, [&](size_t i) {
      const double value = rows[i][feature];
      if (std::isnan(value)) {
        has_missing = true;
        missing_weights[clustered_rows.get_labels()[i]] += rows.weights[i];
        return;
      }
      const size_t index = ranges[clustered_rows.get_labels()[i]].end++;
      values[index] = value;
      weights[index] = rows.weights[i];
    });
    if (has_missing) compact_ranges();
  }

  void compact_ranges() {
    size_t end = 0;
    for (IndexRange& range : ranges) {
      const size_t begin = end;
      for_each_index(range, 2, [&](size_t i) {
        values[end] = values[i];
        weights[end++] = weights[i];
      });
      range = {begin, end};
    }
    values.resize(end);
    weights.resize(end);
  }

  IndexRange get_full_range() const { return {0, values.size()}; }

  Buffer<double> values;
  Buffer<double> weights;
  Buffer<IndexRange> ranges;
  // Indexed by cluster.
  Buffer<double> missing_weights;
};

// Sums get_term(i) over `range` with four independent accumulators, for instruction-level parallelism.
template <class GetTerm>
double sum_terms(IndexRange range, const GetTerm& get_term) {
  std::array<double, 4> sums{};
  for_each_block(range, 2, [&](IndexRange block) {
    size_t i = block.begin;
    for (; i + 4 <= block.end; i += 4) {
      for (size_t lane = 0; lane < 4; ++lane) sums[lane] += get_term(i + lane);
    }
    for (; i < block.end; ++i) sums[0] += get_term(i);
  });
  return sums[0] + sums[1] + sums[2] + sums[3];
}

DescriptiveStatistics compute_range_moments(const GroupedValues& column, IndexRange range) {
  if (range.size() == 0) return {};
  const double* values = column.values.data();
  const double* weights = column.weights.data();
  const double total = sum_terms(range, [&](size_t i) { return weights[i]; });
  // Center on one of the values and scale by the mean absolute deviation, to avoid cancellation and overflow.
  const double origin = values[range.begin];
  const double inverse_total = 1 / total;
  const double mean =
      origin + sum_terms(range, [&](size_t i) { return weights[i] * inverse_total * (values[i] - origin); });
  const double mean_deviation =
      sum_terms(range, [&](size_t i) { return weights[i] * inverse_total * std::abs(values[i] - mean); });
  const double scale_factor = mean_deviation > 1e-300 ? 1 / mean_deviation : 1;
  const double squares = sum_terms(range, [&](size_t i) {
    const double difference = (values[i] - mean) * scale_factor;
    return weights[i] * difference * difference;
  });
  return {total, mean, mean, std::sqrt(squares / total) / scale_factor};
}

DescriptiveStatistics compute_range_statistics(const GroupedValues& column, IndexRange range) {
  DescriptiveStatistics statistics = compute_range_moments(column, range);
  if (range.size() > 0)
    statistics.quartiles = compute_quartiles({&column.values[range.begin], range.size()},
                                             {&column.weights[range.begin], range.size()});
  return statistics;
}

double standardize_mean(double mean, const DescriptiveStatistics& overall) {
  return mean == overall.mean ? 0 : (mean - overall.mean) / overall.stddev;
}

void profile_numeric_feature(const Feature& feature, GroupedValues& column, FeatureProfile& profile) {
  profile.overall = compute_range_statistics(column, column.get_full_range());
  profile.is_binary = feature.unit == Unit::number && !feature.is_ordinal();
  for_each_block(column.get_full_range(), 2, [&](IndexRange block) {
    profile.is_binary =
        profile.is_binary && std::ranges::all_of(std::span(&column.values[block.begin], block.size()),
                                                 [](double value) { return value == 0 || value == 1; });
  });
  for_each_index({0, column.ranges.size()}, 1024 + 32 * column.values.size() / column.ranges.size(),
                 [&](size_t c) {
                   profile.clusters[c].statistics = compute_range_statistics(column, column.ranges[c]);
                   profile.clusters[c].difference =
                       standardize_mean(profile.clusters[c].statistics.mean, profile.overall);
                 });
}

struct CircularStatistics {
  DescriptiveStatistics statistics;
  // The mean of the values' points on the unit circle: cosine, then sine.
  std::array<double, 2> mean_point{kNaN, kNaN};
};

// Shifts each value by a multiple of the period, to within half a period of the circular mean.
CircularStatistics compute_circular_statistics(const Feature& feature, GroupedValues& column,
                                               IndexRange range) {
  if (range.size() == 0) return {};
  std::array<double, 2> sums{};
  for_each_index(range, 128, [&](size_t i) {
    const auto [sine, cosine] = compute_sin_cos(column.values[i], feature.period);
    sums = {sums[0] + column.weights[i] * cosine, sums[1] + column.weights[i] * sine};
  });
  const double mean = feature.decode_cyclic(sums.data());
  for_each_index(range, 16, [&](size_t i) {
    column.values[i] = wrap_to_period(column.values[i], mean - feature.period / 2, feature.period);
  });
  DescriptiveStatistics statistics = compute_range_statistics(column, range);
  statistics.mean = statistics.center = mean;
  for (double& quartile : statistics.quartiles)
    quartile = wrap_to_period(quartile, feature.cycle_start, feature.period);
  return {statistics, {sums[0] / statistics.weight, sums[1] / statistics.weight}};
}

// `difference` compares mean points, since the circular mean of evenly spread values is arbitrary.
void profile_cyclic_feature(const Feature& feature, GroupedValues& column, FeatureProfile& profile) {
  const auto [overall, overall_point] = compute_circular_statistics(feature, column, column.get_full_range());
  profile.overall = overall;
  profile.center_kind = CenterKind::circular_mean;
  const double variance = 1 - overall_point[0] * overall_point[0] - overall_point[1] * overall_point[1];
  const double stddev =
      variance > 1e-9 ? std::sqrt(variance) : overall.stddev / compute_radius(feature.period);
  for_each_index({0, column.ranges.size()}, 1024, [&](size_t c) {
    const auto [statistics, point] = compute_circular_statistics(feature, column, column.ranges[c]);
    const double distance = std::hypot(point[0] - overall_point[0], point[1] - overall_point[1]);
    profile.clusters[c].statistics = statistics;
    profile.clusters[c].difference =
        distance < 1e-12 ? 0
                         : std::copysign(distance / stddev,
                                         std::remainder(statistics.mean - overall.mean, feature.period));
  });
}

// The arithmetic mean longitude of a cluster that spans the antimeridian is on the opposite side of the
// globe.
void profile_wrapping_longitude(Feature longitude, GroupedValues& column, FeatureProfile& profile) {
  longitude.period = 360;
  longitude.cycle_start = 0;
  bool is_wrapping = false;
  for_each_index({0, column.ranges.size()}, 16 + 4 * column.values.size() / column.ranges.size(),
                 [&](size_t c) {
                   ValueRange range{360, -360};
                   for_each_index(column.ranges[c], 4, [&](size_t i) {
                     range = {std::min(range.min, column.values[i]), std::max(range.max, column.values[i])};
                   });
                   is_wrapping |= range.get_length() > 180;
                   if (range.min < 0) longitude.cycle_start = -180;
                 });
  if (is_wrapping) profile_cyclic_feature(longitude, column, profile);
}

// Sets each `difference` from `column`, which holds the values as the metric compares them.
void compute_differences(const GroupedValues& column, FeatureProfile& profile) {
  const DescriptiveStatistics overall = compute_range_moments(column, column.get_full_range());
  // Rows of one shape differ after normalization by rounding error.
  const bool is_constant = profile.is_normalized() && overall.stddev < 1e-12;
  if (profile.is_normalized()) profile.overall.center = overall.mean;
  for_each_index({0, column.ranges.size()}, 64 + 8 * column.values.size() / column.ranges.size(),
                 [&](size_t c) {
                   const double mean = compute_range_moments(column, column.ranges[c]).mean;
                   if (std::isnan(mean)) return;
                   profile.clusters[c].difference = is_constant ? 0 : standardize_mean(mean, overall);
                   if (profile.is_normalized()) profile.clusters[c].statistics.center = mean;
                 });
}

// Medians of a feature with many ties can be equal although the clusters differ. The means then remain.
void use_medians_if_informative(FeatureProfile& profile) {
  const double overall_median = profile.overall.quartiles[1];
  const auto contradicts_difference = [&](const ClusterFeatureProfile& cluster) {
    return std::abs(cluster.difference) >= Profile::kSmallDifference &&
           (cluster.statistics.quartiles[1] - overall_median) * cluster.difference <= 0;
  };
  if (profile.is_binary || std::ranges::any_of(profile.clusters, contradicts_difference)) return;
  profile.center_kind = CenterKind::median;
  profile.overall.center = overall_median;
  for (ClusterFeatureProfile& cluster : profile.clusters)
    cluster.statistics.center = cluster.statistics.quartiles[1];
}

void profile_transformed_feature(const Feature& feature, GroupedValues& column, FeatureProfile& profile) {
  for_each_index(column.get_full_range(), 64,
                 [&](size_t i) { column.values[i] = feature.transform.apply(column.values[i]); });
  compute_differences(column, profile);
  if (!feature.transform.get_function_name().empty() && !feature.is_ordinal())
    use_medians_if_informative(profile);
}

// The cosine and correlation metrics compare the shapes of rows, whatever their size. `points` are the
// encoded rows, and `dim` is the coordinate of the feature.
void profile_normalized_feature(const ClusteredRows& clustered_rows, const Points& points, size_t dim,
                                FeatureProfile& profile) {
  GroupedValues column(clustered_rows, points, dim);
  const bool is_centered = points.space.metric == Metric::correlation;
  profile.center_kind = is_centered ? CenterKind::standardized_mean : CenterKind::unit_length_mean;
  // A centered vector of unit length has a standard deviation of 1 / sqrt(dims).
  const double factor = is_centered ? std::sqrt(static_cast<double>(points.dims())) : 1;
  for_each_index(column.get_full_range(), 2, [&](size_t i) { column.values[i] *= factor; });
  compute_differences(column, profile);
}

// Sums the weight of each level in a range, at a cost independent of the level count.
class LevelCounter {
 public:
  LevelCounter(GroupedValues& column, const CategoryLevels& levels)
      : column_(column), weights_(levels.size(), 0) {
    for_each_index(column.get_full_range(), 64,
                   [&](size_t i) { column.values[i] = levels.find_level(column.values[i]); });
  }

  // In descending order of frequency. Levels unseen during the fit contribute only to `statistics.weight`.
  // The fractions are of all rows, including `missing_weight`, or a rare category would appear to cover them
  // all.
  Buffer<CategoryFraction> compute_fractions(IndexRange range, double missing_weight,
                                             DescriptiveStatistics& statistics) {
    Buffer<CategoryFraction> fractions;
    for_each_index(range, 8, [&](size_t i) {
      statistics.weight += column_.weights[i];
      if (column_.values[i] == CategoryLevels::kUnseen) return;
      const auto level = static_cast<uint32_t>(column_.values[i]);
      if (weights_[level] == 0) fractions.push_back({level});
      weights_[level] += column_.weights[i];
    });
    for (CategoryFraction& entry : fractions)
      entry.fraction = std::exchange(weights_[entry.level], 0) / (statistics.weight + missing_weight);
    sort_by(fractions, 16, [](const CategoryFraction& a, const CategoryFraction& b) {
      return std::pair(b.fraction, a.level) < std::pair(a.fraction, b.level);
    });
    return fractions;
  }

 private:
  const GroupedValues& column_;
  Buffer<double> weights_;
};

// Of at most two levels that are not missing: the one that means true, or else the less frequent.
std::optional<uint32_t> find_event_level(const CategoryLevels& levels,
                                         std::span<const CategoryFraction> overall) {
  Buffer<uint32_t> candidates;
  for (const CategoryFraction& entry : overall) {
    if (levels.get_code(entry.level) != kMissingCode) candidates.push_back(entry.level);
    if (candidates.size() > 2) return std::nullopt;
  }
  if (candidates.empty()) return std::nullopt;
  const bool is_mode_event = parse_boolean_label(levels.format_label(candidates[0])) == true ||
                             parse_boolean_label(levels.format_label(candidates.back())) == false;
  return is_mode_event ? candidates[0] : candidates.back();
}

void profile_categorical_feature(const Feature& feature, Profile::ColumnRole role, GroupedValues& column,
                                 FeatureProfile& profile) {
  const double total_missing_weight =
      std::accumulate(column.missing_weights.begin(), column.missing_weights.end(), 0.0);
  const auto append_fractions = [&](std::span<const CategoryFraction> fractions) {
    const size_t begin = profile.fractions.size();
    profile.fractions.append(fractions.first(std::min(fractions.size(), Profile::kMaxLevelCount)));
    return IndexRange{begin, profile.fractions.size()};
  };
  LevelCounter counter(column, *feature.levels);
  const Buffer<CategoryFraction> overall =
      counter.compute_fractions(column.get_full_range(), total_missing_weight, profile.overall);
  profile.overall_fraction_range = append_fractions(overall);
  profile.overall_fractions.assign(feature.levels->size(), 0);
  for (const CategoryFraction& entry : overall) profile.overall_fractions[entry.level] = entry.fraction;
  if (role == Profile::ColumnRole::outcome) profile.event_level = find_event_level(*feature.levels, overall);

  for_each_index(
      {0, column.ranges.size()}, 256 + 32 * column.values.size() / column.ranges.size(), [&](size_t c) {
        ClusterFeatureProfile& cluster_profile = profile.clusters[c];
        Buffer<CategoryFraction> fractions = counter.compute_fractions(
            column.ranges[c], column.missing_weights[c], cluster_profile.statistics);
        cluster_profile.fraction_range = append_fractions(fractions);
        if (profile.event_level && !fractions.empty()) {
          const CategoryFraction* event =
              std::ranges::find(fractions, *profile.event_level, &CategoryFraction::level);
          fractions.assign(1, {*profile.event_level, event != fractions.end() ? event->fraction : 0});
        }
        for (const CategoryFraction& entry : fractions) {
          const double overall_fraction = profile.overall_fractions[entry.level];
          if (cluster_profile.top_lift_level &&
              entry.fraction - overall_fraction <=
                  cluster_profile.top_lift_level->fraction -
                      profile.overall_fractions[cluster_profile.top_lift_level->level])
            continue;
          cluster_profile.top_lift_level = entry;
          cluster_profile.difference = standardize_fraction(entry.fraction, overall_fraction);
        }
      });
}

template <class GetScore>
Buffer<uint32_t> rank_by_magnitude(std::span<const Feature> features, const GetScore& get_score) {
  Buffer<double> keys(features.size());
  for (size_t f = 0; f < keys.size(); ++f)
    keys[f] = features[f].is_latent ? 2 : std::isnan(get_score(f)) ? 1 : -std::abs(get_score(f));
  Buffer<uint32_t> order = argsort(keys.data(), keys.size());
  order.resize(std::ranges::count(features, false, &Feature::is_latent));
  return order;
}

}  // namespace

std::string FeatureProfile::format_center(const DescriptiveStatistics& statistics, Unit unit) const {
  if (is_normalized())
    return format_fixed(statistics.center, center_kind == CenterKind::standardized_mean ? 2 : 3);
  return is_binary ? format_percent(statistics.center) : format_value(statistics.center, unit);
}

Profile::Profile(const ClusteredRows& clustered_rows, ColumnRole role)
    : clustered_rows_(clustered_rows), features_(clustered_rows.get_features().size()) {
  ProgressPhase phase("profiling clusters");
  const Encoding& encoding = clustered_rows.get_encoding();
  const Metric metric = encoding.get_space().metric;
  const std::optional<size_t> longitude_dim = encoding.get_metric_transform().get_longitude_index();
  Points points;
  Buffer<int32_t> normalized_dims(features_.size(), -1);
  if (metric == Metric::cosine || metric == Metric::correlation) {
    points = encode_points(clustered_rows.get_rows(), encoding);
    for (size_t dim = 0; dim < encoding.active_numeric_count(); ++dim)
      normalized_dims[encoding.get_active_features()[dim]] = static_cast<int32_t>(dim);
  }
  std::atomic<size_t> completed_count{0};
  run_parallel_tasks(features_.size(), [&](size_t f) {
    const Feature& feature = clustered_rows.get_features()[f];
    FeatureProfile& profile = features_[f];
    profile.clusters.assign(clustered_rows.get_label_count(), {});
    GroupedValues column(clustered_rows, clustered_rows.get_rows(), f);
    feature.is_categorical() ? profile_categorical_feature(feature, role, column, profile)
    : feature.is_cyclic()    ? profile_cyclic_feature(feature, column, profile)
                             : profile_numeric_feature(feature, column, profile);
    if (longitude_dim && encoding.get_active_features()[*longitude_dim] == f) {
      profile_wrapping_longitude(feature, column, profile);
    } else if (normalized_dims[f] >= 0 && !feature.is_cyclic()) {
      profile_normalized_feature(clustered_rows, points, normalized_dims[f], profile);
    } else if (feature.transform.get_kind() != Transform::Kind::none) {
      profile_transformed_feature(feature, column, profile);
    }
    for (const ClusterFeatureProfile& cluster_profile : profile.clusters) {
      if (!std::isnan(cluster_profile.difference))
        profile.importance += cluster_profile.statistics.weight / profile.overall.weight *
                              cluster_profile.difference * cluster_profile.difference;
    }
    phase.set_progress(static_cast<double>(++completed_count) / static_cast<double>(features_.size()));
  });
}

Buffer<uint32_t> Profile::rank_cluster_features(size_t cluster_index) const {
  return rank_by_magnitude(clustered_rows_.get_features(),
                           [&](size_t f) { return features_[f].clusters[cluster_index].difference; });
}

Buffer<uint32_t> Profile::rank_features() const {
  return rank_by_magnitude(clustered_rows_.get_features(), [&](size_t f) { return features_[f].importance; });
}

std::string Profile::describe_feature(size_t cluster_index, size_t f) const {
  const Feature& feature = clustered_rows_.get_features()[f];
  const FeatureProfile& profile = features_[f];
  const ClusterFeatureProfile& cluster_profile = profile.clusters[cluster_index];
  if (std::isnan(cluster_profile.difference)) return "no values";
  const auto format_with_overall = [](const std::string& cluster_value, const std::string& overall_value) {
    return concat(cluster_value, " (all rows: ", overall_value, ")");
  };
  if (cluster_profile.top_lift_level) {
    return concat(feature.levels->format_label(cluster_profile.top_lift_level->level), ": ",
                  format_with_overall(
                      format_percent(cluster_profile.top_lift_level->fraction),
                      format_percent(profile.overall_fractions[cluster_profile.top_lift_level->level])));
  }
  const std::string_view effect_label = std::abs(cluster_profile.difference) < kSmallDifference ? "typical"
                                        : cluster_profile.difference > 0                        ? "high"
                                                                                                : "low";
  if (profile.center_kind == CenterKind::circular_mean) {
    return concat(effect_label == "typical" ? "typical: " : "", "circular mean ",
                  format_with_overall(format_value(cluster_profile.statistics.mean, feature.unit),
                                      format_value(profile.overall.mean, feature.unit)));
  }
  if (feature.is_ordinal() && !profile.is_normalized()) {
    return concat(effect_label, ": mean level ",
                  format_with_overall(feature.format_nearest_level(cluster_profile.statistics.mean),
                                      feature.format_nearest_level(profile.overall.mean)));
  }
  const bool is_proportion = profile.is_binary && !profile.is_normalized();
  const std::string_view statistic = is_proportion                               ? ""
                                     : profile.center_kind == CenterKind::median ? "median "
                                                                                 : "mean ";
  return concat(effect_label, ": ", statistic,
                format_with_overall(concat(profile.format_center(cluster_profile.statistics, feature.unit),
                                           describe_normalization(profile.center_kind)),
                                    profile.format_center(profile.overall, feature.unit)));
}

double standardize_fraction(double fraction, double overall_fraction) {
  return overall_fraction < 1
             ? (fraction - overall_fraction) / std::sqrt(overall_fraction * (1 - overall_fraction))
             : 0;
}

std::string_view describe_normalization(CenterKind kind) {
  return kind == CenterKind::unit_length_mean    ? " in rows of unit length"
         : kind == CenterKind::standardized_mean ? " in standardized rows"
                                                 : "";
}

}  // namespace pgc::report
