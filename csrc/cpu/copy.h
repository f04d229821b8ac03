// Whole tensors and runs of bytes, copied or filled on all threads.
#pragma once

#include "abi.h"
#include "cpu/bytes.h"
#include "cpu/parallel.h"
#include "cpu/strided.h"

namespace torchtf {

inline int64_t bytes_of(const Tensor& x) { return x.numel() * x.element_size(); }

inline void copy_bytes(char* out, const char* in, int64_t bytes) {
  if (bytes <= kGrainBytes) return void(std::memcpy(out, in, bytes));
  parallel_for(0, bytes, kGrainBytes,
               [=](int64_t first, int64_t last) { std::memcpy(out + first, in + first, last - first); });
}

// A contiguous tensor that shares no memory with `x`.
inline Tensor copy_of(const Tensor& x) { return visited(x, loops_over(x), x.sizes()); }

inline void fill_with(const Tensor& out, const std::optional<Tensor>& value) {
  const char zeros[16] = {};
  const Pattern pattern(value ? value->const_data_ptr() : zeros, out.element_size());
  char* data = output_data<char>(out);
  const int64_t bytes = bytes_of(out), block = Pattern::kSize;
  parallel_for(0, (bytes + block - 1) / block, grain_for(block), [&](int64_t first, int64_t last) {
    pattern.fill(data + first * block, std::min(bytes, last * block) - first * block);
  });
}

// A tensor of `value`, which is a scalar of that dtype, or of zeros.
inline Tensor filled(Sizes sizes, ScalarType dtype, const std::optional<Tensor>& value = std::nullopt) {
  Tensor out = empty(sizes, dtype);
  fill_with(out, value);
  return out;
}

}  // namespace torchtf
