// gelu and the binary cross-entropies, each in one pass.
#include "abi.h"
#include "cpu/activations_loops.h"

namespace torchtf::nn {
namespace {

// Whether the elements fill a block of memory in some order of the axes.
bool is_permuted(const Tensor& x) {
  const Sizes sizes = x.sizes(), strides = x.strides();
  for (int64_t covered = 1, count = x.numel(); covered < count;) {
    size_t axis = 0;
    while (axis < sizes.size() && (sizes[axis] == 1 || strides[axis] != covered)) ++axis;
    if (axis == sizes.size()) return false;
    covered *= sizes[axis];
  }
  return true;
}

Tensor gelu(const Tensor& x) {
  check_readable("gelu", "x", x, x);
  const ScalarType dtype = x.scalar_type();
  const Floats type = dtype == ScalarType::Half ? Floats::float16
                      : dtype == ScalarType::Double ? Floats::float64
                      : dtype == ScalarType::BFloat16 ? Floats::bfloat16 : Floats::float32;
  if (type == Floats::float32) check_dtype("gelu", "x", x, ScalarType::Float);
  const Tensor dense = is_permuted(x) ? x : as_contiguous(x);
  Tensor out = empty_strided(dense.sizes(), dense.strides(), dtype);
  TORCHTF_SIMD(gelu_elements(dense.const_data_ptr(), type, x.numel(), out.mutable_data_ptr()));
  return out;
}

Tensor binary_loss(const Tensor& logits, const Tensor& labels, const std::optional<Tensor>& weights) {
  const auto dense = [&](const Tensor& operand) {
    check_readable("binary_loss", "each operand", operand, logits);
    check_dtype("binary_loss", "each operand", operand, ScalarType::Float);
    check_shape("binary_loss", "each operand", operand, logits.sizes());
    return as_contiguous(operand);
  };
  const Tensor x = dense(logits), y = dense(labels), w = weights ? dense(*weights) : x;
  Tensor out = empty(x.sizes(), ScalarType::Float);
  TORCHTF_SIMD(binary_loss_elements(input_data<float>(x), input_data<float>(y), weights ? input_data<float>(w) : nullptr,
                                    x.numel(), output_data<float>(out)));
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("gelu", TORCH_BOX(&gelu));
  m.impl("binary_loss", TORCH_BOX(&binary_loss));
}

}  // namespace torchtf::nn
