// Ops that read their input in a fixed pattern: tiles, repeats, flips and blocks of pixels.
#include "array_args.h"
#include "cpu/strided.h"

namespace torchtf::array {
namespace {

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

Tensor repeat(const Tensor& x, int64_t count, int64_t axis) {
  check_readable("repeat", "x", x, x);
  TORCHTF_CHECK(axis >= 0 && axis < x.dim(), "repeat: axis ", axis, " does not fit shape ", x.sizes());
  std::vector<Loop> loops = loops_over(x);
  loops.insert(loops.begin() + axis + 1, {count, 0});
  return visited(x, std::move(loops), replace_axes(x.sizes(), axis, 1, product("repeat", x.sizes()[axis], count)));
}

Tensor flip(const Tensor& x, const std::vector<int64_t>& axes) {
  check_readable("flip", "x", x, x);
  std::vector<Loop> loops = loops_over(x);
  int64_t start = 0;
  for (const int64_t axis : axes) {
    TORCHTF_CHECK(axis >= -x.dim() && axis < x.dim(), "flip: there is no axis ", axis);
    Loop& loop = loops[axis < 0 ? axis + x.dim() : axis];
    start += (loop.size - 1) * loop.stride, loop.stride = -loop.stride;
  }
  return visited(x, std::move(loops), x.sizes(), start);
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
  m.impl("flip", TORCH_BOX(&flip));
  m.impl("space_to_depth", TORCH_BOX(&space_to_depth));
  m.impl("depth_to_space", TORCH_BOX(&depth_to_space));
  m.impl("space_to_batch", TORCH_BOX(&space_to_batch));
  m.impl("batch_to_space", TORCH_BOX(&batch_to_space));
}

}  // namespace torchtf::array
