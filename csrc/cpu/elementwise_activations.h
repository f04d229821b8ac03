// Activations and the binary cross-entropies.
#pragma once

#include "cpu/elementwise_special.h"

namespace torchtf::elementwise {
namespace {

constexpr float kSeluScale = 1.0507009873554805, kSeluDepth = 1.7580993408473768;

// factor * sigmoid(x).
TORCHTF_INLINE Floats gated(Floats factor, Floats x) {
  const Floats near = factor / (1 + exp(-x));
  const auto overflows = x < -88.7f;
  if (__builtin_expect(!any(overflows), 1)) return near;
  const Floats root = exp(0.5f * x);
  return overflows ? factor * root * root : near;
}

// The slope of factor * sigmoid(x), where the factor has slope 1 and x has slope `lever` / factor.
TORCHTF_INLINE Floats gated_slope(Floats lever, Floats x) {
  const Floats small = decay(abs(x)), large = 1 / (1 + small), share = small * large;
  return x < 0 ? share * (lever * large + 1) : large * (lever * share + 1);
}

TORCHTF_INLINE Floats sigmoid(Floats x) {
  const Floats small = decay(abs(x));
  return (x < 0 ? small : splat(1.f)) / (1 + small);
}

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
  const Floats a = at_most(abs(x), 19), scaled = a * -factor, power = fused(scaled, a, Floats{});
  const Floats value = exp_within(at_least(power, -kVanishing));
  return value * fused(scaled, a, -power) + value;
}

// For 0 <= a < 6. With Slope, a times its slope is added.
template <bool Slope>
TORCHTF_INLINE Floats normal_tail(Floats a) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  // AVX2 picks among 8 pieces in one instruction, so a longer polynomial costs less than a larger table.
  if constexpr (!Slope) {
    const auto index = (__m256i)vec::convert<int32_t>(a * (8.f / 6));
    const auto pick = [&](int i) { return _mm256_permutevar8x32_ps(vec::load<float>(kNormalTailEighths[i]), index); };
    Floats terms[11];
#pragma GCC unroll 11
    for (int i = 0; i < 11; ++i) terms[i] = pick(i + 1);
    return polynomial(a - pick(0), terms);
  }
#endif
  const Piece<kNormalTail> piece(step_of(a, 6));
  return Slope ? a * piece.slope(a) + piece.roughly(a) : piece.roughly(a);
}

// The normal distribution function, and with Slope that plus x times the density.
template <bool Slope>
TORCHTF_INLINE Floats normal(Floats x) {
  constexpr float kEnd = 5.99f, kPeak = 0.3989422804014327;
  const Floats a = at_most(abs(x), kEnd);
  const Floats tail = normal_tail<Slope>(a), near = x < 0 ? tail : 1 - tail;
  const auto far = (Slope ? -abs(x) : x) < -kEnd;
  if (__builtin_expect(!any(far), 1)) return near;
  const Floats q = 1 / x, ratio = -q * polynomial(q * q, kMills);
  const Floats rest = (Slope ? kPeak * x + ratio : ratio) * bell(x, 0.5f);
  return far ? (x < 0 ? rest : 1 + rest) : near;
}

// The tanh form is x * sigmoid(x * (kGeluLine + kGeluCubic * x^2)).
constexpr float kGeluLine = 1.5957691216057308, kGeluCubic = 1.5957691216057308 * 0.044715;

TORCHTF_INLINE Floats gelu_tanh(Floats x) { return gated(x, x * (kGeluCubic * x * x + kGeluLine)); }

TORCHTF_INLINE Floats gelu_tanh_slope(Floats x) {
  // Beyond this the slope is 0 or 1, and the cube could overflow.
  x = at_least(at_most(x, 20), -20);
  return gated_slope(x * (3 * kGeluCubic * x * x + kGeluLine), x * (kGeluCubic * x * x + kGeluLine));
}

}  // namespace
}  // namespace torchtf::elementwise
