// cluster.choose_method.
#include "pipeline/choose_method/choose_method.h"

#include "pg/bridge/result_set.h"
#include "pg/input/common_arguments.h"
#include "pg/input/source_dataset.h"
#include "pg/input/source_srid.h"
#include "pg/types/model_datum.h"

namespace pgc::pg {
namespace {

// The argument `method`, or cluster.auto(), with the argument `k`.
MethodSpec get_auto_method(const Arguments& arguments) {
  Json options = Json::make_object();
  options.set("method", kAutoMethodName);
  if (arguments.find("method")) {
    const std::shared_ptr<const MethodSpec> method = get_method_argument(arguments);
    options = Json(method->get_requested_options());
    if (!method->has_default_metric()) mark_explicit_options(options);
  }
  if (const std::optional<Datum> k = arguments.find("k")) options.set("k", DatumGetInt32(*k));
  MethodSpec spec(options.get_view());
  if (spec.get_name() != kAutoMethodName) {
    throw Error(ErrorCode::invalid_parameter,
                concat("cluster.choose_method requires cluster.auto, not cluster.", spec.get_name()),
                "Pass the options to cluster.auto, as in method => cluster.auto(transform => 'auto').");
  }
  if (arguments.find("method")) return spec;
  return *resolve_source_metric(std::make_shared<const MethodSpec>(std::move(spec)), arguments);
}

// Returns nullopt if the source has no usable row.
std::optional<MethodSelection> evaluate_source_methods(const Arguments& arguments, const MethodSpec& spec) {
  const ExecutionContext context = create_execution_context();
  const PreprocessingOptions& preprocessing = spec.get_preprocessing_options();
  NoticeCollector notices;
  SourceDataset source = read_source_dataset(arguments, preprocessing, notices);
  std::optional<MethodSelection> selection;
  if (source.dataset) {
    Dataset& dataset = *source.dataset;
    if (spec.get_method().requires_k_selection()) exclude_outliers_from_scaling(dataset, preprocessing);
    const auto evaluate_dataset = [&] { return evaluate_methods(spec.get_method(), dataset); };
    selection = evaluate_dataset();
    if (std::optional<Message> notice =
            preprocessing.may_reduce() ? std::nullopt
                                       : attenuate_noise(dataset, selection->masking_dims, preprocessing)) {
      selection = evaluate_dataset();
      notices.add(*notice);
    }
    for (const Message& notice : selection->notices) notices.add(notice);
  }
  send_notices(notices);
  return selection;
}

}  // namespace

PGC_SQL_FUNCTION(choose_method) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const MethodSpec spec = get_auto_method(arguments);
  const std::optional<MethodSelection> selection = evaluate_source_methods(arguments, spec);
  if (!selection) return 0;
  for (const Candidate& candidate : selection->candidates) {
    Json overrides = candidate.method.make_overrides();
    if (candidate.method.has_k()) overrides.set("k", candidate.get_k());
    const MethodSpec candidate_spec = spec.override_options(overrides.get_view());
    const Datum options = make_datum(candidate_spec.save());
    const std::string variant = candidate.method.describe_variant();
    const bool is_best = &candidate == &selection->get_best();
    result.add_rows(1, 0, [&](size_t, TupleBuilder& row) {
      row.add_text(candidate_spec.get_name());
      variant.empty() ? row.add_null() : row.add_text(variant);
      row.add_integer(static_cast<int32_t>(candidate.get_k())).add_boolean(is_best);
      row.add_float8(candidate.separation.information).add_float8(candidate.separation.separation);
      row.add_float8(candidate.cut.normalized_cut).add_float8(candidate.cut.modularity);
      row.add_text(get_enum_name(selection->separation, kSeparationLevelNames)).add_text(selection->reason);
      row.add_datum(options);
    });
  }
  return 0;
}

}  // namespace pgc::pg
