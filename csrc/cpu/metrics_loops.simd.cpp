#include "cpu/metrics_loops.h"

#include <algorithm>

#include "cpu/elementwise_activations.h"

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

// A term of the values and targets, with the lanes past any `count` at 0.
template <class T, Term kTerm>
struct Terms {
  const T *values, *targets;

  TORCHTF_INLINE V operator()(int64_t i, auto... count) const {
    const V value = vec::load<double>(values + i, count...);
    if constexpr (kTerm == Term::value) return value;
    const V error = value - vec::load<double>(targets + i, count...);
    return kTerm == Term::absolute_error ? vec::abs(error) : error * error;
  }
};

// The terms that Keras rounds to float32 on the way. Calls use(function of the values and the targets).
void with_float_term(Term term, float number, const auto& use) {
  using namespace elementwise;
  using F = Floats;
  constexpr float epsilon = 1e-7f;
  const auto clip = [](F x, float most) { return at_most(at_least(x, epsilon), most); };
  const auto smooth = [=](F label) { return label * (1 - number) + number / 2; };
  const auto shortfall = [=](F x, F label) { return at_least(1 - (label * (1 + number) - number) * x, 0); };
  const auto square = [](F x) { return x * x; };
  switch (term) {
    case Term::binary_match:
      return use([=](F x, F label) { return label == (x > number ? splat(1.f) : F{}) ? splat(1.f) : F{}; });
    case Term::percentage_error:
      return use([=](F x, F label) { return 100 * (abs(x - label) / at_least(abs(label), epsilon)); });
    case Term::log_error:
      return use([=](F x, F label) { return square(log1p(at_least(x, epsilon)) - log1p(at_least(label, epsilon))); });
    case Term::log_cosh:
      return use([=](F x, F label) { return abs(x - label) + softplus_tail(2 * (x - label)) - float(kLog2); });
    case Term::crossentropy:
      return use([=](F x, F label) {
        const F chance = clip(x, 1 - 1e-7), yes = smooth(label);
        return -(yes * log(chance + epsilon) + (1 - yes) * log(1 - chance + epsilon));
      });
    case Term::logit_crossentropy: return use([=](F x, F label) { return binary_loss(x, smooth(label)); });
    case Term::divergence:
      return use([=](F x, F label) { return number * clip(label, 1) * log(clip(label, 1) / clip(x, 1)); });
    case Term::poisson: return use([=](F x, F label) { return x - label * log(x + epsilon); });
    case Term::hinge: return use(shortfall);
    case Term::squared_hinge: return use([=](F x, F label) { return square(shortfall(x, label)); });
    default: return use([=](F, F label) { return abs(label * (1 - label)); });
  }
}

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

Sums sum_of(const auto& terms, const Batch& batch, int64_t begin, int64_t end) {
  if (batch.weights == nullptr) return {vec::sum(plain_sum(terms, begin, end)), static_cast<double>(end - begin)};
  if (batch.weight_element == Element::f32)
    return weighted_sum(terms, static_cast<const float*>(batch.weights), batch.run, begin, end);
  return weighted_sum(terms, static_cast<const double*>(batch.weights), batch.run, begin, end);
}

template <class T, Term kTerm = Term::value>
Sums sum_as(const Batch& batch, int64_t begin, int64_t end) {
  const Terms<T, kTerm> terms{static_cast<const T*>(batch.values), static_cast<const T*>(batch.targets)};
  return sum_of(terms, batch, begin, end);
}

// The terms go through a buffer that stays in the cache, so that one set of summing loops serves them all.
Sums sum_float_terms(const Batch& batch, int64_t begin, int64_t end) {
  constexpr int lanes = vec::kLanes<float>;
  constexpr int64_t room = 1024;
  const float *values = static_cast<const float*>(batch.values), *targets = static_cast<const float*>(batch.targets);
  alignas(64) float buffer[room];
  Sums sums{};
  for (; begin < end; begin += room) {
    const int64_t stop = std::min(begin + room, end);
    with_float_term(batch.term, batch.number, [&](const auto& term) __attribute__((flatten)) {
      for (int64_t i = begin; i < stop; i += lanes) {
        const int count = std::min<int64_t>(lanes, stop - i);
        const auto read = [&](const float* p) { return count < lanes ? vec::load<float>(p, count) : vec::load<float>(p); };
        vec::store(buffer + (i - begin), term(read(values + i), read(targets + i)));
      }
    });
    const auto stored = [&, begin](int64_t i, auto... count) { return vec::load<double>(buffer + (i - begin), count...); };
    sums += sum_of(stored, batch, begin, stop);
  }
  return sums;
}

template <class T>
Sums sum_floats(const Batch& batch, int64_t begin, int64_t end) {
  switch (batch.term) {
    case Term::value: return sum_as<T>(batch, begin, end);
    case Term::absolute_error: return sum_as<T, Term::absolute_error>(batch, begin, end);
    case Term::squared_error: return sum_as<T, Term::squared_error>(batch, begin, end);
    default: return sum_float_terms(batch, begin, end);
  }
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

}  // namespace torchtf::TORCHTF_ISA
