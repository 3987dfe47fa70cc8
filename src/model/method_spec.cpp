#include "model/method_spec.h"

#include "methods/registry.h"
#include "model/model.h"
#include "table/text_folding.h"

namespace pgc {
namespace {

constexpr std::string_view kSelectedByOption = "selected_by";
constexpr std::string_view kExplicitMetricOption = "explicit_metric";
constexpr std::string_view kExplicitLinkageOption = "explicit_linkage";

bool has_enum_option(JsonView options, std::string_view name, std::string_view value) {
  const auto option = options.find(name);
  return option && option->is_string() && fold_text(option->get_string_view()) == value;
}

}  // namespace

void mark_explicit_options(Json& options) {
  if (has_enum_option(options.get_view(), "metric", "euclidean")) options.set(kExplicitMetricOption, true);
  if (!options.get_view().find("metric") && has_enum_option(options.get_view(), "linkage", "ward"))
    options.set(kExplicitLinkageOption, true);
}

MethodSpec::MethodSpec(JsonView options) {
  OptionReader reader(options);
  method_ = create_registered_method(reader);
  const auto previous = reader.find_option("previous");
  // Only compared with other options, so its members are not validated.
  if (const auto selector = reader.read_option(kSelectedByOption); selector && !selector->is_object())
    selector->throw_invalid("a JSON object");
  if (const auto flag = reader.find_option(kExplicitMetricOption)) is_metric_explicit_ = flag->get_boolean();
  if (const auto flag = reader.find_option(kExplicitLinkageOption))
    is_linkage_explicit_ = flag->get_boolean();
  canonical_ = std::make_shared<const Json>(reader.build_canonical());
  if (!previous) return;
  previous_ = std::make_shared<const Model>(Model::load(*previous));
  if (get_preprocessing_options().metric == Metric::precomputed ||
      previous_->get_spec().get_preprocessing_options().metric == Metric::precomputed) {
    throw Error(ErrorCode::feature_not_supported, "cannot use \"previous\" with metric 'precomputed'",
                "Omit \"previous\".");
  }
}

MethodSpec MethodSpec::load_fitted(JsonView options) {
  MethodSpec spec(options);
  spec.is_metric_explicit_ = true;
  return spec;
}

MethodSpec::MethodSpec(const MethodSpec& options, std::shared_ptr<const Model> previous)
    : MethodSpec(options) {
  previous_ = std::move(previous);
}

MethodSpec MethodSpec::override_options(JsonView overrides) const {
  Json options(get_canonical_options().get_view());
  for (const JsonView option : overrides.get_members()) options.set(option.get_name(), Json(option));
  MethodSpec spec(options.get_view());
  spec.is_metric_explicit_ = is_metric_explicit_;
  return spec;
}

bool MethodSpec::has_default_metric() const {
  const PreprocessingOptions& options = get_preprocessing_options();
  return options.requirements.has_metric && options.metric == Metric::euclidean && !is_metric_explicit_;
}

MethodSpec MethodSpec::make_geographic() const {
  Json overrides = Json::make_object();
  overrides.set("metric", get_enum_name(Metric::haversine, kMetricNames));
  if (!is_linkage_explicit_ && has_enum_option(canonical_->get_view(), "linkage", "ward"))
    overrides.set("linkage", Json());
  return {override_options(overrides.get_view()), previous_};
}

MethodSpec MethodSpec::delegate_to(JsonView selected_options) const {
  Json overrides(selected_options);
  overrides.set(kSelectedByOption, Json(get_canonical_options().get_view()));
  return {override_options(overrides.get_view()), previous_};
}

JsonView MethodSpec::get_requested_options() const {
  const JsonView options = get_canonical_options().get_view();
  return options.find(kSelectedByOption).value_or(options);
}

Json MethodSpec::save() const {
  Json saved(get_canonical_options().get_view());
  if (is_metric_explicit_ && get_preprocessing_options().metric == Metric::euclidean)
    saved.set(kExplicitMetricOption, true);
  if (is_linkage_explicit_) saved.set(kExplicitLinkageOption, true);
  if (previous_) saved.set("previous", previous_->save());
  return saved;
}

}  // namespace pgc
