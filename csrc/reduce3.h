// The arithmetic of the reduce3 ops, on scalars or vectors alike, for the CPU and CUDA.
//
// A cell is one element of the result. Each functor has:
//   step(sums, pair, eps)        adds one pair of elements to the cell's `kSums` running sums
//   result(sums, count)          the cell's value, after `count` steps
//   weigh(sums, grad, weights)   the `kWeights` numbers that the gradient needs of the cell
//   grad_x(pair, weights)        the cell's share of one element's gradient, and likewise grad_y
// Sums start at 0 and add up in any order, and a pair of zeros adds nothing. They are doubles, in which
// no float32 data can overflow, underflow or lose digits that matter.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#if defined(__CUDACC__)
#define TORCHTF_REDUCE3_FN __host__ __device__ __forceinline__
#else
#define TORCHTF_REDUCE3_FN inline __attribute__((always_inline))
#endif

namespace torchtf::reduce3 {

// In the order of torchtf/reduce3/_formulas.py.
enum class Op { manhattan, euclidean, dot, cosine_similarity, cosine_distance, jaccard, hamming, equals };
constexpr int kOps = 8, kMaxSums = 4, kMaxWeights = 4;

// Vector types specialise this.
template <class V>
struct Math {
  static TORCHTF_REDUCE3_FN V abs(V v) { return std::fabs(v); }
  static TORCHTF_REDUCE3_FN V sign(V v) { return V((v > 0) - (v < 0)); }
  static TORCHTF_REDUCE3_FN V sqrt(V v) { return std::sqrt(v); }
};

// Two elements. `gap` is x - y and `same` is x == y, both taken before 64-bit integers are rounded.
template <class V>
struct Pair {
  V x, y, gap;
  decltype(V{} == V{}) same;
};

template <class V>
TORCHTF_REDUCE3_FN Pair<V> pair_of(V x, V y) {
  return {x, y, x - y, x == y};
}

// For scalar 64-bit integers. The gap has no sign, which only a gradient would need.
template <class V, class I>
TORCHTF_REDUCE3_FN Pair<V> pair_of_integers(I x, I y) {
  return {V(x), V(y), V(x < y ? uint64_t(y) - uint64_t(x) : uint64_t(x) - uint64_t(y)), x == y};
}

struct Defaults {
  static constexpr int kSums = 1, kWeights = 0;
  // Whether `step` reads `gap` or `same`, whether `weigh` reads the sums, and whether float64 data can
  // take the sums out of range while the result is within it.
  static constexpr bool kCompares = false, kWeighsSums = false, kSquares = false;
  template <class V>
  static TORCHTF_REDUCE3_FN V result(const V* sums, double) { return sums[0]; }
  template <class V>
  static TORCHTF_REDUCE3_FN void weigh(const V*, V grad, V* weights) { weights[0] = grad; }
};

struct Manhattan : Defaults {
  static constexpr int kWeights = 1;
  static constexpr bool kCompares = true;
  template <class V>
  static TORCHTF_REDUCE3_FN void step(V* sums, Pair<V> p, double) { sums[0] += Math<V>::abs(p.gap); }
  template <class V>
  static TORCHTF_REDUCE3_FN V grad_x(Pair<V> p, const V* w) { return w[0] * Math<V>::sign(p.gap); }
  template <class V>
  static TORCHTF_REDUCE3_FN V grad_y(Pair<V> p, const V* w) { return -grad_x(p, w); }
};

struct Euclidean : Defaults {
  static constexpr int kWeights = 2;
  static constexpr bool kCompares = true, kWeighsSums = true, kSquares = true;
  template <class V>
  static TORCHTF_REDUCE3_FN void step(V* sums, Pair<V> p, double) { sums[0] += p.gap * p.gap; }
  static TORCHTF_REDUCE3_FN bool out_of_range(const double* sums) { return sums[0] < 1e-280 || sums[0] > 1e300; }
  template <class V>
  static TORCHTF_REDUCE3_FN V result(const V* sums, double) { return Math<V>::sqrt(sums[0]); }
  template <class V>
  static TORCHTF_REDUCE3_FN void weigh(const V* sums, V grad, V* w) {
    w[0] = sums[0] == 0 ? V{} : grad;
    w[1] = sums[0] == 0 ? V{} : 1 / Math<V>::sqrt(sums[0]);
  }
  template <class V>
  static TORCHTF_REDUCE3_FN V grad_x(Pair<V> p, const V* w) { return w[0] * (w[1] * p.gap); }
  template <class V>
  static TORCHTF_REDUCE3_FN V grad_y(Pair<V> p, const V* w) { return -grad_x(p, w); }
};

struct Dot : Defaults {
  static constexpr int kWeights = 1;
  template <class V>
  static TORCHTF_REDUCE3_FN void step(V* sums, Pair<V> p, double) { sums[0] += p.x * p.y; }
  template <class V>
  static TORCHTF_REDUCE3_FN V grad_x(Pair<V> p, const V* w) { return w[0] * p.y; }
  template <class V>
  static TORCHTF_REDUCE3_FN V grad_y(Pair<V> p, const V* w) { return w[0] * p.x; }
};

struct CosineSimilarity : Defaults {
  static constexpr int kSums = 3, kWeights = 4;
  static constexpr bool kWeighsSums = true, kSquares = true;
  template <class V>
  static TORCHTF_REDUCE3_FN void step(V* sums, Pair<V> p, double) {
    sums[0] += p.x * p.y;
    sums[1] += p.x * p.x;
    sums[2] += p.y * p.y;
  }
  static TORCHTF_REDUCE3_FN bool out_of_range(const double* sums) {
    return sums[1] < 1e-150 || sums[1] > 1e150 || sums[2] < 1e-150 || sums[2] > 1e150;
  }
  // NaN passes through.
  template <class V>
  static TORCHTF_REDUCE3_FN V clamp(V cosine) { return cosine > 1 ? V{} + 1 : cosine < -1 ? V{} - 1 : cosine; }
  template <class V>
  static TORCHTF_REDUCE3_FN V result(const V* sums, double) {
    const V squares = sums[1] * sums[2];
    return squares == 0 ? V{} : clamp(sums[0] / Math<V>::sqrt(squares));
  }
  // The gradient, the inverse norms of x and y, and the cosine.
  template <class V>
  static TORCHTF_REDUCE3_FN void weigh(const V* sums, V grad, V* w) {
    const auto zero = sums[1] * sums[2] == 0;
    w[0] = grad;
    w[1] = zero ? V{} : 1 / Math<V>::sqrt(sums[1]);
    w[2] = zero ? V{} : 1 / Math<V>::sqrt(sums[2]);
    w[3] = sums[0] * w[1] * w[2];
  }
  template <class V>
  static TORCHTF_REDUCE3_FN V grad_x(Pair<V> p, const V* w) { return w[0] * w[1] * (p.y * w[2] - p.x * (w[1] * w[3])); }
  template <class V>
  static TORCHTF_REDUCE3_FN V grad_y(Pair<V> p, const V* w) { return w[0] * w[2] * (p.x * w[1] - p.y * (w[2] * w[3])); }
};

struct CosineDistance : CosineSimilarity {
  template <class V>
  static TORCHTF_REDUCE3_FN V result(const V* sums, double count) { return 1 - CosineSimilarity::result(sums, count); }
  template <class V>
  static TORCHTF_REDUCE3_FN void weigh(const V* sums, V grad, V* w) { CosineSimilarity::weigh(sums, -grad, w); }
};

struct Jaccard : Defaults {
  static constexpr int kSums = 2, kWeights = 2;
  static constexpr bool kWeighsSums = true;
  // Where the comparison fails each sum takes a different operand, so a NaN reaches one of them.
  template <class V>
  static TORCHTF_REDUCE3_FN void step(V* sums, Pair<V> p, double) {
    sums[0] += p.x < p.y ? p.x : p.y;
    sums[1] += p.x < p.y ? p.y : p.x;
  }
  template <class V>
  static TORCHTF_REDUCE3_FN auto empty(const V* sums) { return Math<V>::abs(sums[0]) + Math<V>::abs(sums[1]) == 0; }
  template <class V>
  static TORCHTF_REDUCE3_FN V result(const V* sums, double) { return empty(sums) ? V{} : 1 - sums[0] / sums[1]; }
  // The gradients of the smaller and of the larger element.
  template <class V>
  static TORCHTF_REDUCE3_FN void weigh(const V* sums, V grad, V* w) {
    w[0] = empty(sums) ? V{} : -grad / sums[1];
    w[1] = empty(sums) ? V{} : -w[0] * (sums[0] / sums[1]);
  }
  template <class V>
  static TORCHTF_REDUCE3_FN V grad_x(Pair<V> p, const V* w) {
    return p.x < p.y ? w[0] : p.x > p.y ? w[1] : (w[0] + w[1]) / 2;
  }
  template <class V>
  static TORCHTF_REDUCE3_FN V grad_y(Pair<V> p, const V* w) { return grad_x(pair_of(p.y, p.x), w); }
};

struct Hamming : Defaults {
  static constexpr bool kCompares = true;
  template <class V>
  static TORCHTF_REDUCE3_FN void step(V* sums, Pair<V> p, double) {
    sums[0] += p.same ? V{} : p.gap == p.gap ? V{} + 1 : p.gap;
  }
  template <class V>
  static TORCHTF_REDUCE3_FN V result(const V* sums, double count) { return sums[0] / (count > 0 ? count : 1); }
};

struct Equals : Defaults {
  static constexpr bool kCompares = true;
  // The bound is capped at the largest double, so that an infinite gap is never within it.
  template <class V>
  static TORCHTF_REDUCE3_FN void step(V* sums, Pair<V> p, double eps) {
    const V x = Math<V>::abs(p.x), y = Math<V>::abs(p.y), larger = x > y ? x : y;
    const V bound = eps * (larger > 1 ? larger : V{} + 1), cap = V{} + 0x1.fffffffffffffp1023;
    sums[0] += p.same ? V{} : Math<V>::abs(p.gap) <= (bound < cap ? bound : cap) ? V{} : V{} + 1;
  }
  template <class V>
  static TORCHTF_REDUCE3_FN V result(const V* sums, double) { return sums[0] == 0 ? V{} + 1 : V{}; }
};

// Returns run(functor).
template <class Run>
auto visit(Op op, const Run& run) {
  switch (op) {
    case Op::manhattan: return run(Manhattan{});
    case Op::euclidean: return run(Euclidean{});
    case Op::dot: return run(Dot{});
    case Op::cosine_similarity: return run(CosineSimilarity{});
    case Op::cosine_distance: return run(CosineDistance{});
    case Op::jaccard: return run(Jaccard{});
    case Op::hamming: return run(Hamming{});
    default: return run(Equals{});
  }
}

}  // namespace torchtf::reduce3
