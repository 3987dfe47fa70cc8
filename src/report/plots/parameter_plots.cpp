#include "report/plots/parameter_plots.h"

#include <cmath>

#include "report/formatting.h"
#include "report/plots/axes.h"

namespace pgc::report {
namespace {

constexpr double kCurvePlotWidth = 900;
constexpr double kSubplotHeight = 270;

std::string format_curve_stroke(std::string_view color) {
  return concat(R"( fill="none" stroke-width="2" stroke=")", color, "\"");
}

struct Subplot {
  const char* title;
  double KCandidate::* metric;
};

void draw_subplot(Svg& svg, const Box& box, const KSelection& selection, const Subplot& subplot) {
  Axis x{.title = "k, the number of clusters", .is_integer = true};
  Axis y{.title = subplot.title};
  for (const KCandidate& candidate : selection.scores.candidates) {
    x.extend_range(static_cast<double>(candidate.k));
    y.extend_range(candidate.*subplot.metric);
  }
  x.pad_range();
  y.pad_range(0.06);
  const PlotArea plot_area(svg, box, x, y);
  const auto get_position = [&](const KCandidate& candidate) {
    return plot_area.to_pixels(static_cast<double>(candidate.k), candidate.*subplot.metric);
  };
  std::string path_data;
  for (const KCandidate& candidate : selection.scores.candidates) {
    const double line_x = plot_area.to_pixels(static_cast<double>(candidate.k), y.range.min).x;
    if (candidate.k == selection.choice.k)
      svg.draw_line({line_x, plot_area.get_inner_box().top}, {line_x, plot_area.get_inner_box().bottom},
                    Marker(5).get_color(), true);
    if (std::isfinite(candidate.*subplot.metric))
      path_data += format_path_command(path_data.empty() ? 'M' : 'L', get_position(candidate));
  }
  svg.draw_path(path_data, format_curve_stroke(Marker(0).get_color()));
  for (const KCandidate& candidate : selection.scores.candidates) {
    if (!std::isfinite(candidate.*subplot.metric)) continue;
    if (candidate.k == selection.elbow_k) svg.draw_circle(get_position(candidate), 8, "none", kTextColor);
    svg.draw_circle(get_position(candidate), candidate.k == selection.choice.k ? 5 : 3,
                    Marker(candidate.k == selection.choice.k ? 5 : 0).get_color());
  }
}

}  // namespace

std::string plot_k_selection(const KSelection& selection) {
  const auto has_metric = [&](double KCandidate::* metric) {
    return std::ranges::any_of(selection.scores.candidates,
                               [&](const KCandidate& candidate) { return std::isfinite(candidate.*metric); });
  };
  const std::array subplots{has_metric(&KCandidate::objective)
                                ? Subplot{"objective", &KCandidate::objective}
                                : Subplot{"sum of squares within", &KCandidate::scatter},
                            Subplot{"silhouette (higher is better)", &KCandidate::silhouette},
                            Subplot{"stability (higher is better)", &KCandidate::stability},
                            Subplot{"BIC (lower is better)", &KCandidate::bic}};
  Svg svg(kCurvePlotWidth, selection.choice.separation == SeparationLevel::none
                               ? "No clear clusters"
                               : concat("The best k is ", selection.choice.k, ": ",
                                        get_enum_name(selection.choice.separation, kSeparationLevelNames)));
  svg.draw_text({12, Svg::kTitleHeight + 4}, concat("Reason: ", selection.choice.reason, "."));
  svg.draw_text({12, Svg::kTitleHeight + 22},
                concat("The dashed line marks the best k",
                       selection.elbow_k > 0 ? concat(", and the ring the elbow at ", selection.elbow_k) : "",
                       ". Fitted on ", format_count(selection.scores.sample_size, "distinct row"), "."),
                {.color = kMutedColor});
  Box box{0, 0, kCurvePlotWidth, Svg::kTitleHeight + 30};
  size_t subplot_count = 0;
  for (const Subplot& subplot : subplots) {
    if (!has_metric(subplot.metric)) continue;
    box = subplot_count++ % 2 == 0
              ? Box{12, box.bottom + 12, kCurvePlotWidth / 2 - 16, box.bottom + kSubplotHeight}
              : Box{kCurvePlotWidth / 2 + 12, box.top, kCurvePlotWidth - 16, box.bottom};
    draw_subplot(svg, box, selection, subplot);
  }
  return svg.serialize_document(box.bottom + 12);
}

std::string plot_k_distances(const KDistances& curve, const Encoding& encoding, std::optional<double> eps) {
  constexpr double kHeight = 480;
  constexpr double kCurveResolution = 800;
  const Buffer<double>& distances = curve.distances;
  double total = 0;
  for_each_index({0, distances.size()}, 4, [&](size_t i) { total += curve.weights[i]; });
  // Clip the distances of outliers, which would compress the knee of the curve.
  const double max_distance = 6 * std::max(curve.knee, eps.value_or(0));
  Axis y{.title = "eps that would make the row a core row", .subtitle = format_distance_title(encoding)};
  for (const double distance : {0.0, curve.knee, eps.value_or(0)}) y.extend_range(distance);
  Buffer<Position> vertices;
  double preceding_weight = 0;
  double last_y = -1;
  for_each_index({0, distances.size()}, 16, [&](size_t i) {
    const Position end{100 * (preceding_weight + curve.weights[i]) / total,
                       std::min(distances[i], max_distance)};
    if (last_y < max_distance &&
        (vertices.empty() || end.x - vertices.back().x > 100 / kCurveResolution ||
         end.y - last_y > max_distance / kCurveResolution || i + 1 == distances.size())) {
      vertices.push_back({100 * preceding_weight / total, end.y});
      if (end.y < max_distance) vertices.push_back(end);
      y.extend_range(last_y = end.y);
    }
    preceding_weight += curve.weights[i];
  });
  y.pad_range(0.02);

  Svg svg(kCurvePlotWidth, concat("Distance within which each row has ", format_number(curve.min_points),
                                  " rows, itself included"));
  const PlotArea plot_area(svg, {12, Svg::kTitleHeight + 40, kCurvePlotWidth - 24, kHeight - 12},
                           {.title = "% of the rows, from the densest", .range = {0, 100}}, y);
  std::string path_data;
  for (const Position& vertex : vertices)
    path_data += format_path_command(path_data.empty() ? 'M' : 'L', plot_area.to_pixels(vertex.x, vertex.y));
  svg.draw_path(path_data, format_curve_stroke(Marker(0).get_color()));
  double legend_y = Svg::kTitleHeight + 6;
  const auto draw_threshold = [&](double distance, std::string_view label, std::string_view color,
                                  bool is_dashed) {
    svg.draw_line(plot_area.to_pixels(0, distance), plot_area.to_pixels(100, distance), color, is_dashed);
    svg.draw_line({12, legend_y}, {44, legend_y}, color, is_dashed);
    svg.draw_text({52, legend_y}, concat(label, format_number(distance, 4)));
    legend_y += 18;
  };
  draw_threshold(curve.knee, "the knee: eps = ", Marker(5).get_color(), true);
  if (eps) draw_threshold(*eps, "given: eps = ", kTextColor, false);
  return svg.serialize_document(kHeight);
}

std::string format_distance_title(const Encoding& encoding) {
  const Metric metric = encoding.get_space().metric;
  if (metric == Metric::haversine) return "distance in meters";
  if (metric == Metric::precomputed) return "precomputed distance";
  return concat(
      get_enum_name(metric, kMetricNames), " distance",
      encoding.get_scaling_mode() == ScalingMode::none ? ", in the data's units" : ", on scaled features");
}

}  // namespace pgc::report
