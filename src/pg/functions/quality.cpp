// The aggregates cluster.quality and cluster.agreement, and the window function cluster.silhouette.
#include "distance/one_hot.h"
#include "pg/bridge/aggregate_state.h"
#include "pg/bridge/idle.h"
#include "pg/bridge/result_set.h"
#include "pg/bridge/settings.h"
#include "pg/bridge/versions.h"
#include "pg/input/labeled_row_collector.h"
#include "quality/agreement.h"
#include "quality/one_hot_terms.h"
#include "quality/quality_metrics.h"

namespace pgc::pg {
namespace {

struct QualityFunctionCache : LabeledFunctionCache {
  explicit QualityFunctionCache(FunctionCallInfo fcinfo)
      : LabeledFunctionCache(fcinfo, 1),
        spill_file(fcinfo, 3),
        idle_callback(fcinfo, [this](bool is_finished) { methods.release_unused(is_finished); }) {}

  SpillFile spill_file;
  IdleCallback idle_callback;
};

struct AgreementFunctionCache {
  explicit AgreementFunctionCache(FunctionCallInfo fcinfo)
      : a(fcinfo, 1), b(fcinfo, 2), spill_file(fcinfo, 0) {}

  LabelArgument a;
  LabelArgument b;
  SpillFile spill_file;
};

struct QualityFinalFunctionCache {
  explicit QualityFinalFunctionCache(FunctionCallInfo fcinfo) : descriptor(get_result_descriptor(fcinfo)) {}
  TupleDesc descriptor;
};

struct LabelPairCounts {
  explicit LabelPairCounts(const AgreementFunctionCache& /*cache*/) {}

  // May raise a PostgreSQL error.
  void add_row(AgreementFunctionCache& cache, const NullableDatum* labels) {
    if (labels[0].isnull || labels[1].isnull) {
      ++unlabeled_count;
      return;
    }
    table.add_pair(cache.a.get_label_code(labels[0]), cache.b.get_label_code(labels[1]));
    ++row_count;
  }

  MemoryReservation memory{sizeof(LabelPairCounts)};
  ContingencyTable table;
  int64_t row_count = 0;
  int64_t unlabeled_count = 0;
};

using QualityGroup = CollectedGroup<QualityFunctionCache, LabeledRowCollector>;
using AgreementGroup = CollectedGroup<AgreementFunctionCache, LabelPairCounts>;

// Each row is in exactly one of these categories, unless its weight is 0.
struct RowCategoryCounts {
  RowCategoryCounts(LabeledRowCollector& rows, const LabeledDataset& labeled)
      : noise_count(static_cast<int64_t>(rows.noise_count())), unlabeled_count(-noise_count) {
    for_each_index({0, rows.get_codes().size()}, 4, [&](size_t row) {
      if (rows.get_codes()[row] == kNoLabel) {
        ++unlabeled_count;
      } else if (labeled.point_of_row[row] != kNoPoint) {
        ++used_count;
      } else if (rows.get_table().get_weight(row) > 0) {
        ++skipped_count;
      }
    });
  }

  int64_t used_count = 0;
  int64_t noise_count;
  int64_t unlabeled_count;
  int64_t skipped_count = 0;
};

void add_scatter_columns(TupleBuilder& row, const QualityMetrics& metrics,
                         const std::vector<std::string>& names) {
  if (!metrics.scatter || names.empty()) {
    row.add_null().add_null().add_null().add_null();
    return;
  }
  row.add_text_array(names);
  for (const Matrix* matrix : {&metrics.scatter->within, &metrics.scatter->between, &metrics.scatter->total})
    row.add_datum(make_float8_array(matrix->get_values(), matrix->row_count()));
}

// The storage properties of an argument's type, for datumCopy.
struct ArgumentTypeStorage {
  ArgumentTypeStorage(FunctionCallInfo fcinfo, int argument_index) {
    call_postgres(
        [&] { get_typlenbyval(get_fn_expr_argtype(fcinfo->flinfo, argument_index), &length, &is_by_value); });
  }

  int16 length = 0;
  bool is_by_value = false;
};

class SilhouetteFunctionCache {
 public:
  explicit SilhouetteFunctionCache(FunctionCallInfo fcinfo)
      : cache_(fcinfo, kFeaturesArgument),
        storage_{ArgumentTypeStorage(fcinfo, kFeaturesArgument), ArgumentTypeStorage(fcinfo, kLabelArgument)},
        window_(get_window_object(fcinfo)),
        scratch_(create_temporary_context(fcinfo->flinfo->fn_mcxt)),
        idle_callback_(fcinfo, [this](bool is_finished) { release_memory(is_finished); }) {}

  double get_current_silhouette() {
    // PostgreSQL zeroes this for each new partition, and for a rescan.
    auto* is_computed =
        static_cast<bool*>(call_postgres([&] { return WinGetPartitionLocalMemory(window_, 1); }));
    if (!*is_computed) compute_partition_silhouettes();
    *is_computed = true;
    const auto row = static_cast<size_t>(WinGetCurrentPosition(window_));
    is_at_last_row_ = row + 1 == row_to_point_.size();
    const uint32_t point = row_to_point_[row];
    return point == kNoPoint ? kNaN : silhouettes_[point].value;
  }

 private:
  void release_memory(bool is_finished) {
    cache_.methods.release_unused(is_finished);
    if (!is_at_last_row_) return;
    row_to_point_ = {};
    silhouettes_ = {};
  }

  void compute_partition_silhouettes() {
    const ExecutionContext context = create_execution_context();
    LabeledRowCollector rows(cache_);
    const int64_t row_count = call_postgres([&] { return WinGetPartitionRowCount(window_); });
    for_each_block({0, static_cast<size_t>(row_count)}, 1024, [&](IndexRange block) {
      call_postgres([&] {
        for (size_t row = block.begin; row < block.end; ++row)
          with_temporary_context(scratch_, [&] { read_row(row, rows); });
      });
    });
    LabeledDataset labeled = rows.build_points();
    silhouettes_ = compute_point_silhouettes(labeled.get_distance_points(), labeled.labels);
    row_to_point_ = std::move(labeled.point_of_row);
  }

  // The value may point into a tuple that the next fetch frees.
  NullableDatum fetch_argument(int argument_index, size_t row) {
    NullableDatum argument{};
    argument.value = WinGetFuncArgInPartition(window_, argument_index, static_cast<int>(row),
                                              WINDOW_SEEK_HEAD, false, &argument.isnull, nullptr);
    return argument;
  }

  // The features and the label are copied, and the weight is passed by value. The method is fetched last and
  // so needs no copy: it may be a model of many megabytes.
  void read_row(size_t row, LabeledRowCollector& rows) {
    std::array<NullableDatum, 4> arguments{};
    for (const int argument_index : {kFeaturesArgument, kLabelArgument}) {
      NullableDatum& argument = arguments.at(argument_index) = fetch_argument(argument_index, row);
      const ArgumentTypeStorage& storage = storage_.at(argument_index);
      if (!argument.isnull) argument.value = datumCopy(argument.value, storage.is_by_value, storage.length);
    }
    for (const int argument_index : {kWeightArgument, kMethodArgument}) {
      if (std::cmp_less(argument_index, cache_.argument_count))
        arguments.at(argument_index) = fetch_argument(argument_index, row);
    }
    rows.add_row(cache_, arguments.data());
  }

  static constexpr int kFeaturesArgument = 0;
  static constexpr int kLabelArgument = 1;
  static constexpr int kMethodArgument = 2;
  static constexpr int kWeightArgument = 3;

  LabeledFunctionCache cache_;
  std::array<ArgumentTypeStorage, 2> storage_;
  WindowObject window_;
  MemoryContext scratch_;
  Buffer<uint32_t> row_to_point_;
  Buffer<PointSilhouette> silhouettes_;
  bool is_at_last_row_ = false;
  IdleCallback idle_callback_;
};

Datum compute_quality(FunctionCallInfo fcinfo, LabeledRowCollector& rows) {
  // Above max_exact_count the silhouette is sampled. This sample size gives an error of about 0.001.
  constexpr size_t kSampleSize = 24'576;
  TupleDesc descriptor = get_function_cache<QualityFinalFunctionCache>(fcinfo).descriptor;
  const ExecutionContext context = create_execution_context();
  const LabeledDataset labeled = rows.build_points();
  const Points& points = labeled.points;
  size_t labeled_count = 0;
  for_each_index({0, points.size()}, 1, [&](size_t i) { labeled_count += labeled.labels[i] >= 0 ? 1 : 0; });
  const size_t max_exact_count = get_max_exact_points(points.dims());
  const QualityMetrics metrics = compute_quality_metrics(
      points, labeled.labels,
      labeled_count <= max_exact_count ? max_exact_count : std::min(max_exact_count, kSampleSize),
      labeled.partial_points);
  const Model* model = rows.get_model();
  const FuzzyQualityMetrics membership_metrics =
      model != nullptr ? compute_fuzzy_metrics(points, labeled.labels, model->get_state())
                       : FuzzyQualityMetrics();
  std::vector<std::string> names;
  for (OneHotTerm& term :
       metrics.scatter ? get_one_hot_terms(labeled.encoding.value()) : std::vector<OneHotTerm>())
    names.push_back(std::move(term.name));
  const RowCategoryCounts counts(rows, labeled);

  return call_postgres([&] {
    TupleBuilder row;
    row.add_integer(static_cast<int32_t>(metrics.cluster_count));
    row.add_bigint(counts.used_count)
        .add_bigint(counts.noise_count)
        .add_bigint(counts.unlabeled_count)
        .add_bigint(counts.skipped_count);
    row.add_float8(metrics.silhouette.mean).add_float8(metrics.silhouette.standard_error);
    row.add_float8(metrics.calinski_harabasz).add_float8(metrics.davies_bouldin);
    row.add_float8(metrics.trace_w)
        .add_float8(metrics.det_w)
        .add_float8(metrics.trace_b_w_inv)
        .add_float8(metrics.wilks_lambda);
    row.add_float8(metrics.deviation_ratio)
        .add_float8(metrics.silhouette.within_distance)
        .add_float8(metrics.silhouette.between_distance);
    row.add_float8(membership_metrics.partition_coefficient)
        .add_float8(membership_metrics.partition_entropy)
        .add_float8(membership_metrics.xie_beni);
    add_scatter_columns(row, metrics, names);
    return row.to_datum(descriptor);
  });
}

Datum compute_agreement(FunctionCallInfo fcinfo, LabelPairCounts& pairs) {
  TupleDesc descriptor = get_function_cache<QualityFinalFunctionCache>(fcinfo).descriptor;
  const ExecutionContext context = create_execution_context();
  const Agreement agreement = pairs.table.compute_agreement();
  return call_postgres([&] {
    TupleBuilder row;
    row.add_float8(agreement.adjusted_rand).add_float8(agreement.normalized_mutual_information);
    row.add_bigint(pairs.row_count).add_bigint(pairs.unlabeled_count);
    row.add_bigint(static_cast<int64_t>(agreement.cluster_count_a))
        .add_bigint(static_cast<int64_t>(agreement.cluster_count_b));
    return row.to_datum(descriptor);
  });
}

}  // namespace

PGC_SQL_FUNCTION(quality_step) { return QualityGroup::add_row(fcinfo); }
PGC_SQL_FUNCTION(quality_final) { return QualityGroup::compute_result(fcinfo, compute_quality); }
PGC_SQL_FUNCTION(agreement_step) { return AgreementGroup::add_row(fcinfo); }
PGC_SQL_FUNCTION(agreement_final) { return AgreementGroup::compute_result(fcinfo, compute_agreement); }

PGC_SQL_FUNCTION(silhouette) {
  const double value = get_function_cache<SilhouetteFunctionCache>(fcinfo).get_current_silhouette();
  if (std::isnan(value)) PG_RETURN_NULL();
  PG_RETURN_FLOAT8(value);
}

}  // namespace pgc::pg
