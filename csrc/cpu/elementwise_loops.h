#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf {
namespace elementwise {

constexpr int kMaxOperands = 3;
// A loop's count is a multiple of this, so no element takes a path of its own.
constexpr int kWhole = 16;

// Returns whether the function is defined for all these operands.
using Loop = bool (*)(const void* const* operands, void* out, int64_t count);

enum class Number { float32, float64, int32, int64, float16, bfloat16 };

enum class Result { same, boolean, uint8 };

// A function on operands of one type.
struct Function {
  const char* name;
  Number number;
  int operands;
  Result result;
  Loop loop;
};

// Half types are computed in float32.
struct Conversion {
  Loop widen, narrow;
};

}  // namespace elementwise

TORCHTF_SIMD_DECLARE(
    // Null if there is none.
    const elementwise::Function* find_function(const char* name, elementwise::Number number);
    elementwise::Conversion conversion_of(elementwise::Number half);)

}  // namespace torchtf
