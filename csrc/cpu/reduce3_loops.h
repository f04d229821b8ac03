// The loops of the reduce3 ops that are compiled per instruction set, and what they share with their callers.
#pragma once

#include <memory>
#include <new>

#include "../reduce3_layout.h"
#include "cpu/isa.h"

namespace torchtf::reduce3 {

// The most lanes that a vector of 4-byte elements has. Scratch rows are padded to a multiple of it.
constexpr int64_t kPad = 16;

// The most cells that are worked on at once, and the distance between their planes of sums or weights.
constexpr int64_t kCells = 1024;

constexpr int64_t divide_up(int64_t n, int64_t unit) { return (n + unit - 1) / unit; }
constexpr int64_t round_up(int64_t n, int64_t unit) { return divide_up(n, unit) * unit; }

// Uninitialised memory, aligned for any vector.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t size) : memory_(new char[size * sizeof(T) + 64]) {}
  T* get() const { return reinterpret_cast<T*>((reinterpret_cast<uintptr_t>(memory_.get()) + 63) & ~uintptr_t{63}); }

 private:
  std::unique_ptr<char[]> memory_;
};

// A matrix with any strides.
struct Matrix {
  Buffer buffer;
  int64_t row_stride, column_stride;
};

// Whether the columns of a matrix are a dense array of points with a few coordinates, which packs quickly.
constexpr bool are_points(int64_t rows, int64_t row_stride, int64_t column_stride) {
  return rows >= 2 && rows <= 4 && row_stride == 1 && column_stride == rows;
}

// A matrix whose rows hold adjacent elements.
struct Rows {
  void* data;
  int64_t stride;
  // Whether the rows may be in the last-level cache. Prefetching speeds up reads from there, and slows others.
  bool nearby = false;
};

// The weights for each element of a matrix. `column_stride` is 0 or 1.
struct Weights {
  const double* data;
  int64_t plane_stride, row_stride, column_stride;
};

// Two reductions for the kernels' own use. This one adds up x.
struct Total : Defaults {
  template <class V>
  static TORCHTF_REDUCE3_FN void step(V* sums, Pair<V> p, double) {
    sums[0] += p.x;
  }
};

// The sum of x and of its squares, and two that are positive if any element is negative, or nonzero but below eps.
struct Profile : Defaults {
  enum { kTotal, kSquared, kTiny, kNegative };
  static constexpr int kSums = 4;
  template <class V>
  static TORCHTF_REDUCE3_FN void step(V* sums, Pair<V> p, double eps) {
    const V size = Math<V>::abs(p.x);
    sums[kTotal] += p.x;
    sums[kSquared] += p.x * p.x;
    sums[kTiny] = size < eps ? sums[kTiny] + size : sums[kTiny];
    sums[kNegative] += size - p.x;
  }
};

// One functor's loops over matrices of one element type.
struct RowLoops {
  using Accumulate = void(Rows x, Rows y, int64_t rows, int64_t columns, double eps, double* sums);
  Element element;
  int sums, weights;
  // `along` adds each row to its cell's sums, and `across` each column.
  Accumulate *along, *across;
  void (*finish)(const double* sums, int64_t cells, double count, double* results);
  void (*weigh)(const double* sums, const double* grad, int64_t cells, double* weights);
  // Writes the gradient of each element, for each of grad_x and grad_y that is not null.
  void (*spread)(Rows x, Rows y, Weights weights, int64_t rows, int64_t columns, Rows grad_x, Rows grad_y);
};

// A problem seen as a batch of matrices, each row of x against each row of y.
struct AllPairs {
  Op op;
  Buffer buffers[kOperands];
  Dims batch;
  Dim rows, columns, depth;
  // For each row of x and of y, batch by batch: the inverse norm for the cosines, the sum for Jaccard, and
  // for Hamming 0, or NaN if the row holds one.
  const double *x_notes, *y_notes;
  // Whether to compute in double rather than float.
  bool wide;

  Matrix matrix(Operand operand, const Offsets& offsets, const Dim& down, const Dim& across) const {
    return {buffers[operand].moved(offsets.of[operand]), down.stride[operand], across.stride[operand]};
  }
};

}  // namespace torchtf::reduce3

namespace torchtf {

TORCHTF_SIMD_DECLARE(
    // Converts a matrix to float32 or float64 rows, or copies 64-bit integers. Zeros fill each last vector.
    void pack(reduce3::Matrix from, int64_t rows, int64_t columns, reduce3::Element element, reduce3::Rows to);

    // The reverse, to a floating type. It may read each last vector in full.
    void unpack(reduce3::Rows from, reduce3::Element element, int64_t rows, int64_t columns, reduce3::Matrix to);

    // The loops that read the element type to which `source` converts without loss.
    reduce3::RowLoops row_loops(reduce3::Op op, reduce3::Element source);
    reduce3::RowLoops total_loops(reduce3::Element source); reduce3::RowLoops profile_loops(reduce3::Element source);

    void all_pairs_result(const reduce3::AllPairs& pairs);

    // The gradient of x. The result's buffer holds Euclidean distances for that op, and Manhattan ones for Jaccard.
    void all_pairs_gradient(const reduce3::AllPairs& pairs);)

}  // namespace torchtf
