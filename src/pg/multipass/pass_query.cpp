#include "pg/multipass/pass_query.h"

#include "pg/bridge/error_boundary.h"

#pragma GCC visibility push(default)
extern "C" {
#include <utils/resowner.h>
}
#pragma GCC visibility pop

namespace pgc::pg {
namespace {

// These may raise a PostgreSQL error.

SPIPlanPtr prepare_query(const PassQuery& query, int cursor_options = CURSOR_OPT_PARALLEL_OK) {
  Oid* types = static_cast<Oid*>(palloc(sizeof(Oid)));
  *types = query.parameter_type;
  SPIPlanPtr plan = SPI_prepare_cursor(query.text.c_str(), 1, types, cursor_options);
  if (plan == nullptr)
    elog(ERROR, "could not prepare a pass over the source: %s", SPI_result_code_string(SPI_result));
  return plan;
}

ParamListInfo make_parameter_list(Oid type, NullableDatum value) {
  ParamListInfo list = makeParamList(1);
  // Without PARAM_FLAG_CONST the planner does not fold the value into the plan, or into remote SQL.
  list->params[0] = {.value = value.value, .isnull = value.isnull, .pflags = 0, .ptype = type};
  // auto_explain does not log the values of a list that has a fetch hook.
  list->paramFetch = [](ParamListInfo self, int, bool, ParamExternData*) { return &self->params[0]; };
  return list;
}

void execute_plan(SPIPlanPtr plan, ParamListInfo parameters) {
  const int status = SPI_execute_plan_with_paramlist(plan, parameters, true, 0);
  if (status != SPI_OK_SELECT)
    elog(ERROR, "could not execute a pass over the source: %s", SPI_result_code_string(status));
}

// Executes `plan` in a subtransaction, and returns false if it ran out of memory.
bool try_execute_plan(SPIPlanPtr plan, ParamListInfo parameters) {
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  ErrorData* volatile error = nullptr;
  BeginInternalSubTransaction(nullptr);
  MemoryContextSwitchTo(context);
  PG_TRY();
  {
    execute_plan(plan, parameters);
    ReleaseCurrentSubTransaction();
  }
  PG_CATCH();
  {
    MemoryContextSwitchTo(context);
    error = CopyErrorData();
    FlushErrorState();
    RollbackAndReleaseCurrentSubTransaction();
  }
  PG_END_TRY();
  MemoryContextSwitchTo(context);
  CurrentResourceOwner = owner;
  if (error != nullptr && error->sqlerrcode != ERRCODE_OUT_OF_MEMORY) ReThrowError(error);
  return error == nullptr;
}

}  // namespace

void PassQuery::execute_query(const std::function<Datum()>& make_parameter,
                              const std::function<void(Datum)>& consume_value) const {
  with_spi([&] {
    const NullableDatum parameter{make_parameter ? make_parameter() : 0, !make_parameter};
    NullableDatum result{0, true};
    call_postgres([&] {
      ParamListInfo parameters = make_parameter_list(parameter_type, parameter);
      // Parallel workers share the budget, and their peaks can coincide. A serial plan gives the same result.
      if (IsInParallelMode() || !try_execute_plan(prepare_query(*this), parameters))
        execute_plan(prepare_query(*this, 0), parameters);
      if (SPI_processed > 0)
        result.value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &result.isnull);
    });
    if (!result.isnull) consume_value(result.value);
  });
}

bool PassQuery::is_aggregated_remotely() const {
  bool is_remote = false;
  with_spi([&] {
    call_postgres([&] {
      CachedPlan* cached_plan = SPI_plan_get_cached_plan(prepare_query(*this));
      const Plan* node = static_cast<PlannedStmt*>(linitial(cached_plan->stmt_list))->planTree;
      while (node != nullptr && !IsA(node, Agg) && !IsA(node, ForeignScan)) node = node->lefttree;
      is_remote = node != nullptr && IsA(node, ForeignScan);
      ReleaseCachedPlan(cached_plan, nullptr);
    });
  });
  return is_remote;
}

Datum make_bytea(std::span<const char> bytes) {
  // text and bytea have the same representation.
  return call_postgres([&] {
    return PointerGetDatum(cstring_to_text_with_len(bytes.data(), static_cast<int>(bytes.size())));
  });
}

}  // namespace pgc::pg
