#include "runtime/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <vector>

#include "runtime/error.h"

namespace pgc::machine {
namespace {

// The cgroup of this process and all its ancestors, since any of them may set a limit.
std::vector<std::string> list_cgroup_directories(const std::string& v1_controller) {
  std::vector<std::string> directories;
  std::ifstream cgroup_file("/proc/self/cgroup");
  for (std::string line; std::getline(cgroup_file, line);) {
    // The line format is "id:controllers:path"; in cgroup v2, `controllers` is empty.
    const size_t first_colon = line.find(':');
    const size_t second_colon = line.find(':', first_colon + 1);
    if (second_colon == std::string::npos) continue;
    const std::string controllers =
        concat(",", line.substr(first_colon + 1, second_colon - first_colon - 1), ",");
    const bool is_v2 = second_colon == first_colon + 1;
    if (!is_v2 && controllers.find(concat(",", v1_controller, ",")) == std::string::npos) continue;
    const std::string root = is_v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + v1_controller;
    for (std::string path = line.substr(second_colon + 1);; path.resize(path.rfind('/'))) {
      directories.push_back(root + path + "/");
      if (path.find('/') == std::string::npos) break;
    }
  }
  return directories;
}

// The leading positive numbers of the file at `path`. Empty for "max", "-1" or a missing file.
std::vector<double> read_positive_numbers(const std::string& path) {
  std::vector<double> numbers;
  std::ifstream file(path);
  for (double number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

}  // namespace

size_t get_cpu_count() {
  cpu_set_t affinity;
  double cpu_count = sched_getaffinity(0, sizeof affinity, &affinity) == 0
                         ? CPU_COUNT(&affinity)
                         : static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
  for (const std::string& directory : list_cgroup_directories("cpu")) {
    std::vector<double> quota_and_period = read_positive_numbers(directory + "cpu.max");
    for (const char* v1_file : {"cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
      for (const double number : read_positive_numbers(directory + v1_file))
        quota_and_period.push_back(number);
    }
    if (quota_and_period.size() == 2)
      cpu_count = std::min(cpu_count, std::ceil(quota_and_period[0] / quota_and_period[1]));
  }
  return static_cast<size_t>(std::max(1.0, cpu_count));
}

size_t get_memory_bytes() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const std::string& directory : list_cgroup_directories("memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      for (const double limit : read_positive_numbers(directory + file)) bytes = std::min(bytes, limit);
    }
  }
  return static_cast<size_t>(bytes);
}

}  // namespace pgc::machine
