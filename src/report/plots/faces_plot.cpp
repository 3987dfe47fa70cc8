#include "report/plots/faces_plot.h"

#include "report/plots/profile_plot.h"
#include "report/plots/scatter_plot.h"
#include "runtime/percent.h"

namespace pgc::report {
namespace {

constexpr double kFacesPlotWidth = 900;
constexpr double kFacesMargin = 12;
constexpr size_t kFacesPerRow = 6;
constexpr size_t kMaxFaceCount = 60;

struct FacialPart {
  std::string_view name;
  std::string_view low_appearance;
  std::string_view high_appearance;
};

// The most noticeable parts are first, and encode the most discriminative features.
constexpr auto kFacialParts = std::to_array<FacialPart>({{"Face width", "narrow", "wide"},
                                                         {"Mouth curve", "frowning", "smiling"},
                                                         {"Eye size", "small", "large"},
                                                         {"Eyebrow slant", "inward", "outward"},
                                                         {"Face height", "short", "tall"},
                                                         {"Mouth width", "narrow", "wide"},
                                                         {"Nose length", "short", "long"},
                                                         {"Ear size", "small", "large"},
                                                         {"Eye spacing", "close", "far apart"},
                                                         {"Nose width", "narrow", "wide"}});

// Parallel to kFacialParts: from -1 to 1, and 0 for the mean of all rows.
using FaceParameters = std::array<double, kFacialParts.size()>;

std::string format_ellipse_path(Position center, double x_radius, double y_radius) {
  const auto format_arc = [&](double x_offset) {
    return concat("a", format_pixels(x_radius), " ", format_pixels(y_radius), " 0 1 0 ",
                  format_pixels(x_offset), " 0");
  };
  return concat(format_path_command('M', {center.x - x_radius, center.y}), format_arc(2 * x_radius),
                format_arc(-2 * x_radius), "z");
}

// At `scale` 1, the face fits a square of 130 pixels for any `parameters`.
void draw_face(Svg& svg, Position center, double scale, const FaceParameters& parameters,
               std::string_view color, std::string_view tooltip = {}) {
  const auto [face_width, mouth_curve, eye_size, eyebrow_slant, face_height, mouth_width, nose_length,
              ear_size, eye_spacing, nose_width] = parameters;
  const auto to_pixels = [&](double x, double y) {
    return Position{center.x + scale * x, center.y + scale * y};
  };
  const auto format_ellipse = [&](double x, double y, double x_radius, double y_radius) {
    return format_ellipse_path(to_pixels(x, y), scale * x_radius, scale * y_radius);
  };
  const auto format_command = [&](char command, double x, double y) {
    return format_path_command(command, to_pixels(x, y));
  };
  const double x_radius = 44 + 10 * face_width;
  const double y_radius = 52 + 10 * face_height;
  const double eye_radius = 6.5 + 3 * eye_size;
  const double eye_y = -0.22 * y_radius;
  const double mouth_y = 0.54 * y_radius;
  const double mouth_radius = x_radius * (0.4 + 0.17 * mouth_width);
  const double nose_y = 6 + 8 * nose_length;
  const double nose_radius = 5.5 + 4 * nose_width;

  std::string ears;
  std::string eyes;
  std::string pupils;
  std::string lines;
  for (const double side : {-1.0, 1.0}) {
    const double eye_x = side * x_radius * (0.44 + 0.12 * eye_spacing);
    const double eyebrow_y = eye_y - eye_radius - 6;
    ears += format_ellipse(side * x_radius, 0, 6.5 + 4 * ear_size, 10 + 6 * ear_size);
    eyes += format_ellipse(eye_x, eye_y, eye_radius, eye_radius);
    pupils += format_ellipse(eye_x, eye_y, 2, 2);
    lines += format_command('M', eye_x - 7 * side, eyebrow_y - 4 * eyebrow_slant) +
             format_command('L', eye_x + 7 * side, eyebrow_y + 4 * eyebrow_slant);
  }
  lines += concat(format_command('M', -nose_radius, nose_y), format_command('L', 0, -7),
                  format_command('L', nose_radius, nose_y), "z");
  lines += concat(format_command('M', -mouth_radius, mouth_y - 4 * mouth_curve),
                  format_command('Q', 0, mouth_y + 14 * mouth_curve),
                  format_command(' ', mouth_radius, mouth_y - 4 * mouth_curve));

  const auto format_style = [&](std::string_view part, std::string_view fill, std::string_view stroke,
                                double width) {
    return concat(R"( class=")", part, R"(" fill=")", fill, R"(" stroke=")", stroke, R"(" stroke-width=")",
                  format_pixels(std::max(1.0, scale * width)),
                  R"(" stroke-linecap="round" stroke-linejoin="round")");
  };
  svg.draw_path(ears, format_style("ears", "#fff", color, 3));
  svg.draw_path(format_ellipse(0, 0, x_radius, y_radius), format_style("head", "#fff", color, 3), tooltip);
  svg.draw_path(eyes, format_style("eyes", "none", kTextColor, 1.5));
  svg.draw_path(pupils, format_style("pupils", kTextColor, "none", 0));
  svg.draw_path(lines, format_style("lines", "none", kTextColor, 2));
}

// The feature that one facial part encodes.
struct FaceVariable {
  uint32_t feature_index;
  // For a categorical feature: the level whose frequency is encoded.
  std::optional<uint32_t> level = std::nullopt;
  // The standardized difference that gives the part its extreme shape.
  double max_difference = 0;
};

class FacesPlot {
 public:
  explicit FacesPlot(const Profile& profile)
      : profile_(profile),
        clustered_rows_(profile.get_clustered_rows()),
        clusters_(clustered_rows_.get_nonempty_clusters()) {
    clusters_.resize(std::min(clusters_.size(), kMaxFaceCount));
    for (const uint32_t f : profile.rank_features()) {
      if (variables_.size() == kFacialParts.size()) break;
      FaceVariable variable{f, select_level(f)};
      for (const uint32_t c : clusters_)
        variable.max_difference =
            std::max(variable.max_difference, std::abs(compute_difference(variable, c)));
      // A negligible difference is not magnified, and an outlying cluster does not flatten the others.
      variable.max_difference = std::clamp(variable.max_difference, 0.5, 2.0);
      variables_.push_back(variable);
    }
  }

  std::string render_svg() const {
    constexpr double kRowHeight = 136 + 4 * kWrappedLineHeight;
    Svg svg(kFacesPlotWidth, "A face for each cluster");
    const auto get_cell_origin = [&](size_t cell) {
      const size_t row = cell / kFacesPerRow;
      return Position{kFacesMargin + kCellWidth * static_cast<double>(cell % kFacesPerRow),
                      Svg::kTitleHeight + kRowHeight * static_cast<double>(row)};
    };
    draw_cell(svg, get_cell_origin(0), std::nullopt);
    for_each_index({0, clusters_.size()}, 1 << 16,
                   [&](size_t i) { draw_cell(svg, get_cell_origin(i + 1), clusters_[i]); });
    return svg.serialize_document(draw_legend(svg, get_cell_origin(clusters_.size()).y + kRowHeight));
  }

 private:
  static constexpr double kCellWidth = (kFacesPlotWidth - 2 * kFacesMargin) / kFacesPerRow;

  // Of the clusters' overrepresented levels, the one that contributes most to the feature's importance and is
  // not redundant. Categories such as "no service" often recur in many features.
  std::optional<uint32_t> select_level(uint32_t feature_index) const {
    std::optional<uint32_t> best_level;
    std::pair best_score(false, -1.0);
    for (const uint32_t c : clusters_) {
      const ClusterFeatureProfile& cluster = profile_.get_feature(feature_index).clusters[c];
      if (!cluster.top_lift_level) continue;
      const std::pair score(!is_redundant({feature_index, cluster.top_lift_level->level}),
                            cluster.statistics.weight * cluster.difference * cluster.difference);
      if (score <= best_score) continue;
      best_score = score;
      best_level = cluster.top_lift_level->level;
    }
    return best_level;
  }

  // Whether an earlier variable has the same difference in every cluster.
  bool is_redundant(const FaceVariable& candidate) const {
    return std::ranges::any_of(variables_, [&](const FaceVariable& variable) {
      return std::ranges::all_of(clusters_, [&](uint32_t c) {
        return std::abs(compute_difference(variable, c) - compute_difference(candidate, c)) < 1e-9;
      });
    });
  }

  // In standard deviations from the mean of all rows; 0 if the cluster has no values.
  double compute_difference(const FaceVariable& variable, size_t cluster_index) const {
    const FeatureProfile& profile = profile_.get_feature(variable.feature_index);
    const ClusterFeatureProfile& cluster = profile.clusters[cluster_index];
    if (std::isnan(cluster.difference)) return 0;
    if (!variable.level || (cluster.top_lift_level && cluster.top_lift_level->level == *variable.level))
      return cluster.difference;
    const auto fractions =
        std::span(profile.fractions).subspan(cluster.fraction_range.begin, cluster.fraction_range.size());
    const auto found = std::ranges::find(fractions, *variable.level, &CategoryFraction::level);
    return standardize_fraction(found != fractions.end() ? found->fraction : 0,
                                profile.overall_fractions[*variable.level]);
  }

  // Without a `cluster_index`, draws the face of all rows.
  void draw_cell(Svg& svg, Position origin, std::optional<size_t> cluster_index) const {
    const ClusterMembers& members = clustered_rows_.get_members();
    FaceParameters parameters{};
    std::string tooltip;
    for (size_t part = 0; cluster_index && part < variables_.size(); ++part) {
      const FaceVariable& variable = variables_[part];
      parameters[part] =
          std::clamp(compute_difference(variable, *cluster_index) / variable.max_difference, -1.0, 1.0);
      tooltip += concat(part > 0 ? "\n" : "", clustered_rows_.get_features()[variable.feature_index].name,
                        " ", profile_.describe_feature(*cluster_index, variable.feature_index));
    }
    Position position{origin.x + kCellWidth / 2, origin.y + 65};
    draw_face(svg, position, 1, parameters,
              cluster_index ? get_marker(clustered_rows_, *cluster_index).get_color() : kMutedColor, tooltip);
    position.y += 75;
    const std::string title = cluster_index ? clustered_rows_.format_title(*cluster_index) : "All rows";
    for (const std::string_view line : wrap_to_width(title, kFontSize, kCellWidth - 8, 2)) {
      svg.draw_text(position, line, {.anchor = TextAnchor::middle, .max_width = kCellWidth - 8});
      position.y += kWrappedLineHeight;
    }
    if (cluster_index) {
      svg.draw_text(position, format_percent(members.get_weight(*cluster_index) / members.get_total_weight()),
                    {.anchor = TextAnchor::middle, .color = kMutedColor});
    }
  }

  // Returns the bottom of the legend.
  double draw_legend(Svg& svg, double top) const {
    constexpr double kEntryWidth = (kFacesPlotWidth - 2 * kFacesMargin) / 2;
    constexpr double kEntryHeight = 50;
    svg.draw_line({kFacesMargin, top}, {kFacesPlotWidth - kFacesMargin, top}, kGridColor);
    for (size_t part = 0; part < variables_.size(); ++part) {
      const double left = kFacesMargin + (part % 2 == 0 ? 0 : kEntryWidth);
      top += part % 2 == 0 ? kEntryHeight : 0;
      const double center_y = top - kEntryHeight / 2 + 6;
      for (const double extreme : {-1.0, 1.0}) {
        FaceParameters parameters{};
        parameters[part] = extreme;
        draw_face(svg, {left + 48 + 24 * extreme, center_y}, 0.36, parameters, kMutedColor);
      }
      const auto& [name, low_appearance, high_appearance] = kFacialParts[part];
      const Feature& feature = clustered_rows_.get_features()[variables_[part].feature_index];
      const std::optional<uint32_t> level = variables_[part].level;
      svg.draw_text(
          {left + 104, center_y - 8},
          concat(name, ": ", feature.name, level ? concat(" = ", feature.levels->format_label(*level)) : ""),
          {.max_width = kEntryWidth - 112});
      svg.draw_text({left + 104, center_y + 8},
                    concat(low_appearance, level ? " if rare, " : " if low, ", high_appearance,
                           level ? " if frequent" : " if high"),
                    {.color = kMutedColor});
    }
    const size_t feature_count = clustered_rows_.get_features().size();
    const size_t cluster_count = clustered_rows_.get_members().get_nonempty_cluster_count();
    if (variables_.size() == feature_count && clusters_.size() == cluster_count) return top + kFacesMargin;
    svg.draw_text({kFacesMargin, top + 24},
                  describe_shown_subset(variables_.size(), clusters_.size(), clustered_rows_),
                  {.color = kMutedColor});
    return top + 40;
  }

  const Profile& profile_;
  const ClusteredRows& clustered_rows_;
  Buffer<uint32_t> clusters_;
  // Parallel to the first kFacialParts.
  std::vector<FaceVariable> variables_;
};

}  // namespace

std::string plot_faces(const Profile& profile) {
  if (profile.get_clustered_rows().get_rows().size() == 0) return render_empty_plot();
  return FacesPlot(profile).render_svg();
}

}  // namespace pgc::report
