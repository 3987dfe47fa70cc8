// cluster.merges and cluster.cut.
#include "methods/capabilities/hierarchy_builder.h"
#include "pg/bridge/result_set.h"
#include "pg/bridge/settings.h"
#include "pg/input/source_dataset.h"
#include "pg/input/source_srid.h"
#include "pg/types/model_datum.h"
#include "pipeline/recut.h"
#include "pipeline/row_merges.h"

namespace pgc::pg {

PGC_SQL_FUNCTION(merges) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const MethodOrModel method_argument(arguments.get_required("method"));
  const auto resolved_spec = resolve_source_metric(require_method(method_argument), arguments);
  const MethodSpec& spec = *resolved_spec;
  const HierarchyBuilder* builder = spec.get_method().get_hierarchy_builder();
  if (builder == nullptr) {
    throw Error(ErrorCode::invalid_parameter,
                concat("cluster.", spec.get_name(), " does not build a merge tree"),
                "Use cluster.agglomerative() or cluster.divisive().");
  }
  const ExecutionContext context = create_execution_context();
  NoticeCollector notices;
  const SourceDataset source = read_source_dataset(arguments, spec.get_preprocessing_options(), notices);
  send_notices(notices);
  if (!source.dataset) return 0;

  const KeyStore& keys = source.keys.value();
  const Buffer<RowMerge> merges = expand_merges_to_rows(
      builder->build_tree(source.dataset->input, {})->tree, source.dataset->row_to_point, source.weights,
      [&](size_t a, size_t b) { return keys.compare(a, b); });
  ProgressPhase phase("writing rows");
  result.add_rows(merges.size(), 64, [&](size_t merge_index, TupleBuilder& row) {
    const RowMerge& merge = merges[merge_index];
    row.add_integer(static_cast<int32_t>(merge_index + 1)).add_float8(merge.height).add_float8(merge.weight);
    for (const RowMerge::Child child : merge.children) {
      child.is_row ? row.add_datum(keys.get_datum(child.index), keys.is_null(child.index)).add_null()
                   : row.add_null().add_integer(static_cast<int32_t>(child.index + 1));
    }
    if (merge_index % 1024 == 0)
      phase.set_progress(static_cast<double>(merge_index) / static_cast<double>(merges.size()));
  });
  return 0;
}

PGC_SQL_FUNCTION(cut) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  const ExecutionContext context = create_execution_context();
  NoticeCollector notices;
  const Model model =
      cut_model_tree(load_model(PG_GETARG_DATUM(0)),
                     PG_ARGISNULL(1) ? std::nullopt : std::optional<int64_t>(PG_GETARG_INT32(1)),
                     PG_ARGISNULL(2) ? std::nullopt : std::optional(PG_GETARG_FLOAT8(2)), notices);
  send_notices(notices);
  return make_datum(model.save());
}

}  // namespace pgc::pg
