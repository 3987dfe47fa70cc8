// Plots of a model: cluster.plot, cluster.plot_profile, cluster.plot_faces and cluster.report.
#include "pg/bridge/error_boundary.h"
#include "pg/input/common_arguments.h"
#include "pg/input/scored_source.h"
#include "pg/topics/topic_scan.h"
#include "quality/labeled_dataset.h"
#include "report/html/html_report.h"
#include "report/plots/faces_plot.h"
#include "report/plots/profile_plot.h"
#include "report/plots/scatter_plot.h"

namespace pgc::pg {
namespace {

size_t get_plot_feature_index(const Model& model, const std::string& name, std::string_view option) {
  const std::vector<Feature>& features = model.get_encoding().get_features();
  const auto found = std::ranges::find(features, name, &Feature::name);
  if (found != features.end()) return found - features.begin();
  std::vector<std::string> names;
  for (const Feature& feature : features) names.push_back(format_quoted(feature.name));
  throw Error(ErrorCode::undefined_column,
              concat("feature ", format_quoted(name), " specified in ", format_quoted(option),
                     " does not exist in the model"),
              "", concat("The features of the model are ", join_items(names), "."));
}

}  // namespace

PGC_SQL_FUNCTION(plot) {
  const Arguments arguments(fcinfo);
  const auto view = static_cast<report::ProjectionMethod>(
      get_enum_argument(arguments, "by", report::kProjectionMethodNames));
  const std::optional<std::string> x = arguments.find_text("x");
  const std::optional<std::string> y = arguments.find_text("y");
  if ((y && !x) || (x && view != report::ProjectionMethod::automatic)) {
    throw Error(
        ErrorCode::invalid_parameter, x ? "cannot specify both \"by\" and \"x\"" : "\"y\" requires \"x\"",
        "Specify one feature with \"x\" or two with \"x\" and \"y\", or omit both to plot a projection.");
  }
  const ExecutionContext context = create_execution_context();
  const ScoredSource source(arguments);
  const report::ClusteredRows& clustered_rows = source.get_clustered_rows();
  if (!x)
    return make_text_result(report::plot_projection(
        clustered_rows, encode_points(clustered_rows.get_rows(), source.get_model().get_encoding()), view));
  const size_t x_index = get_plot_feature_index(source.get_model(), *x, "x");
  return make_text_result(report::plot_features(
      clustered_rows, x_index, y ? get_plot_feature_index(source.get_model(), *y, "y") : x_index));
}

PGC_SQL_FUNCTION(plot_profile) {
  const Arguments arguments(fcinfo);
  const ExecutionContext context = create_execution_context();
  const ScoredSource source(arguments);
  return make_text_result(
      report::plot_profile(source.get_clustered_rows(), report::Profile(source.get_clustered_rows())));
}

PGC_SQL_FUNCTION(plot_faces) {
  const Arguments arguments(fcinfo);
  const ExecutionContext context = create_execution_context();
  const ScoredSource source(arguments);
  return make_text_result(report::plot_faces(report::Profile(source.get_clustered_rows())));
}

PGC_SQL_FUNCTION(report) {
  const Arguments arguments(fcinfo);
  const ExecutionContext context = create_execution_context();
  for (const std::string_view option : {"text", "configuration"}) {
    if (!arguments.find("label") || !arguments.find(option)) continue;
    throw Error(ErrorCode::feature_not_supported,
                concat("cannot use ", format_quoted(option), " with \"label\""),
                "Pass a model, or omit the argument.", "Keywords and exemplars require a model.");
  }
  ScoredSource source(arguments, ScoredSource::Purpose::rules);
  const Model* model = source.get_clustered_rows().find_model();
  return make_text_result(report::render_html_report(
      source.get_clustered_rows(),
      {.title = arguments.find_text("title").value_or("Segments"),
       .label_column = arguments.find_text("label"),
       .weight_column = arguments.find_text("weight"),
       .dialect = source.get_dialect(),
       .outcomes = source.find_outcomes(),
       .topics = model != nullptr ? find_report_topics(arguments, *model) : report::Topics()}));
}

}  // namespace pgc::pg
