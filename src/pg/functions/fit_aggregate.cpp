// cluster.fit
#include <unordered_set>

#include "model/model_io.h"
#include "pg/bridge/aggregate_state.h"
#include "pg/bridge/idle.h"
#include "pg/bridge/settings.h"
#include "pg/input/feature_argument.h"
#include "pg/types/decoded_cache.h"
#include "pipeline/pipeline.h"
#include "runtime/parallel.h"

namespace pgc::pg {
namespace {

constexpr int kFitFeaturesArgument = 1;
constexpr int kFitMethodArgument = 2;
constexpr int kFitWeightArgument = 3;

class FitGroup;
// The groups of one call site that have not been fitted yet.
using PendingFitGroups = std::unordered_set<FitGroup*>;

struct FitTransitionFunctionCache {
  explicit FitTransitionFunctionCache(FunctionCallInfo fcinfo)
      : features(fcinfo, kFitFeaturesArgument),
        is_weighted(PG_NARGS() > kFitWeightArgument),
        spill_file(fcinfo, kFitMethodArgument),
        idle_callback(fcinfo, [this](bool is_finished) { methods.release_unused(is_finished); }) {}

  FeatureArgument features;
  bool is_weighted;
  // For the method with this digest.
  std::shared_ptr<const FieldReader> reader;
  uint64_t reader_digest = 0;
  DecodedCache<MethodOrModel> methods;
  std::shared_ptr<PendingFitGroups> pending_groups = std::make_shared<PendingFitGroups>();
  SpillFile spill_file;
  IdleCallback idle_callback;
};

class FitGroup {
 public:
  explicit FitGroup(FitTransitionFunctionCache& cache)
      : cache_(cache),
        storage_(cache.spill_file),
        collector_(std::in_place, cache.is_weighted, true),
        pending_groups_(cache.pending_groups) {
    pending_groups_->insert(this);
  }
  FitGroup(const FitGroup&) = delete;
  FitGroup& operator=(const FitGroup&) = delete;
  ~FitGroup() { pending_groups_->erase(this); }

  void add_row(FunctionCallInfo fcinfo) {
    if (!storage_.spill_row(fcinfo)) call_postgres([&] { add_arguments(&fcinfo->args[1]); });
  }

  Datum compute_result(FunctionCallInfo fcinfo, NoticeCollector& notices) {
    const auto make_datum_or_null = [&](std::span<const char> bytes) {
      fcinfo->isnull = bytes.empty();
      return bytes.empty() ? Datum{0} : make_datum_from_binary(bytes);
    };
    if (is_window_aggregate(fcinfo)) return make_datum_or_null(fit_rows(collector_->get_table(), notices));
    if (!storage_.has_result()) {
      storage_.read_spilled_rows([&](const NullableDatum* arguments) { add_arguments(arguments); });
      set_result(fit_rows(std::move(collector_->get_table()), notices));
    }
    return storage_.get_result(make_datum_or_null);
  }

  // A hash aggregation accumulates all its groups before it finalizes the first, so the small groups can be
  // fitted in parallel, one per thread.
  void fit_small_groups(NoticeCollector& notices) {
    if (pending_groups_->empty()) return;
    Buffer<FitGroup*> small_groups;
    for (FitGroup* group : std::exchange(*pending_groups_, {})) {
      if (!group->storage_.has_spilled_rows() &&
          group->collector_->get_table().row_count() < kMinLargeGroupRowCount)
        small_groups.push_back(group);
    }
    ProgressPhase phase("clustering groups");
    std::mutex mutex;
    run_parallel_tasks(small_groups.size(), [&](size_t i) {
      NoticeCollector group_notices;
      if (!cache_.spill_file.is_within_budget_fraction(2) || !small_groups[i]->try_fit(group_notices)) return;
      phase.set_progress(static_cast<double>(i) / static_cast<double>(small_groups.size()));
      const std::lock_guard lock(mutex);
      notices.merge(group_notices);
    });
  }

 private:
  static constexpr size_t kMinLargeGroupRowCount = 20'000;

  // `arguments` starts after the state. May raise a PostgreSQL error.
  void add_arguments(const NullableDatum* arguments) {
    const auto get_argument = [&](int argument_index) { return arguments[argument_index - 1]; };
    if (get_argument(kFitMethodArgument).isnull)
      throw Error(ErrorCode::null_value, "\"method\" must not be NULL");
    if (cache_.is_weighted && get_argument(kFitWeightArgument).isnull) throw_null_weight();
    const auto& method = cache_.methods.get(get_argument(kFitMethodArgument).value);
    if (!method_) {
      require_method(*method);
      method_ = method;
    }
    require_same_method(*method_, *method, "group");
    FeatureArgument& features = cache_.features;
    features.deform(get_argument(kFitFeaturesArgument).value, get_argument(kFitFeaturesArgument).isnull);
    collector_->add_row(features,
                        cache_.is_weighted ? DatumGetFloat8(get_argument(kFitWeightArgument).value) : 1,
                        [&]() -> const FieldReader& {
                          if (!cache_.reader || cache_.reader_digest != method->digest) {
                            cache_.reader = std::make_shared<const FieldReader>(
                                features.make_reader(&method->spec->get_preprocessing_options()));
                            cache_.reader_digest = method->digest;
                          }
                          reader_ = cache_.reader;
                          return *reader_;
                        });
  }

  // Returns the model's binary form, or an empty buffer for NULL. An rvalue `table` is freed.
  template <class TableReference>
  Buffer<char> fit_rows(TableReference&& table, NoticeCollector& notices) const {
    const PipelineResult result =
        fit_predict(std::forward<TableReference>(table), method_->spec, OutputLevel::none, notices);
    if (!result.model) return {};
    const Json saved = result.model->save();
    require_printable(saved);
    return encode_binary(saved);
  }

  // False if the fit needs more memory than other threads have left. The group is then fitted alone, later.
  bool try_fit(NoticeCollector& notices) {
    try {
      set_result(fit_rows(collector_->get_table(), notices));
      return true;
    } catch (const Error& error) {
      if (error.get_code() != ErrorCode::out_of_memory) throw;
      return false;
    }
  }

  void set_result(Buffer<char> bytes) {
    storage_.set_result(std::move(bytes));
    collector_.reset();
    reader_.reset();
    method_.reset();
  }

  MemoryReservation memory_{sizeof(FitGroup) + 64};
  FitTransitionFunctionCache& cache_;
  GroupStorage storage_;
  std::shared_ptr<const MethodOrModel> method_;
  std::shared_ptr<const FieldReader> reader_;
  std::optional<RowCollector> collector_;
  std::shared_ptr<PendingFitGroups> pending_groups_;
};

// Collects the notices of all groups, to send them once.
struct FitFinalFunctionCache {
  explicit FitFinalFunctionCache(FunctionCallInfo /*fcinfo*/) {}
  void at_statement_end() const { send_notices(notices); }

  NoticeCollector notices;
};

bool is_hash_aggregation(FunctionCallInfo fcinfo) {
  return IsA(fcinfo->context, AggState) &&
         reinterpret_cast<AggState*>(fcinfo->context)->aggstrategy == AGG_HASHED;
}

}  // namespace

PGC_SQL_FUNCTION(fit_step) {
  auto& group = get_aggregate_state<FitGroup>(fcinfo, get_function_cache<FitTransitionFunctionCache>(fcinfo));
  group.add_row(fcinfo);
  return PointerGetDatum(&group);
}

PGC_SQL_FUNCTION(fit_final) {
  FitGroup& group = *reinterpret_cast<FitGroup*>(PG_GETARG_POINTER(0));
  NoticeCollector& notices = get_function_cache<FitFinalFunctionCache>(fcinfo).notices;
  const ExecutionContext context = create_execution_context();
  if (!is_window_aggregate(fcinfo) && is_hash_aggregation(fcinfo)) group.fit_small_groups(notices);
  return group.compute_result(fcinfo, notices);
}

}  // namespace pgc::pg
