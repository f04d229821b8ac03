#include "cpu/channels.h"
#include "cpu/sampling_loops.h"
#include "cpu/unfused.h"

namespace torchtf::TORCHTF_ISA {
namespace {

// Unlike a weighted sum, this leaves a flat area at exactly its level.
template <class V>
TORCHTF_INLINE V lerp(V from, V to, float fraction) {
  return from + unfused((to - from) * fraction);
}

}  // namespace

template <class S>
void lerp_columns(const S* row, int64_t channels, const Between* columns, int64_t count, float* out) {
  vec::for_channels(0, count, channels, [=](auto some, int64_t x, int64_t c) __attribute__((always_inline)) {
    const Between at = columns[x];
    some.write(out + x * channels + c, lerp(some.read(row + at.low + c), some.read(row + at.high + c), at.fraction));
  });
}

void lerp_rows(const float* upper, const float* lower, float fraction, int64_t length, float* out) {
  vec::for_channels(0, 1, length, [=](auto some, int64_t, int64_t c) __attribute__((always_inline)) {
    some.write(out + c, lerp(some.read(upper + c), some.read(lower + c), fraction));
  });
}

template <class S>
void filter_row(const S* image, int64_t channels, int64_t length, Taps rows, int64_t row, Taps columns, float* scratch,
                float* out) {
  const auto blend = []<class C>(C, const auto* first, int64_t step, Taps taps, int64_t result) {
    typename C::V sum{};
    for (int64_t k = result * taps.count; k < (result + 1) * taps.count; ++k) {
      sum += C::read(first + taps.pixels[k] * step) * taps.weights[k];
    }
    return sum;
  };
  vec::for_channels(0, 1, length, [=](auto some, int64_t, int64_t c) __attribute__((always_inline)) {
    some.write(scratch + c, blend(some, image + c, length, rows, row));
  });
  // Reading past a pixel's few channels takes one load, in place of one for each.
  scratch[length] = scratch[length + 1] = scratch[length + 2] = 0;
  vec::for_channels(0, columns.results, channels, [=]<class C>(C, int64_t x, int64_t c) __attribute__((always_inline)) {
    C::write(out + x * channels + c, blend(vec::Channels<C::kWidth>(), scratch + c, channels, columns, x));
  });
}

template void lerp_columns(const float*, int64_t, const Between*, int64_t, float*);
template void lerp_columns(const uint8_t*, int64_t, const Between*, int64_t, float*);
template void filter_row(const float*, int64_t, int64_t, Taps, int64_t, Taps, float*, float*);
template void filter_row(const uint8_t*, int64_t, int64_t, Taps, int64_t, Taps, float*, float*);

}  // namespace torchtf::TORCHTF_ISA
