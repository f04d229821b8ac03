#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf {

// One matrix with any strides.
template <class T>
struct Strided {
  const T* data;
  int64_t down, across;

  Strided from(int64_t row, int64_t column) const { return {data + row * down + column * across, down, across}; }
  T operator()(int64_t row, int64_t column) const { return data[row * down + column * across]; }
};

// `multiply_block` takes up to this many columns, and needs this many floats of room, aligned to 64 bytes.
constexpr int64_t kBlockColumns = 256, kBlockDepth = 256, kBlockRows = 48;
constexpr int64_t kProductRoom = kBlockDepth * (kBlockColumns + kBlockRows);

TORCHTF_SIMD_DECLARE(
    // out = a [rows, depth] times b [depth, columns]. The rows of `out` lie `stride` apart.
    void multiply_block(Strided<float> a, Strided<float> b, int64_t rows, int64_t depth, int64_t columns, float* out,
                        int64_t stride, float* room);
    // Solves lower [n, n] times x = x in place, for `columns` columns of x, whose rows lie `stride` apart.
    template <class T> void substitute(Strided<T> lower, int64_t n, T* x, int64_t stride, int64_t columns);
    // Turns the upper triangle of contiguous [n, n] into its Cholesky factor, and says whether it has one.
    template <class T> bool factor_upper(T* a, int64_t n);)

}  // namespace torchtf
