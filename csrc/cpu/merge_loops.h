#pragma once

#include "../merge.h"
#include "cpu/isa.h"

namespace torchtf::merge {

// An input, with its axes in the order of the result's memory. A rank of 0 means laid out as the result.
struct Stream {
  const void* data;
  int64_t rank;
  const int64_t* sizes;
  const int64_t* strides;
};

}  // namespace torchtf::merge

namespace torchtf {

TORCHTF_SIMD_DECLARE(
    // Merges `count` streams of `size` elements into `out`, which holds int32 for Op::max_index.
    void merge_streams(merge::Op op, merge::Element element, const merge::Stream* streams, int64_t count,
                       int64_t size, void* out);

    // out[k][i] = index[i] == k ? grad[i] : 0 for each k below `count`, on elements of `bytes` bytes.
    void merge_spread(const void* grad, const int32_t* index, int64_t count, int64_t size, int bytes, void* out);)

}  // namespace torchtf
