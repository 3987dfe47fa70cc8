// cluster.choose_k and cluster.plot_choose_k.
#include "pipeline/choose_k/choose_k.h"

#include "pg/bridge/result_set.h"
#include "pg/input/common_arguments.h"
#include "pg/input/source_dataset.h"
#include "pipeline/choose_method/choose_method.h"
#include "report/plots/parameter_plots.h"
#include "report/plots/svg.h"
#include "runtime/limits.h"

namespace pgc::pg {
namespace {

Buffer<size_t> get_ks_argument(const Arguments& arguments) {
  constexpr int kMaxKCount = 1000;
  const std::optional<Datum> argument = arguments.find("ks");
  if (!argument) return {};
  ArrayType* array = call_postgres([&] { return DatumGetArrayTypeP(*argument); });
  if (call_postgres([&] { return array_contains_nulls(array); }))
    throw Error(ErrorCode::null_value, "\"ks\" must not contain NULL");
  const int k_count = call_postgres([&] { return ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)); });
  if (k_count < 1 || k_count > kMaxKCount) {
    throw Error(ErrorCode::invalid_parameter,
                concat("\"ks\" must contain between 1 and ", kMaxKCount, " elements, not ", k_count),
                "Pass an array such as ks => ARRAY(SELECT generate_series(2, 12)).");
  }
  Buffer<size_t> ks;
  for (const int32 k : std::span(reinterpret_cast<const int32*>(ARR_DATA_PTR(array)), k_count))
    ks.push_back(Json(k).get_view("each of ks").get_integer(1, limits::kMaxClusters));
  return ks;
}

// Returns nullopt if the source has no usable row.
std::optional<KSelection> evaluate_source_k_values(FunctionCallInfo fcinfo) {
  const Arguments arguments(fcinfo);
  const std::shared_ptr<const MethodSpec> spec = get_method_argument(arguments);
  if (spec->get_name() == kAutoMethodName) {
    throw Error(ErrorCode::invalid_parameter, "cannot compare values of \"k\" for cluster.auto",
                "Use cluster.choose_method, or specify a method such as cluster.kmeans.");
  }
  require_variable_k(spec->get_method());
  const Buffer<size_t> ks = get_ks_argument(arguments);
  const ExecutionContext context = create_execution_context();
  NoticeCollector notices;
  SourceDataset source = read_source_dataset(arguments, spec->get_preprocessing_options(), notices);
  std::optional<KSelection> selection;
  if (source.dataset) {
    exclude_outliers_from_scaling(*source.dataset, spec->get_preprocessing_options());
    selection = evaluate_k_values(spec->get_method(), *source.dataset, ks);
    for (const Message& notice : selection->notices) notices.add(notice);
  }
  send_notices(notices);
  return selection;
}

}  // namespace

PGC_SQL_FUNCTION(choose_k) {
  ResultSet result(fcinfo);
  const std::optional<KSelection> selection = evaluate_source_k_values(fcinfo);
  if (!selection) return 0;
  result.add_rows(selection->scores.candidates.size(), 0, [&](size_t i, TupleBuilder& row) {
    const KCandidate& candidate = selection->scores.candidates[i];
    row.add_integer(static_cast<int32_t>(candidate.k))
        .add_float8(std::isnan(candidate.objective) ? candidate.scatter : candidate.objective);
    row.add_float8(candidate.silhouette)
        .add_float8(candidate.bic)
        .add_float8(candidate.stability)
        .add_boolean(candidate.is_separated);
    row.add_boolean(candidate.k == selection->elbow_k).add_boolean(candidate.k == selection->choice.k);
    row.add_text(get_enum_name(selection->choice.separation, kSeparationLevelNames))
        .add_bigint(static_cast<int64_t>(selection->scores.sample_size))
        .add_text(selection->choice.reason);
  });
  return 0;
}

PGC_SQL_FUNCTION(plot_choose_k) {
  const std::optional<KSelection> selection = evaluate_source_k_values(fcinfo);
  return make_text_result(selection ? report::plot_k_selection(*selection) : report::render_empty_plot());
}

}  // namespace pgc::pg
