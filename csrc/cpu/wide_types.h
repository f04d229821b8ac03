// The dtypes of tf.math's kernels. Python sends any other through PyTorch.
#pragma once

#include "abi.h"

namespace torchtf::math {

// Calls body(T{}) with the element type of `x`.
template <class Body>
void with_index_type(const char* op, const Tensor& x, const Body& body) {
  switch (x.scalar_type()) {
    case ScalarType::Int: return body(int32_t{});
    case ScalarType::Long: return body(int64_t{});
    default: fail(op, ": there is no kernel for dtype ", x.scalar_type());
  }
}

template <class Body>
void with_wide_type(const char* op, const Tensor& x, const Body& body) {
  switch (x.scalar_type()) {
    case ScalarType::Float: return body(float{});
    case ScalarType::Double: return body(double{});
    default: return with_index_type(op, x, body);
  }
}

}  // namespace torchtf::math
