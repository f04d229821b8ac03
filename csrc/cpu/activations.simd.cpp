#include "cpu/activations_loops.h"
#include "cpu/parallel.h"
#include "cpu/vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using V = vec::Vec<float>;
constexpr int kLanes = vec::kLanes<float>;
constexpr V kZero{};

// The coefficients come highest first.
template <class... Rest>
TORCHTF_INLINE V polynomial(V x, float first, Rest... rest) {
  V sum = kZero + first;
  ((sum = sum * x + float(rest)), ...);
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
  parallel_for(0, count, 1 << 15, [=](int64_t first, int64_t last) {
    int64_t i = first;
    for (; i + kLanes <= last; i += kLanes) vec::store(out + i, function(vec::load<float>(inputs + i)...));
    if (const int rest = last - i) vec::store(out + i, function(vec::load<float>(inputs + i, rest)...), rest);
  });
}

template <class S>
void gelu_of(const void* x, int64_t count, void* out) {
  map(count, [](V v) __attribute__((always_inline)) { return gelu(v); }, static_cast<S*>(out), static_cast<const S*>(x));
}

}  // namespace

void gelu_elements(const void* x, Floats type, int64_t count, void* out) {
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
