// cluster.silhouettes, cluster.project and cluster.center_distances.
#include "model/encoded_centers.h"
#include "model/scoring.h"
#include "pg/bridge/result_set.h"
#include "pg/input/common_arguments.h"
#include "quality/imputation.h"
#include "quality/labeled_dataset.h"
#include "quality/silhouette.h"
#include "report/projection_2d.h"
#include "runtime/parallel.h"

namespace pgc::pg {
namespace {

// A source's rows with their keys and clusters. A label's code is its cluster's number.
struct KeyedScoredRows {
  explicit KeyedScoredRows(const Arguments& arguments)
      : model(get_model_argument(arguments)), rows(read_source(arguments, &model.get_encoding())) {
    NoticeCollector notices;
    assignments = score_table(model, rows.table, OutputLevel::cluster, notices);
    send_notices(notices);
    Buffer<LabelCode> codes(assignments.row_count());
    parallel_for(codes.size(), 8, [&](size_t row) {
      const int32_t cluster = assignments[row].cluster;
      codes[row] = cluster > 0 ? cluster : kNoLabel;
    });
    labeled.emplace(make_labeled_dataset(rows.table, codes, model.get_encoding()));
  }

  // Each result row starts with the key and cluster; fill_row(row_index, row) adds the other columns.
  template <class FillRow>
  void write_rows(ResultSet& result, const FillRow& fill_row) const {
    const ProgressPhase phase("writing rows");
    const KeyStore& keys = rows.keys.value();
    result.add_rows(assignments.row_count(), 0, [&](size_t i, TupleBuilder& row) {
      const int32_t cluster = assignments[i].cluster;
      fill_row(i, row.add_datum(keys.get_datum(i), keys.is_null(i))
                      .add_datum(Int32GetDatum(cluster), cluster == kSkippedRow));
    });
  }

  Model model;
  SourceRows rows;
  Assignments assignments;
  std::optional<LabeledDataset> labeled;
};

Buffer<std::array<double, 2>> project_scored_rows(const KeyedScoredRows& scored,
                                                  report::ProjectionMethod view) {
  const FeatureTable& table = scored.rows.table;
  const LabeledDataset& labeled = scored.labeled.value();
  Buffer<std::array<double, 2>> positions(table.row_count(), {kNaN, kNaN});
  if (labeled.points.size() == 0) return positions;
  const Encoding& encoding = scored.model.get_encoding();
  const report::Projection2d projection(labeled.points, labeled.labels, encoding, view);
  const MeanImputer imputer(encoding);
  const ProgressPhase phase("projecting rows");
  parallel_for_blocks(table.row_count(),
                      projection.estimate_point_cost() +
                          encoding.get_metric_transform().estimate_point_cost(table.feature_count()),
                      [&](IndexRange block) {
                        OneHotEncoder one_hot_encoder(encoding.get_space());
                        Buffer<double> point(encoding.dims());
                        Buffer<double> scratch;
                        for (size_t row = block.begin; row < block.end; ++row) {
                          if (scored.assignments[row].cluster == kSkippedRow) continue;
                          encoding.encode(table[row], point.data());
                          imputer.impute_point(point.data());
                          positions[row] = projection.project_point(point.data(), one_hot_encoder, scratch);
                        }
                      });
  return positions;
}

}  // namespace

PGC_SQL_FUNCTION(silhouettes) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const ExecutionContext context = create_execution_context();
  const KeyedScoredRows scored(arguments);
  const LabeledDataset& labeled = scored.labeled.value();
  const Buffer<PointSilhouette> silhouettes =
      compute_point_silhouettes(labeled.get_distance_points(), labeled.labels);
  scored.write_rows(result, [&](size_t i, TupleBuilder& row) {
    const uint32_t point = labeled.point_of_row[i];
    const PointSilhouette silhouette = point == kNoPoint ? PointSilhouette() : silhouettes[point];
    row.add_float8(silhouette.value);
    silhouette.neighbor < 0 ? row.add_null()
                            : row.add_integer(static_cast<int32_t>(labeled.codes[silhouette.neighbor]));
    row.add_float8(silhouette.within_distance).add_float8(silhouette.neighbor_distance);
  });
  return 0;
}

PGC_SQL_FUNCTION(project) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const auto view = static_cast<report::ProjectionMethod>(
      get_enum_argument(arguments, "by", report::kProjectionMethodNames));
  const ExecutionContext context = create_execution_context();
  const KeyedScoredRows scored(arguments);
  const Buffer<std::array<double, 2>> positions = project_scored_rows(scored, view);
  scored.write_rows(result, [&](size_t i, TupleBuilder& row) {
    row.add_float8(positions[i][0]).add_float8(positions[i][1]);
  });
  return 0;
}

PGC_SQL_FUNCTION(center_distances) {
  ResultSet result(fcinfo);
  const Model model = get_model_argument(Arguments(fcinfo));
  const Matrix centers = encode_model_centers(model);
  const size_t cluster_count = centers.row_count();
  if (cluster_count < 2) return 0;
  result.add_rows(
      cluster_count * (cluster_count - 1), 64 * centers.column_count(), [&](size_t i, TupleBuilder& row) {
        const size_t a = i / (cluster_count - 1);
        const size_t b = i % (cluster_count - 1) + (i % (cluster_count - 1) >= a ? 1 : 0);
        row.add_integer(model.get_clusters()[a].number).add_integer(model.get_clusters()[b].number);
        row.add_float8(model.get_encoding().get_space().compute_distance(centers[a], centers[b]));
      });
  return 0;
}

}  // namespace pgc::pg
