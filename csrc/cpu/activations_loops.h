#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf {

enum class Floats { float64, float32, float16, bfloat16 };

TORCHTF_SIMD_DECLARE(
    void gelu_elements(const void* x, Floats type, int64_t count, void* out);
    // The loss of a positive label is times its `weights`, unless that is null.
    void binary_loss_elements(const float* logits, const float* labels, const float* weights, int64_t count, float* out);)

}  // namespace torchtf
