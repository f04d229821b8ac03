#pragma once

#include "cpu/elementwise_loops.h"

namespace torchtf {

// Contiguous [rows, size] of float32 or a half type. All that is `void` has that type.
struct SoftmaxJob {
  elementwise::Number number;
  int64_t rows, size;
  const void* x;
  // Null, unless the job is a gradient. It has the shape of the forward result.
  const void* grad;
  void* out;
};

TORCHTF_SIMD_DECLARE(
    // For the gradient, x is the forward result.
    void softmax_rows(const SoftmaxJob& job, bool log);
    // With neither [rows, size] `weights` nor [rows] `classes`, it is the logarithm of the sum of exponentials.
    void cross_entropy_rows(const SoftmaxJob& job, const float* weights, const int64_t* classes);)

}  // namespace torchtf
