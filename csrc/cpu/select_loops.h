#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf {

// A matrix, with strides in elements.
struct Plane {
  const void* data;
  int64_t down, across;
};

TORCHTF_SIMD_DECLARE(
    // out = condition ? x : y, on elements of 1, 2, 4 or 8 bytes. The rows of `out` follow each other.
    void select_plane(Plane condition, Plane x, Plane y, int64_t rows, int64_t columns, int bytes, void* out);)

}  // namespace torchtf
