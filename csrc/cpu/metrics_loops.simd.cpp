#include "cpu/metrics_loops.h"

#include <limits>
#include <numbers>

#include "cpu/vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using metrics::Batch;
using metrics::Element;
using metrics::Sums;
using metrics::Term;
using V = vec::Vec<double>;
constexpr int kLanes = vec::kLanes<double>;

// Enough independent sums to hide the latency of an addition.
constexpr int kUnroll = 4;

// The natural logarithm, to beyond the precision of T, of anything but a subnormal number.
template <class T>
TORCHTF_INLINE V logarithm(V x) {
  using Bits = uint64_t __attribute__((vector_size(sizeof(V))));
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr uint64_t one = 0x3ff0000000000000, root_of_half = 0x3fe6a09e667f3bcd, two_to_52 = 0x4330000000000000;
  // x is m * 2^exponent, with m within a factor of sqrt(2) of 1. Only AVX-512 converts 64-bit integers.
  const Bits biased = ((Bits)x + (one - root_of_half)) >> 52;
  const V m = (V)((Bits)x - (biased << 52) + one), exponent = (V)(biased | two_to_52) - (0x1p52 + 1023);
  // log(m) is 2 * (s + s^3 / 3 + s^5 / 5 + ...), and s^2 is below 0.03.
  const V s = (m - 1) / (m + 1), square = s * s;
  constexpr int last = sizeof(T) == sizeof(float) ? 9 : 21;
  V series = vec::splat(2.0 / last);
#pragma GCC unroll 10
  for (int power = last - 2; power > 0; power -= 2) series = vec::fma(series, square, vec::splat(2.0 / power));
  const V finite = vec::fma(s, series, exponent * std::numbers::ln2), positive = x < infinity ? finite : x;
  return x > 0 ? positive : x == 0 ? vec::splat(-infinity) : vec::splat(std::numeric_limits<double>::quiet_NaN());
}

// `count` is absent for a whole vector. With it, the lanes past the end are 0.
template <class T, Term kTerm>
struct Terms {
  const T *values, *targets;
  double number;

  TORCHTF_INLINE V operator()(int64_t i, auto... count) const {
    const V value = vec::load<double>(values + i, count...);
    if constexpr (kTerm == Term::value) return value;
    const V target = vec::load<double>(targets + i, count...), error = value - target, one = vec::splat(1.0);
    if constexpr (kTerm == Term::absolute_error) return vec::abs(error);
    if constexpr (kTerm == Term::squared_error) return error * error;
    if constexpr (kTerm == Term::poisson) return value - target * logarithm<T>(value + number);
    if constexpr (kTerm == Term::not_binary) return vec::abs(target * (one - target));
    V term;
    if constexpr (kTerm == Term::binary_match) {
      term = target == (value > number ? one : V{}) ? one : V{};
    } else {
      term = one - (target * (1 + number) - number) * value;
      term = term < 0 ? V{} : term;
      if constexpr (kTerm == Term::squared_hinge) term *= term;
    }
    ((term = vec::iota<double>() < static_cast<double>(count) ? term : V{}), ...);
    return term;
  }
};

// Calls step(slot, i[, count]) for each vector of [begin, end). Neighbours get different slots.
TORCHTF_INLINE void for_each_vector(int64_t begin, int64_t end, const auto& step) {
  int64_t i = begin;
  for (; i + kUnroll * kLanes <= end; i += kUnroll * kLanes) {
#pragma GCC unroll 4
    for (int slot = 0; slot < kUnroll; ++slot) step(slot, i + slot * kLanes);
  }
  for (; i + kLanes <= end; i += kLanes) step(0, i);
  if (i < end) step(1, i, static_cast<int>(end - i));
}

TORCHTF_INLINE V merged(const V (&sums)[kUnroll]) { return (sums[0] + sums[1]) + (sums[2] + sums[3]); }

TORCHTF_INLINE V plain_sum(const auto& terms, int64_t begin, int64_t end) {
  V sums[kUnroll] = {};
  for_each_vector(begin, end, [&](int slot, int64_t i, auto... count) __attribute__((always_inline)) {
    sums[slot] += terms(i, count...);
  });
  return merged(sums);
}

template <class W>
Sums weighted_sum(const auto& terms, const W* weights, int64_t run, int64_t begin, int64_t end) {
  if (run == 1) {
    V weighted[kUnroll] = {}, weight[kUnroll] = {};
    for_each_vector(begin, end, [&](int slot, int64_t i, auto... count) __attribute__((always_inline)) {
      const V w = vec::load<double>(weights + i, count...);
      weighted[slot] = vec::fma(terms(i, count...), w, weighted[slot]);
      weight[slot] += w;
    });
    return {vec::sum(merged(weighted)), vec::sum(merged(weight))};
  }
  // The lanes are added before the weight is applied: an infinite weight would turn unused ones into NaN.
  Sums sums{};
  for (int64_t row = begin / run; begin < end; ++row) {
    const int64_t stop = (row + 1) * run < end ? (row + 1) * run : end;
    const double w = weights[row];
    sums.weighted += w * vec::sum(stop - begin <= kLanes ? terms(begin, static_cast<int>(stop - begin))
                                                         : plain_sum(terms, begin, stop));
    sums.weight += w * static_cast<double>(stop - begin);
    begin = stop;
  }
  return sums;
}

template <class T, Term kTerm = Term::value>
Sums sum_as(const Batch& batch, int64_t begin, int64_t end) {
  const Terms<T, kTerm> terms{static_cast<const T*>(batch.values), static_cast<const T*>(batch.targets),
                              batch.number};
  if (batch.weights == nullptr) return {vec::sum(plain_sum(terms, begin, end)), static_cast<double>(end - begin)};
  if (batch.weight_element == Element::f32)
    return weighted_sum(terms, static_cast<const float*>(batch.weights), batch.run, begin, end);
  return weighted_sum(terms, static_cast<const double*>(batch.weights), batch.run, begin, end);
}

template <class T>
Sums sum_floats(const Batch& batch, int64_t begin, int64_t end) {
  switch (batch.term) {
    case Term::value: return sum_as<T>(batch, begin, end);
    case Term::absolute_error: return sum_as<T, Term::absolute_error>(batch, begin, end);
    case Term::squared_error: return sum_as<T, Term::squared_error>(batch, begin, end);
    case Term::binary_match: return sum_as<T, Term::binary_match>(batch, begin, end);
    case Term::poisson: return sum_as<T, Term::poisson>(batch, begin, end);
    case Term::hinge: return sum_as<T, Term::hinge>(batch, begin, end);
    case Term::squared_hinge: return sum_as<T, Term::squared_hinge>(batch, begin, end);
    case Term::not_binary: return sum_as<T, Term::not_binary>(batch, begin, end);
  }
  return {};
}

// Calls step(vector) on a row, with `padding` in the lanes past its end.
template <class T>
TORCHTF_INLINE void for_each_score(const T* row, int64_t classes, T padding, const auto& step) {
  constexpr int lanes = vec::kLanes<T>;
  int64_t i = 0;
  for (; i + lanes <= classes; i += lanes) step(vec::load<T>(row + i));
  if (const int rest = classes - i) step(vec::iota<T>() < T(rest) ? vec::load<T>(row + i, rest) : vec::splat(padding));
}

template <class Vector>
TORCHTF_INLINE auto largest_lane(Vector v) {
  if constexpr (vec::kCount<Vector> == 2) {
    return v[0] > v[1] ? v[0] : v[1];
  } else {
    const auto low = vec::low(v), high = vec::high(v);
    return largest_lane(low > high ? low : high);
  }
}

// The first position of `score`, which is in the row.
template <class T>
TORCHTF_INLINE int64_t position_of(const T* row, int64_t classes, T score) {
  constexpr int lanes = vec::kLanes<T>;
  int64_t i = 0;
  while (i + lanes < classes && !vec::any(vec::load<T>(row + i) == score)) i += lanes;
  const vec::Vec<T> found = vec::load<T>(row + i, classes - i < lanes ? classes - i : lanes);
  return i - static_cast<int>(largest_lane(found == score ? -vec::iota<T>() : vec::splat(T(-lanes))));
}

}  // namespace

Sums sum_terms(const Batch& batch, int64_t begin, int64_t end) {
  switch (batch.element) {
    case Element::f32: return sum_floats<float>(batch, begin, end);
    case Element::f64: return sum_floats<double>(batch, begin, end);
    case Element::f16: return sum_as<vec::Half>(batch, begin, end);
    case Element::bf16: return sum_as<vec::BFloat16>(batch, begin, end);
    case Element::boolean: return sum_as<bool>(batch, begin, end);
    case Element::i32: return sum_as<int32_t>(batch, begin, end);
    case Element::i64: return sum_as<int64_t>(batch, begin, end);
  }
  return {};
}

template <class T>
void top_class(const T* scores, int64_t rows, int64_t classes, int64_t* out) {
  constexpr T lowest = -std::numeric_limits<T>::infinity();
  for (int64_t r = 0; r < rows; ++r, scores += classes) {
    vec::Vec<T> best = vec::splat(lowest);
    for_each_score(scores, classes, lowest, [&](vec::Vec<T> v) { best = v > best ? v : best; });
    const T score = largest_lane(best);
    out[r] = score == lowest ? 0 : position_of(scores, classes, score);
  }
}

template <class T>
void among_top(const T* scores, const int64_t* labels, int64_t rows, int64_t classes, int64_t k, bool* out) {
  using Counts = vec::Mask<vec::Vec<T>>;
  // A row goes in stretches, since the rest of it need not be read once k scores are higher.
  constexpr int64_t stretch = 256;
  for (int64_t r = 0; r < rows; ++r, scores += classes) {
    out[r] = false;
    if (labels[r] < 0 || labels[r] >= classes) continue;
    const T own = scores[labels[r]];
    int64_t higher = 0;
    Counts not_finite{};
    for (int64_t start = 0; start < classes && higher < k; start += stretch) {
      Counts counts{};
      for_each_score(scores + start, classes - start < stretch ? classes - start : stretch, own, [&](vec::Vec<T> v) {
        counts -= v > own;
        not_finite |= ~(vec::abs(v) <= std::numeric_limits<T>::max());
      });
      higher += vec::sum(counts);
    }
    out[r] = higher < k && !vec::any(not_finite);
  }
}

template void top_class(const float*, int64_t, int64_t, int64_t*);
template void top_class(const double*, int64_t, int64_t, int64_t*);
template void among_top(const float*, const int64_t*, int64_t, int64_t, int64_t, bool*);
template void among_top(const double*, const int64_t*, int64_t, int64_t, int64_t, bool*);

}  // namespace torchtf::TORCHTF_ISA
