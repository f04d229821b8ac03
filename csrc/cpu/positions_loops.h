#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf {

// For contiguous [outer, size, inner], the first place along `size` of the greatest or least. NaN never wins.
TORCHTF_SIMD_DECLARE(template <class T> void first_extremes(const T* x, int64_t outer, int64_t size, int64_t inner,
                                                            bool greatest, int64_t* out);)

}  // namespace torchtf
