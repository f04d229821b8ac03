// Ops that read their input in a fixed pattern: tiles, blocks of pixels, and bands of matrices.
#include "array_args.h"
#include "cpu/copy.h"

namespace torchtf::array {
namespace {

// One loop over the input, with its stride in elements.
struct Loop {
  int64_t size, stride;
};

// Copies items [first, last) of nested loops, each of `width` bytes, to their places in `out`.
template <class Width>
void copy_items(const std::vector<Loop>& loops, int64_t element, Width width, const char* in, char* out,
                int64_t first, int64_t last) {
  const int64_t inner = loops.size() - 1, size = loops[inner].size, step = loops[inner].stride * element;
  std::vector<int64_t> position(inner);
  int64_t offset = 0;
  for (int64_t k = inner - 1, rest = first / size; k >= 0; rest /= loops[k--].size) {
    position[k] = rest % loops[k].size;
    offset += position[k] * loops[k].stride;
  }
  for (int64_t start = first % size; first < last; start = 0) {
    const int64_t count = std::min(size - start, last - first);
    const char* __restrict from = in + offset * element + start * step;
    char* __restrict to = out + first * width;
    if (width > kGrainBytes) {
      for (int64_t i = 0; i < count; ++i) copy_bytes(to + i * width, from + i * step, width);
    } else if (step == 0) {  // On its own, so that it is vectorised.
      for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * width, from, width);
    } else {
      for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * width, from + i * step, width);
    }
    first += count;
    for (int64_t k = inner - 1; k >= 0; position[k--] = 0) {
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
  if (loops.empty()) loops.push_back({1, 0});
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
  TORCHTF_CHECK(a >= 0 && b >= 0 && !__builtin_mul_overflow(a, b, &result), op, ": no size is ", a, " times ", b);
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

// Diagonals `high` down to `low` of a batch of matrices, and the store that has a row for each.
struct Band {
  int64_t low, high, alignment, rows, columns, longest;
  std::vector<int64_t> stored_shape;

  // Bit 0 of `alignment` puts the shorter diagonals above the main one on the right, and bit 1 those below it.
  Band(const char* op, Sizes matrices, int64_t low, int64_t high, int64_t alignment)
      : low(low), high(high), alignment(alignment) {
    TORCHTF_CHECK(matrices.size() >= 2, op, ": shape ", matrices, " holds no matrices");
    rows = matrices[matrices.size() - 2], columns = matrices.back();
    const auto exists = [&](int64_t k) { return k == 0 || (k > -rows && k < columns); };
    TORCHTF_CHECK(rows >= 0 && columns >= 0 && std::max(rows, columns) < INT64_MAX / 2 && low <= high && exists(low) &&
                      exists(high),
                  op, ": shape ", matrices, " has no diagonals ", low, " to ", high);
    longest = std::min(rows + std::min<int64_t>(high, 0), columns - std::max<int64_t>(low, 0));
    stored_shape.assign(matrices.begin(), matrices.end() - (low == high ? 1 : 0));
    stored_shape.back() = longest;
    if (low != high) stored_shape[stored_shape.size() - 2] = high - low + 1;
  }

  // Calls move(offset in the store, offset in the matrices, width), in bytes, for each element of the band.
  template <class Move>
  void each(const Tensor& stored, const Move& move) const {
    if (stored.numel() == 0) return;
    const int64_t count = high - low + 1;
    with_width(stored.element_size(), [&](auto width) {
      // Each element of a diagonal takes a cache line of its own.
      parallel_for(0, stored.numel() / longest, grain_for(longest * 16), [&](int64_t first, int64_t last) {
        for (int64_t line = first; line < last; ++line) {
          const int64_t k = high - line % count;
          const int64_t length = k > 0 ? std::min(rows, columns - k) : std::min(rows + k, columns);
          const int64_t start = line * longest + (alignment & (k > 0 ? 1 : 2) ? longest - length : 0);
          const int64_t corner = line / count * rows * columns + (k > 0 ? k : -k * columns), step = columns + 1;
          for (int64_t i = 0; i < length; ++i) move((start + i) * width, (corner + i * step) * width, width);
        }
      });
    });
  }

  Tensor written(Tensor matrices, const Tensor& stored) const {
    const Tensor dense = as_contiguous(stored);
    const char* in = input_data<char>(dense);
    char* out = output_data<char>(matrices);
    each(dense, [=](int64_t from, int64_t to, auto width) { std::memcpy(out + to, in + from, width); });
    return matrices;
  }
};

void check_padding(const char* op, const std::optional<Tensor>& padding, const Tensor& x) {
  check_readable(op, "the data", x, x);
  if (!padding) return;
  check_scalar(op, "padding", *padding, x);
  check_dtype(op, "padding", *padding, x.scalar_type());
}

Tensor make_band(const Tensor& stored, const std::optional<Tensor>& padding, const std::vector<int64_t>& shape,
                 int64_t low, int64_t high, int64_t alignment) {
  const char* op = "make_band";
  check_padding(op, padding, stored);
  const Band band(op, shape, low, high, alignment);
  check_shape(op, "stored", stored, band.stored_shape);
  return band.written(filled(shape, stored.scalar_type(), padding), stored);
}

Tensor set_band(const Tensor& x, const Tensor& stored, int64_t low, int64_t high, int64_t alignment) {
  const char* op = "set_band";
  check_readable(op, "x", x, x);
  check_readable(op, "stored", stored, x);
  check_dtype(op, "stored", stored, x.scalar_type());
  const Band band(op, x.sizes(), low, high, alignment);
  check_shape(op, "stored", stored, band.stored_shape);
  return band.written(copy_of(x), stored);
}

Tensor get_band(const Tensor& x, const std::optional<Tensor>& padding, int64_t low, int64_t high, int64_t alignment) {
  const char* op = "get_band";
  check_padding(op, padding, x);
  const Band band(op, x.sizes(), low, high, alignment);
  Tensor stored = filled(band.stored_shape, x.scalar_type(), padding);
  const Tensor dense = as_contiguous(x);
  const char* in = input_data<char>(dense);
  char* out = output_data<char>(stored);
  band.each(stored, [=](int64_t to, int64_t from, auto width) { std::memcpy(out + to, in + from, width); });
  return stored;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("tile", TORCH_BOX(&tile));
  m.impl("space_to_depth", TORCH_BOX(&space_to_depth));
  m.impl("depth_to_space", TORCH_BOX(&depth_to_space));
  m.impl("make_band", TORCH_BOX(&make_band));
  m.impl("set_band", TORCH_BOX(&set_band));
  m.impl("get_band", TORCH_BOX(&get_band));
}

}  // namespace torchtf::array
