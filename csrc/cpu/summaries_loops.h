#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf {

// As in torchtf/ops/math/summaries.py.
enum class Summary : int64_t { max, min, squares, half_squares, norm, moments };

// What is known of some elements: their extreme, their sum of squares, or their sum of squares and their sum.
template <class T>
struct Partial {
  T first, second;
};

// Contiguous [repeats, outer, size, inner], of which `repeats` and `size` are reduced.
struct SummaryJob {
  Summary how;
  int64_t repeats, outer, size, inner;
  // `size` is cut into `parts` of `part` each. If there are several, `partials` has room for [parts, outer, inner].
  int64_t part, parts;
  Partial<double>* partials;
  const float* x;
  // For moments, `out` takes the variances, and `errors`, unless it is null, what rounding takes from the means.
  float *out, *means, *errors;
};

// What `spread` makes of each element x, with one a, b and c for each result of the job.
enum class Spread { scaled /* x * b */, tied /* x == a */, affine /* (x - a) * b + c */ };

TORCHTF_SIMD_DECLARE(
    void summarize(const SummaryJob& job);
    // `out` has the shape of x, and may be x.
    void spread(const SummaryJob& job, Spread how, const float* a, const float* b, const float* c, float* out);)

}  // namespace torchtf
