// The PostgreSQL headers, which only src/pg/ may include. They redefine names such as snprintf and gettext,
// so the standard headers that use those names come first.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>
#include <locale>
#include <memory>
#include <string>
#include <unordered_map>

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <postgres.h>

#include <access/detoast.h>
#include <access/htup_details.h>
#include <access/xact.h>
#include <catalog/namespace.h>
#include <catalog/pg_class.h>
#include <catalog/pg_constraint.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_type.h>
#include <executor/spi.h>
#include <fmgr.h>
#include <funcapi.h>
#include <libpq/pqformat.h>
#include <mb/pg_wchar.h>
#include <miscadmin.h>
#include <nodes/supportnodes.h>
#include <optimizer/optimizer.h>
#include <optimizer/plancat.h>
#include <storage/ipc.h>
#include <storage/lwlock.h>
#include <storage/shmem.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/cash.h>
#include <utils/date.h>
#include <utils/datum.h>
#include <utils/expandeddatum.h>
#include <utils/geo_decls.h>
#include <utils/guc.h>
#include <utils/lsyscache.h>
#include <utils/memutils.h>
#include <utils/syscache.h>
#include <utils/timestamp.h>
#include <utils/tuplestore.h>
#include <utils/typcache.h>
#include <utils/uuid.h>
#include <utils/varlena.h>
#include <windowapi.h>
}
#pragma GCC visibility pop
// clang-format on

// Symbols are hidden by default, and PGDLLEXPORT is empty before PostgreSQL 16.
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
