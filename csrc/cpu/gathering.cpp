// Reading slices at given indices. Each index is checked as it is read.
#include <atomic>

#include "cpu/copy.h"
#include "cpu/indices.h"

namespace torchtf::array {
namespace {

// Copies `count` items out of `size`, and returns whether each index named one.
template <class Index, class Width>
bool pick(char* __restrict to, const char* from, uint64_t size, const Index* indices, int64_t count, Width width) {
  constexpr int64_t kRowsAhead = 12;
  // The processor overlaps the loads of small items by itself.
  const bool prefetch = width >= 32 && size * width > (1 << 20);
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t index = indices[i];
    if (index >= size) return false;
    if (prefetch && i + kRowsAhead < count) {
      const char* next = from + std::min<uint64_t>(indices[i + kRowsAhead], size) * width;
      for (int64_t at = 0; at < std::min<int64_t>(width, 256); at += 64) __builtin_prefetch(next + at);
    }
    std::memcpy(to + i * width, from + index * width, width);
  }
  return true;
}

Tensor take(const Tensor& x, const Tensor& indices, int64_t axis, int64_t batch) {
  const char* op = "take";
  check_readable(op, "x", x, x);
  TORCHTF_CHECK(indices.defined() && x.numel() > 0, op, ": x must not be empty");
  const Picks p(op, x.sizes(), indices.sizes(), axis, batch);
  Tensor out = empty(p.shape, x.scalar_type());
  const Tensor dense = dense_form(x);
  const char* in = input_data<char>(dense);
  char* data = output_data<char>(out);
  std::atomic<bool> found = true;
  with_indices(op, indices, x, [&](const auto* all) {
    with_width(p.inner * x.element_size(), [&](auto width) {
      parallel_for(0, p.rows * p.picks, grain_for(width + 8), [&](int64_t i, int64_t last) {
        int64_t row = i / p.picks, skip = i % p.picks, within = row % p.middle;
        for (const auto* own = all + row / p.middle * p.picks; i < last; ++row, skip = 0) {
          const int64_t count = std::min(p.picks - skip, last - i);
          if (!pick(data + i * width, in + row * p.size * width, p.size, own + skip, count, width)) found = false;
          i += count;
          if (++within == p.middle) within = 0, own += p.picks;
        }
      });
    });
  });
  TORCHTF_CHECK(found, op, ": an index is outside [0, ", p.size, ")");
  return out;
}

Tensor gather_nd(const Tensor& x, const Tensor& indices) {
  const char* op = "gather_nd";
  check_readable(op, "x", x, x);
  TORCHTF_CHECK(x.dim() > 0, op, ": x must not be a scalar");
  const Slices slices(op, x.sizes(), indices.sizes(), 1);
  Tensor out = empty(slices.shape, x.scalar_type());
  const Tensor dense = dense_form(x);
  const char* in = input_data<char>(dense);
  char* data = output_data<char>(out);
  std::atomic<bool> found = true;
  with_indices(op, indices, x, [&](const auto* coordinates) {
    with_width(slices.elements * x.element_size(), [&](auto width) {
      const auto copy = [=](int64_t i, int64_t row) { std::memcpy(data + i * width, in + row * width, width); };
      parallel_for(0, slices.count, grain_for(width + 16), [&](int64_t first, int64_t last) {
        if (!slices.each(coordinates, first, last, copy)) found = false;
      });
    });
  });
  slices.require(found);
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("take", TORCH_BOX(&take));
  m.impl("gather_nd", TORCH_BOX(&gather_nd));
}

}  // namespace torchtf::array
