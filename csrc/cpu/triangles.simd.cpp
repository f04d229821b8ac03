// Forward substitution and the Cholesky factor. Both take multiples of finished rows from the next few.
#include "cpu/matrices_loops.h"
#include "cpu/vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

constexpr int kRows = 4;

// For r < `Rows` and j in [first, last): x[row + r] -= factors(row + r, j) * x[j], on `count` columns.
template <int Rows, int Vectors, class T>
TORCHTF_INLINE void reduce_tile(Strided<T> factors, T* x, int64_t stride, int64_t row, int64_t first, int64_t last,
                                int count) {
  constexpr int kLanes = vec::kLanes<T>;
  const auto read = [&](const T* p, int v) {
    return Vectors > 1 ? vec::load<T>(p + v * kLanes) : vec::load<T>(p, count);
  };
  vec::Vec<T> sums[Rows][Vectors] = {};
  for (int64_t j = first; j < last; ++j) {
#pragma GCC unroll 4
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[r][v] += factors(row + r, j) * read(x + j * stride, v);
    }
  }
#pragma GCC unroll 4
  for (int r = 0; r < Rows; ++r) {
    T* p = x + (row + r) * stride;
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) vec::store(p + v * kLanes, read(p, v) - sums[r][v], Vectors > 1 ? kLanes : count);
  }
}

template <int Rows, class T>
void reduce_rows(Strided<T> factors, T* x, int64_t stride, int64_t columns, int64_t row, int64_t first, int64_t last) {
  constexpr int kLanes = vec::kLanes<T>, kVectors = vec::kRegisters / 8;
  if (first == last) return;
  int64_t c = 0;
  for (; c + kVectors * kLanes <= columns; c += kVectors * kLanes)
    reduce_tile<Rows, kVectors>(factors, x + c, stride, row, first, last, 0);
  for (; c < columns; c += kLanes)
    reduce_tile<Rows, 1>(factors, x + c, stride, row, first, last, columns - c < kLanes ? columns - c : kLanes);
}

template <class T>
TORCHTF_INLINE void divide_row(T* x, int64_t columns, T divisor) {
  constexpr int kLanes = vec::kLanes<T>;
  for (int64_t c = 0; c < columns; c += kLanes) {
    const int count = columns - c < kLanes ? columns - c : kLanes;
    vec::store(x + c, vec::load<T>(x + c, count) / divisor, count);
  }
}

// Calls finish(i) once the earlier rows are taken from row i. With `kUpper`, row i starts at column i.
template <bool kUpper, class T, class Finish>
TORCHTF_INLINE bool eliminate(Strided<T> factors, int64_t n, T* x, int64_t stride, int64_t columns,
                              const Finish& finish) {
  for (int64_t i = 0, taken = 0; i < n; ++i) {
    const int64_t start = kUpper ? i : 0;
    if (i % kRows == 0) {
      taken = i + kRows <= n ? i : 0;
      reduce_rows<kRows>(factors, x + start, stride, columns - start, i, 0, taken);
    }
    reduce_rows<1>(factors, x + start, stride, columns - start, i, taken, i);
    if (!finish(i)) return false;
  }
  return true;
}

}  // namespace

template <class T>
void substitute(Strided<T> lower, int64_t n, T* x, int64_t stride, int64_t columns) {
  eliminate<false>(lower, n, x, stride, columns,
                   [&](int64_t i) { return divide_row(x + i * stride, columns, lower(i, i)), true; });
}

template <class T>
bool factor_upper(T* a, int64_t n) {
  return eliminate<true>(Strided<T>{a, 1, n}, n, a, n, n, [&](int64_t i) {
    T* row = a + i * n;
    const T root = __builtin_sqrt(row[i]);
    divide_row(row + i + 1, n - i - 1, root);
    row[i] = root;
    for (int64_t j = 0; j < i; ++j) row[j] = 0;
    return root > 0 && root - root == 0;
  });
}

template void substitute(Strided<float>, int64_t, float*, int64_t, int64_t);
template void substitute(Strided<double>, int64_t, double*, int64_t, int64_t);
template bool factor_upper(float*, int64_t);
template bool factor_upper(double*, int64_t);

}  // namespace torchtf::TORCHTF_ISA
