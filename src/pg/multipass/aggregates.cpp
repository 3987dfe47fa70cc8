// cluster.overview, cluster.sample, cluster.step and cluster.merge, and the functions that read their
// aggregate states.
//
// The state's SQL type is bytea, which parallel query and Citus can transfer. While rows are added it is an
// expanded object, which PostgreSQL neither copies nor inspects. Nothing is cached in fn_extra, because Citus
// recreates it for each row.
#include "model/model_io.h"
#include "multipass/sample_aggregate.h"
#include "multipass/step_aggregate.h"
#include "pg/bridge/result_set.h"
#include "pg/bridge/settings.h"
#include "pg/bridge/text.h"
#include "pg/multipass/pass_query.h"
#include "pg/multipass/row_batch.h"
#include "pg/types/model_datum.h"
#include "runtime/limits.h"
#include "runtime/random.h"

namespace pgc::pg {
namespace {

constexpr int kFeaturesArgument = 1;
constexpr int kModelOrMethodArgument = 2;
constexpr int kPlanArgument = 2;
constexpr int kWeightArgument = 3;
constexpr int kSampleRowsArgument = 4;
constexpr int kOverviewTextsArgument = 5;
constexpr int kSampleTextsArgument = 4;

class PassAccumulator {
 public:
  std::unique_ptr<AggregateState> aggregate_state;

  // `argument` must be the same model or method for every row. Returns true for the first row.
  bool bind_method_or_model(Datum argument) {
    const DatumCacheKey identity(argument);
    if (method_or_model_ && identity == identity_) [[likely]] {
      return false;
    }
    if (!method_or_model_) start_batch();
    identity_ = identity;
    if (method_or_model_) require_same_method(*method_or_model_, MethodOrModel(argument), "group");
    if (method_or_model_) return false;
    method_or_model_.emplace(argument);
    return true;
  }

  // Returns true for the first row.
  bool start_batch() {
    if (batch_) return false;
    if (aggregate_state) throw Error(ErrorCode::invalid_parameter, "cannot add rows to a merged summary");
    batch_.emplace();
    return true;
  }
  const MethodOrModel& get_method_or_model() const { return method_or_model_.value(); }

  void add_row(FunctionCallInfo fcinfo) {
    serialized_state_.clear();
    batch_.value().add_row(fcinfo->args[kFeaturesArgument],
                           PG_NARGS() > kWeightArgument ? fcinfo->args[kWeightArgument]
                                                        : NullableDatum{Float8GetDatum(1), false},
                           *aggregate_state);
  }

  void merge_state(std::span<const char> bytes) {
    serialized_state_.clear();
    aggregate_state ? aggregate_state->merge(bytes)
                    : void(aggregate_state = AggregateState::deserialize(bytes));
  }

  const Buffer<char>& get_serialized_state() {
    if (serialized_state_.empty()) {
      if (batch_) batch_->flush(*aggregate_state);
      serialized_state_ = aggregate_state->serialize();
    }
    return serialized_state_;
  }

 private:
  std::optional<MethodOrModel> method_or_model_;
  DatumCacheKey identity_;
  std::optional<RowBatch> batch_;
  Buffer<char> serialized_state_;
};

struct ExpandedPassState {
  ExpandedObjectHeader header;
  PassAccumulator* accumulator;
};

constexpr ExpandedObjectMethods kStateMethods{
    [](ExpandedObjectHeader* header) -> Size {
      return call_from_postgres([&] {
        return VARHDRSZ +
               reinterpret_cast<ExpandedPassState*>(header)->accumulator->get_serialized_state().size();
      });
    },
    [](ExpandedObjectHeader* header, void* destination, Size size) {
      call_from_postgres([&] {
        SET_VARSIZE(destination, size);
        std::memcpy(VARDATA(destination),
                    reinterpret_cast<ExpandedPassState*>(header)->accumulator->get_serialized_state().data(),
                    size - VARHDRSZ);
      });
    }};

ExpandedPassState& get_expanded_state(FunctionCallInfo fcinfo) {
  if (!PG_ARGISNULL(0) && VARATT_IS_EXTERNAL_EXPANDED_RW(PG_GETARG_POINTER(0))) [[likely]] {
    ExpandedObjectHeader* header = DatumGetEOHP(PG_GETARG_DATUM(0));
    if (header->eoh_methods == &kStateMethods) return *reinterpret_cast<ExpandedPassState*>(header);
  }
  MemoryContext group_context = nullptr;
  if (AggCheckCallContext(fcinfo, &group_context) == 0)
    throw Error(ErrorCode::feature_not_supported,
                "aggregate support function called in non-aggregate context");
  MemoryContext context = create_temporary_context(group_context);
  auto* state = static_cast<ExpandedPassState*>(
      call_postgres([&] { return MemoryContextAlloc(context, sizeof(ExpandedPassState)); }));
  EOH_init_header(&state->header, &kStateMethods, context);
  state->accumulator = &create_in_context<PassAccumulator>(context);
  if (!PG_ARGISNULL(0)) state->accumulator->merge_state(get_bytes(PG_GETARG_DATUM(0)));
  return *state;
}

Datum get_required_argument(FunctionCallInfo fcinfo, std::string_view name,
                            int argument_index = kModelOrMethodArgument) {
  if (PG_ARGISNULL(argument_index))
    throw Error(ErrorCode::null_value, concat(format_quoted(name), " must not be NULL"));
  return PG_GETARG_DATUM(argument_index);
}

std::optional<size_t> get_sample_rows_argument(FunctionCallInfo fcinfo) {
  if (PG_NARGS() <= kSampleRowsArgument || PG_ARGISNULL(kSampleRowsArgument)) return std::nullopt;
  if (PG_GETARG_INT32(kSampleRowsArgument) < 1)
    throw Error(ErrorCode::invalid_parameter, "\"sample_rows\" must be at least 1");
  return std::min<size_t>(PG_GETARG_INT32(kSampleRowsArgument), limits::kMaxRows);
}

}  // namespace

PGC_SQL_FUNCTION(overview_row) {
  ExpandedPassState& state = get_expanded_state(fcinfo);
  PassAccumulator& accumulator = *state.accumulator;
  if (accumulator.bind_method_or_model(get_required_argument(fcinfo, "method"))) {
    accumulator.aggregate_state = std::make_unique<SampleAggregate>(
        require_method(accumulator.get_method_or_model()), get_sample_rows_argument(fcinfo));
  }
  if (PG_NARGS() > kOverviewTextsArgument)
    add_texts(fcinfo->args[kOverviewTextsArgument], *accumulator.aggregate_state);
  accumulator.add_row(fcinfo);
  return EOHPGetRWDatum(&state.header);
}

PGC_SQL_FUNCTION(sample_row) {
  ExpandedPassState& state = get_expanded_state(fcinfo);
  PassAccumulator& accumulator = *state.accumulator;
  if (accumulator.start_batch()) {
    ByteReader reader(get_bytes(get_required_argument(fcinfo, "plan", kPlanArgument)));
    accumulator.aggregate_state = std::make_unique<SampleAggregate>(SamplingPlan(reader));
  }
  if (PG_NARGS() > kSampleTextsArgument)
    add_texts(fcinfo->args[kSampleTextsArgument], *accumulator.aggregate_state);
  accumulator.add_row(fcinfo);
  return EOHPGetRWDatum(&state.header);
}

PGC_SQL_FUNCTION(step_row) {
  ExpandedPassState& state = get_expanded_state(fcinfo);
  PassAccumulator& accumulator = *state.accumulator;
  if (accumulator.bind_method_or_model(get_required_argument(fcinfo, "model"))) {
    accumulator.aggregate_state = std::make_unique<StepAggregate>(accumulator.get_method_or_model().model,
                                                                  accumulator.get_method_or_model().digest);
  }
  accumulator.add_row(fcinfo);
  return EOHPGetRWDatum(&state.header);
}

PGC_SQL_FUNCTION(binary_step_row) {
  ExpandedPassState& state = get_expanded_state(fcinfo);
  PassAccumulator& accumulator = *state.accumulator;
  if (accumulator.start_batch()) {
    const DetoastedValue model(get_required_argument(fcinfo, "model"));
    accumulator.aggregate_state = std::make_unique<StepAggregate>(
        std::make_shared<const Model>(Model::load(decode_untrusted_binary(model.get_data()))),
        hash_bytes(model.get_data()));
  }
  accumulator.add_row(fcinfo);
  return EOHPGetRWDatum(&state.header);
}

PGC_SQL_FUNCTION(merge_summaries) {
  if (PG_ARGISNULL(1)) {
    fcinfo->isnull = PG_ARGISNULL(0);
    return PG_GETARG_DATUM(0);
  }
  ExpandedPassState& state = get_expanded_state(fcinfo);
  state.accumulator->merge_state(get_bytes(PG_GETARG_DATUM(1)));
  return EOHPGetRWDatum(&state.header);
}

PGC_SQL_FUNCTION(sampling_plan) {
  const std::optional<SamplingPlan> plan = SampleAggregate(get_bytes(PG_GETARG_DATUM(0))).plan_next_pass();
  if (!plan) PG_RETURN_NULL();
  return make_bytea(plan->save());
}

PGC_SQL_FUNCTION(first_model) {
  SampleAggregate overview(get_bytes(PG_GETARG_DATUM(0)));
  if (overview.get_feature_count() == 0) PG_RETURN_NULL();
  const MethodOrModel method(PG_GETARG_DATUM(1));
  const ExecutionContext context = create_execution_context();
  NoticeCollector notices;
  FeatureTable sample(
      {{.name = "f1", .kind = ColumnKind::array, .feature_count = overview.get_feature_count()}}, false,
      true);
  const std::optional<Model> model =
      std::move(overview).fit(std::move(sample), require_method(method), notices);
  send_notices(notices);
  if (!model) PG_RETURN_NULL();
  return make_datum(model->save());
}

PGC_SQL_FUNCTION(update) {
  const MethodOrModel argument(PG_GETARG_DATUM(0));
  const StepTotals totals =
      StepAggregate(get_bytes(PG_GETARG_DATUM(1))).compute_totals(*argument.model, argument.digest);
  return make_datum(apply_update(argument.model, totals, compute_update(*argument.model, totals)).save());
}

}  // namespace pgc::pg
