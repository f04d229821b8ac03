// The circular functions and their inverses.
#pragma once

#include "cpu/elementwise_polynomials.h"

namespace torchtf::elementwise {
namespace {

// Up to here, `less_half_turns` keeps the digits of a float32 that is all but a multiple of pi / 2.
constexpr double kReducible = 0x1p22;

// x - count * pi. The first part of pi is short, so its product is exact.
TORCHTF_INLINE Doubles less_half_turns(Doubles x, Doubles count) {
  return x - count * 0x1.921fb54p1 - count * 0x1.10b4611a62633p-29;
}

// sin(x), negated where the integer in the low bits of `shifted` is odd.
TORCHTF_INLINE Doubles turned_sine(Doubles x, Doubles shifted) {
  return (Doubles)((LongWords)x ^ ((LongWords)shifted << 63)) * polynomial(x * x, kSin);
}

TORCHTF_INLINE Doubles sin(Doubles x) {
  const Doubles shifted = x * (1 / kPi) + kRounder;
  const Doubles result = turned_sine(less_half_turns(x, shifted - kRounder), shifted);
  return patched(result, abs(x) > kReducible, [](double lane) { return __builtin_sin(lane); }, x);
}

TORCHTF_INLINE Doubles cos(Doubles x) {
  const Doubles shifted = (x * (1 / kPi) + 0.5) + kRounder;
  const Doubles result = turned_sine(less_half_turns(x, shifted - kRounder - 0.5), shifted);
  return patched(result, abs(x) > kReducible, [](double lane) { return __builtin_cos(lane); }, x);
}

TORCHTF_INLINE Doubles tan(Doubles x) {
  // Half of the usual constant rounds to halves.
  const Doubles shifted = x * (1 / kPi) + kRounder / 2, rest = less_half_turns(x, shifted - kRounder / 2);
  const Doubles near = rest * polynomial(rest * rest, kTan);
  const Doubles result = (Longs)((LongWords)shifted << 63) < 0 ? -1 / near : near;
  return patched(result, abs(x) > kReducible, [](double lane) { return __builtin_tan(lane); }, x);
}

// For 0 <= a <= 1/2 asin(a), and above that acos(a) / 2, which is asin(sqrt((1 - a) / 2)).
TORCHTF_INLINE Sum folded_arc(Floats a) {
  const auto folded = a > 0.5f;
  const Floats square = folded ? 0.5f - 0.5f * a : a * a, sine = folded ? sqrt(square) : a;
  // The subtraction of bits gives 1 / (2 * sine) within 5%, which is enough for a rounding error.
  const Floats lost = folded ? fused(-sine, sine, square) * (Floats)(0x7e731000 - (Words)sine) : Floats{};
  return {sine, sine * square * polynomial(square, kAsin) + lost};
}

// quarters * pi / 2 + factor * arc.
TORCHTF_INLINE Floats unfolded(Floats quarters, Floats factor, Sum arc) {
  constexpr float kHigh = kPi / 2, kLow = kPi / 2 - kHigh;
  const Floats base = quarters * kHigh, high = factor * arc.high + base;
  return high + (factor * arc.low + (quarters * kLow + (factor * arc.high + (base - high))));
}

TORCHTF_INLINE Floats asin(Floats x) {
  const Floats a = abs(x), quarters = a > 0.5f ? splat(1.f) : Floats{};
  return signed_as(unfolded(quarters, 1 - 3 * quarters, folded_arc(a)), x);
}

TORCHTF_INLINE Floats acos(Floats x) {
  const Floats a = abs(x), sign = signed_as(splat(1.f), x);
  return unfolded(a > 0.5f ? 1 - sign : splat(1.f), a > 0.5f ? sign + sign : -sign, folded_arc(a));
}

TORCHTF_INLINE Floats atan(Floats x) {
  const Floats a = abs(x);
  return signed_as(Piece<kAtan>(quarter_of(at_most(a, kFar))).at(a >= kFar ? 1 / a : a).rounded(), x);
}

TORCHTF_INLINE Doubles atan2(Doubles y, Doubles x) {
  // The bounds lie outside float32, and settle 0 / 0 and infinity / infinity.
  const Doubles rise = at_most(abs(y), 1e150), run = at_least(at_most(abs(x), 1e150), 1e-150);
  const auto steep = rise > run;
  const Doubles slope = (steep ? run : rise) / (steep ? rise : run), arc = slope * polynomial(slope * slope, kAngle);
  const Doubles right = steep ? kPi / 2 - arc : arc;
  return signed_as((Longs)x < 0 ? kPi - right : right, y);
}

}  // namespace
}  // namespace torchtf::elementwise
