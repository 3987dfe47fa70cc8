// cluster.discriminants, cluster.classification_functions and cluster.stepwise: linear discriminant analysis
// (Fisher, 1936).
#include "quality/discriminants.h"
#include "quality/one_hot_terms.h"

#include <map>

#include "linalg/decompositions.h"
#include "pg/bridge/result_set.h"
#include "pg/bridge/text.h"
#include "pg/input/common_arguments.h"
#include "pg/input/label_column.h"
#include "pg/input/scored_source.h"
#include "preprocessing/feature_checks.h"
#include "report/projection_2d.h"

namespace pgc::pg {
namespace {

// The clusters of a model, or the values of a column.
struct DiscriminantClasses {
  Points points;
  Buffer<int32_t> labels;
  std::vector<OneHotTerm> terms;
  // Indexed by label.
  std::vector<std::string> names;
  MemoryReservation memory = {};

  void set_terms(const Encoding& encoding) {
    check_covariance_size(get_one_hot_dims(encoding.get_space()), "discriminant analysis");
    terms = get_one_hot_terms(encoding);
  }
};

DiscriminantClasses read_model_classes(const Arguments& arguments) {
  const ScoredSource source(arguments);
  const Encoding encoding = report::remove_metric_transform(source.get_model().get_encoding());
  DiscriminantClasses classes{encode_points(source.get_clustered_rows().get_rows(), encoding),
                              source.get_clustered_rows().make_cluster_labels(),
                              {},
                              {}};
  classes.set_terms(encoding);
  for (const Cluster& cluster : source.get_model().get_clusters())
    classes.names.push_back(concat(cluster.number));
  return classes;
}

DiscriminantClasses read_column_classes(const Arguments& arguments) {
  arguments.get_required("label");
  const BoundSource call(arguments);
  const PreprocessingOptions preprocessing;
  SourceReader reader(call.get_source(), call.get_roles(), nullptr, &preprocessing);
  LabelColumn labels(call.get_roles().label.value(), reader);
  const FeatureTable table = std::move(reader).read_all();
  validate_feature_columns(table, preprocessing);
  NoticeCollector notices;
  notices.add_skipped_rows(table, TableStatistics(table, preprocessing.missing, preprocessing.metric));
  send_notices(notices);

  LabeledDataset labeled = make_labeled_dataset(table, labels.get_row_codes(), preprocessing);
  DiscriminantClasses classes{std::move(labeled.points), std::move(labeled.labels), {}, {}};
  if (labeled.encoding) classes.set_terms(*labeled.encoding);
  for_each_index({0, labeled.codes.size()}, 256, [&](size_t index) {
    classes.names.push_back(labels.format_label(labeled.codes[index]));
    classes.memory.add_bytes(classes.names.back().size());
  });
  return classes;
}

struct DiscriminantInput {
  explicit DiscriminantInput(const Arguments& arguments)
      : classes(arguments.get_type("model") != InvalidOid ? read_model_classes(arguments)
                                                          : read_column_classes(arguments)),
        centroids(classes.points, classes.labels),
        scatter(classes.points, classes.labels, centroids) {}

  DiscriminantClasses classes;
  Centroids centroids;
  ScatterMatrices scatter;
};

// Maps the index of each term that stepwise selection keeps to the last step (numbered from 1) that entered
// it.
std::map<size_t, std::pair<int32_t, SelectionStep>> select_discriminant_terms(
    const DiscriminantInput& input) {
  std::map<size_t, std::pair<int32_t, SelectionStep>> selected;
  int32_t step_number = 0;
  for (const SelectionStep& step : select_stepwise(input.scatter, input.centroids, {})) {
    selected[step.term_index] = {++step_number, step};
    if (!step.is_entering) selected.erase(step.term_index);
  }
  return selected;
}

// Adds the offset that the encoding subtracted to the `mean` of each one-hot encoded coordinate. The result
// is the mean in the data's units times the term's factor.
Buffer<double> uncenter_mean(std::span<const double> mean, const std::vector<OneHotTerm>& terms) {
  Buffer<double> values(mean);
  for (size_t j = 0; j < terms.size(); ++j) values[j] += terms[j].offset * terms[j].factor;
  return values;
}

double get_f_threshold_argument(const Arguments& arguments, std::string_view name) {
  const double value = DatumGetFloat8(arguments.get_required(name));
  if (!(value >= 0))
    throw Error(ErrorCode::invalid_parameter,
                concat(format_quoted(name), " must be a nonnegative number, not ", value));
  return value;
}

}  // namespace

PGC_SQL_FUNCTION(discriminants) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const ExecutionContext context = create_execution_context();
  const DiscriminantInput input(arguments);
  const std::vector<OneHotTerm>& terms = input.classes.terms;
  const Matrix& within = input.scatter.within;
  const LinearDiscriminantAnalysis lda(input.scatter, input.centroids);
  const auto selected = select_discriminant_terms(input);
  for (size_t f = 0; f < lda.get_function_count(); ++f) {
    check_for_interrupts();
    const Buffer<double> coefficients = lda.compute_coefficients(f);
    const Buffer<double> covariances = multiply_matrix_vector(within, coefficients.data());
    const double constant =
        -compute_dot_product(coefficients, uncenter_mean(input.centroids.grand_mean, terms).data());
    const double eigenvalue = lda.get_eigenvalue(f);
    const double degrees_of_freedom = lda.get_degrees_of_freedom();
    result.add_rows(terms.size(), 256, [&](size_t j, TupleBuilder& row) {
      row.add_integer(static_cast<int32_t>(f + 1))
          .add_text(terms[j].name)
          .add_float8(coefficients[j] * terms[j].factor);
      row.add_float8(coefficients[j] * std::sqrt(within[j][j] / degrees_of_freedom));
      row.add_float8(std::isfinite(eigenvalue) ? covariances[j] / std::sqrt(within[j][j] * degrees_of_freedom)
                                               : kNaN);
      row.add_float8(constant)
          .add_float8(eigenvalue)
          .add_float8(eigenvalue / lda.compute_trace())
          .add_float8(lda.compute_wilks_lambda(f));
      const auto found = selected.find(j);
      found == selected.end() ? row.add_null().add_null()
                              : row.add_integer(found->second.first).add_float8(found->second.second.f);
    });
  }
  return 0;
}

PGC_SQL_FUNCTION(classification_functions) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const ExecutionContext context = create_execution_context();
  const DiscriminantInput input(arguments);
  const Centroids& centroids = input.centroids;
  const std::vector<OneHotTerm>& terms = input.classes.terms;
  const LinearDiscriminantAnalysis lda(input.scatter, centroids);
  const bool is_for_model = arguments.get_type("model") != InvalidOid;
  for (size_t c = 0; c < centroids.means.row_count(); ++c) {
    check_for_interrupts();
    if (centroids.weights[c] == 0) continue;
    const Buffer<double> mean = uncenter_mean(centroids.means.get_row(c), terms);
    const Buffer<double> coefficients = lda.multiply_precision(mean.data());
    const double constant = std::log(centroids.weights[c] / centroids.total_weight) -
                            compute_dot_product(coefficients, mean.data()) / 2;
    const std::string& name = input.classes.names[c];
    const int32_t cluster_number = is_for_model ? std::stoi(name) : 0;
    result.add_rows(terms.size(), 256, [&](size_t j, TupleBuilder& row) {
      is_for_model ? row.add_integer(cluster_number) : row.add_text(name);
      row.add_text(terms[j].name).add_float8(coefficients[j] * terms[j].factor).add_float8(constant);
    });
  }
  return 0;
}

PGC_SQL_FUNCTION(stepwise) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const StepwiseThresholds thresholds{get_f_threshold_argument(arguments, "f_to_enter"),
                                      get_f_threshold_argument(arguments, "f_to_remove")};
  if (thresholds.f_to_remove > thresholds.f_to_enter) {
    throw Error(ErrorCode::invalid_parameter,
                concat("\"f_to_remove\" (", thresholds.f_to_remove, ") must not exceed \"f_to_enter\" (",
                       thresholds.f_to_enter, ")"),
                "Decrease \"f_to_remove\" or increase \"f_to_enter\".");
  }
  const ExecutionContext context = create_execution_context();
  const DiscriminantInput input(arguments);
  const Buffer<SelectionStep> steps = select_stepwise(input.scatter, input.centroids, thresholds);
  result.add_rows(steps.size(), 256, [&](size_t i, TupleBuilder& row) {
    row.add_integer(static_cast<int32_t>(i + 1)).add_text(steps[i].is_entering ? "enter" : "remove");
    row.add_text(input.classes.terms.at(steps[i].term_index).name)
        .add_float8(steps[i].f)
        .add_float8(steps[i].wilks_lambda);
  });
  return 0;
}

}  // namespace pgc::pg
