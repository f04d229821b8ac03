// What the reduce3 loops of one instruction set share, starting with the functors' view of vectors.
#pragma once

#include <numeric>

#include "cpu/parallel.h"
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

// Raises a count of row blocks, each with `others` tasks, so that a few tasks divide among the threads.
// The order of a tile's sums does not depend on the blocks, so neither do results.
TORCHTF_INLINE int64_t shared_evenly(int64_t blocks, int64_t others) {
  const int64_t threads = num_threads();
  return others < 8 * threads ? round_up(blocks, threads / std::gcd(others, threads)) : blocks;
}

template <class T>
constexpr Element kElement = std::is_same_v<T, float>     ? Element::float32
                             : std::is_same_v<T, double>  ? Element::float64
                             : std::is_same_v<T, int64_t> ? Element::int64
                                                          : Element::uint64;

}  // namespace torchtf::reduce3
