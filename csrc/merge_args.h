// The argument checks and the result layout of the merges, for the CPU and CUDA.
#pragma once

#include <algorithm>
#include <numeric>

#include "abi.h"
#include "merge.h"

namespace torchtf::merge {

inline const char* name_of(Op op) {
  return op == Op::add ? "mergeadd" : op == Op::avg ? "mergeavg" : op == Op::max ? "mergemax" : "mergemaxindex";
}

inline Element check_inputs(Op op, const std::vector<Tensor>& inputs) {
  const char* name = name_of(op);
  TORCHTF_CHECK(!inputs.empty() && inputs.size() <= INT32_MAX, name,
                ": inputs must hold from 1 to 2^31 - 1 tensors, but holds ", inputs.size());
  for (const Tensor& input : inputs) {
    check_readable(name, "each input", input, inputs[0]);
    check_dtype(name, "each input", input, inputs[0].scalar_type());
    check_shape(name, "each input", input, inputs[0].sizes());
  }
  const ScalarType dtype = inputs[0].scalar_type();
  if (dtype == ScalarType::Float) return Element::float32;
  if (dtype == ScalarType::Double) return Element::float64;
  if (dtype == ScalarType::Half) return Element::float16;
  if (dtype == ScalarType::BFloat16) return Element::bfloat16;
  if (dtype == ScalarType::Int && op != Op::avg) return Element::int32;
  if (dtype == ScalarType::Long && op != Op::avg) return Element::int64;
  fail(name, ": there is no kernel for dtype ", dtype);
}

// The axes from outermost to innermost in memory. A broadcast tensor has no such order, so it gets C's.
inline std::vector<int64_t> memory_order(const Tensor& tensor) {
  const Sizes sizes = tensor.sizes(), strides = tensor.strides();
  std::vector<int64_t> axes(sizes.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (tensor.is_contiguous() || std::count(strides.begin(), strides.end(), 0)) return axes;
  std::stable_sort(axes.begin(), axes.end(), [&](int64_t a, int64_t b) { return strides[a] > strides[b]; });
  return axes;
}

// The result keeps the layout of the first input, such as channels-last, as torch's elementwise ops do.
inline Tensor empty_result(const Tensor& first, const std::vector<int64_t>& order, ScalarType dtype) {
  const Sizes sizes = first.sizes();
  if (first.is_contiguous()) return empty(sizes, dtype, first);
  std::vector<int64_t> strides(sizes.size());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0; stride *= sizes[order[i]]) strides[order[i]] = stride;
  return empty_strided(sizes, strides, dtype, cuda_index_of(first));
}

// Checks the arguments of mergemax's backward pass, and returns its uninitialised result.
inline Tensor empty_spread(const Tensor& grad, const Tensor& index, int64_t count) {
  const char* name = "mergemax_backward";
  check_readable(name, "grad", grad, grad);
  check_readable(name, "index", index, grad);
  check_dtype(name, "index", index, ScalarType::Int);
  check_shape(name, "index", index, grad.sizes());
  TORCHTF_CHECK(count >= 1 && count <= INT32_MAX, name, ": count must be from 1 to 2^31 - 1, but is ", count);
  const size_t bytes = grad.element_size();
  TORCHTF_CHECK(bytes == 2 || bytes == 4 || bytes == 8, name, ": there is no kernel for dtype ", grad.scalar_type());
  std::vector<int64_t> sizes{count};
  sizes.insert(sizes.end(), grad.sizes().begin(), grad.sizes().end());
  return empty(sizes, grad.scalar_type(), grad);
}

}  // namespace torchtf::merge
