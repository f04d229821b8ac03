#include "cpu/isa.h"

#include <atomic>

namespace torchtf {
namespace {

// Each level asks for every extension that setup.py compiles it with.
Isa best_isa() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  // Every processor with AVX2 has F16C, which older compilers cannot ask about.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                    __builtin_cpu_supports("popcnt");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (avx2) return avx512 ? Isa::avx512 : Isa::avx2;
#endif
  return Isa::baseline;
}

std::atomic<Isa> selected{best_isa()};

}  // namespace

Isa selected_isa() { return selected.load(std::memory_order_relaxed); }

#pragma GCC visibility push(default)
extern "C" {

int torchtf_best_isa() { return static_cast<int>(best_isa()); }

int torchtf_selected_isa() { return static_cast<int>(selected_isa()); }

void torchtf_select_isa(int isa) {
  if (isa >= 0 && isa <= torchtf_best_isa()) selected = static_cast<Isa>(isa);
}

const char* torchtf_isa_name(int isa) { return isa == 2 ? "avx512" : isa == 1 ? "avx2" : "baseline"; }

}  // extern "C"
#pragma GCC visibility pop

}  // namespace torchtf
