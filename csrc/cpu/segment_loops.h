#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf::math {

// As in torchtf/ops/math/segments.py.
enum class Combine : int64_t { sum, prod, mean, sqrt_n, max, min };

// `size` rows of `width` elements go to `count` rows. A row whose id is not in [0, count) is dropped.
struct Segments {
  Combine how;
  bool sorted;
  int64_t size, width, count;
  // The number of rows in each segment, for the means and the sorted extremes.
  const int64_t* sizes;
};

}  // namespace torchtf::math

namespace torchtf {

TORCHTF_SIMD_DECLARE(template <class T, class Id>
                     void combine_segments(const math::Segments& job, const T* rows, const Id* ids, T* out);)

}  // namespace torchtf
