// The PostgreSQL headers for parse trees, and a typed wrapper for the tree walkers.
#pragma once

#include "pg/server.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <commands/event_trigger.h>
#include <nodes/nodeFuncs.h>
#include <nodes/pathnodes.h>
#include <parser/parser.h>
#include <rewrite/rewriteHandler.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {

// Before version 16 the callback is declared without parameters, which C++ reads as taking none.
inline auto cast_walker(bool (*walker)(Node*, void*)) {
#if PG_VERSION_NUM >= 160000
  return walker;
#else
  return reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(walker));
#endif
}

template <class T>
T* get_list_item(const List* list, int index) {
  return static_cast<T*>(list_nth(list, index));
}

}  // namespace pgc::pg
