#include <limits>

#include "cpu/parallel.h"
#include "cpu/positions_loops.h"
#include "cpu/vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

constexpr int64_t kGrain = 1 << 15, kColumns = 512;

template <bool greatest, class T>
struct Search {
  using V = vec::Vec<T>;
  using Places = vec::Mask<V>;
  using Place = vec::Lane<Places>;
  static constexpr int kLanes = vec::kLanes<T>;
  // An infinity on the losing side ties with this.
  static constexpr T kWorst = greatest ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();

  // In each lane, the best so far and its place.
  struct Leader {
    V value;
    Places place;

    TORCHTF_INLINE void meet(V x, Place at) {
      place = (greatest ? x > value : x < value) ? Places{} + at : place;
      value = better(x, value);
    }
  };

  template <class X>
  static TORCHTF_INLINE X better(X x, X best) {
    return (greatest ? x > best : x < best) ? x : best;
  }

  template <class X, class Pick>
  static TORCHTF_INLINE auto across_lanes(X v, const Pick& pick) {
    if constexpr (vec::kCount<X> == 2)
      return pick(v[0], v[1]);
    else
      return across_lanes(pick(vec::low(v), vec::high(v)), pick);
  }

  static TORCHTF_INLINE int64_t of_row(const T* x, int64_t size) {
    Leader even{vec::splat(kWorst), Places{}}, odd = even;
    int64_t i = 0;
    for (; i + 2 * kLanes <= size; i += 2 * kLanes)
      even.meet(vec::load<T>(x + i), i), odd.meet(vec::load<T>(x + i + kLanes), i + kLanes);
    for (; i < size; i += kLanes) {
      const int count = size - i < kLanes ? size - i : kLanes;
      even.meet(vec::iota<Place>() < count ? vec::load<T>(x + i, count) : vec::splat(kWorst), i);
    }
    const T best = across_lanes(better(even.value, odd.value), [](auto a, auto b) { return better(a, b); });
    const auto earlier = [](auto a, auto b) { return a < b ? a : b; };
    const auto places = [&](Leader each) {
      return each.value == best ? each.place + vec::iota<Place>() : Places{} + Place(size);
    };
    return across_lanes(earlier(places(even), places(odd)), earlier);
  }

  static void of_columns(const T* x, int64_t size, int64_t stride, int64_t width, int64_t* out) {
    Leader leaders[kColumns / kLanes];
    const int64_t whole = width / kLanes;
    const int rest = width % kLanes;
    for (int64_t k = 0; k < whole + (rest > 0); ++k) leaders[k] = Leader{vec::splat(kWorst), Places{}};
    for (int64_t i = 0; i < size; ++i, x += stride) {
      for (int64_t k = 0; k < whole; ++k) leaders[k].meet(vec::load<T>(x + k * kLanes), i);
      if (rest) leaders[whole].meet(vec::load<T>(x + whole * kLanes, rest), i);
    }
    for (int64_t c = 0; c < width; ++c) out[c] = leaders[c / kLanes].place[c % kLanes];
  }

  static void run(const T* x, int64_t outer, int64_t size, int64_t inner, int64_t* out) {
    const int64_t blocks = (inner + kColumns - 1) / kColumns;
    parallel_for(0, outer * blocks, kGrain / (size * inner / blocks + 32), [=](int64_t first, int64_t last) {
      for (int64_t task = first; inner == 1 && task < last; ++task) out[task] = of_row(x + task * size, size);
      for (int64_t task = first; inner > 1 && task < last; ++task) {
        const int64_t slab = task / blocks, column = task % blocks * kColumns;
        of_columns(x + slab * size * inner + column, size, inner, inner - column < kColumns ? inner - column : kColumns,
                   out + slab * inner + column);
      }
    });
  }
};

}  // namespace

template <class T>
void first_extremes(const T* x, int64_t outer, int64_t size, int64_t inner, bool greatest, int64_t* out) {
  (greatest ? Search<true, T>::run : Search<false, T>::run)(x, outer, size, inner, out);
}

template void first_extremes(const float*, int64_t, int64_t, int64_t, bool, int64_t*);
template void first_extremes(const double*, int64_t, int64_t, int64_t, bool, int64_t*);
template void first_extremes(const int32_t*, int64_t, int64_t, int64_t, bool, int64_t*);
template void first_extremes(const int64_t*, int64_t, int64_t, int64_t, bool, int64_t*);

}  // namespace torchtf::TORCHTF_ISA
