// The cluster.* settings, and the callbacks from the runtime to PostgreSQL.
#pragma once

#include "model/notice_collector.h"
#include "runtime/execution_context.h"

namespace pgc::pg {

// Returns an execution context with the session's cluster.threads and cluster.progress.
ExecutionContext create_execution_context();

void send_notices(const NoticeCollector& collector);

}  // namespace pgc::pg
