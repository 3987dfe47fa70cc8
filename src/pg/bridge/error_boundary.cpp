#include "pg/bridge/error_boundary.h"

#include <new>
#include <optional>

#include "pg/bridge/text.h"
#include "runtime/error.h"

namespace pgc::pg {
namespace {

// Owns the exception while its PostgreSQL error is raised, because the longjmp runs no destructor.
std::exception_ptr saved_exception;

int get_sqlstate(ErrorCode error_code) {
  switch (error_code) {
    case ErrorCode::invalid_parameter:
      return ERRCODE_INVALID_PARAMETER_VALUE;
    case ErrorCode::invalid_text:
      return ERRCODE_INVALID_TEXT_REPRESENTATION;
    case ErrorCode::invalid_binary:
      return ERRCODE_INVALID_BINARY_REPRESENTATION;
    case ErrorCode::data_exception:
      return ERRCODE_DATA_EXCEPTION;
    case ErrorCode::null_value:
      return ERRCODE_NULL_VALUE_NOT_ALLOWED;
    case ErrorCode::out_of_range:
      return ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE;
    case ErrorCode::undefined_column:
      return ERRCODE_UNDEFINED_COLUMN;
    case ErrorCode::ambiguous_column:
      return ERRCODE_AMBIGUOUS_COLUMN;
    case ErrorCode::datatype_mismatch:
      return ERRCODE_DATATYPE_MISMATCH;
    case ErrorCode::feature_not_supported:
      return ERRCODE_FEATURE_NOT_SUPPORTED;
    case ErrorCode::unique_violation:
      return ERRCODE_UNIQUE_VIOLATION;
    case ErrorCode::duplicate_table:
      return ERRCODE_DUPLICATE_TABLE;
    case ErrorCode::undefined_table:
      return ERRCODE_UNDEFINED_TABLE;
    case ErrorCode::object_not_in_prerequisite_state:
      return ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
    case ErrorCode::serialization_failure:
      return ERRCODE_T_R_SERIALIZATION_FAILURE;
    case ErrorCode::limit_exceeded:
      return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
    case ErrorCode::out_of_memory:
      return ERRCODE_OUT_OF_MEMORY;
    case ErrorCode::internal:
      break;
  }
  return ERRCODE_INTERNAL_ERROR;
}

// Never throws, so it is safe inside PG_TRY.
void call_capturing_exception(void (*call)(const void*), const void* closure, std::exception_ptr& thrown) {
  try {
    call(closure);
  } catch (...) {
    thrown = std::current_exception();
  }
}

// Copies the current error into `context` and clears PostgreSQL's error state. Returns null if there is no
// memory for the copy.
ErrorData* copy_and_flush_error(MemoryContext context) {
  ErrorData* volatile error = nullptr;
  MemoryContextSwitchTo(context);
  PG_TRY();
  {
    error = CopyErrorData();
  }
  PG_CATCH();
  {
  }
  PG_END_TRY();
  FlushErrorState();
  return error;
}

}  // namespace

void run_with_error_boundary(void (*call)(const void*), const void* closure) {
  MemoryContext caller_context = CurrentMemoryContext;
  std::exception_ptr thrown;
  volatile bool has_failed = false;
  PG_TRY();
  {
    call_capturing_exception(call, closure, thrown);
  }
  PG_CATCH();
  {
    has_failed = true;
  }
  PG_END_TRY();
  if (!has_failed && !thrown) [[likely]] {
    return;
  }
  // The error must outlive any context that is reset while C++ unwinds.
  ErrorData* error =
      has_failed
          ? copy_and_flush_error(CurTransactionContext != nullptr ? CurTransactionContext : caller_context)
          : nullptr;
  MemoryContextSwitchTo(caller_context);
  if (has_failed) throw PostgresError{error};
  std::rethrow_exception(thrown);
}

void save_current_exception() noexcept { saved_exception = std::current_exception(); }

void report_saved_exception() {
  ErrorData* postgres_error = nullptr;
  int sqlstate = ERRCODE_INTERNAL_ERROR;
  const char* text = "unknown error in pg_clustering";
  const char* hint = "";
  const char* detail = "";
  try {
    std::rethrow_exception(saved_exception);
  } catch (const PostgresError& error) {
    postgres_error = error.data;
    sqlstate = ERRCODE_OUT_OF_MEMORY;
    text = "out of memory";
  } catch (const Error& error) {
    sqlstate = get_sqlstate(error.get_code());
    text = error.get_message().text.c_str();
    hint = error.get_message().hint.c_str();
    detail = error.get_message().detail.c_str();
  } catch (const std::bad_alloc&) {
    sqlstate = ERRCODE_OUT_OF_MEMORY;
    text = "out of memory";
    detail = "A system allocation failed before cluster.max_memory was reached.";
    hint = "Decrease cluster.max_memory, or make more memory available to the server.";
  } catch (const std::exception& error) {
    text = error.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch)
    // Reported with the text above.
  }
  if (postgres_error != nullptr) ReThrowError(postgres_error);
  report_message(ERROR, sqlstate, text, hint, detail);
  pg_unreachable();
}

}  // namespace pgc::pg
