#include "pg/bridge/shared_budget.h"

#include <atomic>
#include <span>

#include "pg/bridge/error_boundary.h"
#include "runtime/interrupt.h"
#include "runtime/memory_budget.h"
#include "runtime/statement_budget.h"

extern "C" {
#include <storage/proc.h>
}

namespace pgc::pg {
namespace {

using Counter = std::atomic<int64_t>;
static_assert(Counter::is_always_lock_free);

struct StatementSlot {
  Counter bytes;
  int32_t leader_pid = 0;
  // The slot is free at 0. It is incremented only under AddinShmemInitLock.
  std::atomic<int16_t> process_count;
  std::atomic<bool> is_locked;
};

// Without preloading, only PostgreSQL's unallocated shared memory (about 100 kB) is available.
constexpr int kMaxSlotCount = 2048;

bool is_attached = false;
// Null if all slots were in use. The statement limit then applies to this process alone.
StatementSlot* own_slot = nullptr;
bool is_lock_owner = false;

// These two need AddinShmemInitLock.
template <class T>
std::span<T> attach_array(const char* name, size_t count) {
  bool found = false;
  auto* items = static_cast<T*>(ShmemInitStruct(name, count * sizeof(T), &found));
  if (!found) std::uninitialized_value_construct_n(items, count);
  return {items, count};
}

StatementSlot* acquire_slot(std::span<StatementSlot> slots) {
  const int leader_pid = MyProc->lockGroupLeader != nullptr ? MyProc->lockGroupLeader->pid : MyProcPid;
  auto slot = std::ranges::find(slots, leader_pid, &StatementSlot::leader_pid);
  if (slot == slots.end())
    slot = std::ranges::find_if(slots, [](const StatementSlot& other) { return other.process_count == 0; });
  if (slot == slots.end()) return nullptr;
  slot->leader_pid = leader_pid;
  ++slot->process_count;
  return &*slot;
}

void release_lock() {
  if (std::exchange(is_lock_owner, false)) own_slot->is_locked = false;
}

// A terminated backend runs no destructors.
void detach_counters(int /*exit_code*/, Datum /*argument*/) {
  budget::attach_shared_counter(nullptr);
  budget::set_statement_counter(nullptr);
  release_lock();
  if (own_slot != nullptr) --std::exchange(own_slot, nullptr)->process_count;
}

}  // namespace

void attach_shared_budget() {
  if (is_attached) [[likely]] {
    return;
  }
  call_postgres([] {
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    Counter* instance_counter = attach_array<Counter>("pg_clustering memory", 1).data();
    own_slot = acquire_slot(
        attach_array<StatementSlot>("pg_clustering statements", std::min(MaxBackends, kMaxSlotCount)));
    LWLockRelease(AddinShmemInitLock);
    on_shmem_exit(detach_counters, 0);
    budget::attach_shared_counter(instance_counter);
    budget::set_statement_counter(own_slot != nullptr ? &own_slot->bytes : nullptr);
  });
  is_attached = true;
}

StatementLock::StatementLock() {
  if (own_slot == nullptr) return;
  constexpr int kPollMicroseconds = 1000;
  while (own_slot->is_locked.exchange(true)) {
    check_for_interrupts();
    pg_usleep(kPollMicroseconds);
  }
  is_lock_owner = true;
}

StatementLock::~StatementLock() { release_lock(); }

}  // namespace pgc::pg
