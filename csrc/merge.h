// The arithmetic of the merges, on scalars or vectors alike, for the CPU and CUDA.
#pragma once

#include <cstdint>

#if defined(__CUDACC__)
#define TORCHTF_MERGE_FN __host__ __device__ __forceinline__
#else
#define TORCHTF_MERGE_FN inline __attribute__((always_inline))
#endif

namespace torchtf::merge {

enum class Op { add, avg, max, max_index };
enum class Element { float16, bfloat16, float32, float64, int32, int64 };

// Past this many inputs, a running float32 sum could be off by more than 1e-6.
constexpr int64_t kMaxFloatTerms = 32;

// The largest power of two within 1 / count. A mean scales each term by it, which is exact, so that the
// sum cannot overflow where the mean would not.
inline double mean_scale(int64_t count) {
  double scale = 1;
  while (scale * count > 1) scale /= 2;
  return scale;
}

// Each functor folds input number `position` into a value and an index. A is the type of one lane.
template <class A>
struct Add {
  static constexpr bool kIndexed = false;
  template <class V>
  TORCHTF_MERGE_FN V start(V x) const { return x; }
  template <class V, class I>
  TORCHTF_MERGE_FN void step(V& value, I&, V x, int32_t) const { value += x; }
  template <class V>
  TORCHTF_MERGE_FN V finish(V value) const { return value; }
};

template <class A>
struct Avg {
  static constexpr bool kIndexed = false;
  A scale, divisor;
  explicit Avg(int64_t count) : scale(A(mean_scale(count))), divisor(A(mean_scale(count) * count)) {}
  template <class V>
  TORCHTF_MERGE_FN V start(V x) const { return x * scale; }
  template <class V, class I>
  TORCHTF_MERGE_FN void step(V& value, I&, V x, int32_t) const { value += x * scale; }
  template <class V>
  TORCHTF_MERGE_FN V finish(V value) const { return divisor == 1 ? value : value / divisor; }
};

// The first maximum wins, and NaN is greater than every number.
template <class A, bool Indexed>
struct Max : Add<A> {
  static constexpr bool kIndexed = Indexed;
  template <class V, class I>
  TORCHTF_MERGE_FN void step(V& value, I& index, V x, int32_t position) const {
    if constexpr (Indexed) index = x <= value ? index : value == value ? I{} + position : index;
    value = x <= value ? value : value == value ? x : value;
  }
};

// Calls run(functor, S*, A*) with null pointers to the stored and the accumulated type. Integers add as
// unsigned, for which wrapping is defined.
template <class Half, class BFloat16, class Run>
void visit(Op op, Element element, int64_t count, const Run& run) {
  const auto ordered = [&]<class S, class A>(S* s, A* a) {
    op == Op::max ? run(Max<A, false>{}, s, a) : run(Max<A, true>{}, s, a);
  };
  const auto summed = [&]<class S, class A>(S* s, A* a) {
    op == Op::add ? run(Add<A>{}, s, a) : run(Avg<A>(count), s, a);
  };
  const bool sums = op == Op::add || op == Op::avg;
  const auto floating = [&](auto* s, auto* a) { sums ? summed(s, a) : ordered(s, a); };
  float* const f32 = nullptr;
  double* const f64 = nullptr;
  switch (element) {
    case Element::float16: return floating(static_cast<Half*>(nullptr), f32);
    case Element::bfloat16: return floating(static_cast<BFloat16*>(nullptr), f32);
    case Element::float32: return sums && count > kMaxFloatTerms ? summed(f32, f64) : floating(f32, f32);
    case Element::float64: return floating(f64, f64);
    case Element::int32: {
      uint32_t* const u32 = nullptr;
      int32_t* const i32 = nullptr;
      return sums ? run(Add<uint32_t>{}, u32, u32) : ordered(i32, i32);
    }
    case Element::int64: {
      uint64_t* const u64 = nullptr;
      int64_t* const i64 = nullptr;
      return sums ? run(Add<uint64_t>{}, u64, u64) : ordered(i64, i64);
    }
  }
}

}  // namespace torchtf::merge
