// The CPUs and memory available to this process, including cgroup limits.
#pragma once

#include <cstddef>

namespace pgc::machine {

size_t get_cpu_count();
size_t get_memory_bytes();

}  // namespace pgc::machine
