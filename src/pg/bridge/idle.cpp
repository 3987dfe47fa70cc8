#include "pg/bridge/idle.h"

#include <map>

#include "pg/bridge/error_boundary.h"

namespace pgc::pg {
namespace {

ExecutorRun_hook_type previous_hook = nullptr;

// Keyed by the memory context of the query. Never destroyed: a function cache may outlive static objects at
// exit.
std::multimap<MemoryContext, IdleCallback::Function>& get_callbacks() {
  static auto* callbacks = new std::multimap<MemoryContext, IdleCallback::Function>();
  return *callbacks;
}

// Before version 18 the hook has a fourth argument.
template <class... Rest>
void run_executor(QueryDesc* query, ScanDirection direction, uint64 max_row_count, Rest... rest) {
  (previous_hook != nullptr ? previous_hook : standard_ExecutorRun)(query, direction, max_row_count, rest...);
  const bool is_finished = max_row_count == 0 || query->estate->es_processed < max_row_count;
  call_from_postgres([&] {
    const auto [first, last] = get_callbacks().equal_range(query->estate->es_query_cxt);
    std::for_each(first, last, [&](const auto& entry) { entry.second(is_finished); });
  });
}

}  // namespace

IdleCallback::IdleCallback(FunctionCallInfo fcinfo, Function function)
    : entry_(get_callbacks().emplace(fcinfo->flinfo->fn_mcxt, std::move(function))) {}

IdleCallback::~IdleCallback() { get_callbacks().erase(entry_); }

void install_idle_hook() {
  previous_hook = ExecutorRun_hook;
  ExecutorRun_hook = run_executor;
}

}  // namespace pgc::pg
