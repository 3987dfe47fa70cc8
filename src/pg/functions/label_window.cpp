// cluster.label and cluster.assignment. Both cluster the entire partition at its first row, regardless of the
// window frame.
#include "pg/bridge/idle.h"
#include "pg/bridge/settings.h"
#include "pg/bridge/versions.h"
#include "pg/functions/assignment_row.h"
#include "pg/input/feature_argument.h"
#include "pg/types/decoded_cache.h"
#include "pipeline/pipeline.h"

namespace pgc::pg {
namespace {

constexpr int kWindowFeaturesArgument = 0;
constexpr int kWindowMethodArgument = 1;
constexpr int kWindowWeightArgument = 2;

class WindowFunctionCache {
 public:
  explicit WindowFunctionCache(FunctionCallInfo fcinfo)
      : window_(get_window_object(fcinfo)),
        features_(fcinfo, kWindowFeaturesArgument),
        temporary_context_(create_temporary_context(fcinfo->flinfo->fn_mcxt)),
        is_weighted_(PG_NARGS() > kWindowWeightArgument),
        is_method_stable_(get_fn_expr_arg_stable(fcinfo->flinfo, kWindowMethodArgument)),
        idle_callback_(fcinfo, [this](bool is_finished) { release_memory(is_finished); }) {}

  void at_statement_end() const { send_notices(notices_); }

  Assignment get_current_assignment(OutputLevel output_level) {
    const auto row = static_cast<size_t>(WinGetCurrentPosition(window_));
    // PostgreSQL clears this for each new partition, and for a rescan.
    bool& is_clustered =
        *static_cast<bool*>(call_postgres([&] { return WinGetPartitionLocalMemory(window_, sizeof(bool)); }));
    if (!is_clustered) {
      assignments_ = {};
      assignments_ = cluster_partition(output_level);
      is_clustered = true;
    }
    is_at_last_row_ = row + 1 == assignments_.row_count();
    return assignments_[row];
  }

  TupleDesc descriptor = nullptr;

 private:
  void release_memory(bool is_finished) {
    reader_.reset();
    method_.reset();
    methods_.release_unused(is_finished);
    if (is_at_last_row_) assignments_ = {};
  }

  // Never sets the mark: on a partition that has spilled, a second read pointer costs a system call per row.
  NullableDatum get_argument(int argument_index, size_t row) {
    NullableDatum value{};
    value.value = WinGetFuncArgInPartition(window_, argument_index, static_cast<int>(row), WINDOW_SEEK_HEAD,
                                           false, &value.isnull, nullptr);
    return value;
  }

  void read_method(size_t row) {
    const NullableDatum method_argument = get_argument(kWindowMethodArgument, row);
    if (method_argument.isnull) throw Error(ErrorCode::null_value, "\"method\" must not be NULL");
    const auto& method = methods_.get(method_argument.value);
    if (row > 0) {
      require_same_method(*method_, *method, "partition");
    } else if (method != method_) {
      // A reader depends on the method, and points into a model.
      reader_.reset();
      method_ = method;
    }
  }

  void read_row(size_t row, RowCollector& collector) {
    if (row == 0 || !is_method_stable_) read_method(row);
    const NullableDatum weight =
        is_weighted_ ? get_argument(kWindowWeightArgument, row) : NullableDatum{Float8GetDatum(1), false};
    if (weight.isnull) throw_null_weight();
    const NullableDatum features = get_argument(kWindowFeaturesArgument, row);
    features_.deform(features.value, features.isnull);
    collector.add_row(features_, DatumGetFloat8(weight.value), [&]() -> const FieldReader& {
      if (reader_) return *reader_;
      if (method_->model)
        return reader_.emplace(features_.get_attributes(), features_.has_column_names(),
                               method_->model->get_encoding());
      return reader_.emplace(features_.make_reader(&method_->spec->get_preprocessing_options()));
    });
  }

  void read_partition(RowCollector& collector) {
    ProgressPhase phase("reading rows");
    const auto row_count =
        static_cast<size_t>(call_postgres([&] { return WinGetPartitionRowCount(window_); }));
    for_each_block({0, row_count}, 512, [&](IndexRange block) {
      call_postgres([&] {
        for (size_t row = block.begin; row < block.end; ++row)
          with_temporary_context(temporary_context_, [&] { read_row(row, collector); });
      });
      phase.set_progress(static_cast<double>(block.end) / static_cast<double>(row_count));
    });
  }

  Assignments cluster_partition(OutputLevel output_level) {
    const ExecutionContext context = create_execution_context();
    RowCollector collector(is_weighted_, true);
    read_partition(collector);
    if (method_->model) return score_table(*method_->model, collector.get_table(), output_level, notices_);
    return fit_predict(std::move(collector.get_table()), method_->spec, output_level, notices_).assignments;
  }

  WindowObject window_;
  FeatureArgument features_;
  MemoryContext temporary_context_;
  bool is_weighted_;
  bool is_method_stable_;
  DecodedCache<MethodOrModel> methods_;
  std::shared_ptr<const MethodOrModel> method_;
  std::optional<FieldReader> reader_;
  Assignments assignments_;
  bool is_at_last_row_ = false;
  NoticeCollector notices_;
  IdleCallback idle_callback_;
};

}  // namespace

PGC_SQL_FUNCTION(label) {
  const int32_t cluster =
      get_function_cache<WindowFunctionCache>(fcinfo).get_current_assignment(OutputLevel::cluster).cluster;
  if (cluster == kSkippedRow) PG_RETURN_NULL();
  PG_RETURN_INT32(cluster);
}

PGC_SQL_FUNCTION(assignment) {
  auto& cache = get_function_cache<WindowFunctionCache>(fcinfo);
  if (cache.descriptor == nullptr) cache.descriptor = get_result_descriptor(fcinfo);
  const Assignment assignment = cache.get_current_assignment(OutputLevel::memberships);
  return call_postgres([&] {
    TupleBuilder row;
    add_assignment_columns(row, assignment);
    return row.to_datum(cache.descriptor);
  });
}

}  // namespace pgc::pg
