// Server interfaces that differ between the supported versions.
#pragma once

#include "pg/bridge/error_boundary.h"

namespace pgc::pg {

// From version 19, this also rejects IGNORE NULLS and RESPECT NULLS.
inline WindowObject get_window_object(FunctionCallInfo fcinfo) {
#if PG_VERSION_NUM >= 190000
  call_postgres([&] { WinCheckAndInitializeNullTreatment(PG_WINDOW_OBJECT(), false, fcinfo); });
#endif
  return PG_WINDOW_OBJECT();
}

// For a descriptor from CreateTemplateTupleDesc, once all its attributes are set.
inline void finalize_tuple_descriptor([[maybe_unused]] TupleDesc descriptor) {
#if PG_VERSION_NUM >= 190000
  call_postgres([&] { TupleDescFinalize(descriptor); });
#endif
}

}  // namespace pgc::pg
