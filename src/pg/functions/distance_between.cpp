// cluster.distance_between, which receives its validated options as a cluster.method.
#include "model/default_metric.h"
#include "pg/bridge/memory_context.h"
#include "pg/input/feature_argument.h"
#include "pg/types/decoded_cache.h"
#include "preprocessing/column_matching.h"
#include "preprocessing/pair_metric.h"
#include "preprocessing/table_statistics.h"
#include "table/column_selection.h"

namespace pgc::pg {
namespace {

// One of the two rows.
struct PairRowArgument {
  explicit PairRowArgument(FieldReader fields)
      : reader(std::move(fields)), row(reader.make_single_row_table()) {}

  // False if a value is missing.
  bool read_values(const FeatureArgument& argument) {
    call_postgres([&] { reader.read_row(argument.get_values(), argument.get_nulls(), row); });
    return is_complete(row[0], row.feature_count());
  }

  FieldReader reader;
  FeatureTable row;
};

class PairDistanceEvaluator {
 public:
  explicit PairDistanceEvaluator(Datum method) : spec_(require_method(MethodOrModel(method))) {}

  // The readers and the metric are reused for the next pair, until a row type or an array length changes.
  double compute_distance(const FeatureArgument& a, const FeatureArgument& b) {
    const std::pair type_change_counts(a.get_type_change_count(), b.get_type_change_count());
    if (second_ && std::exchange(type_change_counts_, type_change_counts) == type_change_counts) {
      try {
        return compute_with_current_binding(a, b);
      } catch (const Error& error) {
        if (error.get_code() != ErrorCode::data_exception) throw;
      }
    }
    second_.reset();
    metric_.reset();
    first_.reset();
    is_validated_ = false;
    type_change_counts_ = type_change_counts;
    return compute_with_current_binding(a, b);
  }

 private:
  // The features are those of `a`. Returns false if `a` has a missing value.
  bool bind_arguments(const FeatureArgument& a, const FeatureArgument& b) {
    PairRowArgument prototype(a.make_reader(&spec_->get_preprocessing_options()));
    if (const ColumnSelection* selection = prototype.reader.get_selection())
      throw_column_problems(selection->problems);
    if (!prototype.read_values(a)) return false;
    const auto spec = resolve_default_metric(spec_, prototype.row);
    const Encoding& encoding =
        metric_.emplace(prototype.row, spec->get_preprocessing_options()).get_encoding();
    first_.emplace(FieldReader(a.get_attributes(), a.has_column_names(), encoding));
    second_.emplace(FieldReader(b.get_attributes(), b.has_column_names(), encoding));
    first_->reader.unify_equality(second_->reader);
    return true;
  }

  double compute_with_current_binding(const FeatureArgument& a, const FeatureArgument& b) {
    if (!second_ && !bind_arguments(a, b)) return std::nan("");
    if (!first_->read_values(a)) return std::nan("");
    if (!second_->read_values(b)) return std::nan("");
    if (second_->row.feature_count() != first_->row.feature_count()) {
      throw Error(ErrorCode::datatype_mismatch,
                  concat("cannot compute the distance between rows with ", first_->row.feature_count(),
                         " and ", second_->row.feature_count(), " features"),
                  "Use the same number of features in both rows.");
    }
    is_validated_ = is_validated_ || validate_columns(metric_->get_encoding(), second_->row);
    return metric_->compute_distance(first_->row[0], second_->row[0]);
  }

  std::shared_ptr<const MethodSpec> spec_;
  std::pair<size_t, size_t> type_change_counts_;
  std::optional<PairRowArgument> first_;
  std::optional<PairMetric> metric_;
  std::optional<PairRowArgument> second_;
  bool is_validated_ = false;
};

struct PairDistanceFunctionCache {
  explicit PairDistanceFunctionCache(FunctionCallInfo fcinfo) : a(fcinfo, 0), b(fcinfo, 1) {}

  FeatureArgument a;
  FeatureArgument b;
  DecodedCache<PairDistanceEvaluator> evaluators;
};

}  // namespace

PGC_SQL_FUNCTION(measure_pair) {
  auto& cache = get_function_cache<PairDistanceFunctionCache>(fcinfo);
  call_postgres([&] {
    cache.a.deform_any_type(PG_GETARG_DATUM(0), false);
    cache.b.deform_any_type(PG_GETARG_DATUM(1), false);
  });
  const double distance = cache.evaluators.get(PG_GETARG_DATUM(2))->compute_distance(cache.a, cache.b);
  if (std::isnan(distance)) PG_RETURN_NULL();
  PG_RETURN_FLOAT8(distance);
}

}  // namespace pgc::pg
