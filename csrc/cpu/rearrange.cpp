// Ops that read their input in a fixed pattern: tiles, repeats and blocks of pixels.
#include "array_args.h"
#include "cpu/copy.h"

namespace torchtf::array {
namespace {

// One loop over the input, with its stride in elements.
struct Loop {
  int64_t size, stride;
};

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
  } else {
    by_item(count);
  }
}

// Copies items [first, last) of two or more nested loops, each of `width` bytes, to their places in `out`.
template <class Width>
void copy_items(const std::vector<Loop>& loops, int64_t element, Width width, const char* in, char* out,
                int64_t first, int64_t last) {
  const Loop inner = loops.back(), middle = loops[loops.size() - 2];
  const int64_t outer = loops.size() - 2;
  std::vector<int64_t> position(outer);
  int64_t column = first % inner.size, row = first / inner.size % middle.size, offset = 0;
  for (int64_t k = outer - 1, rest = first / inner.size / middle.size; k >= 0; rest /= loops[k--].size) {
    position[k] = rest % loops[k].size;
    offset += position[k] * loops[k].stride;
  }
  while (first < last) {
    const int64_t left = last - first, count = std::min(inner.size - column, left);
    const int64_t rows = count < inner.size ? 1 : left >= (middle.size - row) * count ? middle.size - row : left / count;
    copy_rows(out + first * width, in + (offset + row * middle.stride + column * inner.stride) * element, rows,
              middle.stride * element, count, inner.stride * element, width);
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

// The elements of `x` that nested loops visit, outermost first, under a shape of as many elements.
Tensor visited(const Tensor& x, std::vector<Loop> loops, Sizes shape) {
  Tensor out = empty(shape, x.scalar_type());
  if (out.numel() == 0) return out;
  size_t kept = 0;
  for (const Loop loop : loops) {
    if (loop.size == 1) continue;
    if (kept && loops[kept - 1].stride == loop.size * loop.stride) {
      loops[kept - 1] = {loops[kept - 1].size * loop.size, loop.stride};
    } else {
      loops[kept++] = loop;
    }
  }
  const int64_t run = kept && loops[kept - 1].stride == 1 ? loops[--kept].size : 1;
  loops.resize(kept);
  while (loops.size() < 2) loops.insert(loops.begin(), {1, 0});
  const int64_t element = x.element_size(), items = out.numel() / run;
  const char* in = input_data<char>(x);
  char* data = output_data<char>(out);
  with_width(run * element, [&](auto width) {
    parallel_for(0, items, width > kGrainBytes ? items : grain_for(width),
                 [&](int64_t first, int64_t last) { copy_items(loops, element, width, in, data, first, last); });
  });
  return out;
}

int64_t product(const char* op, int64_t a, int64_t b) {
  int64_t result;
  TORCHTF_CHECK(a >= 0 && b >= 0 && !__builtin_mul_overflow(a, b, &result) && result < int64_t{1} << 59, op,
                ": no size is ", a, " times ", b);
  return result;
}

Tensor tile(const Tensor& x, const std::vector<int64_t>& multiples) {
  check_readable("tile", "x", x, x);
  const Sizes sizes = x.sizes(), strides = x.strides();
  TORCHTF_CHECK(multiples.size() == sizes.size(), "tile: multiples ", Sizes(multiples), " do not fit shape ", sizes);
  std::vector<Loop> loops(2 * sizes.size());
  std::vector<int64_t> shape(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    shape[i] = product("tile", sizes[i], multiples[i]);
    loops[2 * i] = {multiples[i], 0};
    loops[2 * i + 1] = {sizes[i], strides[i]};
  }
  return visited(x, std::move(loops), shape);
}

std::vector<Loop> loops_over(const Tensor& x) {
  const Sizes sizes = x.sizes(), strides = x.strides();
  std::vector<Loop> loops;
  loops.reserve(2 * sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) loops.push_back({sizes[i], strides[i]});
  return loops;
}

Tensor repeat(const Tensor& x, int64_t count, int64_t axis) {
  check_readable("repeat", "x", x, x);
  TORCHTF_CHECK(axis >= 0 && axis < x.dim(), "repeat: axis ", axis, " does not fit shape ", x.sizes());
  std::vector<Loop> loops = loops_over(x);
  loops.insert(loops.begin() + axis + 1, {count, 0});
  return visited(x, std::move(loops), replace_axes(x.sizes(), axis, 1, product("repeat", x.sizes()[axis], count)));
}

void check_image(const char* op, const Tensor& x, int64_t block) {
  check_readable(op, "x", x, x);
  TORCHTF_CHECK(x.dim() == 4 && block >= 2, op, ": blocks of ", block, " do not fit shape ", x.sizes());
}

Tensor space_to_depth(const Tensor& x, int64_t b) {
  const char* op = "space_to_depth";
  check_image(op, x, b);
  const Sizes n = x.sizes(), s = x.strides();
  TORCHTF_CHECK(n[1] % b == 0 && n[2] % b == 0, op, ": blocks of ", b, " do not fit shape ", n);
  const int64_t rows = n[1] / b, columns = n[2] / b, down = product(op, b, s[1]), across = product(op, b, s[2]);
  return visited(x, {{n[0], s[0]}, {rows, down}, {columns, across}, {b, s[1]}, {b, s[2]}, {n[3], s[3]}},
                 {n[0], rows, columns, product(op, product(op, b, b), n[3])});
}

Tensor depth_to_space(const Tensor& x, int64_t b) {
  const char* op = "depth_to_space";
  check_image(op, x, b);
  const Sizes n = x.sizes(), s = x.strides();
  TORCHTF_CHECK(n[3] % product(op, b, b) == 0, op, ": blocks of ", b, " do not fit shape ", n);
  const int64_t line = n[3] / b;
  return visited(x, {{n[0], s[0]}, {n[1], s[1]}, {b, line * s[3]}, {n[2], s[2]}, {line, s[3]}},
                 {n[0], product(op, n[1], b), product(op, n[2], b), line / b});
}

void check_blocks(const char* op, const Tensor& x, Sizes blocks) {
  check_readable(op, "x", x, x);
  const auto positive = [](int64_t block) { return block > 0; };
  TORCHTF_CHECK(static_cast<int64_t>(blocks.size()) < x.dim() && std::all_of(blocks.begin(), blocks.end(), positive),
                op, ": blocks ", blocks, " do not fit shape ", x.sizes());
}

Tensor space_to_batch(const Tensor& x, const std::vector<int64_t>& blocks) {
  const char* op = "space_to_batch";
  check_blocks(op, x, blocks);
  std::vector<Loop> loops = loops_over(x), offsets;
  std::vector<int64_t> shape = x.sizes().vec();
  for (size_t axis = 1; axis <= blocks.size(); ++axis) {
    const int64_t block = blocks[axis - 1];
    TORCHTF_CHECK(shape[axis] % block == 0, op, ": blocks ", Sizes(blocks), " do not fit shape ", x.sizes());
    offsets.push_back({block, loops[axis].stride});
    loops[axis] = {shape[axis] /= block, product(op, block, loops[axis].stride)};
    shape[0] = product(op, shape[0], block);
  }
  loops.insert(loops.begin(), offsets.begin(), offsets.end());
  return visited(x, std::move(loops), shape);
}

Tensor batch_to_space(const Tensor& x, const std::vector<int64_t>& blocks) {
  const char* op = "batch_to_space";
  check_blocks(op, x, blocks);
  std::vector<Loop> loops = loops_over(x);
  std::vector<int64_t> shape = x.sizes().vec();
  for (size_t axis = 1; axis <= blocks.size(); ++axis) {
    const int64_t block = blocks[axis - 1];
    TORCHTF_CHECK(shape[0] % block == 0, op, ": blocks ", Sizes(blocks), " do not fit shape ", x.sizes());
    loops[0].size = shape[0] /= block;
    loops.insert(loops.begin() + 2 * axis, {block, shape[0] * loops[0].stride});
    shape[axis] = product(op, shape[axis], block);
  }
  return visited(x, std::move(loops), shape);
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("tile", TORCH_BOX(&tile));
  m.impl("repeat", TORCH_BOX(&repeat));
  m.impl("space_to_depth", TORCH_BOX(&space_to_depth));
  m.impl("depth_to_space", TORCH_BOX(&depth_to_space));
  m.impl("space_to_batch", TORCH_BOX(&space_to_batch));
  m.impl("batch_to_space", TORCH_BOX(&batch_to_space));
}

}  // namespace torchtf::array
