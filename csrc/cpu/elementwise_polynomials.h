// What the elementwise functions are made of: polynomials, tables of them, and a few bit tricks.
//
// A function of `Floats` keeps the rounding errors that matter in a second float. One of `Doubles` serves
// float32 too, outside elementwise_float64.h: it is good to about 1e-9, and the store rounds it once.
#pragma once

#include <limits>

#include "cpu/elementwise_fits.h"
#include "cpu/vec.h"

namespace torchtf::elementwise {
namespace {

using vec::abs, vec::any, vec::Lane, vec::Mask, vec::splat, vec::sqrt;
using Floats = vec::Vec<float>;
using Doubles = vec::Vec<double>;
using Ints = vec::Vec<int32_t>;
using Longs = vec::Vec<int64_t>;
using Words = vec::Vec<uint32_t>;
using LongWords = vec::Vec<uint64_t>;

constexpr float kInfinity = std::numeric_limits<float>::infinity(), kNan = std::numeric_limits<float>::quiet_NaN();
constexpr double kPi = 3.141592653589793, kLog2 = 0.6931471805599453, kRoot2 = 1.4142135623730951;
// Adding this to a double below 2^51 rounds it, and leaves the integer in the low bits.
constexpr double kRounder = 0x1.8p52;

// The unrounded sum of two floats.
struct Sum {
  Floats high, low;

  TORCHTF_INLINE Floats rounded() const { return high + low; }
};

// a * b + c with an exact product, also on SSE2.
TORCHTF_INLINE Floats fused(Floats a, Floats b, Floats c) {
#if defined(__FMA__) || defined(__aarch64__)
  return vec::fma(a, b, c);
#else
  return vec::convert<float>(vec::convert<double>(a) * vec::convert<double>(b) + vec::convert<double>(c));
#endif
}

// a * b + c, for a c that is 0 or near the result.
TORCHTF_INLINE Sum exact_sum(Floats a, Floats b, Floats c) {
  const Floats high = fused(a, b, c);
  return {high, fused(a, b, c - high)};
}

// NaN stays NaN in both.
template <class V>
TORCHTF_INLINE V at_most(V x, Lane<V> limit) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<V, Floats>) return _mm512_maskz_min_ps(0xffff, splat(limit), x);
  if constexpr (std::is_same_v<V, Doubles>) return _mm512_maskz_min_pd(0xff, splat(limit), x);
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<V, Floats>) return _mm256_min_ps(splat(limit), x);
  if constexpr (std::is_same_v<V, Doubles>) return _mm256_min_pd(splat(limit), x);
#endif
  return limit < x ? splat(limit) : x;
}

template <class V>
TORCHTF_INLINE V at_least(V x, Lane<V> limit) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<V, Floats>) return _mm512_maskz_max_ps(0xffff, splat(limit), x);
  if constexpr (std::is_same_v<V, Doubles>) return _mm512_maskz_max_pd(0xff, splat(limit), x);
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<V, Floats>) return _mm256_max_ps(splat(limit), x);
  if constexpr (std::is_same_v<V, Doubles>) return _mm256_max_pd(splat(limit), x);
#endif
  return limit > x ? splat(limit) : x;
}

// x, negated where `sign` has its sign bit.
template <class V>
TORCHTF_INLINE V signed_as(V x, V sign) {
  return (V)((Mask<V>)x ^ ((Mask<V>)sign & (Mask<V>)(-V{})));
}

// `result`, with a scalar function in the lanes that are beyond a vector formula's reach.
template <class V, class Scalar, class... Operands>
TORCHTF_INLINE V patched(V result, Mask<V> beyond, const Scalar& scalar, Operands... operands) {
  if (__builtin_expect(!any(beyond), 1)) return result;
  const auto patch = [&](V lanes, Mask<V> wanted, Operands... each) __attribute__((noinline, cold)) {
    for (int i = 0; i < vec::kCount<V>; ++i) {
      if (wanted[i]) lanes[i] = scalar(each[i]...);
    }
    return lanes;
  };
  return patch(result, beyond, operands...);
}

// The sum of terms[First + Step * i] * x^i.
template <int First, int Step, class V, class Term, int N>
TORCHTF_INLINE V horner(V x, const Term (&terms)[N]) {
  if constexpr (First + Step >= N) {
    return terms[First] - V{};
  } else {
    return horner<First + Step, Step>(x, terms) * x + terms[First];
  }
}

// Lowest power first. A long one runs as two chains, since each step waits for the last.
template <class V, class Term, int N>
TORCHTF_INLINE V polynomial(V x, const Term (&terms)[N]) {
  if constexpr (N < 7) return horner<0, 1>(x, terms);
  const V square = x * x;
  return horner<1, 2>(square, terms) * x + horner<0, 2>(square, terms);
}

// table[index % 16].
TORCHTF_INLINE Floats look_up(const float (&table)[16], Ints index) {
#if defined(__AVX512F__)
  return _mm512_maskz_permutexvar_ps(0xffff, (__m512i)index, vec::load<float>(table));
#elif defined(__AVX2__)
  const auto half = [&](int at) { return _mm256_permutevar8x32_ps(vec::load<float>(table + at), (__m256i)index); };
  return _mm256_blendv_ps(half(0), half(8), (__m256)((Words)index << 28));
#else
  index &= 15;
  return Floats{table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#endif
}

template <const Pieces& Table>
constexpr auto kColumns = [] {
  struct {
    alignas(64) float values[8][32];
  } columns{};
  for (int i = 0; i < 8 * 32; ++i) columns.values[i % 8][i / 8] = Table[i / 8][i % 8];
  return columns;
}();

// For each lane, row index % 32 of a table.
template <const Pieces& Table, int Degree = 6>
struct Piece {
  Floats row[8];

  TORCHTF_INLINE explicit Piece(Ints index) {
#if defined(__AVX512F__)
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      const float* column = kColumns<Table>.values[i];
      row[i] = _mm512_permutex2var_ps(vec::load<float>(column), (__m512i)index, vec::load<float>(column + 16));
    }
#else
    index &= 31;
#pragma GCC unroll 2
    for (int start = 0; start < 8; start += 4) {
      const auto part = [&](int lane) { return Table[index[lane]] + start; };
      Floats* four = row + start;
#if defined(__AVX2__)
      const auto both = [&](int i) { return _mm256_set_m128(_mm_loadu_ps(part(i + 4)), _mm_loadu_ps(part(i))); };
      const Floats a = both(0), b = both(1), c = both(2), d = both(3);
      const Floats even[] = {_mm256_shuffle_ps(a, b, 0x88), _mm256_shuffle_ps(c, d, 0x88)};
      const Floats odd[] = {_mm256_shuffle_ps(a, b, 0xdd), _mm256_shuffle_ps(c, d, 0xdd)};
      four[0] = _mm256_shuffle_ps(even[0], even[1], 0x88), four[1] = _mm256_shuffle_ps(odd[0], odd[1], 0x88);
      four[2] = _mm256_shuffle_ps(even[0], even[1], 0xdd), four[3] = _mm256_shuffle_ps(odd[0], odd[1], 0xdd);
#else
#pragma GCC unroll 4
      for (int lane = 0; lane < 4; ++lane) four[lane] = vec::load<float>(part(lane));
      vec::transpose(four);
#endif
    }
#endif
  }

  TORCHTF_INLINE Floats offset(Floats x) const { return x - row[0]; }

  // The terms from the square on, over the square.
  TORCHTF_INLINE Floats bend(Floats t) const {
    Floats sum = row[Degree + 1];
#pragma GCC unroll 4
    for (int i = Degree; i > 2; --i) sum = sum * t + row[i];
    return sum;
  }

  // Within about 0.05 ulp: a centre is where the value and the slope are all but exact in float32.
  TORCHTF_INLINE Sum at_offset(Floats t) const {
    const Sum line = exact_sum(row[2], t, row[1]);
    return {line.high, bend(t) * (t * t) + line.low};
  }

  TORCHTF_INLINE Sum at(Floats x) const { return at_offset(offset(x)); }

  // Within about an ulp.
  TORCHTF_INLINE Floats roughly(Floats x) const {
    const Floats t = offset(x);
    return (bend(t) * t + row[2]) * t + row[1];
  }

  TORCHTF_INLINE Floats slope(Floats x) const {
    const Floats t = offset(x);
    Floats sum = row[Degree + 1], change{};
#pragma GCC unroll 6
    for (int i = Degree; i > 0; --i) change = i == Degree ? sum : change * t + sum, sum = sum * t + row[i];
    return change;
  }
};

// The piece of 0 <= x < 28 in a table by quarters: [0, 1/8), then four to each power of two.
TORCHTF_INLINE Ints quarter_of(Floats x) { return (Ints)((Words)at_least(x, 0.12f) >> 21) - (124 * 4 - 1); }

// The piece of 0 <= x < end, of 32 even ones. At an edge it is either.
TORCHTF_INLINE Ints step_of(Floats x, float end) { return (Ints)(x * (32 / end) + 0x1.8p17f) >> 6; }

// The last piece of a table by quarters may be a fit in 1 / x, from here on.
constexpr float kFar = 24;

}  // namespace
}  // namespace torchtf::elementwise
