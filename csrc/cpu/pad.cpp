// pad, in one pass over the result at any rank.
#include "array_args.h"
#include "cpu/bytes.h"
#include "cpu/parallel.h"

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

// A row runs along the last padded axis, and its items are all that lies below that axis.
template <class Width>
void pad_rows(const std::vector<Axis>& outer, const Axis row, Width width, int64_t mode, const Pattern& pattern,
              const char* in, char* out, int64_t first, int64_t last) {
  std::vector<int64_t> position(outer.size());
  for (int64_t k = outer.size() - 1, rest = first; k >= 0; rest /= outer[k--].padded()) {
    position[k] = rest % outer[k].padded();
  }
  for (int64_t r = first; r < last; ++r) {
    int64_t source = 0;
    for (size_t k = 0; k < outer.size() && source >= 0; ++k) {
      const int64_t i = outer[k].source(position[k], mode);
      source = i < 0 ? -1 : source * outer[k].size + i;
    }
    char* to = out + r * row.padded() * width;
    if (source < 0 || row.size == 0) {
      pattern.fill(to, row.padded() * width);
    } else {
      const char* from = in + source * row.size * width;
      char* end = to + (row.before + row.size) * width;
      std::memcpy(to + row.before * width, from, row.size * width);
      if (mode == kConstant) {
        pattern.fill(to, row.before * width);
        pattern.fill(end, row.after * width);
      } else {
        const int64_t skip = mode == kReflect;
        for (int64_t i = 0; i < row.before; ++i) {
          std::memcpy(to + i * width, from + (row.before - 1 - i + skip) * width, width);
        }
        for (int64_t i = 0; i < row.after; ++i) {
          std::memcpy(end + i * width, from + (row.size - 1 - i - skip) * width, width);
        }
      }
    }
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

  const char zeros[16] = {};
  const Pattern pattern(value ? value->const_data_ptr() : zeros, x.element_size());
  const Tensor dense = as_contiguous(x);
  const char* in = input_data<char>(dense);
  char* data = output_data<char>(out);
  const int64_t row_bytes = row.padded() * item_bytes;
  with_width(item_bytes, [&](auto width) {
    parallel_for(0, out.numel() * x.element_size() / row_bytes, grain_for(row_bytes), [&](int64_t first, int64_t last) {
      pad_rows(axes, row, width, mode, pattern, in, data, first, last);
    });
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("pad", TORCH_BOX(&pad)); }

}  // namespace torchtf::array
