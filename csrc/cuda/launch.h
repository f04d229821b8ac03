// The host side of every CUDA kernel: device guard, stream, grid size and launch check.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>

#include "abi.h"

namespace torchtf::cuda {

constexpr int kWarp = 32;
constexpr int kThreads = 256;

__host__ __device__ constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("torchtf: CUDA error: ") + cudaGetErrorString(status));
}

// While one lives, the device of `tensor` is current, and kernels go to torch's current stream on it.
class Launcher {
 public:
  explicit Launcher(const Tensor& tensor) : guard_(nullptr, aoti_torch_delete_cuda_guard) {
    const int32_t device = tensor.get_device_index();
    CUDAGuardHandle guard = nullptr;
    TORCH_ERROR_CODE_CHECK(aoti_torch_create_cuda_guard(device, &guard));
    guard_.reset(guard);
    void* stream = nullptr;
    TORCH_ERROR_CODE_CHECK(aoti_torch_get_current_cuda_stream(device, &stream));
    stream_ = static_cast<cudaStream_t>(stream);
    check(cudaDeviceGetAttribute(&processors_, cudaDevAttrMultiProcessorCount, device));
  }

  // The number of blocks that keeps the whole device busy.
  int64_t wave() const { return int64_t{processors_} * 8; }

  // Every kernel loops over its work in steps of the grid, so the grid may be smaller than `blocks`.
  template <class... Params, class... Args>
  void operator()(void (*kernel)(Params...), int64_t blocks, const Args&... args) const {
    if (blocks == 0) return;
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<unsigned>(std::min(blocks, 8 * wave())));
    config.blockDim = dim3(kThreads);
    config.stream = stream_;
    check(cudaLaunchKernelEx(&config, kernel, args...));
  }

 private:
  std::unique_ptr<CUDAGuardOpaque, AOTITorchError (*)(CUDAGuardHandle)> guard_;
  cudaStream_t stream_ = nullptr;
  int processors_ = 0;
};

}  // namespace torchtf::cuda
