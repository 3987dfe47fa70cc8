// C++ objects whose lifetime is that of a PostgreSQL memory context.
#pragma once

#include <memory>

#include "pg/bridge/error_boundary.h"

namespace pgc::pg {

// Constructs a T that is destroyed when `context` is reset. If T has at_statement_end(), that is called
// first, unless an error caused the reset.
template <class T, class... Arguments>
T& create_in_context(MemoryContext context, Arguments&&... arguments) {
  auto* callback = static_cast<MemoryContextCallback*>(
      call_postgres([&] { return MemoryContextAlloc(context, sizeof(MemoryContextCallback)); }));
  T* object = new T(std::forward<Arguments>(arguments)...);
  callback->arg = object;
  callback->func = [](void* pointer) {
    call_from_postgres([&] {
      const std::unique_ptr<T> owner(static_cast<T*>(pointer));
      if constexpr (requires { owner->at_statement_end(); }) {
        if (IsTransactionState()) owner->at_statement_end();
      }
    });
  };
  MemoryContextRegisterResetCallback(context, callback);
  return *object;
}

// Returns the fn_extra cache of one call site in a statement, which the first call constructs from `fcinfo`.
template <class T>
T& get_function_cache(FunctionCallInfo fcinfo) {
  if (fcinfo->flinfo->fn_extra == nullptr) [[unlikely]] {
    fcinfo->flinfo->fn_extra = &create_in_context<T>(fcinfo->flinfo->fn_mcxt, fcinfo);
  }
  return *static_cast<T*>(fcinfo->flinfo->fn_extra);
}

// Creates a context for one row's allocations. It is deleted with `parent`.
inline MemoryContext create_temporary_context(MemoryContext parent) {
  return call_postgres(
      [&] { return AllocSetContextCreate(parent, "pg_clustering scratch", ALLOCSET_DEFAULT_SIZES); });
}

// Runs `body` in `temporary_context`, and then resets that context. Call it through call_postgres.
template <class Body>
void with_temporary_context(MemoryContext temporary_context, const Body& body) {
  MemoryContext previous_context = MemoryContextSwitchTo(temporary_context);
  body();
  MemoryContextSwitchTo(previous_context);
  MemoryContextReset(temporary_context);
}

}  // namespace pgc::pg
