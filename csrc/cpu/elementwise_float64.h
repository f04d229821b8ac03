// The functions that are good to all digits of float64.
#pragma once

#include "cpu/elementwise_polynomials.h"
#include "cpu/unfused.h"

namespace torchtf::elementwise {
namespace {

// table[index % 16].
TORCHTF_INLINE Doubles look_up(const double (&table)[16], Longs index) {
#if defined(__AVX512F__)
  return _mm512_permutex2var_pd(vec::load<double>(table), (__m512i)index, vec::load<double>(table + 8));
#else
  Doubles result{};
  for (int i = 0; i < vec::kLanes<double>; ++i) result[i] = table[index[i] & 15];
  return result;
#endif
}

// a * b - product, exactly, where `product` is within an ulp or two of it.
TORCHTF_INLINE Doubles product_error(Doubles a, Doubles b, Doubles product) {
#if defined(__FMA__) || defined(__aarch64__)
  return vec::fma(a, b, -product);
#else
  const auto upper = [](Doubles x) { return x * 0x8000001 - (x * 0x8000001 - x); };
  const Doubles a1 = upper(a), a2 = a - a1, b1 = upper(b), b2 = b - b1;
  return a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2;
#endif
}

// exp(x) is 2^floor(power) * step * (1 + lack) * (1 + rest + small), for |x| <= 800.
struct FullGrowth {
  // Adding this rounds to sixteenths, and leaves their number in the low bits.
  static constexpr double kShift = 0x1.8p48;
  Doubles shifted, step, lack, rest, small;

  TORCHTF_INLINE explicit FullGrowth(Doubles x) : shifted(x * (1 / kLog2) + kShift) {
    constexpr double kTaylor[] = {1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320};
    const Doubles power = shifted - kShift, lost = power * -0x1.a39ef35793c76p-33;
    step = look_up(kFullSixteenths, (Longs)shifted), lack = look_up(kFullSixteenthErrors, (Longs)shifted);
    rest = x - power * 0x1.62e42feep-1;
    const Doubles r = rest + lost;
    small = r * r * polynomial(r, kTaylor) + lost;
  }

  TORCHTF_INLINE Doubles scaled(Doubles fraction) const {
#if defined(__AVX512F__)
    return _mm512_maskz_scalef_pd(0xff, fraction, shifted - kShift);
#else
    const LongWords twice = ((LongWords)shifted - (LongWords)splat(kShift - 2046)) >> 4, half = twice >> 1;
    return fraction * (Doubles)(half << 52) * (Doubles)((twice - half) << 52);
#endif
  }
};

TORCHTF_INLINE Doubles exp(Doubles x) {
  const FullGrowth of(at_least(at_most(x, 800), -800));
  return of.scaled(of.step * (of.rest + (of.small + of.lack)) + of.step);
}

// expm1(-a) for a >= 0, rounded, and what that loses.
TORCHTF_INLINE std::pair<Doubles, Doubles> dip(Doubles a) {
  const FullGrowth of(-at_most(a, 50));
  const Doubles scale = unfused(of.scaled(of.step)), base = scale - 1, line = unfused(scale * of.rest);
  const Doubles high = base + line, errors = (scale - (base + 1)) + (base - high + line);
  const Doubles low = scale * (of.small + of.lack * (1 + of.rest)) + (errors + product_error(scale, of.rest, line));
  return {high + low, high - (high + low) + low};
}

TORCHTF_INLINE Doubles elu(Doubles x) { return x < 0 ? dip(abs(x)).first : x; }

TORCHTF_INLINE Doubles tanh(Doubles x) {
  const auto [top, top_lost] = dip(2 * abs(x));
  const Doubles bottom = 2 + top, bottom_lost = 2 - bottom + top + top_lost;
  const Doubles inverse = 1 / bottom, guess = unfused(top * inverse);
  const Doubles miss = top_lost - product_error(guess, bottom, top) - guess * bottom_lost;
  return signed_as(abs(miss * inverse + guess), x);
}

TORCHTF_INLINE Doubles gelu(Doubles x) {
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
  const Doubles tail = t * horner<0, 1>(2 * t - 1, kRatio) * exp(-0.5 * z * z);
  return x * (x < 0 ? tail : 1 - tail);
}

}  // namespace
}  // namespace torchtf::elementwise
