// Activations and the binary cross-entropies.
#pragma once

#include "cpu/elementwise_special.h"

namespace torchtf::elementwise {
namespace {

constexpr float kSeluScale = 1.0507009873554805, kSeluDepth = 1.7580993408473768;

// factor * sigmoid(x).
TORCHTF_INLINE Floats gated(Floats factor, Floats x) {
  const Floats small = decay(abs(x));
  return (x < 0 ? factor * small : factor) / (1 + small);
}

// The slope of factor * sigmoid(x), where the factor has slope 1 and x has slope `lever` / factor.
TORCHTF_INLINE Floats gated_slope(Floats lever, Floats x) {
  const Floats small = decay(abs(x)), large = 1 / (1 + small), share = small * large;
  return x < 0 ? share * (lever * large + 1) : large * (lever * share + 1);
}

TORCHTF_INLINE Floats sigmoid(Floats x) { return gated(splat(1.f), x); }

TORCHTF_INLINE Floats silu(Floats x) { return gated(x, x); }

// log(1 + exp(-|x|)).
TORCHTF_INLINE Floats softplus_tail(Floats x) {
  const Floats a = abs(x), near = Piece<kSoftplus>(step_of(a, 16)).roughly(a);
  const auto far = a > 15.9f;
  if (!any(far)) return near;
  // The bound keeps the square from being subnormal, which is slow.
  const Floats small = decay(a);
  return far ? small - 0.5f * small * at_least(small, 1e-12f) : near;
}

TORCHTF_INLINE Floats softplus(Floats x) { return at_least(x, 0) + softplus_tail(x); }

TORCHTF_INLINE Floats log_sigmoid(Floats x) { return -softplus(-x); }

TORCHTF_INLINE Floats binary_loss(Floats x, Floats label) { return at_least(x, 0) - x * label + softplus_tail(x); }

TORCHTF_INLINE Floats weighted_loss(Floats x, Floats label, Floats weight) {
  return (1 - label) * x + (1 - label + weight * label) * softplus(-x);
}

// sigmoid(x) - label, which keeps its digits where the label is 0 or 1 and the answer is right.
TORCHTF_INLINE Floats binary_loss_slope(Floats x, Floats label) {
  const Floats share = sigmoid(-abs(x));
  return x > 0 ? (1 - label) - share : share - label;
}

// expm1(-|x|).
TORCHTF_INLINE Sum dip(Floats x) {
  const Floats a = at_most(abs(x), 22);
  return Piece<kElu>(quarter_of(a)).at(a);
}

TORCHTF_INLINE Floats elu(Floats x) { return x < 0 ? dip(x).rounded() : x; }

TORCHTF_INLINE Floats selu(Floats x) {
  const Sum sum = dip(x);
  return x < 0 ? fused(sum.high, splat(kSeluDepth), sum.low * kSeluDepth) : x * kSeluScale;
}

// exp(-x^2 * factor), for a power of two. The square's rounding error would be magnified.
TORCHTF_INLINE Floats bell(Floats x, float factor) {
  const Floats a = at_most(abs(x), 17), scaled = a * -factor, power = fused(scaled, a, Floats{});
  const Floats value = exp_within(at_least(power, -150));
  return value * fused(scaled, a, -power) + value;
}

constexpr float kNormalPeak = 0.3989422804014327;

// The normal distribution function.
TORCHTF_INLINE Floats normal(Floats x) {
  constexpr float kEnd = 5.99f;
  const Floats a = at_most(abs(x), kEnd), tail = Piece<kNormalTail>(step_of(a, 6)).roughly(a);
  const Floats near = x < 0 ? tail : 1 - tail;
  if (__builtin_expect(!any(x < -kEnd), 1)) return near;
  const Floats q = 1 / x;
  return x < -kEnd ? -q * polynomial(q * q, kMills) * bell(x, 0.5f) : near;
}

TORCHTF_INLINE Floats gelu(Floats x) { return x * normal(x); }

// The tanh form is x * sigmoid(x * (kGeluLine + kGeluCubic * x^2)).
constexpr float kGeluLine = 1.5957691216057308, kGeluCubic = 1.5957691216057308 * 0.044715;

TORCHTF_INLINE Floats gelu_tanh(Floats x) { return gated(x, x * (kGeluCubic * x * x + kGeluLine)); }

TORCHTF_INLINE Floats gelu_tanh_slope(Floats x) {
  // Beyond this the slope is 0 or 1, and the cube could overflow.
  x = at_least(at_most(x, 20), -20);
  return gated_slope(x * (3 * kGeluCubic * x * x + kGeluLine), x * (kGeluCubic * x * x + kGeluLine));
}

// To all digits of float64, for x >= 0. A subnormal result is 0.
TORCHTF_INLINE Doubles full_decay(Doubles x) {
  constexpr double kTaylor[] = {1,          1,           1. / 2,       1. / 6,        1. / 24,        1. / 120,       1. / 720, 1. / 5040,
                                1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
  const Doubles shifted = x * (-1 / kLog2) + (kRounder + 1023), power = shifted - (kRounder + 1023);
  const Doubles rest = -x - power * 0x1.62e42feep-1 - power * 0x1.a39ef35793c76p-33;
  return x > 708.3 ? Doubles{} : horner<0, 1>(rest, kTaylor) * (Doubles)((LongWords)shifted << 52);
}

// To all digits of float64.
TORCHTF_INLINE Doubles full_gelu(Doubles x) {
  // A Chebyshev fit of the normal tail over the density's exponential, within 1e-17 of it up to 38.
  constexpr double kRatio[] = {
      0.18882128260393788,     0.15197416049297294,     0.0967843501855546,     0.046630464489923674,
      0.015099143722680746,    0.001885047241391918,    -0.0008699230906749235, -0.00040770461034475954,
      3.3336064622584316e-05,  5.7773703240369255e-05,  -4.769728233721081e-07, -8.786037181682135e-06,
      1.7877175396811767e-07,  1.479693327362804e-06,   -1.5632240845377692e-07, -2.5488337128722434e-07,
      6.596105548477038e-08,   3.8472979948888136e-08,  -1.910741711137801e-08, -3.574593992568104e-09,
      3.468343889311299e-09,   -4.0567141305837875e-11, -2.3240263810285022e-10};
  // TensorFlow rounds the root of a half to float32, even here.
  const Doubles z = x * (double(0.70710678f) * kRoot2), t = 4 / (4 + abs(z));
  const Doubles tail = t * horner<0, 1>(2 * t - 1, kRatio) * full_decay(0.5 * z * z);
  return x * (x < 0 ? tail : 1 - tail);
}

}  // namespace
}  // namespace torchtf::elementwise
