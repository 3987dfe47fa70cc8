// The error boundary between C++ and PostgreSQL. A PostgreSQL error is a longjmp, which skips destructors,
// and an exception that propagates into C code terminates the process. So each is converted to the other at
// the boundary.
#pragma once

#include <exception>
#include <type_traits>

#include "pg/server.h"

namespace pgc::pg {

// A PostgreSQL error that propagates through C++ frames. It must not be suppressed: only a transaction abort
// cleans up after it.
struct PostgresError {
  // Null if there was no memory to copy it.
  ErrorData* data;
};

void run_with_error_boundary(void (*call)(const void*), const void* closure);
void save_current_exception() noexcept;
[[noreturn]] void report_saved_exception();

// Calls from C++ into PostgreSQL. `call` may throw, but must have no live object with a destructor while
// PostgreSQL code runs.
template <class Call>
auto call_postgres(const Call& call) {
  using Result = decltype(call());
  if constexpr (std::is_void_v<Result>) {
    run_with_error_boundary([](const void* closure) { (*static_cast<const Call*>(closure))(); }, &call);
  } else {
    static_assert(std::is_trivially_destructible_v<Result>);
    Result result{};
    call_postgres([&] { result = call(); });
    return result;
  }
}

// Calls from PostgreSQL into C++: every SQL function and callback runs inside this.
template <class Body>
auto call_from_postgres(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (...) {
    save_current_exception();
  }
  report_saved_exception();
}

// Runs `body` connected to SPI, in a memory context that ends with it. After an error, the abort disconnects.
template <class Body>
void with_spi(const Body& body) {
  call_postgres([] { SPI_connect(); });
  body();
  call_postgres([] { SPI_finish(); });
}

// Attaches this process to the memory counters in shared memory, unless it is attached already.
void attach_shared_budget();

}  // namespace pgc::pg

// Defines the C function `pgc_<name>`. The body that follows gets `fcinfo`, and may throw.
#define PGC_SQL_FUNCTION(name)                       \
  static Datum name##_body(FunctionCallInfo fcinfo); \
  extern "C" {                                       \
  PGDLLEXPORT Datum pgc_##name(PG_FUNCTION_ARGS) {   \
    return ::pgc::pg::call_from_postgres([fcinfo] {  \
      ::pgc::pg::attach_shared_budget();             \
      return name##_body(fcinfo);                    \
    });                                              \
  }                                                  \
  PG_FUNCTION_INFO_V1(pgc_##name);                   \
  }                                                  \
  static Datum name##_body(FunctionCallInfo fcinfo)
