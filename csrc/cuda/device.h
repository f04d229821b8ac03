// What the kernels share on the device: 64-bit thread numbers and 16-byte memory accesses.
#pragma once

#include <torch/headeronly/util/BFloat16.h>
#include <torch/headeronly/util/Half.h>

#include "cuda/launch.h"

#define TORCHTF_KERNEL __global__ void __launch_bounds__(::torchtf::cuda::kThreads)
#define TORCHTF_DEVICE __device__ __forceinline__

namespace torchtf::cuda {

using torch::headeronly::BFloat16;
using torch::headeronly::Half;

TORCHTF_DEVICE int64_t thread_number() { return int64_t{blockIdx.x} * kThreads + threadIdx.x; }
TORCHTF_DEVICE int64_t thread_count() { return int64_t{gridDim.x} * kThreads; }

constexpr int kPackBytes = 16;

template <class T, int N = kPackBytes / sizeof(T)>
struct alignas(N * sizeof(T) < kPackBytes ? N * sizeof(T) : kPackBytes) Pack {
  static constexpr int kSize = N;
  T at[N];
};

__host__ __device__ inline bool is_aligned(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer) % kPackBytes == 0;
}

// Calls use(Word{}) with the widest word, of up to 16 bytes, whose size divides `bytes`.
template <class Use>
void with_word(uint64_t bytes, const Use& use) {
  if (bytes % 16 == 0) return use(Pack<uint64_t>{});
  if (bytes % 8 == 0) return use(uint64_t{});
  if (bytes % 4 == 0) return use(uint32_t{});
  bytes % 2 == 0 ? use(uint16_t{}) : use(uint8_t{});
}

// With `Whole`, one aligned access. Without, the first `count` elements at any address, then zeros.
template <bool Whole, int N, class T>
TORCHTF_DEVICE Pack<T, N> load(const T* from, int64_t count) {
  if constexpr (Whole) {
    return *reinterpret_cast<const Pack<T, N>*>(from);
  } else {
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack.at[i] = i < count ? from[i] : T{};
    return pack;
  }
}

template <bool Whole, int N, class T>
TORCHTF_DEVICE void store(T* to, const Pack<T, N>& pack, int64_t count) {
  if constexpr (Whole) {
    *reinterpret_cast<Pack<T, N>*>(to) = pack;
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (i < count) to[i] = pack.at[i];
    }
  }
}

}  // namespace torchtf::cuda
