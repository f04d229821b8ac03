// fill and one_hot.
#include "array_args.h"
#include "cpu/copy.h"

namespace torchtf::array {
namespace {

Tensor fill(const Tensor& value, const std::vector<int64_t>& dims) {
  check_scalar("fill", "value", value, value);
  return filled(dims, value.scalar_type(), value);
}

template <class Index>
void set_hot(const Index* indices, const Split& split, const void* on, int64_t bytes, char* out) {
  with_width(bytes, [&](auto width) {
    parallel_for(0, split.outer * split.inner, 4096, [=](int64_t first, int64_t last) {
      int64_t row = first / split.inner, column = first % split.inner;
      for (int64_t i = first; i < last; ++i) {
        const int64_t hot = indices[i];
        if (hot >= 0 && hot < split.middle) {
          std::memcpy(out + ((row * split.middle + hot) * split.inner + column) * width, on, width);
        }
        if (++column == split.inner) column = 0, ++row;
      }
    });
  });
}

// Short rows are filled and set a block at a time, while it is in the cache.
template <class Index>
void write_rows(const Index* indices, int64_t rows, uint64_t depth, const Tensor& on, const Tensor& off, char* out) {
  const Pattern hot(on.const_data_ptr(), on.element_size()), cold(off.const_data_ptr(), off.element_size());
  with_width(on.element_size(), [&](auto width) {
    const int64_t row_bytes = depth * width, block = grain_for(row_bytes);
    parallel_for(0, rows, block, [=](int64_t first, int64_t last) {
      const auto set = [=, hot = hot](int64_t i, int64_t end) {
        for (; i < end; ++i) {
          if (uint64_t(indices[i]) < depth) std::memcpy(out + i * row_bytes + indices[i] * width, hot.block, width);
        }
      };
      for (; first < last; first += block) {
        const int64_t end = std::min(last, first + block);
        cold.fill(out + first * row_bytes, (end - first) * row_bytes);
        set(first, end);
      }
    });
  });
}

Tensor one_hot(const Tensor& indices, int64_t depth, const Tensor& on, const Tensor& off, int64_t axis) {
  Tensor out = empty_one_hot(indices, depth, on, off, axis);
  if (out.numel() == 0) return out;
  const Split split = split_at(out.sizes(), axis, 1);
  const Tensor dense = as_contiguous(indices);
  const auto run = [&](const auto* data) {
    if (split.inner == 1 && depth < 256) return write_rows(data, split.outer, depth, on, off, output_data<char>(out));
    fill_with(out, off);
    set_hot(data, split, on.const_data_ptr(), on.element_size(), output_data<char>(out));
  };
  dense.scalar_type() == ScalarType::Int ? run(input_data<int32_t>(dense)) : run(input_data<int64_t>(dense));
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("fill", TORCH_BOX(&fill));
  m.impl("one_hot", TORCH_BOX(&one_hot));
}

}  // namespace torchtf::array
