// Error, gamma and Bessel functions.
#pragma once

#include "cpu/elementwise_angles.h"
#include "cpu/elementwise_exponentials.h"

namespace torchtf::elementwise {
namespace {

constexpr float kErfPeak = 1.1283791670955126;

TORCHTF_INLINE Floats erf(Floats x) {
  const Floats a = at_most(abs(x), 4);
  const Sum sum = Piece<kErf>(quarter_of(a)).at(a);
  // For the least arguments, the low parts would underflow.
  return signed_as(a < 0x1p-90f ? fused(a, splat(0.128379167f), a) : sum.high + (a * kErfSlope + sum.low), x);
}

TORCHTF_INLINE Doubles erfc(Doubles x) {
  const Doubles a = at_most(abs(x), 12), t = 3 / (3 + a), tail = t * polynomial(t, kErfc) * wide_exp(-a * a);
  return x < 0 ? 2 - tail : tail;
}

// erfinv(x), given also 1 - x^2.
TORCHTF_INLINE Doubles erfinv_of(Doubles x, Doubles room) {
  const Doubles w = -log_within(room), result = x * polynomial(w, kErfinv);
  const auto central = room > 0.006738;  // w < 5
  if (!any(~central)) return result;
  const Doubles root = sqrt(w), tail = room > 0 ? root * polynomial(1 / root - 0.25, kErfinvTail) : 1 / sqrt(room);
  return central ? result : x * tail;
}

TORCHTF_INLINE Doubles erfinv(Doubles x) { return erfinv_of(x, 1 - x * x); }

// From the value of erfinv.
TORCHTF_INLINE Doubles erfinv_slope(Doubles value) { return 0.886226925452758 * wide_exp(value * value); }

TORCHTF_INLINE Doubles ndtri(Doubles p) { return kRoot2 * erfinv_of(2 * p - 1, (4 * p + 0.) * (1 - p)); }

// The gamma functions take their series at z + 6, where z is x or for a negative x its reflection. The steps
// z + i pair up: z * (z + 5) is `pair`, and the other two products exceed that by 4 and by 6.
struct Shifted {
  Doubles z, q, pair, middle;

  TORCHTF_INLINE explicit Shifted(Doubles x) : z(x < 0 ? 1 - x : abs(x)), q(1 / (z + 6)) {
    const Doubles finite = at_most(z, 1e39);
    pair = finite * (finite + 5), middle = 2 * finite + 5;
  }

  TORCHTF_INLINE Doubles product() const { return pair * (pair + 4) * (pair + 6); }
};

// sin(pi * x), for |x| <= 1/2.
TORCHTF_INLINE Doubles sin_pi(Doubles x) { return turned_sine(kPi * x, Doubles{}); }

TORCHTF_INLINE Doubles lgamma(Doubles x) {
  constexpr double kStirling[] = {1. / 12, -1. / 360, 1. / 1260, -1. / 1680, 1. / 1188, -691. / 360360};
  const Shifted at(x);
  const Doubles z = at.z, series = at.q * polynomial(at.q * at.q, kStirling) + 0.41893853320467274;
  const Doubles stirling = (z + 5.5) * (wide_log(z + 6) - 1) + series;
  Doubles product = at.product();
  if (any(x < 0)) product = x < 0 ? kPi * product / abs(sin_pi(less_nearest(x))) : product;
  const Doubles steps = wide_log(product), far = x < 0 ? steps - stirling : stirling - steps;
  // The difference has too few digits beside the roots.
  const Doubles t = x < 1.5 ? x - 1 : x - 2;
  const Doubles near = t * (x < 1.5 ? polynomial(t, kLgammaAt1) : polynomial(t, kLgammaAt2));
  return abs(t) < 0.0625 ? near + 0. : ((x == 0) | (z == double(kInfinity))) ? splat<double>(kInfinity) : far;
}

TORCHTF_INLINE Doubles digamma(Doubles x) {
  constexpr double kSeries[] = {1. / 12, -1. / 120, 1. / 252, -1. / 240, 1. / 132, -691. / 32760};
  const Shifted at(x);
  const Doubles q = at.q, steps = at.middle * ((3 * at.pair + 20) * at.pair + 24) / at.product();
  const Doubles result = wide_log(at.z + 6) - q * (0.5 + q * polynomial(q * q, kSeries)) - steps;
  if (!any(x < 0)) return result;
  const Doubles part = less_nearest(x), cotangent = sin_pi(0.5 - abs(part)) / sin_pi(part);
  return x < 0 ? (part == 0 ? splat<double>(kNan) : result - kPi * cotangent) : result;
}

TORCHTF_INLINE Doubles trigamma(Doubles x) {
  constexpr double kSeries[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66};
  const Shifted at(x);
  const auto two_steps = [&](Doubles pair) { return (at.middle * at.middle - 2 * pair) / (pair * pair); };
  const Doubles q = at.q, steps = two_steps(at.pair) + two_steps(at.pair + 4) + two_steps(at.pair + 6);
  const Doubles result = q + q * q * (0.5 + q * polynomial(q * q, kSeries)) + steps;
  if (!any(x < 0)) return result;
  const Doubles sine = sin_pi(less_nearest(x));
  return x < 0 ? kPi * kPi / (sine * sine) - result : result;
}

template <const Pieces& Table>
TORCHTF_INLINE Floats scaled_bessel(Floats a) {
  const Piece<Table> piece(quarter_of(at_most(a, kFar)));
  if (!any(a >= kFar)) return piece.roughly(a);
  return a >= kFar ? piece.roughly(1 / a) / sqrt(a) : piece.roughly(a);
}

TORCHTF_INLINE Floats bessel_i0e(Floats x) { return scaled_bessel<kI0e>(abs(x)); }

TORCHTF_INLINE Floats bessel_i1e(Floats x) { return signed_as(scaled_bessel<kI1e>(abs(x)), x); }

// As in TensorFlow, these overflow where the exponential does, and are NaN at infinity.
TORCHTF_INLINE Floats bessel_i0(Floats x) { return bessel_i0e(x) * exp(abs(x)); }

TORCHTF_INLINE Floats bessel_i1(Floats x) { return bessel_i1e(x) * exp(abs(x)); }

// The slope of bessel_i1, times exp(-|x|).
TORCHTF_INLINE Floats scaled_i1_slope(Floats x) {
  const Floats a = at_least(abs(x), 1e-30f);
  return bessel_i0e(a) - bessel_i1e(a) / a;
}

}  // namespace
}  // namespace torchtf::elementwise
