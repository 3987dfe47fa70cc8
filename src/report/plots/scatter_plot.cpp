#include "report/plots/scatter_plot.h"

#include <cmath>
#include <numbers>

#include "preprocessing/quartiles.h"
#include "report/formatting.h"
#include "report/plots/axes.h"
#include "runtime/parallel.h"
#include "runtime/percent.h"
#include "runtime/random.h"

namespace pgc::report {
namespace {

constexpr double kScatterPlotWidth = 900;
constexpr double kMinLegendWidth = 210;
constexpr double kMaxLegendWidth = 290;
// The marker, the percentage and the margins.
constexpr double kLegendPadding = 92;
constexpr double kLegendLineHeight = 18;
constexpr double kTargetPointCount = 3000;

// Samples each cluster in proportion to its weight, plus a constant so that small clusters are visible.
Buffer<ScatterPoint> sample_points(const ClusteredRows& clustered_rows) {
  const ClusterMembers& members = clustered_rows.get_members();
  Buffer<ScatterPoint> sample;
  double quota = 0;
  for (const uint32_t c : clustered_rows.get_nonempty_clusters()) {
    quota += kTargetPointCount * members.get_weight(c) / members.get_total_weight() +
             (c < Marker::kKindCount || c == clustered_rows.get_noise_index() ? 20 : 0);
    const size_t count = clustered_rows.get_rows().size() <= kTargetPointCount ? members.get_members(c).size()
                                                                               : static_cast<size_t>(quota);
    quota -= std::floor(quota);
    for (const uint32_t row : members.get_members(c).first(std::min(count, members.get_members(c).size())))
      sample.push_back({row, c});
  }
  return sample;
}

void draw_points(Svg& svg, const ClusteredRows& clustered_rows, const Buffer<ScatterPoint>& sample) {
  // Draw noise first and small clusters, which have the highest numbers, last.
  std::string noise_path;
  std::array<std::string, Marker::kKindCount + 1> paths;
  for (const ScatterPoint& point : sample) {
    std::string& path_data = point.cluster_index == clustered_rows.get_noise_index()
                                 ? noise_path
                                 : paths[std::min<size_t>(point.cluster_index, Marker::kKindCount)];
    path_data += get_marker(clustered_rows, point.cluster_index).format_path(point.position);
  }
  Marker::make_noise().draw_paths(svg, noise_path, 0.6);
  Marker::make_overflow().draw_paths(svg, paths.back(), 0.4);
  for (size_t kind = 0; kind < Marker::kKindCount; ++kind) Marker(kind).draw_paths(svg, paths[kind], 0.7);
}

Position compute_median_position(const Buffer<ScatterPoint>& sample, size_t cluster_index) {
  Buffer<double> xs;
  Buffer<double> ys;
  for (const ScatterPoint& point : sample) {
    if (point.cluster_index != cluster_index) continue;
    xs.push_back(point.position.x);
    ys.push_back(point.position.y);
  }
  if (xs.empty()) return {kNaN, kNaN};
  const Buffer<double> weights(xs.size(), 1);
  return {compute_quartiles(xs, weights)[1], compute_quartiles(ys, weights)[1]};
}

// Draws each cluster number at its median or the nearest free position, so that clusters are identifiable
// without color.
void draw_cluster_labels(Svg& svg, const ClusteredRows& clustered_rows, const Buffer<ScatterPoint>& sample,
                         const Box& inner) {
  struct ClusterLabel {
    size_t cluster_index;
    Position position;
    double radius;
  };
  std::vector<ClusterLabel> labels;
  for (size_t c = 0; c < std::min(Marker::kKindCount, clustered_rows.get_noise_index()); ++c) {
    const Position median = compute_median_position(sample, c);
    if (std::isnan(median.x)) continue;
    const double radius =
        std::max(10.0, estimate_text_width(concat(clustered_rows.get_cluster_number(c)), 11) / 2 + 4);
    // Search outward along a Fermat spiral. The attempt limit prevents the labels from covering the plot.
    for (double attempt = 0; attempt < 60; ++attempt) {
      const double angle = attempt * 2 * std::numbers::pi / std::numbers::phi;
      const Position position{median.x + 6 * std::sqrt(attempt) * std::cos(angle),
                              median.y + 6 * std::sqrt(attempt) * std::sin(angle)};
      const auto overlaps_label = [&](const ClusterLabel& other) {
        return std::hypot(position.x - other.position.x, position.y - other.position.y) <
               radius + other.radius + 2;
      };
      if (position.x < inner.left + radius || position.x > inner.right - radius ||
          position.y < inner.top + radius || position.y > inner.bottom - radius ||
          std::ranges::any_of(labels, overlaps_label)) {
        continue;
      }
      if (attempt > 0) svg.draw_line(median, position, kMutedColor);
      labels.push_back({c, position, radius});
      break;
    }
  }
  for (const ClusterLabel& label : labels) {
    svg.draw_circle(label.position, label.radius, "#fff",
                    get_marker(clustered_rows, label.cluster_index).get_color());
    svg.draw_text(label.position, concat(clustered_rows.get_cluster_number(label.cluster_index)),
                  {.anchor = TextAnchor::middle, .font_size = 11});
  }
}

struct LegendEntry {
  Marker marker;
  std::string title;
  double weight;
};

std::vector<LegendEntry> build_legend(const ClusteredRows& clustered_rows) {
  std::vector<LegendEntry> entries;
  size_t other_count = 0;
  for (const uint32_t c : clustered_rows.get_nonempty_clusters()) {
    const bool is_other = c >= Marker::kKindCount && c != clustered_rows.get_noise_index();
    if (!is_other || other_count++ == 0)
      entries.push_back({get_marker(clustered_rows, c), clustered_rows.format_title(c), 0});
    if (is_other) entries.back().title = format_count(other_count, "other");
    entries.back().weight += clustered_rows.get_members().get_weight(c);
  }
  return entries;
}

std::string render_scatter_plot(const ClusteredRows& clustered_rows,
                                const Buffer<ScatterPoint>& positioned_points, Axis x, Axis y,
                                std::string_view title, OverlapGroups* groups, bool is_strip_plot = false) {
  Buffer<ScatterPoint> sample;
  for (const ScatterPoint& point : positioned_points) {
    if (!std::isfinite(point.position.x) || !std::isfinite(point.position.y)) continue;
    sample.push_back(point);
    x.extend_range(point.position.x);
    y.extend_range(point.position.y);
  }
  x.pad_range();
  y.pad_range();
  const std::vector<LegendEntry> legend = build_legend(clustered_rows);
  double legend_width = kMinLegendWidth;
  for (const LegendEntry& entry : legend)
    legend_width = std::clamp(std::ceil(estimate_text_width(entry.title, kFontSize)) + kLegendPadding,
                              legend_width, kMaxLegendWidth);
  const size_t max_line_count = legend.size() <= 10 ? 3 : legend.size() <= 20 ? 2 : 1;
  Svg svg(kScatterPlotWidth, title);
  const auto wrap_title = [&](const LegendEntry& entry) {
    return wrap_to_width(entry.title, kFontSize, legend_width - kLegendPadding, max_line_count);
  };
  double height = Svg::kTitleHeight + 4 * kLegendLineHeight;
  for (const LegendEntry& entry : legend)
    height += kLegendLineHeight + kWrappedLineHeight * static_cast<double>(wrap_title(entry).size() - 1);
  height = std::max(560.0, height);
  const PlotArea plot_area(svg, {12, Svg::kTitleHeight, kScatterPlotWidth - legend_width - 16, height - 12},
                           x, y);
  for (ScatterPoint& point : sample) point.position = plot_area.to_pixels(point.position.x, point.position.y);
  draw_points(svg, clustered_rows, sample);
  draw_cluster_labels(svg, clustered_rows, sample, plot_area.get_inner_box());

  Position position{kScatterPlotWidth - legend_width + 10, plot_area.get_inner_box().top + 6};
  for (const LegendEntry& entry : legend) {
    entry.marker.draw_paths(svg, entry.marker.format_path(position, true));
    svg.draw_text({kScatterPlotWidth - 12, position.y},
                  format_percent(entry.weight / clustered_rows.get_members().get_total_weight()),
                  {.anchor = TextAnchor::end, .color = kMutedColor});
    for (const std::string_view line : wrap_title(entry)) {
      svg.draw_text({position.x + 12, position.y}, line, {.max_width = legend_width - kLegendPadding});
      position.y += kWrappedLineHeight;
    }
    position.y += kLegendLineHeight - kWrappedLineHeight;
  }
  if (positioned_points.size() < clustered_rows.get_rows().size()) {
    svg.draw_text({position.x - 6, position.y + kLegendLineHeight / 2},
                  concat("A sample of ", format_count(sample.size(), "row")), {.color = kMutedColor});
  }
  if (groups != nullptr) {
    // The y axis of a strip plot is the cluster number, which separates any clusters.
    for (ScatterPoint& point : sample) point.position.y = is_strip_plot ? 0 : point.position.y;
    *groups = find_overlap_groups(sample, clustered_rows.get_noise_index());
  }
  return svg.serialize_document(height);
}

// Sets `coordinate` of each point in `sample` from feature `f`. Adds jitter if the feature has few distinct
// values, to reduce overplotting.
Axis build_feature_axis(const ClusteredRows& clustered_rows, size_t f, Buffer<ScatterPoint>& sample,
                        double Position::* coordinate) {
  constexpr size_t kMaxLevelTicks = 30;
  constexpr double kMaxJitterRange = 60;
  const Feature& feature = clustered_rows.get_features()[f];
  Axis axis{.title = feature.name, .unit = feature.unit, .transform = &feature.transform, .is_integer = true};
  Axis values;
  const auto get_value = [&](const ScatterPoint& point) {
    const double value = clustered_rows.get_rows()[point.row][f];
    return feature.is_categorical() && !std::isnan(value) ? feature.levels->find_level(value) : value;
  };
  for (const ScatterPoint& point : sample) {
    values.extend_range(get_value(point));
    axis.is_integer = axis.is_integer && !(get_value(point) > std::floor(get_value(point)));
  }
  const bool uses_jitter = sample.size() > 200 && axis.is_integer &&
                           (feature.is_categorical() || values.range.get_length() <= kMaxJitterRange);
  SplitMix64 random(coordinate == &Position::x ? 1 : 2);
  for (ScatterPoint& point : sample) {
    const double value = get_value(point) + (uses_jitter ? 0.6 * (random.next_uniform() - 0.5) : 0);
    point.position.*coordinate = std::isnan(value) ? value : feature.transform.apply(value);
  }
  const size_t level_count = feature.is_categorical() ? feature.levels->size() : 0;
  for (size_t level = 0; level < level_count; level += 1 + level_count / kMaxLevelTicks)
    axis.fixed_ticks.push_back({static_cast<double>(level), feature.levels->format_label(level)});
  const size_t rank_count = feature.is_ordinal() ? feature.ordinal_levels->size() : 0;
  for (size_t level = 0; level < rank_count; level += 1 + rank_count / kMaxLevelTicks)
    axis.fixed_ticks.push_back({feature.transform.apply(static_cast<double>(level + 1)),
                                feature.ordinal_levels->format_label(level)});
  for (const Tick& tick : axis.fixed_ticks) axis.extend_range(tick.position);

  std::vector<std::string> annotations;
  if (const std::string_view function_name = feature.transform.get_function_name(); !function_name.empty())
    annotations.push_back(concat(function_name, " scale"));
  if (feature.unit == Unit::timestamptz) annotations.emplace_back("UTC");
  if (uses_jitter) annotations.emplace_back("equal values spread apart");
  for (const std::string& annotation : annotations) append_list_item(axis.subtitle, annotation);
  return axis;
}

}  // namespace

Marker get_marker(const ClusteredRows& clustered_rows, size_t cluster_index) {
  return cluster_index == clustered_rows.get_noise_index() ? Marker::make_noise()
         : cluster_index < Marker::kKindCount              ? Marker(cluster_index)
                                                           : Marker::make_overflow();
}

std::string plot_features(const ClusteredRows& clustered_rows, size_t x, size_t y, OverlapGroups* groups) {
  if (clustered_rows.get_rows().size() == 0) return render_empty_plot();
  Buffer<ScatterPoint> sample = sample_points(clustered_rows);
  const Axis x_axis = build_feature_axis(clustered_rows, x, sample, &Position::x);
  if (x != y) {
    const Axis y_axis = build_feature_axis(clustered_rows, y, sample, &Position::y);
    return render_scatter_plot(clustered_rows, sample, x_axis, y_axis, "Rows by two features", groups);
  }
  // With one feature, draw a strip plot.
  SplitMix64 random(2);
  for (ScatterPoint& point : sample)
    point.position.y =
        clustered_rows.get_cluster_number(point.cluster_index) + 0.6 * (random.next_uniform() - 0.5);
  return render_scatter_plot(clustered_rows, sample, x_axis, {.title = "cluster", .is_integer = true},
                             "Rows by one feature", groups, true);
}

std::string plot_projection(const ClusteredRows& clustered_rows, const Points& points,
                            ProjectionMethod method, OverlapGroups* groups) {
  const Encoding& encoding = clustered_rows.get_encoding();
  const std::span<const uint32_t> active = encoding.get_active_features();
  if (points.size() == 0 || active.empty()) return plot_features(clustered_rows, 0, 0, groups);
  // A cyclic feature is listed twice.
  const auto is_first_or_last = [&](uint32_t f) { return f == active.front() || f == active.back(); };
  if (method == ProjectionMethod::automatic && std::ranges::all_of(active, is_first_or_last)) {
    // Longitude is on the x axis.
    const bool swaps_axes = encoding.get_metric_transform().get_longitude_index() == 1;
    return plot_features(clustered_rows, swaps_axes ? active.back() : active.front(),
                         swaps_axes ? active.front() : active.back(), groups);
  }
  // Further rows would take time, and would hardly change the map.
  constexpr size_t kMaxUmapPointCount = 20'000;
  const Projection2d projection =
      method == ProjectionMethod::umap && points.size() > kMaxUmapPointCount
          ? Projection2d(points.select_subset(make_index_range(kMaxUmapPointCount)), {}, encoding, method)
          : Projection2d(points, clustered_rows.make_cluster_labels(), encoding, method);
  Buffer<ScatterPoint> sample = sample_points(clustered_rows);
  parallel_for_blocks(sample.size(), projection.estimate_point_cost(), [&](IndexRange block) {
    OneHotEncoder encoder(points.space);
    Buffer<double> scratch;
    for (size_t i = block.begin; i < block.end; ++i) {
      const auto [x, y] = projection.project_point(points[sample[i].row], encoder, scratch);
      sample[i].position = {x, y};
    }
  });
  return render_scatter_plot(clustered_rows, sample,
                             {projection.get_title(0), projection.get_top_loadings(0)},
                             {projection.get_title(1), projection.get_top_loadings(1)},
                             "Rows in a projection of all features", groups);
}

}  // namespace pgc::report
