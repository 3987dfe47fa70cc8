// Include this before <hwy/foreach_target.h>: it selects the instruction sets for which kernels are compiled.
#pragma once

// Kernels keep vectors in arrays, which the sizeless SVE and RVV types forbid; Arm uses NEON.
// SSSE3 without SSE4 is too rare to be worth its build time.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSSE3)
