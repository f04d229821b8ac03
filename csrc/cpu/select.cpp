// The three-argument where, for sides that are scalars or have the condition's shape, and by whole rows.
#include "abi.h"
#include "cpu/bytes.h"
#include "cpu/parallel.h"
#include "cpu/select_loops.h"

namespace torchtf::array {
namespace {

Tensor select(const Tensor& condition, const Tensor& x, const Tensor& y) {
  const char* op = "select";
  check_readable(op, "condition", condition, condition);
  check_dtype(op, "condition", condition, ScalarType::Bool);
  for (const Tensor* side : {&x, &y}) {
    check_readable(op, "each side", *side, condition);
    check_dtype(op, "each side", *side, x.scalar_type());
    if (side->dim() > 0) check_shape(op, "each side", *side, condition.sizes());
  }
  TORCHTF_CHECK(x.element_size() <= 8, op, ": there is no kernel for dtype ", x.scalar_type());
  Tensor out = empty(condition.sizes(), x.scalar_type());
  const Tensor flags = as_contiguous(condition), a = as_contiguous(x), b = as_contiguous(y);
  TORCHTF_SIMD(select_elements(input_data<uint8_t>(flags), a.const_data_ptr(), a.dim() == 0, b.const_data_ptr(),
                               b.dim() == 0, out.numel(), out.element_size(), out.mutable_data_ptr()));
  return out;
}

Tensor select_rows(const Tensor& condition, const Tensor& x, const Tensor& y) {
  const char* op = "select_rows";
  for (const Tensor* each : {&condition, &x, &y}) check_readable(op, "each argument", *each, condition);
  check_dtype(op, "condition", condition, ScalarType::Bool);
  check_dtype(op, "y", y, x.scalar_type());
  check_shape(op, "y", y, x.sizes());
  TORCHTF_CHECK(x.dim() > 0, op, ": x must have rows");
  check_shape(op, "condition", condition, x.sizes()[0]);
  Tensor out = empty(x.sizes(), x.scalar_type());
  if (out.numel() == 0) return out;
  const Tensor flags = as_contiguous(condition), a = as_contiguous(x), b = as_contiguous(y);
  const uint8_t* take_x = input_data<uint8_t>(flags);
  const char* const sides[] = {input_data<char>(b), input_data<char>(a)};
  char* data = output_data<char>(out);
  with_width(out.numel() / flags.numel() * out.element_size(), [&](auto width) {
    parallel_for(0, flags.numel(), grain_for(width), [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) std::memcpy(data + i * width, sides[take_x[i] != 0] + i * width, width);
    });
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("select", TORCH_BOX(&select));
  m.impl("select_rows", TORCH_BOX(&select_rows));
}

}  // namespace torchtf::array
