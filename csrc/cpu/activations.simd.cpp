#include "cpu/activations_loops.h"
#include "cpu/parallel.h"
#include "cpu/vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using V = vec::Vec<float>;
using Wide = vec::Vec<double>;
constexpr V kZero{};

// The coefficients come highest first.
template <class X, class... Rest>
TORCHTF_INLINE X polynomial(X x, vec::Lane<X> first, Rest... rest) {
  X sum = vec::splat(first);
  ((sum = sum * x + vec::Lane<X>(rest)), ...);
  return sum;
}

// exp(x) for x <= 0. A subnormal result is 0.
TORCHTF_INLINE V decay(V x) {
  using Bits = vec::Vec<uint32_t>;
  // Adding this leaves the biased exponent of the nearest power of two in the low bits.
  constexpr float kShift = 0x1.8p23f + 127;
  const V shifted = x * 1.44269504f + kShift, power = shifted - kShift;
  const V rest = x - power * 0.693359375f + power * 2.12194440e-4f;
  const V series = polynomial(rest, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1, 1);
  return x < -87.3f ? kZero : series * (V)((Bits)shifted << 23);
}

TORCHTF_INLINE Wide decay(Wide x) {
  constexpr double kShift = 0x1.8p52 + 1023;
  const Wide shifted = x * 1.4426950408889634 + kShift, power = shifted - kShift;
  const Wide rest = x - power * 0x1.62e42feep-1 - power * 0x1.a39ef35793c76p-33;
  const Wide series = polynomial(rest, 1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880,
                                 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1, 1);
  return x < -708.3 ? Wide{} : series * (Wide)((vec::Vec<uint64_t>)shifted << 52);
}

TORCHTF_INLINE Wide gelu(Wide x) {
  // TensorFlow rounds the root of a half to float32, even here.
  const Wide z = x * (double(0.70710678f) * 1.4142135623730951);
  // A Chebyshev fit of the normal tail over the density's exponential, within 1e-17 of it up to 38.
  const Wide t = 4 / (4 + vec::abs(z));
  const Wide ratio = polynomial(
      2 * t - 1,
      -2.3240263810285022e-10, -4.0567141305837875e-11, 3.468343889311299e-09, -3.574593992568104e-09,
      -1.910741711137801e-08, 3.8472979948888136e-08, 6.596105548477038e-08, -2.5488337128722434e-07,
      -1.5632240845377692e-07, 1.479693327362804e-06, 1.7877175396811767e-07, -8.786037181682135e-06,
      -4.769728233721081e-07, 5.7773703240369255e-05, 3.3336064622584316e-05, -0.00040770461034475954,
      -0.0008699230906749235, 0.001885047241391918, 0.015099143722680746, 0.046630464489923674, 0.0967843501855546,
      0.15197416049297294, 0.18882128260393788);
  const Wide tail = t * ratio * decay(-0.5 * z * z);
  return x * (x < 0 ? tail : 1 - tail);
}

TORCHTF_INLINE V gelu(V x) {
  // A least-squares fit of the normal tail over the density's exponential, within 1.5e-7 of it up to 13.3.
  const V t = 1 / (1 + 0.3f * vec::abs(x));
  const V ratio = polynomial(t, 0.036519046, -0.160615545, 0.212047266, -0.0587503378, 0.131150202, 0.0991563636,
                             0.120871098, 0.119621911);
  const V tail = t * ratio * decay(-0.5f * x * x);
  return x * (x < 0 ? tail : 1 - tail);
}

// log(1 + exp(-|x|)), from the series of 2 * atanh(s) for s <= 1/3.
TORCHTF_INLINE V softplus_tail(V x) {
  const V e = decay(-vec::abs(x)), s = e / (2 + e);
  // Below this, the square is subnormal and so very slow.
  const V square = s < 1e-9f ? kZero : s;
  return s * polynomial(square * square, 2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2);
}

// out[i] = function(inputs[i]...).
template <class Function, class S, class... Inputs>
void map(int64_t count, const Function& function, S* out, const Inputs*... inputs) {
  using T = std::conditional_t<std::is_same_v<S, double>, double, float>;
  constexpr int kLanes = vec::kLanes<T>;
  parallel_for(0, count, 1 << 15, [=](int64_t first, int64_t last) {
    int64_t i = first;
    for (; i + kLanes <= last; i += kLanes) vec::store(out + i, function(vec::load<T>(inputs + i)...));
    if (const int rest = last - i) vec::store(out + i, function(vec::load<T>(inputs + i, rest)...), rest);
  });
}

template <class S>
void gelu_of(const void* x, int64_t count, void* out) {
  map(count, [](auto v) __attribute__((always_inline)) { return gelu(v); }, static_cast<S*>(out), static_cast<const S*>(x));
}

}  // namespace

void gelu_elements(const void* x, Floats type, int64_t count, void* out) {
  if (type == Floats::float64) return gelu_of<double>(x, count, out);
  (type == Floats::float32 ? gelu_of<float> : type == Floats::float16 ? gelu_of<vec::Half> : gelu_of<vec::BFloat16>)(
      x, count, out);
}

void binary_loss_elements(const float* logits, const float* labels, const float* weights, int64_t count, float* out) {
  const auto plain = [](V x, V y) __attribute__((always_inline)) {
    return (x < 0 ? kZero : x) - x * y + softplus_tail(x);
  };
  const auto weighted = [](V x, V y, V weight) __attribute__((always_inline)) {
    return (1 - y) * x + (1 - y + weight * y) * (softplus_tail(x) - (x > 0 ? kZero : x));
  };
  weights ? map(count, weighted, out, logits, labels, weights) : map(count, plain, out, logits, labels);
}

}  // namespace torchtf::TORCHTF_ISA
