// Vectors across the channels of a pixel, however few they are. Only for *.simd.cpp files.
#pragma once

#include "cpu/vec.h"

namespace torchtf::vec {
namespace {

// `N` neighbouring channels, in a vector of at least four floats.
template <int N>
struct Channels {
  static constexpr int kWidth = N < 4 ? 4 : N;
  using V = VecN<float, kWidth>;

  template <class S>
  static TORCHTF_INLINE V read(const S* p) {
    if constexpr (N < 4) {
      using L = std::conditional_t<std::is_integral_v<S>, int32_t, float>;
      return convert<float>(VecN<L, 4>{p[0], N > 1 ? p[1] : L(), N > 2 ? p[2] : L(), L()});
    } else {
      VecN<S, N> raw;
      std::memcpy(&raw, p, sizeof(raw));
      return convert<float>(raw);
    }
  }

  static TORCHTF_INLINE void write(float* p, V v) {
    if constexpr (N < 4) {
      for (int i = 0; i < N; ++i) p[i] = v[i];
    } else {
      std::memcpy(p, &v, sizeof(v));
    }
  }
};

// Calls body(Channels<N>(), pixel, first channel) until it has covered each channel of each pixel once.
template <class Body>
TORCHTF_INLINE void for_channels(int64_t first, int64_t last, int64_t channels, const Body& body) {
  constexpr int kWide = kLanes<float>;
  int64_t done = channels / kWide * kWide;
  for (int64_t pixel = first; done && pixel < last; ++pixel) {
    for (int64_t c = 0; c < done; c += kWide) body(Channels<kWide>(), pixel, c);
  }
  const auto rest = [&]<int N>(Channels<N> some) {
    if (channels - done < N) return;
    for (int64_t pixel = first; pixel < last; ++pixel) body(some, pixel, done);
    done += N;
  };
  if constexpr (kWide > 8) rest(Channels<8>());
  if constexpr (kWide > 4) rest(Channels<4>());
  rest(Channels<3>());
  rest(Channels<2>());
  rest(Channels<1>());
}

}  // namespace
}  // namespace torchtf::vec
