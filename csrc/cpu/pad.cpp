// pad, in one pass over the result at any rank.
#include "array_args.h"
#include "cpu/copy.h"

namespace torchtf::array {
namespace {

enum Mode : int64_t { kConstant, kReflect, kSymmetric };

struct Axis {
  int64_t size, before, after;

  int64_t padded() const { return before + size + after; }

  // The input position behind a position of the result, or -1 for the constant.
  int64_t source(int64_t position, int64_t mode) const {
    const int64_t i = position - before, edge = mode == kSymmetric;
    if (i >= 0 && i < size) return i;
    return mode == kConstant ? -1 : i < 0 ? -i - edge : 2 * size - 2 - i + edge;
  }
};

// Rows too short for loops of their own go a block at a time, column by column.
template <class Width>
void pad_columns(const Axis row, Width width, int64_t mode, const Pattern& pattern, const char* __restrict from,
                 char* __restrict to, int64_t rows) {
  constexpr int64_t kBlock = 256;
  const int64_t out_step = row.padded() * width;
  for (int64_t top = 0; top < rows; top += kBlock) {
    for (int64_t column = 0; column < row.padded(); ++column) {
      const int64_t source = row.source(column, mode), step = source < 0 ? 0 : row.size * width;
      const char* in = source < 0 ? pattern.block : from + top * step + source * width;
      copy_spaced(to + top * out_step + column * width, out_step, in, step, std::min(kBlock, rows - top), width);
    }
  }
}

// For at least 64 bytes. On rows of a few kilobytes from beyond the cache, this beats libc by loading ahead.
void copy_row(char* to, const char* from, int64_t bytes) {
  for (int64_t at = 0; at < bytes - 64; at += 64) {
    __builtin_prefetch(from + at + 2048), __builtin_prefetch(to + at + 2048, 1);
    std::memcpy(to + at, from + at, 64);
  }
  std::memcpy(to + bytes - 64, from + bytes - 64, 64);
}

// Pads `rows` rows that follow each other. A row runs along the last padded axis, and its items are all that
// lies below that axis.
template <class Width>
void pad_rows(const Axis row, Width width, int64_t mode, const Pattern& pattern, const char* from, char* to,
              int64_t rows) {
  const int64_t bytes = row.size * width, before = row.before * width, skip = mode == kReflect;
  if (row.padded() <= 16 && width <= 16) return pad_columns(row, width, mode, pattern, from, to, rows);
  // One fill of many rows costs less than two short ones for each.
  const int64_t step = row.padded() * width, block = std::max<int64_t>(1, 8192 / step);
  const bool prefill = mode == kConstant && step <= 1024;
  for (int64_t r = 0, filled = 0; r < rows; ++r, from += bytes, to += step) {
    if (prefill && r == filled) filled = std::min(rows, r + block), pattern.fill(to, (filled - r) * step);
    char* end = to + before + bytes;
    bytes < 256 || bytes > 8192 ? copy_bytes(to + before, from, bytes) : copy_row(to + before, from, bytes);
    if (mode != kConstant) {
      for (int64_t i = 0; i < row.before; ++i) {
        std::memcpy(to + i * width, from + (row.before - 1 - i + skip) * width, width);
      }
      for (int64_t i = 0; i < row.after; ++i) {
        std::memcpy(end + i * width, from + (row.size - 1 - i - skip) * width, width);
      }
    } else if (!prefill) {
      pattern.fill(to, before);
      pattern.fill(end, row.after * width);
    }
  }
}

// Covers rows [first, last) of the result with calls body(row, the input's row or -1, rows that follow alike).
template <class Body>
void each_run(const std::vector<Axis>& outer, int64_t mode, int64_t first, int64_t last, const Body& body) {
  std::vector<int64_t> position(outer.size());
  for (int64_t k = outer.size() - 1, rest = first; k >= 0; rest /= outer[k--].padded()) {
    position[k] = rest % outer[k].padded();
  }
  while (first < last) {
    int64_t source = 0;
    for (size_t k = 0; k < outer.size() && source >= 0; ++k) {
      const int64_t i = outer[k].source(position[k], mode);
      source = i < 0 ? -1 : source * outer[k].size + i;
    }
    const int64_t inside = position.back() - outer.back().before;
    const int64_t rows = inside < 0 ? 1 : std::clamp<int64_t>(outer.back().size - inside, 1, last - first);
    body(first, source, rows);
    first += rows, position.back() += rows - 1;
    for (size_t k = outer.size(); k-- > 0 && ++position[k] == outer[k].padded();) position[k] = 0;
  }
}

Tensor pad(const Tensor& x, const std::vector<int64_t>& paddings, int64_t mode, const std::optional<Tensor>& value) {
  check_readable("pad", "x", x, x);
  TORCHTF_CHECK(mode >= kConstant && mode <= kSymmetric, "pad: mode must be 0, 1 or 2, but is ", mode);
  TORCHTF_CHECK(static_cast<int64_t>(paddings.size()) == 2 * x.dim(), "pad: paddings ", Sizes(paddings),
                " do not fit shape ", x.sizes());
  if (value) {
    check_scalar("pad", "value", *value, x);
    check_dtype("pad", "value", *value, x.scalar_type());
  }
  std::vector<Axis> axes;
  std::vector<int64_t> sizes;
  for (const int64_t size : x.sizes()) {
    const Axis axis{size, paddings[2 * axes.size()], paddings[2 * axes.size() + 1]};
    const int64_t room = (INT64_MAX - size) / 2;
    const int64_t limit = mode == kConstant ? room : std::min(room, size - (mode == kReflect));
    TORCHTF_CHECK(std::min(axis.before, axis.after) >= 0 && std::max(axis.before, axis.after) <= limit,
                  "pad: paddings ", Sizes(paddings), " do not fit shape ", x.sizes());
    axes.push_back(axis);
    sizes.push_back(axis.padded());
  }
  Tensor out = empty(sizes, x.scalar_type());
  if (out.numel() == 0) return out;

  int64_t item_bytes = x.element_size();
  for (; !axes.empty() && axes.back().padded() == axes.back().size; axes.pop_back()) item_bytes *= axes.back().size;
  Axis row{1, 0, 0};
  // Where a row would be too long to share among threads, each of its items becomes a row.
  if (!axes.empty() && item_bytes < 1024) row = axes.back(), axes.pop_back();
  // An axis with no margins joins the one before it if that has none either.
  std::vector<Axis> outer{{1, 0, 0}};
  for (const Axis axis : axes) {
    const bool plain = axis.padded() == axis.size && outer.back().padded() == outer.back().size;
    plain ? void(outer.back().size *= axis.size) : outer.push_back(axis);
  }

  const char zeros[16] = {};
  const Pattern pattern(value ? value->const_data_ptr() : zeros, x.element_size());
  const Tensor dense = dense_form(x);
  const char* in = input_data<char>(dense);
  char* data = output_data<char>(out);
  const int64_t row_bytes = row.padded() * item_bytes, all = bytes_of(out) / row_bytes;
  // Where there are few long rows, the threads share each.
  const bool few = all < 4 * num_threads() && row.size * item_bytes > kGrainBytes;
  with_width(item_bytes, [&](auto width) {
    parallel_for(0, all, few ? all : grain_for(row_bytes), [&](int64_t first, int64_t last) {
      each_run(outer, mode, first, last, [&](int64_t at, int64_t source, int64_t rows) {
        char* to = data + at * row_bytes;
        if (source < 0 || row.size == 0) return pattern.fill(to, rows * row_bytes);
        pad_rows(row, width, mode, pattern, in + source * row.size * width, to, rows);
      });
    });
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("pad", TORCH_BOX(&pad)); }

}  // namespace torchtf::array
