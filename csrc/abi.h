// All that the kernels need of LibTorch's stable ABI: argument checks, allocation and registration.
#pragma once

#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>

#include <array>
#include <cstdint>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <vector>

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include "spares.h"

// The schemas are in Python. A block adds kernels to them: TORCHTF_KERNELS(CPU, m) { m.impl(...); }
// The key is CPU, CUDA, or CompositeExplicitAutograd for an op that has no tensor argument.
#ifndef TORCHTF_KERNELS
#define TORCHTF_KERNELS(key, m) STABLE_TORCH_LIBRARY_IMPL(torchtf_kernels, key, m)
#endif

// Raises ValueError in Python. The message is only put together if the check fails.
#define TORCHTF_CHECK(condition, ...)               \
  do {                                              \
    if (!(condition)) ::torchtf::fail(__VA_ARGS__); \
  } while (false)

namespace torchtf {

using torch::headeronly::ScalarType;
using torch::stable::Tensor;
using Sizes = torch::headeronly::IntHeaderOnlyArrayRef;

template <class Part>
void print(std::ostream& stream, const Part& part) {
  stream << part;
}

inline void print(std::ostream& stream, Sizes sizes) {
  stream << '(';
  for (size_t i = 0; i < sizes.size(); ++i) stream << (i ? ", " : "") << sizes[i];
  stream << ')';
}

template <class... Parts>
[[noreturn]] __attribute__((noinline, cold)) void fail(const Parts&... parts) {
  std::ostringstream message;
  (print(message, parts), ...);
  throw std::invalid_argument(message.str());
}

// Every element that `tensor` claims to have is in memory on the device of `first`. The dispatcher picks
// a kernel if any one argument is on its device, and a storage can be shrunk under a live tensor.
inline void check_readable(const char* op, const char* name, const Tensor& tensor, const Tensor& first) {
  TORCHTF_CHECK(tensor.defined() && first.defined(), op, ": ", name, " must be a tensor");
  TORCHTF_CHECK(tensor.is_cpu() ? first.is_cpu()
                                : tensor.is_cuda() && first.is_cuda() &&
                                      tensor.get_device_index() == first.get_device_index(),
                op, ": ", name, " must be on the same device as the other arguments");
  if (tensor.numel() == 0) return;
  const Sizes sizes = tensor.sizes(), strides = tensor.strides();
  int64_t last = tensor.storage_offset(), bytes = 0;
  for (size_t i = 0; i < sizes.size(); ++i) last += (sizes[i] - 1) * strides[i];
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_storage_size(tensor.get(), &bytes));
  TORCHTF_CHECK(last < bytes / static_cast<int64_t>(tensor.element_size()), op, ": ", name, " of shape ", sizes,
                " reaches past its storage of ", bytes, " bytes");
}

inline void check_dtype(const char* op, const char* name, const Tensor& tensor, ScalarType dtype) {
  TORCHTF_CHECK(tensor.scalar_type() == dtype, op, ": ", name, " must have dtype ", dtype, ", but has ",
                tensor.scalar_type());
}

inline void check_shape(const char* op, const char* name, const Tensor& tensor, Sizes sizes) {
  TORCHTF_CHECK(tensor.sizes().equals(sizes), op, ": ", name, " must have shape ", sizes, ", but has ",
                tensor.sizes());
}

// torch's own `contiguous` looks the op up by name even when there is nothing to do.
inline Tensor as_contiguous(const Tensor& tensor) {
  return tensor.is_contiguous() ? tensor : torch::stable::contiguous(tensor);
}

// A large fresh block costs more in page faults than in stores, unless its pages are huge.
inline void advise_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] int64_t bytes) {
#if defined(MADV_HUGEPAGE)
  constexpr uintptr_t kHugePage = uintptr_t{2} << 20;
  if (bytes < static_cast<int64_t>(2 * kHugePage)) return;
  const uintptr_t begin = (reinterpret_cast<uintptr_t>(data) + kHugePage - 1) & ~(kHugePage - 1);
  const uintptr_t end = (reinterpret_cast<uintptr_t>(data) + bytes) & ~(kHugePage - 1);
  madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

inline Tensor allocate(Sizes sizes, Sizes strides, ScalarType dtype, int32_t cuda_index) {
  namespace detail = torch::stable::detail;
  const bool on_cpu = cuda_index < 0;
  AtenTensorHandle handle = nullptr;
  if (aoti_torch_empty_strided(sizes.size(), sizes.data(), strides.data(), detail::to<int32_t>(detail::from(dtype)),
                               on_cpu ? aoti_torch_device_type_cpu() : aoti_torch_device_type_cuda(),
                               on_cpu ? 0 : cuda_index, &handle) != 0) {
    std::ostringstream message;
    print(message << "torchtf: out of memory for a tensor of shape ", sizes);
    throw std::runtime_error(message.str());
  }
  Tensor result(handle);
  if (on_cpu) advise_huge_pages(result.mutable_data_ptr(), result.numel() * result.element_size());
  return result;
}

// A tensor on a spare block, if it is large and there is one of its size.
inline std::optional<Tensor> recycle(Sizes sizes, Sizes strides, ScalarType dtype) {
  using torch::stable::detail::from;
  int64_t bytes = aoti_torch_dtype_element_size(torch::stable::detail::to<int32_t>(from(dtype)));
  for (const int64_t size : sizes) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) return std::nullopt;
  }
  const std::optional<Tensor> block = bytes < Spares::kLeastBytes ? std::nullopt : spares().take(bytes);
  if (!block) return std::nullopt;
  std::array stack{from(allocate(int64_t{0}, int64_t{1}, dtype, -1)), from(*block), from(int64_t{0}), from(sizes),
                   from(strides)};
  TORCH_ERROR_CODE_CHECK(
      torch_call_dispatcher("aten::set_", "source_Tensor_storage_offset", stack.data(), TORCH_ABI_VERSION));
  return torch::stable::detail::to<Tensor>(stack[0]);
}

// An uninitialised tensor with dense strides, on the CPU if `cuda_index` is negative.
inline Tensor empty_strided(Sizes sizes, Sizes strides, ScalarType dtype, int32_t cuda_index = -1) {
  std::optional<Tensor> recycled = cuda_index < 0 ? recycle(sizes, strides, dtype) : std::nullopt;
  return recycled ? std::move(*recycled) : allocate(sizes, strides, dtype, cuda_index);
}

// An uninitialised contiguous tensor, on the CPU if `cuda_index` is negative.
inline Tensor empty(Sizes sizes, ScalarType dtype, int32_t cuda_index = -1) {
  constexpr size_t kUsualRank = 8;  // Up to which the strides need no allocation.
  int64_t few[kUsualRank] = {}, stride = 1;
  std::vector<int64_t> many(sizes.size() > kUsualRank ? sizes.size() : 0);
  int64_t* const strides = many.empty() ? few : many.data();
  for (size_t i = sizes.size(); i-- > 0;) {
    strides[i] = stride;
    const int64_t size = sizes[i] == 0 ? 1 : sizes[i];
    TORCHTF_CHECK(size > 0 && stride <= INT64_MAX / size, "torchtf: no tensor can have shape ", sizes);
    stride *= size;
  }
  return empty_strided(sizes, Sizes(strides, sizes.size()), dtype, cuda_index);
}

inline int32_t cuda_index_of(const Tensor& tensor) { return tensor.is_cpu() ? -1 : tensor.get_device_index(); }

// The same, on the device of `like`.
inline Tensor empty(Sizes sizes, ScalarType dtype, const Tensor& like) {
  return empty(sizes, dtype, cuda_index_of(like));
}

// The typed accessors of the stable Tensor do not cover our own element types.
template <class T>
const T* input_data(const Tensor& tensor) {
  return static_cast<const T*>(tensor.const_data_ptr());
}

template <class T>
T* output_data(const Tensor& tensor) {
  return static_cast<T*>(tensor.mutable_data_ptr());
}

}  // namespace torchtf
