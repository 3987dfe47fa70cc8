// Runs code under another value of a setting. After an error, the abort restores the value.
#pragma once

#include "pg/bridge/error_boundary.h"

namespace pgc::pg {

template <class Body>
void with_setting(const char* name, const char* value, const Body& body) {
  const int nest_level = call_postgres([&] {
    const int level = NewGUCNestLevel();
    set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    return level;
  });
  body();
  call_postgres([&] { AtEOXact_GUC(true, nest_level); });
}

// Resolves names in the system catalog only, as a restore does.
template <class Body>
void with_catalog_search_path(const Body& body) {
  with_setting("search_path", "pg_catalog, pg_temp", body);
}

}  // namespace pgc::pg
