#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf {

TORCHTF_SIMD_DECLARE(
    // out[i] = condition[i] ? x[i] : y[i], on elements of 1, 2, 4 or 8 bytes. A scalar side has one element.
    void select_elements(const uint8_t* condition, const void* x, bool x_scalar, const void* y, bool y_scalar,
                         int64_t size, int bytes, void* out);)

}  // namespace torchtf
