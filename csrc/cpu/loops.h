// Nested loops over strided tensors, in the order of a dense result.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

namespace torchtf {

// `Stride` is an integer, or a vector with one for each of several tensors. It counts elements.
template <class Stride>
struct LoopOf {
  int64_t size;
  Stride stride;
};

// Drops the loops of one step, and joins each with the next where that continues it.
template <class Stride>
void simplify(std::vector<LoopOf<Stride>>& loops) {
  size_t kept = 0;
  for (const auto loop : loops) {
    if (loop.size == 1) continue;
    const Stride span = loop.size * loop.stride;
    if (kept && std::memcmp(&loops[kept - 1].stride, &span, sizeof(span)) == 0) {
      loops[kept - 1] = {loops[kept - 1].size * loop.size, loop.stride};
    } else {
      loops[kept++] = loop;
    }
  }
  loops.resize(kept);
}

// Covers steps [first, last) of two or more loops with calls body(first step, its offset, rows, columns), where
// the columns run along the last loop and the rows along the one before.
template <class Stride, class Body>
void each_plane(const std::vector<LoopOf<Stride>>& loops, int64_t first, int64_t last, const Body& body) {
  const auto inner = loops.back(), middle = loops[loops.size() - 2];
  const int64_t outer = loops.size() - 2;
  std::vector<int64_t> position(outer);
  int64_t column = first % inner.size, row = first / inner.size % middle.size;
  Stride offset{};
  for (int64_t k = outer - 1, rest = first / inner.size / middle.size; k >= 0; rest /= loops[k--].size) {
    position[k] = rest % loops[k].size;
    offset += position[k] * loops[k].stride;
  }
  while (first < last) {
    const int64_t left = last - first, count = std::min(inner.size - column, left);
    const int64_t rows = count < inner.size ? 1 : left >= (middle.size - row) * count ? middle.size - row : left / count;
    body(first, offset + row * middle.stride + column * inner.stride, rows, count);
    first += rows * count, row += rows, column = 0;
    if (row < middle.size) continue;
    row = 0;
    for (int64_t k = outer - 1; k >= 0; position[k--] = 0) {
      offset += loops[k].stride;
      if (++position[k] < loops[k].size) break;
      offset -= loops[k].size * loops[k].stride;
    }
  }
}

}  // namespace torchtf
