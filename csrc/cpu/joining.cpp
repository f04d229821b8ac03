// Results whose rows are pieces of other rows side by side: concat, stack and roll.
#include "array_args.h"
#include "cpu/copy.h"

namespace torchtf::array {
namespace {

// `bytes` bytes in each row, and the rows `step` apart.
struct Piece {
  const char* data;
  int64_t bytes, step;
};

void join(const std::vector<Piece>& pieces, int64_t rows, const Tensor& out) {
  char* const data = output_data<char>(out);
  const int64_t row_bytes = bytes_of(out) / rows;
  if (row_bytes > 2048) {
    return parallel_for(0, rows * row_bytes, kGrainBytes, [&](int64_t first, int64_t last) {
      for (int64_t row = first / row_bytes, at = row * row_bytes; at < last; ++row) {
        for (const Piece piece : pieces) {
          const int64_t begin = std::max(at, first), end = std::min(at + piece.bytes, last);
          if (begin < end) std::memcpy(data + begin, piece.data + row * piece.step + (begin - at), end - begin);
          at += piece.bytes;
        }
      }
    });
  }
  // Short rows go a block at a time, piece by piece.
  const int64_t block = 16384 / row_bytes;
  parallel_for(0, rows, grain_for(row_bytes), [&](int64_t top, int64_t last) {
    for (; top < last; top += block) {
      char* column = data + top * row_bytes;
      for (const Piece piece : pieces) {
        with_width(piece.bytes, [=, n = std::min(block, last - top)](auto width) {
          copy_spaced(column, row_bytes, piece.data + top * piece.step, piece.step, n, width);
        });
        column += piece.bytes;
      }
    }
  });
}

// With `Stack`, the axis is a new one.
template <bool Stack>
Tensor concat(const std::vector<Tensor>& parts, int64_t axis) {
  const char* op = Stack ? "stack" : "concat";
  TORCHTF_CHECK(!parts.empty() && axis >= 0 && axis < parts[0].dim() + Stack, op, ": there is no axis ", axis);
  std::vector<int64_t> shape = parts[0].sizes().vec();
  int64_t total = 0;
  for (const Tensor& part : parts) {
    check_readable(op, "each part", part, parts[0]);
    check_dtype(op, "each part", part, parts[0].scalar_type());
    if (!Stack && axis < part.dim()) shape[axis] = part.sizes()[axis];
    check_shape(op, "each part", part, shape);
    TORCHTF_CHECK(!__builtin_add_overflow(total, Stack ? 1 : shape[axis], &total), op, ": the result is too large");
  }
  Tensor out = empty(replace_axes(shape, axis, !Stack, total), parts[0].scalar_type());
  if (out.numel() == 0) return out;
  const int64_t rows = split_at(shape, axis, 0).outer;
  std::vector<Tensor> dense;
  std::vector<Piece> pieces;
  for (const Tensor& part : parts) {
    const int64_t bytes = bytes_of(part) / rows;
    if (bytes) pieces.push_back({input_data<char>(dense.emplace_back(dense_form(part))), bytes, bytes});
  }
  join(pieces, rows, out);
  return out;
}

Tensor roll(const Tensor& x, int64_t shift, int64_t axis) {
  check_readable("roll", "x", x, x);
  TORCHTF_CHECK(axis >= 0 && axis < x.dim(), "roll: there is no axis ", axis);
  Tensor out = empty(x.sizes(), x.scalar_type());
  if (out.numel() == 0) return out;
  const Split split = split_at(x.sizes(), axis, 1);
  const Tensor dense = dense_form(x);
  const char* in = input_data<char>(dense);
  const int64_t item = split.inner * x.element_size(), bytes = split.middle * item;
  const int64_t moved = (shift % split.middle + split.middle) % split.middle * item;
  join({{in + bytes - moved, moved, bytes}, {in, bytes - moved, bytes}}, split.outer, out);
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("concat", TORCH_BOX(&concat<false>));
  m.impl("stack", TORCH_BOX(&concat<true>));
  m.impl("roll", TORCH_BOX(&roll));
}

}  // namespace torchtf::array
