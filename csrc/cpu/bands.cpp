// Reading and writing the diagonals of batches of matrices.
#include "array_args.h"
#include "cpu/copy.h"

namespace torchtf::array {
namespace {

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
    const int64_t count = high - low + 1, batch = stored.numel() / longest / count, area = rows * columns;
    // Diagonals too short for a loop of their own go a group of matrices at a time, element by element.
    const int64_t group = area <= 128 ? 64 : 1;
    with_width(stored.element_size(), [&](auto width) {
      const auto diagonal = [&](int64_t matrix, int64_t k) {
        const Move local = move;  // The stores cannot alias locals, so these stay in registers.
        const int64_t length = k > 0 ? std::min(rows, columns - k) : std::min(rows + k, columns);
        const int64_t gap = alignment & (k > 0 ? 1 : 2) ? longest - length : 0, store = count * longest;
        const int64_t start = matrix * store + (high - k) * longest + gap, size = area, step = columns + 1;
        const int64_t corner = matrix * size + (k > 0 ? k : -k * columns), matrices = std::min(group, batch - matrix);
        const auto at = [&](int64_t j, int64_t i) {
          local((start + j * store + i) * width, (corner + j * size + i * step) * width, width);
        };
        if (matrices == 1) {
          for (int64_t i = 0; i < length; ++i) at(0, i);
          return;
        }
        for (int64_t i = 0; i < length; ++i) {
          for (int64_t j = 0; j < matrices; ++j) at(j, i);
        }
      };
      // Each element of a diagonal may take a cache line of its own.
      const int64_t tasks = (batch + group - 1) / group * count;
      parallel_for(0, tasks, grain_for(group * longest * 16), [&](int64_t first, int64_t last) {
        for (int64_t task = first; task < last; ++task) diagonal(task / count * group, high - task % count);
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

// A negative count keeps that whole triangle.
Tensor band_part(const Tensor& x, int64_t lower, int64_t upper) {
  check_readable("band_part", "x", x, x);
  const Sizes sizes = x.sizes();
  TORCHTF_CHECK(x.dim() >= 2 && lower <= sizes[x.dim() - 2] && upper <= sizes.back(), "band_part: shape ", sizes,
                " has no band of ", lower, " and ", upper);
  Tensor out = empty(sizes, x.scalar_type());
  if (out.numel() == 0) return out;
  const int64_t rows = sizes[x.dim() - 2], columns = sizes.back(), width = x.element_size(), line = columns * width;
  const Tensor dense = as_contiguous(x);
  const char* in = input_data<char>(dense);
  char* data = output_data<char>(out);
  parallel_for(0, out.numel() / columns, grain_for(line), [=](int64_t first, int64_t last) {
    for (int64_t at = first, row = first % rows; at < last; ++at, row = row + 1 == rows ? 0 : row + 1) {
      const int64_t begin = (lower < 0 ? 0 : std::clamp<int64_t>(row - lower, 0, columns)) * width;
      const int64_t end = (upper < 0 ? columns : std::min(row + upper + 1, columns)) * width;
      std::memset(data + at * line, 0, begin);
      std::memcpy(data + at * line + begin, in + at * line + begin, end - begin);
      std::memset(data + at * line + end, 0, line - end);
    }
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("make_band", TORCH_BOX(&make_band));
  m.impl("set_band", TORCH_BOX(&set_band));
  m.impl("get_band", TORCH_BOX(&get_band));
  m.impl("band_part", TORCH_BOX(&band_part));
}

}  // namespace torchtf::array
