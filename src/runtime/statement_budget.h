// The part of the memory budget that is common to a leader and its parallel workers. Defined in
// memory_budget.cpp.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace pgc::budget {

// Moves this process's reserved bytes to `counter`, to which the statement limit applies. Null detaches it.
void set_statement_counter(std::atomic<int64_t>* counter);
// get_reserved_bytes() summed over the processes attached to that counter.
size_t get_statement_bytes();

}  // namespace pgc::budget
