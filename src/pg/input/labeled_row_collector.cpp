#include "pg/input/labeled_row_collector.h"

#include "model/default_metric.h"
#include "pg/bridge/text.h"
#include "preprocessing/feature_checks.h"
#include "report/clustered_rows.h"

namespace pgc::pg {
namespace {

// For a call without a method.
PreprocessingOptions make_unscaled_options() {
  PreprocessingOptions options;
  options.scale = ScalingMode::none;
  return options;
}

// Only a density method assigns the label 0. `method` may be null.
bool is_zero_noise(const MethodOrModel* method) {
  if (method == nullptr) {
    throw Error(ErrorCode::invalid_parameter, "label 0 is ambiguous without a \"method\"",
                "If 0 is a class, cast the label to text, as in label::text. If 0 is noise, write "
                "nullif(label, 0), or pass the density method or its model as the third argument.",
                "The label 0 is noise under a density method, and a class under any other.");
  }
  const MethodSpec& spec = method->model ? method->model->get_spec() : *method->spec;
  return spec.get_method().get_density_parameters() != nullptr;
}

}  // namespace

void LabeledRowCollector::add_row(LabeledFunctionCache& cache, const NullableDatum* arguments) {
  if (cache.argument_count > kMethodArgument) {
    if (arguments[kMethodArgument].isnull) throw Error(ErrorCode::null_value, "\"method\" must not be NULL");
    const auto& method = cache.methods.get(arguments[kMethodArgument].value);
    if (!method_) method_ = method;
    require_same_method(*method_, *method, "group");
  }
  const bool is_weighted = cache.argument_count > kWeightArgument;
  if (is_weighted && arguments[kWeightArgument].isnull) throw_null_weight();
  cache.features.deform(arguments[0].value, arguments[0].isnull);
  rows_.add_row(cache.features, is_weighted ? DatumGetFloat8(arguments[kWeightArgument].value) : 1,
                [&]() -> const FieldReader& {
                  if (get_model() != nullptr)
                    return reader_.emplace(cache.features.get_attributes(), cache.features.has_column_names(),
                                           get_model()->get_encoding());
                  const PreprocessingOptions unscaled = make_unscaled_options();
                  const ColumnSelection* selection =
                      reader_
                          .emplace(cache.features.make_reader(
                              method_ ? &method_->spec->get_preprocessing_options() : &unscaled))
                          .get_selection();
                  if (selection != nullptr && !selection->identifiers.empty() &&
                      !std::exchange(cache.has_sent_identifier_notice, true))
                    send_notice(make_identifier_notice(*selection));
                  return *reader_;
                });
  const LabelCode code = cache.label.get_label_code(arguments[1]);
  const bool is_noise = cache.label.is_zero(code) && is_zero_noise(method_.get());
  noise_count_ += is_noise ? 1 : 0;
  codes_.push_back(is_noise ? kNoLabel : code);
}

LabeledDataset LabeledRowCollector::build_points() {
  PreprocessingOptions unscaled = make_unscaled_options();
  const auto spec = method_ && !method_->model ? resolve_default_metric(method_->spec, get_table()) : nullptr;
  if (!method_ && has_geographic_column(get_table())) unscaled.metric = Metric::haversine;
  const PreprocessingOptions& preprocessing = !method_ ? unscaled
                                              : spec   ? spec->get_preprocessing_options()
                                                       : get_model()->get_spec().get_preprocessing_options();
  report::require_features(preprocessing);
  if (get_model() != nullptr) return make_labeled_dataset(get_table(), codes_, get_model()->get_encoding());
  validate_feature_columns(get_table(), preprocessing);
  return make_labeled_dataset(get_table(), codes_, preprocessing);
}

}  // namespace pgc::pg
