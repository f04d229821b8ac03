// Runs a function of elementwise.simd.cpp on operands that broadcast, in any layout.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>
#include <span>
#include <string>

#include "abi.h"
#include "cpu/elementwise_loops.h"
#include "cpu/parallel.h"
#include "cpu/strided.h"

namespace torchtf::elementwise {
namespace {

constexpr const char* kOp = "elementwise";
constexpr int64_t kBlock = 1024;

int64_t whole(int64_t count) { return (count + kWhole - 1) / kWhole * kWhole; }

using Axis = LoopOf<int64_t>;

// An operand, in the order of the result's elements in memory.
struct Source {
  const char* data;
  Axis inner{1, 0};
  std::vector<Axis> outer;

  // Axes are added from the innermost on.
  void add(Axis next) {
    Axis& last = outer.empty() ? inner : outer.back();
    if (next.size == 1) return;
    if (last.size == 1) {
      last = next;
    } else if (next.stride == last.size * last.stride) {
      last.size *= next.size;
    } else {
      outer.push_back(next);
    }
  }

  bool is_constant() const { return outer.empty() && inner.stride == 0; }

  // Whether each element is in a cache line of its own, which a copy by tiles would read only once.
  bool is_transposed() const {
    const auto dense = [](const Axis& axis) { return axis.stride == 1; };
    return inner.size >= 64 && inner.stride >= 64 && std::any_of(outer.begin(), outer.end(), dense);
  }

  // Outermost first.
  std::vector<Axis> loops() const {
    std::vector<Axis> all(outer.rbegin(), outer.rend());
    all.push_back(inner);
    return all;
  }

  int64_t start_of(int64_t row) const {
    int64_t offset = 0;
    for (const Axis& axis : outer) offset += row % axis.size * axis.stride, row /= axis.size;
    return offset;
  }

  // `whole(count)` elements from `first` on: in place if they lie in a row, else copied to `buffer`.
  template <class Bits>
  const void* read(int64_t first, int64_t count, void* buffer) const {
    const Bits* base = reinterpret_cast<const Bits*>(data);
    const int64_t step = inner.stride;
    int64_t row = outer.empty() ? 0 : first / inner.size, column = first - row * inner.size;
    const Bits* from = base + start_of(row);
    if (step == 1 && column + whole(count) <= inner.size) return from + column;
    Bits* to = static_cast<Bits*>(buffer);
    for (int64_t left = count, turn = outer.empty() ? 0 : row % outer[0].size;; column = 0) {
      const int64_t run = std::min(left, inner.size - column);
      if (step == 0) {
        std::fill_n(to, run, *from);
      } else if (step == 1 && run >= kWhole) {
        std::memcpy(to, from + column, run * sizeof(Bits));
      } else {
        for (int64_t i = 0; i < run; ++i) to[i] = from[(column + i) * step];
      }
      to += run, ++row;
      if ((left -= run) == 0) break;
      from = ++turn < outer[0].size ? from + outer[0].stride : (turn = 0, base + start_of(row));
    }
    std::fill_n(to, whole(count) - count, to[-1]);
    return buffer;
  }
};

struct Job {
  const Function* function;
  Conversion conversion{};
  Source sources[kMaxOperands];
  int64_t count, width, out_width;
  char* out;

  bool run(int64_t first_block, int64_t last_block) const {
    alignas(64) char buffers[kMaxOperands + 1][kBlock * 8];
    // The half types leave room for their float32 form in the second half of a buffer.
    const auto wide = [&](int i) { return buffers[i] + kBlock * 4; };
    const void* operands[kMaxOperands];
    for (int64_t block = first_block; block < last_block; ++block) {
      const int64_t first = block * kBlock, size = std::min(kBlock, count - first), padded = whole(size);
      for (int i = 0; i < function->operands; ++i) {
        const Source& source = sources[i];
        if (block > first_block && source.is_constant()) continue;
        operands[i] = width == 4   ? source.read<uint32_t>(first, size, buffers[i])
                      : width == 8 ? source.read<uint64_t>(first, size, buffers[i])
                                   : source.read<uint16_t>(first, size, buffers[i]);
        if (conversion.widen) conversion.widen(operands + i, wide(i), padded), operands[i] = wide(i);
      }
      char* const place = out + first * out_width;
      char* const result = size == padded ? place : buffers[kMaxOperands];
      if (conversion.narrow && function->result == Result::same) {
        const void* unrounded = wide(kMaxOperands);
        function->loop(operands, wide(kMaxOperands), padded);
        conversion.narrow(&unrounded, result, padded);
      } else if (!function->loop(operands, result, padded)) {
        return false;
      }
      if (result != place) std::memcpy(place, result, size * out_width);
    }
    return true;
  }
};

Number number_of(ScalarType dtype) {
  switch (dtype) {
    case ScalarType::Float: return Number::float32;
    case ScalarType::Double: return Number::float64;
    case ScalarType::Int: return Number::int32;
    case ScalarType::Long: return Number::int64;
    case ScalarType::Half: return Number::float16;
    case ScalarType::BFloat16: return Number::bfloat16;
    default: fail(kOp, ": there is no kernel for dtype ", dtype);
  }
}

// An operand's shape and strides, with its axes counted from the last.
struct Layout {
  Sizes sizes, strides;

  Axis operator[](size_t back) const {
    if (back >= sizes.size()) return {1, 0};
    const size_t axis = sizes.size() - 1 - back;
    return {sizes[axis], sizes[axis] == 1 ? 0 : strides[axis]};
  }
};

// The result's axes, counted from the last, innermost first: in the order of the first operand that spans all.
std::vector<size_t> memory_order(std::span<const Layout> layouts, const std::vector<int64_t>& sizes) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  for (const Layout& layout : layouts) {
    const auto spanned = [&](size_t back) { return sizes.rbegin()[back] == 1 || layout[back].stride != 0; };
    if (!std::all_of(order.begin(), order.end(), spanned)) continue;
    // Axes of size 1 keep their place.
    for (size_t i = 0; i < order.size(); ++i) {
      for (size_t j = i + 1; j < order.size(); ++j) {
        const int64_t stride = layout[order[j]].stride;
        if (stride != 0 && stride < layout[order[i]].stride) std::swap(order[i], order[j]);
      }
    }
    break;
  }
  return order;
}

// torch's own conversion of a `str` argument to std::string leaks a copy, and those fragment the heap.
std::string take(StringHandle handle) {
  const char* data = nullptr;
  TORCH_ERROR_CODE_CHECK(torch_string_c_str(handle, &data));
  std::string text(data);
  TORCH_ERROR_CODE_CHECK(torch_delete_string(handle));
  return text;
}

Tensor elementwise(StringHandle function, const Tensor& x, const std::optional<Tensor>& y,
                   const std::optional<Tensor>& z) {
  const std::string name = take(function);
  const Tensor* const operands[] = {&x, y ? &*y : nullptr, z ? &*z : nullptr};
  const int given = !y ? 1 : !z ? 2 : 3;
  Layout layouts[kMaxOperands];
  Job job;
  size_t rank = 0;
  for (int i = 0; i < given; ++i) {
    check_readable(kOp, "each operand", *operands[i], x);
    if (i > 0) check_dtype(kOp, "each operand", *operands[i], x.scalar_type());
    layouts[i] = {operands[i]->sizes(), operands[i]->strides()};
    job.sources[i].data = input_data<char>(*operands[i]);
    rank = std::max(rank, layouts[i].sizes.size());
  }
  const ScalarType dtype = x.scalar_type();
  const Number number = number_of(dtype);
  const bool half = number == Number::float16 || number == Number::bfloat16;
  if (half) job.conversion = TORCHTF_SIMD(conversion_of(number));
  job.function = TORCHTF_SIMD(find_function(name.c_str(), half ? Number::float32 : number));
  TORCHTF_CHECK(job.function && job.function->operands == given, kOp, ": there is no kernel ", name, " for ", given,
                " operands of dtype ", dtype);

  std::vector<int64_t> sizes(rank, 1), strides(rank);
  for (int i = 0; i < given; ++i) {
    for (size_t back = 0; back < rank; ++back) {
      int64_t &size = sizes.rbegin()[back], own = layouts[i][back].size;
      TORCHTF_CHECK(own == size || own == 1 || size == 1, kOp, ": shape ", layouts[i].sizes, " does not broadcast");
      if (own != 1) size = own;
    }
  }
  int64_t stride = 1;
  for (const size_t back : memory_order({layouts, size_t(given)}, sizes)) {
    const int64_t size = std::max<int64_t>(sizes.rbegin()[back], 1);
    TORCHTF_CHECK(stride <= INT64_MAX / size, kOp, ": no tensor can have shape ", Sizes(sizes));
    strides.rbegin()[back] = stride, stride *= size;
    for (int i = 0; i < given; ++i) job.sources[i].add({size, layouts[i][back].stride});
  }
  const ScalarType results[] = {dtype, ScalarType::Bool, ScalarType::Byte};
  Tensor out = empty_strided(sizes, strides, results[int(job.function->result)]);
  job.count = out.numel(), job.out = output_data<char>(out);
  job.width = x.element_size(), job.out_width = out.element_size();
  std::optional<Tensor> copies[kMaxOperands];
  for (int i = 0; i < given; ++i) {
    if (job.count == 0 || !job.sources[i].is_transposed()) continue;
    copies[i] = visited(*operands[i], job.sources[i].loops(), job.count);
    job.sources[i] = {input_data<char>(*copies[i]), {job.count, 1}};
  }
  std::atomic<bool> defined = true;
  parallel_for(0, (job.count + kBlock - 1) / kBlock, 16, [&](int64_t first, int64_t last) {
    if (!job.run(first, last)) defined = false;
  });
  TORCHTF_CHECK(defined, kOp, ": ", name, " is not defined for these values");
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("elementwise", TORCH_BOX(&elementwise)); }

}  // namespace torchtf::elementwise
