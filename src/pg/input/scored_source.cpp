#include "pg/input/scored_source.h"

#include "pg/input/common_arguments.h"
#include "pg/input/label_column.h"
#include "pg/input/outcome_reader.h"
#include "pg/input/sql_dialect.h"
#include "preprocessing/feature_checks.h"

namespace pgc::pg {
namespace {

// Empty if the clusters are those of the argument "label".
std::optional<Model> find_model_argument(const Arguments& arguments) {
  const bool has_model = arguments.find("model").has_value();
  if (arguments.find("label")) {
    if (!has_model) return std::nullopt;
    throw Error(
        ErrorCode::invalid_parameter, R"(cannot specify both "model" and "label")",
        "To compare a model's clusters with a column, list the column in \"describe\" of cluster.profile.");
  }
  if (!has_model && arguments.get_type("label") != InvalidOid) {
    throw Error(ErrorCode::null_value, "\"model\" must not be NULL",
                "Specify a model, or label => 'column' for an existing labeling.");
  }
  return get_model_argument(arguments);
}

}  // namespace

ScoredSource::ScoredSource(const Arguments& arguments, Purpose purpose)
    : model_(find_model_argument(arguments)) {
  const PreprocessingOptions default_options;
  const PreprocessingOptions* preprocessing = model_ ? nullptr : &default_options;
  const BoundSource source(arguments, preprocessing);
  SourceReader reader(source.get_source(), source.get_roles(), model_ ? &model_->get_encoding() : nullptr,
                      preprocessing);
  DialectBuilder builder;
  if (purpose == Purpose::rules) reader.add_observer(std::bind_front(&DialectBuilder::observe_row, &builder));
  std::optional<LabelColumn> label_column;
  if (!model_) label_column.emplace(source.get_roles().label.value(), reader);
  OutcomeReader outcome_reader(arguments, source, model_ ? &*model_ : nullptr, reader);
  const FeatureTable table = std::move(reader).read_all();

  NoticeCollector notices;
  report::RowLabeling labeling;
  if (model_) {
    clustered_rows_.emplace(table, *model_, notices, outcome_reader.has_columns() ? &labeling : nullptr);
  } else {
    labeling = label_column.value().make_labeling();
    apply_labeling(table, labeling, notices);
  }
  dialect_ = builder.build_dialect(table, get_clustered_rows().get_encoding());
  if (outcome_reader.has_columns() && get_clustered_rows().get_rows().size() > 0)
    outcomes_ = outcome_reader.make_outcomes(labeling);
  send_notices(notices);
}

void ScoredSource::apply_labeling(const FeatureTable& table, const report::RowLabeling& labeling,
                                  NoticeCollector& notices) {
  validate_feature_columns(table, {});
  const Encoding& encoding = label_encoding_.emplace(report::fit_descriptive_encoding(table, {}));
  const size_t unlabeled_count = clustered_rows_.emplace(table, encoding, labeling).get_skipped_count();
  if (const ColumnSelection* selection = table.get_selection();
      selection != nullptr && !selection->identifiers.empty())
    notices.add(make_identifier_notice(*selection));
  if (unlabeled_count > 0) {
    notices.add({concat("skipped ", format_count(unlabeled_count, "row"), " with a NULL label"),
                 "To include them, replace NULL with coalesce in a query source.", ""});
  }
}

}  // namespace pgc::pg
