// The three-argument where, for sides that are scalars or have the condition's shape.
#include "abi.h"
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

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("select", TORCH_BOX(&select)); }

}  // namespace torchtf::array
