#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf {

enum class Recolouring : int64_t { kToHsv, kToRgb, kHue, kSaturation };

TORCHTF_SIMD_DECLARE(
    // Over `count` pixels of three channels. `amount` is the turn of the hue or the factor of the saturation.
    void recolour_pixels(const float* in, int64_t count, Recolouring kind, float amount, float* out);)

}  // namespace torchtf
