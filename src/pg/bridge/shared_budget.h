// The memory budget's counters in shared memory: one for the PostgreSQL instance, and one per leader with its
// parallel workers.
#pragma once

namespace pgc::pg {

// A mutex among the processes of a parallel plan, so that their temporary memory peaks do not coincide.
// Waiting for it is cancelable. It is not reentrant.
class StatementLock {
 public:
  StatementLock();
  StatementLock(const StatementLock&) = delete;
  StatementLock& operator=(const StatementLock&) = delete;
  ~StatementLock();
};

}  // namespace pgc::pg
