#include "cpu/parallel.h"

#include <torch/csrc/stable/c/shim.h>

#include <stdexcept>

namespace torchtf {

int num_threads() {
  uint32_t count = 1;
  torch_get_num_threads(&count);
  return static_cast<int>(count);
}

int thread_index() {
  uint32_t index = 0;
  torch_get_thread_idx(&index);
  return static_cast<int>(index);
}

void run_parallel(int64_t begin, int64_t end, int64_t grain, void (*body)(int64_t, int64_t, void*), void* context) {
  if (end - begin <= grain) return body(begin, end, context);
  if (torch_parallel_for(begin, end, grain, body, context) != 0) {
    throw std::runtime_error("torchtf: a worker thread failed, most likely for want of memory");
  }
}

}  // namespace torchtf
