// Softmax and its cross-entropies along the last axis, and their gradients.
#include <algorithm>

#include "abi.h"
#include "cpu/softmax_loops.h"

namespace torchtf::nn {
namespace {

using elementwise::Number;
using Optional = std::optional<Tensor>;

Sizes checked_rows(const char* op, const Tensor& x) {
  check_readable(op, "x", x, x);
  TORCHTF_CHECK(x.dim() > 0 && x.numel() > 0, op, ": x must have rows, not shape ", x.sizes());
  return x.sizes().slice(0, x.dim() - 1);
}

Tensor dense_like(const char* op, const char* name, const Tensor& tensor, const Tensor& x, Sizes shape,
                  ScalarType dtype) {
  check_readable(op, name, tensor, x);
  check_dtype(op, name, tensor, dtype);
  check_shape(op, name, tensor, shape);
  return as_contiguous(tensor);
}

// Returns what loop(job) writes. `shape` is that of the forward result.
template <class Loop>
Tensor over_rows(const char* op, const Tensor& x, const Optional& grad, Sizes shape, const Loop& loop) {
  const ScalarType dtype = x.scalar_type();
  const Number number = dtype == ScalarType::Half       ? Number::float16
                        : dtype == ScalarType::BFloat16 ? Number::bfloat16
                                                        : Number::float32;
  if (number == Number::float32) check_dtype(op, "x", x, ScalarType::Float);
  const Tensor dense = as_contiguous(x), by_result = grad ? dense_like(op, "grad", *grad, x, shape, dtype) : dense;
  const Tensor out = empty(grad ? x.sizes() : shape, dtype);
  const int64_t size = x.sizes().back();
  loop(SoftmaxJob{number, x.numel() / size, size, dense.const_data_ptr(), grad ? by_result.const_data_ptr() : nullptr,
                  out.mutable_data_ptr()});
  return out;
}

Tensor softmax_gradient(const Tensor& x, bool log, const Optional& grad) {
  checked_rows("softmax", x);
  return over_rows("softmax", x, grad, x.sizes(), [&](const SoftmaxJob& job) { TORCHTF_SIMD(softmax_rows(job, log)); });
}

Tensor cross_entropy_gradient(const Tensor& x, const Optional& labels, const Optional& grad) {
  const char* op = "cross_entropy";
  const Sizes rows = checked_rows(op, x);
  Optional dense;
  const float* weights = nullptr;
  const int64_t* classes = nullptr;
  if (labels && labels->scalar_type() == ScalarType::Long) {
    classes = input_data<int64_t>(*(dense = dense_like(op, "labels", *labels, x, rows, ScalarType::Long)));
    const auto is_class = [size = uint64_t(x.sizes().back())](uint64_t label) { return label < size; };
    TORCHTF_CHECK(std::all_of(classes, classes + dense->numel(), is_class), op, ": labels must be classes of x");
  } else if (labels) {
    weights = input_data<float>(*(dense = dense_like(op, "labels", *labels, x, x.sizes(), ScalarType::Float)));
  }
  return over_rows(op, x, grad, rows,
                   [&](const SoftmaxJob& job) { TORCHTF_SIMD(cross_entropy_rows(job, weights, classes)); });
}

Tensor softmax(const Tensor& x, bool log) { return softmax_gradient(x, log, std::nullopt); }

Tensor cross_entropy(const Tensor& x, const Optional& labels) {
  return cross_entropy_gradient(x, labels, std::nullopt);
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("softmax", TORCH_BOX(&softmax));
  m.impl("softmax_gradient", TORCH_BOX(&softmax_gradient));
  m.impl("cross_entropy", TORCH_BOX(&cross_entropy));
  m.impl("cross_entropy_gradient", TORCH_BOX(&cross_entropy_gradient));
}

}  // namespace torchtf::nn
