// What the loader asks before it lets any op use this library.
#include <cuda_runtime.h>

namespace {
__global__ void nothing() {}
}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int torchtf_cuda_major() { return CUDART_VERSION / 1000; }

// Null if the kernels can run on the current device, else the reason: an old driver, or no code for it.
const char* torchtf_cuda_problem() {
  cudaFuncAttributes attributes;
  const cudaError_t status = cudaFuncGetAttributes(&attributes, nothing);
  cudaGetLastError();
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // extern "C"
#pragma GCC visibility pop
