#include "cpu/strided.h"

#include "cpu/copy.h"

namespace torchtf {
namespace {

constexpr int64_t kLine = 64;

// `copy_rows` in tiles, so that the rows of one share the cache lines that they read.
template <class Width>
void transpose(char* __restrict to, const char* __restrict from, int64_t rows, int64_t row_step, int64_t count,
               int64_t step, Width width) {
  constexpr int64_t kRows = 64, kColumns = 16;
  for (int64_t top = 0; top < rows; top += kRows) {
    const auto tile = [=](int64_t left, auto columns) {
      for (int64_t row = top; row < std::min(rows, top + kRows); ++row) {
        for (int64_t i = 0; i < columns; ++i) {
          std::memcpy(to + (row * count + left + i) * width, from + row * row_step + (left + i) * step, width);
        }
      }
    };
    int64_t left = 0;
    for (; left + kColumns <= count; left += kColumns) tile(left, std::integral_constant<int64_t, kColumns>{});
    tile(left, count - left);
  }
}

// Copies `count` items that lie `step` bytes apart, for each of `rows` rows that lie `row_step` apart.
template <class Width>
void copy_rows(char* __restrict to, const char* __restrict from, int64_t rows, int64_t row_step, int64_t count,
               int64_t step, Width width) {
  const int64_t bytes = count * width;
  const auto each_row = [&](const auto& body) {
    for (int64_t row = 0; row < rows; ++row) body(to + row * bytes, from + row * row_step);
  };
  const auto by_item = [&](auto items) {
    each_row([=](char* out, const char* in) {
      for (int64_t i = 0; i < items; ++i) std::memcpy(out + i * width, in + i * step, width);
    });
  };
  constexpr int64_t kVector = 16;
  if (width > kGrainBytes) {
    each_row([=](char* out, const char* in) {
      for (int64_t i = 0; i < count; ++i) copy_bytes(out + i * width, in + i * step, width);
    });
  } else if (step == 0 && width <= kVector && kVector % width == 0 && bytes >= kVector) {
    each_row([=](char* out, const char* in) {
      char block[kVector];
      for (int64_t at = 0; at < kVector; at += width) std::memcpy(block + at, in, width);
#pragma GCC unroll 4
      for (int64_t at = 0; at < bytes - kVector; at += kVector) std::memcpy(out + at, block, kVector);
      std::memcpy(out + bytes - kVector, block, kVector);
    });
  } else if (count == 2) {  // The shortest rows are the commonest, and a loop of their own would cost most.
    by_item(std::integral_constant<int64_t, 2>{});
  } else if (count == 3) {
    by_item(std::integral_constant<int64_t, 3>{});
  } else if (step == -width) {
    each_row([=](char* __restrict out, const char* __restrict in) {
      int64_t i = 0;
      for (uint64_t word; width == 1 && i + 8 <= count; i += 8) {  // SSE2 cannot shuffle bytes.
        std::memcpy(&word, in - i - 7, 8);
        word = __builtin_bswap64(word);
        std::memcpy(out + i, &word, 8);
      }
      // Reading upwards, as the rows follow each other, lets the processor fetch ahead.
      for (int64_t j = count - 1; j >= i; --j) std::memcpy(out + j * width, in - j * width, width);
    });
  } else if (width < kLine && row_step >= 0 && row_step < kLine && step >= kLine && rows > 1) {
    transpose(to, from, rows, row_step, count, step, width);
  } else {
    by_item(count);
  }
}

}  // namespace

std::vector<Loop> loops_over(const Tensor& x) {
  const Sizes sizes = x.sizes(), strides = x.strides();
  std::vector<Loop> loops;
  loops.reserve(2 * sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) loops.push_back({sizes[i], strides[i]});
  return loops;
}

Tensor visited(const Tensor& x, std::vector<Loop> loops, Sizes shape, int64_t start) {
  Tensor out = empty(shape, x.scalar_type());
  if (out.numel() == 0) return out;
  simplify(loops);
  int64_t run = 1;
  if (!loops.empty() && loops.back().stride == 1) run = loops.back().size, loops.pop_back();
  while (loops.size() < 2) loops.insert(loops.begin(), {1, 0});
  const int64_t element = x.element_size(), items = out.numel() / run;
  const int64_t row_step = loops[loops.size() - 2].stride * element, step = loops.back().stride * element;
  const char* in = input_data<char>(x) + start * element;
  char* data = output_data<char>(out);
  with_width(run * element, [&](auto width) {
    parallel_for(0, items, width > kGrainBytes ? items : grain_for(width), [&](int64_t first, int64_t last) {
      each_plane(loops, first, last, [=](int64_t item, int64_t offset, int64_t rows, int64_t count) {
        copy_rows(data + item * width, in + offset * element, rows, row_step, count, step, width);
      });
    });
  });
  return out;
}

}  // namespace torchtf
