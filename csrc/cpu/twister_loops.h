#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf {

constexpr int kTwisterWords = 624;

// Draws `count` floats in [0, 1) from a Mersenne Twister that has used up its words.
TORCHTF_SIMD_DECLARE(void draw_uniform(uint32_t* words, int64_t count, float* out);)

}  // namespace torchtf
