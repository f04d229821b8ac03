#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf {

constexpr int kTwisterWords = 624;

// Draws `count` floats in [0, 1) from a Mersenne Twister that has used `next` of its words, and returns the new `next`.
TORCHTF_SIMD_DECLARE(int draw_uniform(uint32_t* words, int next, int64_t count, float* out);)

}  // namespace torchtf
