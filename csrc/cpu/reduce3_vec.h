// Lets the reduce3 functors run on vectors.
#pragma once

#include "cpu/reduce3_loops.h"
#include "cpu/vec.h"

namespace torchtf::reduce3 {

template <class V>
  requires(!std::is_arithmetic_v<V>)
struct Math<V> {
  static TORCHTF_INLINE V abs(V v) { return vec::abs(v); }
  static TORCHTF_INLINE V sign(V v) { return vec::sign(v); }
  static TORCHTF_INLINE V sqrt(V v) { return vec::sqrt(v); }
};

// The loops do so much for each element that the processor alone does not load far enough ahead.
template <int Count, class S>
TORCHTF_INLINE void prefetch(const S* p, int64_t bytes_ahead = 2048) {
  for (size_t line = 0; line < Count * sizeof(S); line += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(p) + bytes_ahead + line));
  }
}

template <class T>
constexpr Element kElement = std::is_same_v<T, float>     ? Element::float32
                             : std::is_same_v<T, double>  ? Element::float64
                             : std::is_same_v<T, int64_t> ? Element::int64
                                                          : Element::uint64;

}  // namespace torchtf::reduce3
