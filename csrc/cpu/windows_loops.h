#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf {

// The taps of one window that fall within the input, along one axis: the first, the pixel under it, and how many.
struct Reach {
  int64_t tap, source, count;
};

struct WindowAxis {
  int64_t length, size, results, tap_step, source_step;
  const Reach* reach;  // one for each result
};

// Windows over contiguous [batch, depth, height, width, inputs] that give `outputs` channels.
struct WindowJob {
  int64_t batch, inputs, outputs;
  WindowAxis axes[3];
  const float* in;
  float* out;
};

TORCHTF_SIMD_DECLARE(
    void pool_windows(const WindowJob& job, bool maximum);
    // `filters` is [taps, inputs, outputs], or [taps, outputs] if `depthwise`.
    void convolve_windows(const WindowJob& job, const float* filters, bool depthwise);)

}  // namespace torchtf
