// Runs each CUDA thread as a fiber. A warp goes as far as it can before the next one starts, and odd blocks
// take their warps backwards, so a missing barrier gives a wrong result every time.

// The checked longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE

#include <cuda_runtime.h>
#include <setjmp.h>
#include <torch/csrc/inductor/aoti_torch/c/shim.h>
#include <ucontext.h>

#include <algorithm>
#include <utility>

dim3 gridDim, blockIdx, threadIdx;

namespace emulator {
namespace {

constexpr unsigned kWarp = 32, kMaxThreads = 256;

enum class Stop { shuffle, barrier, end };

// setcontext makes a system call, so it only starts a fiber, and longjmp does every later switch.
struct Fiber {
  alignas(64) char stack[1 << 17];
  jmp_buf point;
  bool started;
  Stop stop;
  uint64_t offered, shown;
};

Fiber fibers[kMaxThreads];
jmp_buf scheduler;
bool voted, elected;
const std::function<void()>* body;

void pause(Stop stop) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.stop = stop;
  if (!_setjmp(fiber.point)) _longjmp(scheduler, 1);
}

void serve() {
  for (;;) {
    (*body)();
    pause(Stop::end);
  }
}

void resume(unsigned thread) {
  threadIdx.x = thread;
  if (_setjmp(scheduler)) return;
  Fiber& fiber = fibers[threadIdx.x];
  if (fiber.started) _longjmp(fiber.point, 1);
  fiber.started = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {};
  context.uc_stack.ss_sp = fiber.stack;
  context.uc_stack.ss_size = sizeof(fiber.stack);
  makecontext(&context, serve, 0);
  setcontext(&context);
}

bool agree(const Fiber* first, unsigned count) {
  return std::all_of(first, first + count, [=](const Fiber& fiber) { return fiber.stop == first->stop; });
}

// Runs a warp up to its next barrier or its end.
bool run_warp(unsigned first) {
  do {
    for (unsigned lane = 0; lane < kWarp; ++lane) resume(first + lane);
    if (!agree(fibers + first, kWarp)) return false;
    for (unsigned lane = 0; lane < kWarp; ++lane) fibers[first + lane].shown = fibers[first + lane].offered;
  } while (fibers[first].stop == Stop::shuffle);
  return true;
}

bool run_block(unsigned threads) {
  do {
    for (unsigned first = 0; first < threads; first += kWarp) {
      if (!run_warp(blockIdx.x % 2 ? threads - kWarp - first : first)) return false;
    }
    if (!agree(fibers, threads)) return false;
    elected = std::exchange(voted, false);
  } while (fibers[0].stop == Stop::barrier);
  return true;
}

}  // namespace

cudaError_t run(const cudaLaunchConfig_t& config, const std::function<void()>& kernel) {
  const unsigned threads = config.blockDim.x, blocks = config.gridDim.x;
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > kMaxThreads || threads % kWarp) {
    return cudaErrorInvalidConfiguration;
  }
  body = &kernel;
  gridDim = config.gridDim;
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
    if (run_block(threads)) continue;
    for (Fiber& fiber : fibers) fiber.started = false;
    return cudaErrorDivergence;
  }
  return cudaSuccess;
}

uint64_t shuffle(uint64_t bits, unsigned lane) {
  fibers[threadIdx.x].offered = bits;
  pause(Stop::shuffle);
  return fibers[threadIdx.x / kWarp * kWarp + lane % kWarp].shown;
}

}  // namespace emulator

int __syncthreads_or(int predicate) {
  emulator::voted |= predicate != 0;
  emulator::pause(emulator::Stop::barrier);
  return emulator::elected;
}

// A CPU build of torch lacks these.
AOTITorchError aoti_torch_create_cuda_guard(int32_t, CUDAGuardHandle*) { return 0; }
AOTITorchError aoti_torch_delete_cuda_guard(CUDAGuardHandle) { return 0; }
AOTITorchError aoti_torch_get_current_cuda_stream(int32_t, void**) { return 0; }
