// The three-argument where, on any strides.
#include <numeric>

#include "abi.h"
#include "cpu/bytes.h"
#include "cpu/loops.h"
#include "cpu/parallel.h"
#include "cpu/select_loops.h"

namespace torchtf::array {
namespace {

// Of the condition, x and y.
typedef int64_t Strides __attribute__((vector_size(32)));
using Loop = LoopOf<Strides>;

// The axes from the outermost in memory to the innermost, by the first operand that is not broadcast.
std::vector<int64_t> memory_order(const std::vector<Loop>& axes) {
  std::vector<int64_t> order(axes.size());
  std::iota(order.begin(), order.end(), 0);
  for (int k = 0; k < 3; ++k) {
    if (std::any_of(axes.begin(), axes.end(), [=](const Loop& axis) { return axis.size > 1 && !axis.stride[k]; })) continue;
    // An axis of one element keeps its place.
    for (size_t i = 0; i < order.size(); ++i) {
      for (size_t j = i + 1; j < order.size(); ++j) {
        const Loop &early = axes[order[i]], &late = axes[order[j]];
        if (early.size > 1 && late.size > 1 && late.stride[k] > early.stride[k]) std::swap(order[i], order[j]);
      }
    }
    break;
  }
  return order;
}

// With `ByRows`, the condition is a vector along the first axis, and the sides have one shape.
template <bool ByRows>
Tensor select(const Tensor& condition, const Tensor& x, const Tensor& y) {
  const char* op = ByRows ? "select_rows" : "select";
  const Tensor* const operands[] = {&condition, &x, &y};
  for (const Tensor* each : operands) check_readable(op, "each argument", *each, condition);
  check_dtype(op, "condition", condition, ScalarType::Bool);
  check_dtype(op, "y", y, x.scalar_type());
  const int64_t element = x.element_size();
  TORCHTF_CHECK(element <= 8, op, ": there is no kernel for dtype ", x.scalar_type());
  if (ByRows) {
    check_shape(op, "y", y, x.sizes());
    TORCHTF_CHECK(x.dim() > 0, op, ": x must have rows");
    check_shape(op, "condition", condition, x.sizes()[0]);
  }
  const size_t rank = std::max({condition.dim(), x.dim(), y.dim()});
  std::vector<Loop> axes(rank, Loop{1, {}});
  for (int k = 0; k < 3; ++k) {
    const Sizes sizes = operands[k]->sizes(), strides = operands[k]->strides();
    for (size_t i = 0; i < sizes.size(); ++i) {
      Loop& axis = axes[ByRows ? i : i + rank - sizes.size()];
      if (sizes[i] == 1) continue;
      TORCHTF_CHECK(axis.size == 1 || axis.size == sizes[i], op, ": shape ", sizes, " does not broadcast");
      axis.size = sizes[i], axis.stride[k] = strides[i];
    }
  }

  // As in torch, the result is laid out as its operands are.
  const std::vector<int64_t> order = memory_order(axes);
  std::vector<int64_t> layout(2 * rank);
  std::vector<Loop> loops(rank + 2, Loop{1, {}});
  int64_t stride = 1;
  for (size_t i = rank; i-- > 0;) {
    const int64_t size = (loops[i] = axes[order[i]]).size;
    layout[order[i]] = size, layout[rank + order[i]] = stride;
    TORCHTF_CHECK(!__builtin_mul_overflow(stride, std::max<int64_t>(size, 1), &stride), op, ": the result is too large");
  }
  Tensor out = empty_strided(Sizes(layout.data(), rank), Sizes(layout.data() + rank, rank), x.scalar_type());
  if (out.numel() == 0) return out;
  simplify(loops);
  while (loops.size() < 2) loops.insert(loops.begin(), Loop{1, {}});

  const Strides down = loops[loops.size() - 2].stride, across = loops.back().stride;
  const char* const in[] = {input_data<char>(condition), input_data<char>(x), input_data<char>(y)};
  char* data = output_data<char>(out);
  parallel_for(0, out.numel(), grain_for(element), [&](int64_t first, int64_t last) {
    each_plane(loops, first, last, [&](int64_t at, const Strides& offset, int64_t rows, int64_t columns) {
      const auto plane = [&](int k) { return Plane{in[k] + offset[k] * (k ? element : 1), down[k], across[k]}; };
      TORCHTF_SIMD(select_plane(plane(0), plane(1), plane(2), rows, columns, element, data + at * element));
    });
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("select", TORCH_BOX(&select<false>));
  m.impl("select_rows", TORCH_BOX(&select<true>));
}

}  // namespace torchtf::array
