#include "report/html/technical_details.h"

#include "pipeline/choose_k/labeling_modes.h"
#include "quality/imputation.h"
#include "quality/labeled_dataset.h"
#include "quality/separation.h"
#include "report/formatting.h"
#include "report/html_markup.h"
#include "report/plots/profile_plot.h"
#include "runtime/percent.h"

namespace pgc::report {
namespace {

constexpr size_t kSilhouetteSampleSize = 8192;

std::string format_number_cell(std::string_view text) {
  return format_element("td", escape_xml(text), R"( class="number")");
}

// The thresholds are those of Kaufman and Rousseeuw (1990). A mean silhouette does not determine the shape of
// the data, so a statement on gaps requires that the plots agree.
std::string describe_structure(const EvaluatedPoints& evaluated, const Model* model,
                               PlotSeparation separation) {
  const double silhouette = evaluated.metrics.silhouette.mean;
  // Slices of skewed, rounded or categorical features have high silhouettes too. The test follows straight
  // lines, so it does not apply to the shapes that a density method finds.
  if (silhouette > 0.25 && model != nullptr && model->get_spec().get_method().get_capabilities().has_k &&
      LabelingModes(evaluated.points).count_modes(evaluated.labels, kShallowDipRatio) == 1) {
    if (separation == PlotSeparation::no_gap)
      return "No clear clusters: no dip in density separates these segments.";
    return concat("Inconclusive: a test finds no significant dip in density between the segments",
                  separation == PlotSeparation::gap ? ", although a plot shows a gap." : ".");
  }
  if (silhouette > 0.5) return concat(silhouette > 0.7 ? "Strong" : "Reasonable", " structure on average.");
  return concat(silhouette > 0.25 ? "Moderate" : "Low", " on average",
                separation == PlotSeparation::gap ? ", although a plot shows a gap between segments." : ".");
}

std::string describe_method(const ClusteredRows& clustered_rows, const ReportInput& input) {
  const Encoding& encoding = clustered_rows.get_encoding();
  const Model* model = clustered_rows.find_model();
  if (model != nullptr && encoding.get_sparse() != nullptr) {
    return concat("The segments are the clusters of ", model->get_spec().get_name(), " on the terms of ",
                  format_quoted(encoding.get_features()[0].column),
                  ". The measures below omit most of the variation within a segment.");
  }
  return concat(model != nullptr
                    ? concat("The segments are the clusters of ", model->get_spec().get_name(), " on ")
                    : concat("The segments are the values of column ",
                             format_quoted(input.label_column.value_or("")), ", compared on "),
                format_count(encoding.get_features().size(), "feature"), " (scale '",
                get_enum_name(encoding.get_scaling_mode(), kScalingModeNames), "', metric '",
                get_enum_name(encoding.get_space().metric, kMetricNames), "').");
}

std::string render_cluster_quality(const ClusteredRows& clustered_rows, const SegmentSummary& summary,
                                   const Silhouette& silhouette) {
  const bool has_rules = !is_vector_model(clustered_rows.get_encoding());
  std::string rows;
  for (const uint32_t c : summary.get_card_clusters()) {
    if (c == clustered_rows.get_noise_index()) continue;
    const double score = c < silhouette.cluster_means.size() ? silhouette.cluster_means[c] : kNaN;
    std::string cells = concat(format_element("td", format_text(clustered_rows.format_title(c))),
                               format_number_cell(std::isnan(score) ? "-" : format_fixed(score, 2)));
    if (const ClusterRule* rule = summary.find_rule(c))
      cells += format_number_cell(format_percent(rule->precision)) +
               format_number_cell(format_percent(rule->recall));
    rows += format_element("tr", cells);
  }
  if (rows.empty()) return {};
  return format_table(concat(format_element("th", "Segment"), format_header_cell("Silhouette", 15, true),
                             has_rules ? format_header_cell("Rule precision", 15, true) +
                                             format_header_cell("Rule recall", 15, true)
                                       : ""),
                      rows, R"( id="clusters")");
}

std::string render_quality(const EvaluatedPoints& evaluated, const Model* model, PlotSeparation separation) {
  std::string rows;
  const auto add_metric = [&](std::string_view name, double value, std::string_view description) {
    if (!std::isnan(value))
      rows +=
          format_element("tr", concat(format_element("td", name), format_number_cell(format_number(value)),
                                      format_element("td", description)));
  };
  const QualityMetrics& metrics = evaluated.metrics;
  const Silhouette& silhouette = metrics.silhouette;
  add_metric("Silhouette", silhouette.mean,
             concat(describe_structure(evaluated, model, separation),
                    " It compares each row's distance to its own segment and to the nearest other one, from "
                    "-1 to 1. Higher is better.",
                    silhouette.standard_error > 0 ? concat(" From a sample, with a standard error of ",
                                                           format_number(silhouette.standard_error, 1), ".")
                                                  : ""));
  add_metric("Calinski-Harabasz", metrics.calinski_harabasz,
             "Variance between segments over variance within. Higher is better.");
  add_metric("Davies-Bouldin", metrics.davies_bouldin,
             "Scatter of segments over the distance to the most similar segment. Lower is better.");
  add_metric("Wilks' lambda", metrics.wilks_lambda,
             "Scatter within segments over total scatter. Lower is better, but one feature that is constant "
             "within every segment makes it 0.");
  add_metric("Distance within", silhouette.within_distance,
             "The mean over pairs of rows in one segment, after scaling.");
  add_metric("Distance between", silhouette.between_distance,
             "The mean over pairs of rows in different segments.");
  const FuzzyQualityMetrics fuzzy_metrics =
      model != nullptr ? compute_fuzzy_metrics(evaluated.points, evaluated.labels, model->get_state())
                       : FuzzyQualityMetrics();
  add_metric("Partition coefficient", fuzzy_metrics.partition_coefficient,
             "1 if every row belongs wholly to one segment.");
  add_metric("Partition entropy", fuzzy_metrics.partition_entropy,
             "0 if every row belongs wholly to one segment.");
  add_metric("Xie-Beni", fuzzy_metrics.xie_beni,
             "Spread of the segments over the minimum squared distance between centers. Lower is better.");
  if (rows.empty()) return {};
  return format_table(concat(format_header_cell("Measure", 24), format_header_cell("Value", 14, true),
                             format_header_cell("How to read it", 62)),
                      rows, R"( id="quality")");
}

}  // namespace

EvaluatedPoints::EvaluatedPoints(const ClusteredRows& clustered_rows)
    : points(encode_without_imputation(clustered_rows.get_rows(), clustered_rows.get_encoding())),
      labels(clustered_rows.make_cluster_labels()),
      metrics(compute_quality_metrics(points, labels, kSilhouetteSampleSize,
                                      impute_missing(points, clustered_rows.get_encoding()))) {}

std::string render_technical_details(const Profile& profile, const SegmentSummary& summary,
                                     const EvaluatedPoints& evaluated, const ReportInput& input,
                                     PlotSeparation separation) {
  const ClusteredRows& clustered_rows = profile.get_clustered_rows();
  std::string content = concat(format_element("h2", "Technical details"),
                               format_element("p", format_text(describe_method(clustered_rows, input))));
  for (const std::string& band : plot_profile_bands(clustered_rows, profile)) content += format_figure(band);
  const std::string quality = render_cluster_quality(clustered_rows, summary, evaluated.metrics.silhouette) +
                              render_quality(evaluated, clustered_rows.find_model(), separation);
  if (!quality.empty()) content += format_element("h3", "Quality") + quality;
  return format_element("section", content, R"( id="technical")");
}

}  // namespace pgc::report
