// PostgreSQL headers that only cluster.refresh requires.
#pragma once

#include "pg/server.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <access/relation.h>
#include <access/tableam.h>
#include <nodes/makefuncs.h>
#include <storage/itemptr.h>
#include <storage/lock.h>
#include <tcop/utility.h>
#include <utils/acl.h>
#include <utils/inval.h>
#include <utils/queryenvironment.h>
#include <utils/rel.h>
#include <utils/rls.h>
#include <utils/ruleutils.h>
#include <utils/snapmgr.h>
}
#pragma GCC visibility pop
// clang-format on
