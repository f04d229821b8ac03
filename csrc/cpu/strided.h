// Copying from any strides to a dense tensor.
#pragma once

#include "abi.h"
#include "cpu/loops.h"

namespace torchtf {

using Loop = LoopOf<int64_t>;

// One loop for each axis.
std::vector<Loop> loops_over(const Tensor& x);

// The elements of `x` that nested loops visit, outermost first, under a shape of as many elements.
// They begin `start` elements after its first.
Tensor visited(const Tensor& x, std::vector<Loop> loops, Sizes shape, int64_t start = 0);

// `as_contiguous`, several times sooner for a transposed tensor.
inline Tensor dense_form(const Tensor& x) { return x.is_contiguous() ? x : visited(x, loops_over(x), x.sizes()); }

}  // namespace torchtf
