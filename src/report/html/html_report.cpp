#include "report/html/html_report.h"

#include "preprocessing/reduction/reduction.h"
#include "report/formatting.h"
#include "report/html/stylesheet.h"
#include "report/html/technical_details.h"
#include "report/html_markup.h"
#include "report/plots/scatter_plot.h"

namespace pgc::report {
namespace {

constexpr std::string_view kHtmlHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";

std::string format_segment_list(const ClusteredRows& clustered_rows,
                                std::span<const uint32_t> cluster_indices) {
  std::vector<std::string> numbers;
  for (const uint32_t c : cluster_indices) numbers.push_back(concat(clustered_rows.get_cluster_number(c)));
  return concat(numbers.size() == 1 ? "segment " : "segments ", join_items(numbers));
}

// Empty unless `groups` has at least two clusters.
std::string describe_overlap(const ClusteredRows& clustered_rows, const OverlapGroups& groups) {
  if (groups.size() < 2)
    return groups.empty() || groups[0].size() < 2
               ? ""
               : "In this plot, every segment touches or overlaps another.";
  std::vector<uint32_t> isolated_clusters;
  std::string overlaps;
  for (const std::vector<uint32_t>& group : groups) {
    if (group.size() == 1) {
      isolated_clusters.push_back(group[0]);
    } else {
      overlaps += concat(overlaps.empty() ? "" : "; so do ", format_segment_list(clustered_rows, group),
                         overlaps.empty() ? " touch or overlap" : "");
    }
  }
  if (overlaps.empty()) return "In this plot, every segment stands apart from the others.";
  if (isolated_clusters.empty()) return concat("In this plot, ", overlaps, ".");
  return concat("In this plot, ", format_segment_list(clustered_rows, isolated_clusters),
                isolated_clusters.size() == 1 ? " stands" : " each stand", " apart from the others, while ",
                overlaps, ".");
}

// The numeric features that are suitable as axes, the best first.
std::vector<uint32_t> select_axis_features(const Profile& profile) {
  std::vector<uint32_t> features;
  for (const uint32_t f : profile.rank_features()) {
    const FeatureProfile& feature_profile = profile.get_feature(f);
    if (!profile.get_clustered_rows().get_features()[f].is_categorical() && !feature_profile.is_binary &&
        feature_profile.importance > 0)
      features.push_back(f);
  }
  // Order integer features with an interquartile range of at most 2 last: they have too few values for an
  // axis.
  std::stable_partition(features.begin(), features.end(), [&](uint32_t f) {
    const Quartiles& quartiles = profile.get_feature(f).overall.quartiles;
    return quartiles[2] - quartiles[0] > 2 || quartiles[1] != std::floor(quartiles[1]);
  });
  return features;
}

struct PlotSection {
  std::string markup;
  PlotSeparation separation = PlotSeparation::unknown;
};

// The projection is the more informative plot, and the plot of two features is easier to interpret.
PlotSection render_plots(const Profile& profile, const Points& points) {
  const ClusteredRows& clustered_rows = profile.get_clustered_rows();
  const bool has_hidden_features = clustered_rows.get_encoding().get_active_features().size() > 2;
  const ProjectionMethod method = is_wide_data(points) ? ProjectionMethod::umap : ProjectionMethod::automatic;
  PlotSection section{concat(
      format_element("h2", "How distinct the segments are"),
      format_element(
          "p",
          concat("Each point is a row, and similar rows are close together.",
                 has_hidden_features ? " Two dimensions cannot show every difference between them." : "",
                 method == ProjectionMethod::umap
                     ? " In the projection, the size of a segment or of a gap has no meaning."
                     : ""),
          R"( class="muted")"))};
  OverlapGroups groups;
  const auto add_plot = [&](const std::string& svg) {
    section.markup += format_figure(svg, describe_overlap(clustered_rows, groups));
    if (!groups.empty())
      section.separation =
          std::max(section.separation, groups.size() > 1 ? PlotSeparation::gap : PlotSeparation::no_gap);
  };
  add_plot(plot_projection(clustered_rows, points, method, &groups));
  const std::vector<uint32_t> axes = select_axis_features(profile);
  if (has_hidden_features && axes.size() >= 2 && !is_vector_model(clustered_rows.get_encoding()))
    add_plot(plot_features(clustered_rows, axes[0], axes[1], &groups));
  return section;
}

std::string format_subtitle(const ClusteredRows& clustered_rows, const ReportInput& input) {
  const ClusterMembers& members = clustered_rows.get_members();
  const bool has_noise = !members.get_members(clustered_rows.get_noise_index()).empty();
  const std::string segments =
      format_count(members.get_nonempty_cluster_count() - (has_noise ? 1 : 0), "segment");
  const double row_count = members.get_total_weight();
  std::string subtitle = input.weight_column
                             ? concat(segments, ". Sizes, rates and averages are weighted by ",
                                      format_quoted(*input.weight_column), ".")
                             : concat(format_amount(row_count), row_count == 1 ? " row in " : " rows in ",
                                      segments, has_noise ? " or in none." : ".");
  if (clustered_rows.get_skipped_count() > 0) {
    subtitle +=
        concat(input.label_column ? " Left out for a missing label: " : " Left out for missing values: ",
               format_count(clustered_rows.get_skipped_count(), "row"), ".");
  }
  return subtitle;
}

std::string render_sections(ClusteredRows& clustered_rows, const ReportInput& input) {
  const Profile profile(clustered_rows);
  const SegmentSummary summary(clustered_rows, profile, input);
  const EvaluatedPoints evaluated(clustered_rows);
  const PlotSection plots = render_plots(profile, evaluated.points);
  return concat(summary.render_findings(), summary.render_cards(), summary.render_comparison(), plots.markup,
                render_technical_details(profile, summary, evaluated, input, plots.separation));
}

}  // namespace

std::string render_html_report(ClusteredRows& clustered_rows, const ReportInput& input) {
  return concat(
      kHtmlHead, format_element("style", kStylesheet), format_element("title", format_text(input.title)),
      "</head>\n<body>\n", format_element("h1", format_text(input.title)),
      format_element("p", format_text(format_subtitle(clustered_rows, input)), R"( class="muted")"),
      clustered_rows.get_rows().size() > 0 ? render_sections(clustered_rows, input) : "", "</body>\n</html>");
}

}  // namespace pgc::report
