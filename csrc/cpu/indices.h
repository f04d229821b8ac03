// Reading index tensors.
#pragma once

#include "abi.h"

namespace torchtf::array {

// Calls body(data) with the indices in C order, under their own type.
template <class Body>
void with_indices(const char* op, const Tensor& indices, const Tensor& first, const Body& body) {
  check_readable(op, "indices", indices, first);
  const Tensor dense = as_contiguous(indices);
  if (dense.scalar_type() == ScalarType::Int) return body(input_data<int32_t>(dense));
  check_dtype(op, "indices", dense, ScalarType::Long);
  body(input_data<int64_t>(dense));
}

inline int64_t inside(const char* op, int64_t index, int64_t limit) {
  TORCHTF_CHECK(static_cast<uint64_t>(index) < static_cast<uint64_t>(limit), op, ": ", index, " is outside [0, ",
                limit, ")");
  return index;
}

}  // namespace torchtf::array
