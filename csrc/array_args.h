// The argument checks and result shapes of one_hot and boolean_mask, for the CPU and CUDA.
#pragma once

#include "abi.h"

namespace torchtf::array {

// A contiguous tensor seen as [outer, middle, inner].
struct Split {
  int64_t outer = 1, middle = 1, inner = 1;
};

// `middle` covers `count` axes from `axis` on.
inline Split split_at(Sizes sizes, int64_t axis, int64_t count) {
  Split split;
  for (int64_t i = 0; i < static_cast<int64_t>(sizes.size()); ++i) {
    (i < axis ? split.outer : i < axis + count ? split.middle : split.inner) *= sizes[i];
  }
  return split;
}

// `sizes`, with `count` axes from `axis` on replaced by `others`.
inline std::vector<int64_t> replace_axes(Sizes sizes, int64_t axis, int64_t count, Sizes others) {
  std::vector<int64_t> result(sizes.begin(), sizes.begin() + axis);
  result.insert(result.end(), others.begin(), others.end());
  result.insert(result.end(), sizes.begin() + axis + count, sizes.end());
  return result;
}

inline void check_scalar(const char* op, const char* name, const Tensor& value, const Tensor& first) {
  check_readable(op, name, value, first);
  TORCHTF_CHECK(value.dim() == 0, op, ": ", name, " must be a scalar, but has shape ", value.sizes());
}

// Checks the arguments of one_hot, and returns its uninitialised result.
inline Tensor empty_one_hot(const Tensor& indices, int64_t depth, const Tensor& on, const Tensor& off, int64_t axis) {
  const char* op = "one_hot";
  check_readable(op, "indices", indices, indices);
  check_scalar(op, "on", on, indices);
  check_scalar(op, "off", off, indices);
  check_dtype(op, "off", off, on.scalar_type());
  if (indices.scalar_type() != ScalarType::Int) check_dtype(op, "indices", indices, ScalarType::Long);
  TORCHTF_CHECK(axis >= 0 && axis <= indices.dim(), op, ": axis ", axis, " does not fit shape ", indices.sizes());
  return empty(replace_axes(indices.sizes(), axis, 0, depth), on.scalar_type(), indices);
}

// `mask` is bool, and `data` has `count` axes from `axis` on.
inline void check_mask(const char* op, const Tensor& data, const Tensor& mask, int64_t axis, int64_t count) {
  check_readable(op, "data", data, data);
  check_readable(op, "mask", mask, data);
  check_dtype(op, "mask", mask, ScalarType::Bool);
  TORCHTF_CHECK(axis >= 0 && axis <= data.dim() - count, op, ": a mask of shape ", mask.sizes(), " at axis ", axis,
                " does not fit shape ", data.sizes());
}

// Checks the arguments of boolean_mask, and returns how the mask splits the data.
inline Split check_boolean_mask(const Tensor& data, const Tensor& mask, int64_t axis) {
  TORCHTF_CHECK(mask.defined(), "boolean_mask: mask must be a tensor");
  check_mask("boolean_mask", data, mask, axis, mask.dim());
  check_shape("boolean_mask", "mask", mask, Sizes(data.sizes().data() + axis, mask.dim()));
  return split_at(data.sizes(), axis, mask.dim());
}

}  // namespace torchtf::array
