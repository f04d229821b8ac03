// A double with an exponent of its own. It does on a GPU what long double does on the CPU: the squares of
// any float64 data stay in its range.
#pragma once

#include "cuda/device.h"
#include "reduce3.h"

namespace torchtf::reduce3 {

struct Wide {
  double fraction = 0;
  int exponent = kZero;

  // Far below every other exponent, so that zero never sets the scale of a sum.
  static constexpr int kZero = -(1 << 20);

  Wide() = default;
  __host__ __device__ __noinline__ Wide(double value, int scale = 0) {
    int own = 0;
    fraction = value - value == 0 ? frexp(value, &own) : value;
    exponent = value == 0 ? kZero : own + scale;
  }
  __host__ __device__ __noinline__ double scaled(int down) const { return ldexp(fraction, exponent - down); }
  TORCHTF_REDUCE3_FN explicit operator double() const { return scaled(0); }

  friend TORCHTF_REDUCE3_FN Wide operator+(Wide a, Wide b) {
    const int scale = a.exponent > b.exponent ? a.exponent : b.exponent;
    return {a.scaled(scale) + b.scaled(scale), scale};
  }
  friend TORCHTF_REDUCE3_FN Wide operator-(Wide a) { return {-a.fraction, a.exponent}; }
  friend TORCHTF_REDUCE3_FN Wide operator-(Wide a, Wide b) { return a + -b; }
  friend TORCHTF_REDUCE3_FN Wide operator*(Wide a, Wide b) { return {a.fraction * b.fraction, a.exponent + b.exponent}; }
  friend TORCHTF_REDUCE3_FN Wide operator/(Wide a, Wide b) { return {a.fraction / b.fraction, a.exponent - b.exponent}; }
  friend TORCHTF_REDUCE3_FN void operator+=(Wide& a, Wide b) { a = a + b; }
  friend TORCHTF_REDUCE3_FN bool operator==(Wide a, Wide b) { return (a - b).fraction == 0; }
  friend TORCHTF_REDUCE3_FN bool operator<(Wide a, Wide b) { return (a - b).fraction < 0; }
  friend TORCHTF_REDUCE3_FN bool operator>(Wide a, Wide b) { return b < a; }
};

template <>
struct Math<Wide> {
  static TORCHTF_REDUCE3_FN Wide sqrt(Wide v) {
    return {std::sqrt(v.exponent & 1 ? 2 * v.fraction : v.fraction), v.exponent >> 1};
  }
};

}  // namespace torchtf::reduce3
