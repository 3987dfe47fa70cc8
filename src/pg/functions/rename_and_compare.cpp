// cluster.rename and cluster.compare.
#include "model/model_diff.h"
#include "pg/bridge/arguments.h"
#include "pg/bridge/result_set.h"
#include "pg/types/model_datum.h"

namespace pgc::pg {

PGC_SQL_FUNCTION(rename) {
  const Arguments arguments(fcinfo);
  const std::optional<Datum> stored = arguments.find("model");
  if (!stored) PG_RETURN_NULL();
  Model model = load_model(*stored);
  model.rename_cluster(DatumGetInt32(arguments.get_required("cluster")), arguments.find_text("name"));
  return make_datum(model.save());
}

PGC_SQL_FUNCTION(compare) {
  ResultSet result(fcinfo);
  const Model old_model = load_model(PG_GETARG_DATUM(0));
  const Model new_model = load_model(PG_GETARG_DATUM(1));
  const Buffer<ClusterChange> changes = diff_models(old_model, new_model);
  result.add_rows(changes.size(), 256, [&](size_t i, TupleBuilder& row) {
    const auto& [old_cluster, new_cluster, drift, feature] = changes[i];
    const Cluster& latest = new_cluster != nullptr ? *new_cluster : *old_cluster;
    row.add_integer(latest.number);
    latest.name ? row.add_text(*latest.name) : row.add_null();
    row.add_text(old_cluster == nullptr ? "born" : new_cluster == nullptr ? "died" : "kept");
    for (const Cluster* cluster : {old_cluster, new_cluster})
      cluster != nullptr ? row.add_float8(cluster->size) : row.add_null();
    row.add_float8(drift);
    feature != nullptr ? row.add_text(feature->name) : row.add_null();
  });
  return 0;
}

}  // namespace pgc::pg
