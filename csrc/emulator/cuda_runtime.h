// Stands in for CUDA's header, so that a host compiler builds csrc/cuda/*.cu, unchanged, into kernels on
// CPU tensors for the tests. They check the indexing, the barriers and the arithmetic, but not the timing
// or the memory model of a GPU.
#pragma once

#include <math.h>

#include <cstdint>
#include <cstring>
#include <functional>
// It spells an attribute `__noinline__`, so it must come before that macro.
#include <memory>

#define TORCHTF_KERNELS(key, m) STABLE_TORCH_LIBRARY_IMPL(torchtf_emulated, CPU, m)

#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__
// Blocks run one after another.
#define __shared__ static

struct dim3 {
  unsigned x;
  constexpr dim3(unsigned x = 1) : x(x) {}
};
extern dim3 gridDim, blockIdx, threadIdx;

using cudaStream_t = void*;
enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration, cudaErrorDivergence };
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount };

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

namespace emulator {
cudaError_t run(const cudaLaunchConfig_t& config, const std::function<void()>& kernel);
uint64_t shuffle(uint64_t bits, unsigned lane);
}  // namespace emulator

inline const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorDivergence ? "not all threads reached a barrier or shuffle" : "invalid launch";
}

// With one multiprocessor, small inputs already make the kernels loop over the grid and split rows.
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) {
  *value = 1;
  return cudaSuccess;
}

template <class... Params, class... Args>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Params...), const Args&... args) {
  static_assert((sizeof(Params) + ...) <= 4096, "CUDA limits the parameters of a kernel to 4 KB");
  return emulator::run(*config, [&] { kernel(args...); });
}

int __syncthreads_or(int predicate);
inline void __syncthreads() { __syncthreads_or(0); }

// For the full mask only.
template <class T>
T __shfl_sync(unsigned, T value, int lane) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = emulator::shuffle(bits, lane);
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip) {
  return __shfl_sync(mask, value, threadIdx.x ^ flip);
}
