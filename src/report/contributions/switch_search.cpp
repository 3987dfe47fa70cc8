#include "report/contributions/switch_search.h"

#include <cmath>
#include <numeric>

#include "preprocessing/angles.h"
#include "report/formatting.h"

namespace pgc::report {
namespace {

bool is_switch(const SwitchContext& context, int32_t cluster) {
  return cluster != kSkippedRow &&
         cluster != context.variants.get_model().get_cluster_number(context.component);
}

std::optional<ClusterSwitch> find_category_switch(const SwitchContext& context, size_t feature_index,
                                                  const CategoryLevels& levels) {
  const auto try_level = [&](size_t level) -> std::optional<ClusterSwitch> {
    if (levels.get_code(level) == kMissingCode) return std::nullopt;
    const int32_t cluster = context.variants.predict_variant(feature_index, levels.get_code(level));
    return is_switch(context, cluster) ? std::optional<ClusterSwitch>({static_cast<double>(level), cluster})
                                       : std::nullopt;
  };
  for (const Cluster* rival : context.rivals) {
    const double mode = rival->mode_levels[feature_index];
    if (!(mode >= 0 && mode < static_cast<double>(levels.size()))) continue;
    if (const auto result = try_level(static_cast<size_t>(mode))) return result;
  }
  for (size_t level = 0; level < levels.size(); ++level) {
    if (const auto result = try_level(level)) return result;
  }
  return std::nullopt;
}

std::optional<ClusterSwitch> find_ordinal_switch(const SwitchContext& context, size_t feature_index,
                                                 double origin, size_t level_count) {
  const auto first_rank = std::llround(std::clamp(origin, 1.0, static_cast<double>(level_count)));
  for (int64_t step = 0; std::cmp_less(step, 2 * level_count); ++step) {
    const int64_t rank = first_rank + (step % 2 == 0 ? -step / 2 : step / 2 + 1);
    if (rank < 1 || std::cmp_greater(rank, level_count)) continue;
    const int32_t cluster = context.variants.predict_variant(feature_index, static_cast<double>(rank));
    if (is_switch(context, cluster)) return ClusterSwitch{static_cast<double>(rank - 1), cluster};
  }
  return std::nullopt;
}

// Steps outward in both directions, and bisects the first step that changes the cluster. A position is a
// value after the feature's transform.
class NumericSearch {
 public:
  NumericSearch(const SwitchContext& context, size_t feature_index, double origin_value,
                const ValueGrid& grid)
      : context_(context),
        model_(context.variants.get_model()),
        feature_index_(feature_index),
        feature_(model_.get_encoding().get_features()[feature_index]),
        grid_(grid),
        origin_value_(origin_value),
        origin_(feature_.transform.apply(origin_value)) {
    if (!feature_.is_cyclic()) return;
    const double start = feature_.cycle_start;
    cycle_start_ = start + feature_.period * std::floor((origin_value - start) / feature_.period);
  }

  std::optional<ClusterSwitch> find_switch() {
    if (!std::isfinite(origin_)) return std::nullopt;
    const Buffer<double> offsets = list_offsets();
    std::array<double, 2> unchanged_offsets{0, 0};
    std::array<bool, 2> is_finished{false, false};
    std::optional<double> best_offset;
    for (const double offset : offsets) {
      const size_t side = offset > 0 ? 1 : 0;
      is_finished[side] |= best_offset && std::abs(unchanged_offsets[side]) >= std::abs(*best_offset);
      if (is_finished[side]) continue;
      if (!is_switch(context_, predict_value(get_value(offset)))) {
        unchanged_offsets[side] = offset;
        continue;
      }
      const double boundary = bisect_offsets(unchanged_offsets[side], offset);
      if (!best_offset || std::abs(boundary) < std::abs(*best_offset)) best_offset = boundary;
      is_finished[side] = true;
    }
    if (!best_offset) return std::nullopt;
    const double value = shorten_value(*best_offset);
    return ClusterSwitch{value, predict_value(value)};
  }

 private:
  double get_value(double offset) const {
    const double value = feature_.is_cyclic()
                             ? wrap_to_period(origin_ + offset, cycle_start_, feature_.period)
                             : feature_.transform.apply_inverse(origin_ + offset);
    const double rounded = grid_.round_value(std::isnan(value) ? origin_value_ : value);
    // Hour 23.7 is hour 0.
    return feature_.is_cyclic() && rounded == cycle_start_ + feature_.period ? grid_.round_value(cycle_start_)
                                                                             : rounded;
  }

  // Many offsets round to the same value.
  int32_t predict_value(double value) {
    for (const ClusterSwitch& entry : recent_predictions_) {
      if (entry.value == value) return entry.cluster;
    }
    ClusterSwitch& entry = recent_predictions_[prediction_count_++ % recent_predictions_.size()];
    entry = {value, context_.variants.predict_variant(feature_index_, value)};
    return entry.cluster;
  }

  double bisect_offsets(double unchanged_offset, double changed_offset) {
    for (int i = 0; i < 100 && std::abs(changed_offset - unchanged_offset) > 1e-10 * std::abs(changed_offset);
         ++i) {
      const double middle = std::midpoint(unchanged_offset, changed_offset);
      (is_switch(context_, predict_value(get_value(middle))) ? changed_offset : unchanged_offset) = middle;
    }
    return changed_offset;
  }

  // Exceeds the boundary by up to 0.1% of the change, for a value with few digits.
  double shorten_value(double offset) {
    const double value = get_value(offset);
    const bool is_seconds = feature_.unit != Unit::number && feature_.unit != Unit::date;
    if (grid_.decimal_count && !is_seconds) return value;
    const double limit = get_value(offset * 1.001);
    const bool is_wrapped = (limit > value) != (offset > 0);
    if (limit == value || is_wrapped) return value;
    const auto [min, max] = std::minmax(value, limit);
    double shortened = find_shortest_decimal(min, max);
    for (const double unit : {1.0, 60.0, 3600.0, kSecondsPerDay}) {
      const double multiple = std::ceil(min / unit) * unit;
      if (is_seconds && multiple <= max) shortened = multiple;
    }
    shortened = grid_.round_value(shortened);
    return is_switch(context_, predict_value(shortened)) ? shortened : value;
  }

  // The positions that the clusters cover.
  ValueRange compute_cluster_range() const {
    ValueRange range{INFINITY, -INFINITY};
    const auto add_value = [&](double value) {
      const double position = feature_.transform.apply(value);
      if (std::isfinite(position)) range = {std::min(range.min, position), std::max(range.max, position)};
    };
    if (const Metric metric = model_.get_encoding().get_space().metric;
        metric == Metric::cosine || metric == Metric::correlation) {
      // The centers are only directions.
      std::ranges::for_each(context_.variants.get_row(), add_value);
      add_value(0);
    } else {
      for (const Cluster& cluster : model_.get_clusters()) {
        for (const double sign : {-1, 0, 1})
          add_value(cluster.center[feature_index_] + (sign != 0 ? sign * cluster.stddev[feature_index_] : 0));
      }
    }
    if (range.min < range.max) return range;
    const double center = range.min == range.max ? range.min : origin_;
    return {center - 1 / feature_.factor, center + 1 / feature_.factor};
  }

  // A rival can win in an interval that is narrower than a step. That interval contains the vertex of the
  // parabola through three differences of costs.
  void add_vertex_offsets(ValueRange range, Buffer<double>& offsets) {
    const std::array positions{range.min, std::midpoint(range.min, range.max), range.max};
    std::array<Buffer<double>, 3> costs;
    for (size_t i = 0; i < costs.size(); ++i) {
      const double* point =
          context_.variants.encode_variant(feature_index_, feature_.transform.apply_inverse(positions[i]));
      if (point == nullptr) return;
      costs[i] = context_.costs.compute_costs(point);
    }
    for (const Cluster* rival : context_.rivals) {
      const auto get_margin = [&](size_t i) {
        return costs[i][rival->component] - costs[i][context_.component];
      };
      const double slope = (get_margin(2) - get_margin(0)) / 2;
      const double curvature = get_margin(0) - 2 * get_margin(1) + get_margin(2);
      if (curvature > 0 && get_margin(1) <= slope * slope / (2 * curvature))
        offsets.push_back(positions[1] - slope / curvature * range.get_length() / 2 - origin_);
    }
  }

  // In ascending order of magnitude.
  Buffer<double> list_offsets() {
    constexpr double kMaxRelativeOffset = 0x1p20;
    Buffer<double> offsets(1, 0.0);
    const auto add_both_signs = [&](double offset) { offsets.append(std::array{offset, -offset}); };
    if (feature_.is_cyclic()) {
      constexpr int kStepCount = 96;
      for (int i = 1; i <= kStepCount / 2; ++i) add_both_signs(feature_.period * i / kStepCount);
      return offsets;
    }
    const ValueRange range = compute_cluster_range();
    const double length = range.get_length();
    const double reach = std::max({length, range.max - origin_, origin_ - range.min});
    if (context_.shape == RegionShape::arbitrary) {
      for (int i = -28; i < 0; ++i) add_both_signs(length * std::exp2(i / 4.0));
    }
    for (int i = 0; std::ldexp(1, i) <= kMaxRelativeOffset; i += i < 4 ? 1 : 4)
      add_both_signs(std::ldexp(reach, i));
    if (context_.shape == RegionShape::quadratic) add_vertex_offsets(range, offsets);
    for (const Cluster* rival :
         context_.shape == RegionShape::arbitrary ? context_.rivals : context_.rivals.first(0))
      offsets.push_back(feature_.transform.apply(rival->center[feature_index_]) - origin_);
    offsets.resize(
        std::ranges::remove_if(offsets, [](double offset) { return !std::isfinite(offset); }).begin() -
        offsets.begin());
    std::ranges::sort(offsets, {}, [](double offset) { return std::pair(std::abs(offset), offset); });
    return offsets;
  }

  const SwitchContext& context_;
  const Model& model_;
  size_t feature_index_;
  const Feature& feature_;
  const ValueGrid& grid_;
  double origin_value_;
  double origin_;
  // The results for a cyclic feature are in the cycle that contains `origin_value_`.
  double cycle_start_ = 0;
  std::array<ClusterSwitch, 3> recent_predictions_{{{NAN, 0}, {NAN, 0}, {NAN, 0}}};
  size_t prediction_count_ = 0;
};

// Excludes the values that the model rejects, which would hide a switch at the end of the domain.
void restrict_grid(const Encoding& encoding, size_t feature_index, ValueGrid& grid) {
  const auto restrict_range = [&](double min, double max) {
    const double restricted_min = grid.round_value(min);
    grid.max = grid.round_value(max);
    grid.min = restricted_min;
  };
  const Transform::Kind kind = encoding.get_features()[feature_index].transform.get_kind();
  if (kind == Transform::Kind::poisson || encoding.get_space().metric == Metric::jaccard) {
    grid.decimal_count = std::min(0, grid.decimal_count.value_or(0));
    restrict_range(0, kind == Transform::Kind::poisson ? 0x1p52 : 1);
  }
  if (const auto position = encoding.get_metric_transform().get_position_dims()) {
    if (encoding.get_active_features()[position->latitude] == feature_index) restrict_range(-90, 90);
    if (encoding.get_active_features()[position->longitude] == feature_index) restrict_range(-180, 180);
  }
}

}  // namespace

std::optional<ClusterSwitch> find_switch(const SwitchContext& context, size_t feature_index, ValueGrid grid) {
  const Encoding& encoding = context.variants.get_model().get_encoding();
  const Feature& feature = encoding.get_features()[feature_index];
  if (feature.factor == 0) return std::nullopt;
  if (feature.is_categorical()) return find_category_switch(context, feature_index, *feature.levels);
  const double value = context.variants.get_row()[feature_index];
  const double origin = std::isfinite(value) ? value : feature.mean;
  if (!std::isfinite(origin)) return std::nullopt;
  if (feature.is_ordinal())
    return find_ordinal_switch(context, feature_index, origin, feature.ordinal_levels->size());
  restrict_grid(encoding, feature_index, grid);
  return NumericSearch(context, feature_index, origin, grid).find_switch();
}

}  // namespace pgc::report
