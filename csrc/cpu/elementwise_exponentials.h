// Exponentials, logarithms, roots and the hyperbolic functions.
#pragma once

#include "cpu/elementwise_polynomials.h"

namespace torchtf::elementwise {
namespace {

// log(2) in two parts. The first is short, so its products with exponents are exact.
constexpr float kLog2High = 0x1.62ep-1f, kLog2Low = kLog2 - kLog2High;

// Here the factors of `exp_within` are 0. Reaching 0 by underflow is several times slower.
constexpr float kVanishing = 176;

// exp(x) for -kVanishing <= x <= 150.
TORCHTF_INLINE Floats exp_within(Floats x) {
  // Adding this rounds to sixteenths, and leaves their number in the low bits.
  constexpr float kShift = 0x1.8p19f, kTaylor[] = {1. / 2, 1. / 6, 1. / 24};
  const Floats shifted = x * float(1 / kLog2) + kShift, power = shifted - kShift;
  const Floats rest = x - power * kLog2High - power * kLog2Low;
  const Floats step = look_up(kSixteenths, (Ints)shifted), lack = look_up(kSixteenthErrors, (Ints)shifted);
  const Floats fraction = fused(step, rest + (rest * rest * polynomial(rest, kTaylor) + lack), step);
#if defined(__AVX512F__)
  return _mm512_maskz_scalef_ps(0xffff, fraction, power);
#else
  // One factor could not reach the subnormals, nor the greatest results.
  const Words twice = (((Words)shifted - (Words)splat(kShift - 254)) >> 4), half = twice >> 1;
  return fraction * (Floats)(half << 23) * (Floats)((twice - half) << 23);
#endif
}

// exp(-x) for x >= 0.
TORCHTF_INLINE Floats decay(Floats x) { return exp_within(-at_most(x, kVanishing)); }

TORCHTF_INLINE Floats exp(Floats x) { return exp_within(at_least(at_most(x, 150), -kVanishing)); }

// exp(x) is scale * (1 + excess).
struct Growth {
  Doubles scale, excess;

  TORCHTF_INLINE explicit Growth(Doubles x) {
    x = at_least(at_most(x, 300), -300);
    const Doubles shifted = x * (1 / kLog2) + (kRounder + 1023), rest = x - (shifted - (kRounder + 1023)) * kLog2;
    scale = (Doubles)((LongWords)shifted << 52), excess = rest * polynomial(rest, kExpm1);
  }
};

TORCHTF_INLINE Doubles wide_exp(Doubles x) {
  const Growth growth(x);
  return growth.scale * growth.excess + growth.scale;
}

// `exp` rounds a subnormal result twice, and this only once.
TORCHTF_INLINE Floats exp_rounded_once(Floats x) {
  if (__builtin_expect(!any(abs(x) > 87.3f), 1)) return exp_within(x);
  const auto subnormal = (x < -87.3f) & (x > -104);
  if (!any(subnormal)) return exp(x);
  float lanes[vec::kLanes<float>];
  vec::store(lanes, wide_exp(vec::convert<double>(vec::low(x))));
  vec::store(lanes + vec::kLanes<double>, wide_exp(vec::convert<double>(vec::high(x))));
  return subnormal ? vec::load<float>(lanes) : exp(x);
}

TORCHTF_INLINE Doubles expm1(Doubles x) {
  const Growth growth(x);
  // Subtracting keeps the sign of -0.
  return growth.scale * growth.excess - (1 - growth.scale);
}

// The logarithm of x + lost, where `lost` is within an ulp of x.
template <bool HasLost>
TORCHTF_INLINE Floats logarithm(Floats x, Floats lost) {
  const auto of_normal = [&](Floats normal, float bias) __attribute__((always_inline)) {
    const Words above = (Words)normal - (Words)splat(0.75f), exponent = above & 0xff800000;
    const Floats power = vec::convert<float>((Ints)above >> 23) - bias;
    const Piece<kLog, 4> piece((Ints)(above >> 18));
    Floats t = piece.offset((Floats)((Words)normal - exponent));
    if constexpr (HasLost) t += lost * (Floats)at_least((Ints)((Words)splat(1.f) - exponent), 0);
    const Sum part = piece.at_offset(t);
    const Floats high = power * kLog2High + part.high;
    return high + ((power * kLog2High - high + part.high) + (power * kLog2Low + part.low));
  };
  const Floats result = of_normal(x, 0);
  const auto odd = (Words)x - 0x00800000 >= 0x7f000000;
  if (__builtin_expect(!any(odd), 1)) return result;
  const Floats tiny = HasLost ? x : of_normal(x * 0x1p24f, 24);
  return odd ? (x == 0 ? splat(-kInfinity) : x < 0 ? splat(kNan) : x < 1 ? tiny : x) : result;
}

TORCHTF_INLINE Floats log(Floats x) { return logarithm<false>(x, Floats{}); }

TORCHTF_INLINE Floats log1p(Floats x) {
  const Floats sum = 1 + x;
  return x == 0 ? x : logarithm<true>(sum, x - (sum - 1));
}

// For a positive, finite and normal x.
TORCHTF_INLINE Doubles log_within(Doubles x) {
  const LongWords biased = ((LongWords)x + ((LongWords)splat(1.) - (LongWords)splat(kRoot2 / 2))) >> 52;
  const Doubles power = (Doubles)(biased | (LongWords)splat(kRounder)) - (kRounder + 1023);
  const Doubles fraction = (Doubles)((LongWords)x - ((biased - 1023) << 52)), s = (fraction - 1) / (fraction + 1);
  return power * kLog2 + (s + s) * polynomial(s * s, kAtanh);
}

// For x > 0 or NaN.
TORCHTF_INLINE Doubles wide_log(Doubles x) { return x < double(kInfinity) ? log_within(x) : x; }

// x less the nearest integer. From 2^30 on, every float32 is a multiple of 2.
TORCHTF_INLINE Doubles less_nearest(Doubles x) {
  x = at_least(at_most(x, 0x1p30), -0x1p30);
  return x - (x + kRounder - kRounder);
}

TORCHTF_INLINE Doubles pow(Doubles x, Doubles y) {
  const Doubles a = abs(x), usual = wide_exp(y * log_within(a));
  // The sum is not finite if either is not.
  const auto odd = ~((x > 0) & (a + abs(y) < double(kInfinity)));
  if (!any(odd)) return usual;
  const Doubles power = y * (a == 0 ? splat<double>(-kInfinity) : wide_log(a)), one = splat(1.);
  // A gradient multiplies this by an infinity, so a zero must be exact.
  const Doubles grown = power < -300 ? Doubles{} : wide_exp(power);
  const Doubles size = ((y == 0) | (x == 1) | ((a == 1) & (y == y))) ? one : grown;
  const auto imaginary = (x < 0) & (a < double(kInfinity)) & (less_nearest(y) != 0);
  const Doubles result = abs(less_nearest(y / 2)) == 0.5 ? signed_as(size, x) : size;
  return odd ? (imaginary ? splat<double>(kNan) : result) : usual;
}

TORCHTF_INLINE Floats rsqrt(Floats x) {
#if defined(__AVX512F__)
  const Floats guess = _mm512_maskz_rsqrt14_ps(0xffff, x), miss = 1 - x * guess * guess;
  // The guess is right for 0 and infinity, where `miss` is NaN.
  return miss == miss ? guess * miss * (0.375f * miss + 0.5f) + guess : guess;
#else
  return 1 / sqrt(x);
#endif
}

TORCHTF_INLINE Floats tanh(Floats x) {
  const Floats a = at_most(abs(x), 11);
  return signed_as(Piece<kTanh>(quarter_of(a)).at(a).rounded(), x);
}

TORCHTF_INLINE Doubles sinh(Doubles x) {
  const Doubles excess = expm1(abs(x));
  return signed_as(0.5 * (excess + excess / (excess + 1)), x);
}

TORCHTF_INLINE Doubles cosh(Doubles x) {
  const Doubles power = wide_exp(x);
  return 0.5 * power + 0.5 / power;
}

// Below this, an odd function with slope 1 rounds to its argument.
constexpr double kLinear = 0x1p-14;

TORCHTF_INLINE Doubles asinh(Doubles x) {
  const Doubles a = abs(x);
  return a < kLinear ? x : signed_as(wide_log(a + sqrt(a * a + 1)), x);
}

TORCHTF_INLINE Doubles acosh(Doubles x) {
  return x < 1 ? splat<double>(kNan) : wide_log(x + sqrt(x * x - 1));
}

TORCHTF_INLINE Doubles atanh(Doubles x) {
  const Doubles a = abs(x);
  return a < kLinear ? x : a > 1 ? splat<double>(kNan) : signed_as(0.5 * wide_log((1 + a) / (1 - a)), x);
}

}  // namespace
}  // namespace torchtf::elementwise
