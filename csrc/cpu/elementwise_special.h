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
  return signed_as(sum.high + (a * kErfSlope + sum.low), x);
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

TORCHTF_INLINE Doubles digamma(Doubles x) {
  constexpr double kAsymptote[] = {1. / 12, -1. / 120, 1. / 252, -1. / 240, 1. / 132, -691. / 32760};
  const Doubles z = x < 0 ? 1 - x : abs(x), bounded = at_most(z, 1e30), pair = bounded * (bounded + 5);
  // The sum of 1 / (z + i) for i < 6, in which i and 5 - i share a numerator.
  const Doubles steps = (2 * bounded + 5) * ((3 * pair + 20) * pair + 24) / (pair * (pair + 4) * (pair + 6));
  const Doubles q = 1 / (z + 6), result = log_of_large(z + 6) - q * (0.5 + q * polynomial(q * q, kAsymptote)) - steps;
  if (!any(x < 0)) return result;
  const Doubles whole = at_least(x, -0x1p30), angle = kPi * (whole - (whole + kRounder - kRounder));
  const Doubles across = kPi / 2 - abs(angle);
  const Doubles cotangent = across * polynomial(across * across, kSin) / (angle * polynomial(angle * angle, kSin));
  return x < 0 ? (angle == 0 ? splat<double>(kNan) : result - kPi * cotangent) : result;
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
