// Decompositions of one small real matrix, in double. Each overwrites `a`, and gives whether it converged.
//
// An off-diagonal entry counts as zero once it is within `tolerance` of its neighbours. Vectors are rows.
#pragma once

#include "cpu/isa.h"

namespace torchtf {

constexpr int kSmallMatrix = 16;

// Rows are worked on four columns at a time, so each must be padded with zeros to a multiple of four.
struct alignas(64) SmallMatrix {
  double at[kSmallMatrix][kSmallMatrix];
  double* operator[](int row) { return at[row]; }
};

using SmallComplexMatrix = double[kSmallMatrix][2 * kSmallMatrix];

TORCHTF_SIMD_DECLARE(
    // For entries of at most about 1. The values rise, and `vectors` may be null.
    bool symmetric_spectrum(SmallMatrix& a, int n, double tolerance, double* values, SmallMatrix* vectors);
    // For entries of at most about 1, and m >= n. The values fall. `u` and `v` are square, or both null.
    bool singular_spectrum(SmallMatrix& a, int m, int n, double tolerance, double* values, SmallMatrix* u,
                           SmallMatrix* v);
    // For entries whose fourth powers are in range. Real and imaginary parts alternate, and `vectors` may be null.
    bool general_spectrum(SmallMatrix& a, int n, double tolerance, double* values, SmallComplexMatrix* vectors);)

}  // namespace torchtf
