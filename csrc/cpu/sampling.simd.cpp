#include "cpu/channels.h"
#include "cpu/sampling_loops.h"
#include "cpu/unfused.h"

namespace torchtf::TORCHTF_ISA {

template <class S>
void interpolate_row(const S* image, int64_t channels, Between row, const Between* columns, int64_t count, float* out) {
  // Unlike a weighted sum, this leaves a flat area at exactly its level.
  const auto lerp = [](auto from, auto to, float fraction) { return from + unfused((to - from) * fraction); };
  const S *upper = image + row.low, *lower = image + row.high;
  vec::for_channels(0, count, channels, [=](auto some, int64_t x, int64_t c) __attribute__((always_inline)) {
    const Between at = columns[x];
    const auto above = lerp(some.read(upper + at.low + c), some.read(upper + at.high + c), at.fraction);
    const auto below = lerp(some.read(lower + at.low + c), some.read(lower + at.high + c), at.fraction);
    some.write(out + x * channels + c, lerp(above, below, row.fraction));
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
  vec::for_channels(0, columns.results, channels, [=](auto some, int64_t x, int64_t c) __attribute__((always_inline)) {
    some.write(out + x * channels + c, blend(some, scratch + c, channels, columns, x));
  });
}

template void interpolate_row(const float*, int64_t, Between, const Between*, int64_t, float*);
template void interpolate_row(const uint8_t*, int64_t, Between, const Between*, int64_t, float*);
template void filter_row(const float*, int64_t, int64_t, Taps, int64_t, Taps, float*, float*);
template void filter_row(const uint8_t*, int64_t, int64_t, Taps, int64_t, Taps, float*, float*);

}  // namespace torchtf::TORCHTF_ISA
