#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf {

// A point `fraction` of the way from one element of a row or an image to another.
struct Between {
  int64_t low, high;
  float fraction;
};

// For each new pixel along an axis, `count` old ones and their weights.
struct Taps {
  int64_t results, count;
  const int64_t* pixels;
  const float* weights;
};

// Each writes one row of the result. S is float or uint8_t.
TORCHTF_SIMD_DECLARE(
    template <class S> void lerp_columns(const S* row, int64_t channels, const Between* columns, int64_t count, float* out);
    void lerp_rows(const float* upper, const float* lower, float fraction, int64_t length, float* out);
    // `scratch` has room for a row of the image, which is `length` elements long, and for three more.
    template <class S> void filter_row(const S* image, int64_t channels, int64_t length, Taps rows, int64_t row,
                                       Taps columns, float* scratch, float* out);)

}  // namespace torchtf
