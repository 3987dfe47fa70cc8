// Preloaded into a process, this restricts Highway to the instruction set named in VECTOR_TARGET. Without
// that variable it prints the sets that this CPU has and the kernels were built for.
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "runtime/simd.h"

// This must follow the choice of targets.
#include <hwy/targets.h>

namespace {

[[gnu::constructor]] void choose_target() {
  const char* requested_target = std::getenv("VECTOR_TARGET");
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    const char* name = hwy::TargetName(target);
    if (requested_target == nullptr) {
      std::puts(name);
    } else if (std::string_view(requested_target) == name) {
      hwy::SetSupportedTargetsForTest(target);
      return;
    }
  }
  if (requested_target != nullptr) std::abort();
}

}  // namespace
