// How the reduce3 kernels read and write: in quads, four neighbours along the innermost reduced dimension.
// The dtype is a run-time switch, the same in all threads, so that each kernel is compiled once for all.
#pragma once

#include "cuda/device.h"
#include "reduce3_layout.h"

namespace torchtf::reduce3 {

using namespace cuda;

constexpr int kQuad = 4;
template <class T>
using Quad = Pack<T, kQuad>;

// The reduced dimensions, cut into quads. The last of each row may be short.
struct Quads {
  explicit Quads(const Dims& reduced)
      : inner(reduced.rank ? reduced.at[0] : Dim{}),
        per_row(ceil_div(inner.size, kQuad)),
        count(inner.size ? reduced.size() / inner.size * per_row : 0) {}

  // Moves `at` to quad `index`, and returns the number of elements in it.
  TORCHTF_DEVICE int locate(const Dims& reduced, int64_t index, Offsets& at) const {
    for (int64_t i = 1, period = per_row, rest = index; i < reduced.rank; period = reduced.at[i++].size) {
      rest /= period;
      at = at.moved(reduced.at[i], i + 1 < reduced.rank ? rest % reduced.at[i].size : rest);
    }
    const int64_t column = (reduced.rank > 1 ? index % per_row : index) * kQuad;
    at = at.moved(inner, column);
    return inner.size - column < kQuad ? int(inner.size - column) : kQuad;
  }

  Dim inner;
  int64_t per_row, count;
};

// Where a quad is in one buffer, in elements.
struct Place {
  void* data;
  int64_t offset, stride;
  int count;

  template <class S>
  TORCHTF_DEVICE S* first() const {
    return static_cast<S*>(data) + offset;
  }
  template <class S>
  TORCHTF_DEVICE bool whole() const {
    return count == kQuad && stride == 1 && reinterpret_cast<uintptr_t>(first<S>()) % alignof(Quad<S>) == 0;
  }
  template <class S>
  TORCHTF_DEVICE Quad<S> gather() const {
    Quad<S> quad;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) quad.at[i] = i < count ? first<S>()[i * stride] : S{};
    return quad;
  }
};

template <class T, class S>
TORCHTF_DEVICE Quad<T> convert(const Quad<S>& from) {
  Quad<T> to;
#pragma unroll
  for (int i = 0; i < kQuad; ++i) to.at[i] = T(from.at[i]);
  return to;
}

// Calls use(S{}) for a floating element.
template <class Use>
TORCHTF_DEVICE void with_type(Element element, const Use& use) {
  if (element == Element::float32) return use(float{});
  if (element == Element::float64) return use(double{});
  if (element == Element::float16) return use(Half{});
  use(BFloat16{});
}

__host__ __device__ inline bool is_floating(Element element) {
  return element == Element::float32 || element == Element::float64 || element == Element::float16 ||
         element == Element::bfloat16;
}

__host__ __device__ inline bool is_wide_integer(Element element) {
  return element == Element::int64 || element == Element::uint64;
}

// For integers of up to 32 bits, which a double holds exactly.
static __device__ __noinline__ Quad<double> read_integers(Element element, Place place) {
  switch (element) {
    case Element::int8: return convert<double>(place.gather<int8_t>());
    case Element::uint8: return convert<double>(place.gather<uint8_t>());
    case Element::int16: return convert<double>(place.gather<int16_t>());
    case Element::uint16: return convert<double>(place.gather<uint16_t>());
    case Element::int32: return convert<double>(place.gather<int32_t>());
    default: return convert<double>(place.gather<uint32_t>());
  }
}

// Two quads, padded with zeros. Both loads are issued before either is waited for.
template <class T>
TORCHTF_DEVICE void read(Element element, const Place& from_x, const Place& from_y, Quad<T>& x, Quad<T>& y) {
  if (!is_floating(element)) {
    x = convert<T>(read_integers(element, from_x));
    y = convert<T>(read_integers(element, from_y));
    return;
  }
  with_type(element, [&](auto type) {
    using S = decltype(type);
    const bool whole = from_x.whole<S>() && from_y.whole<S>();
    const Quad<S> raw_x = whole ? load<true, kQuad>(from_x.first<S>(), kQuad) : from_x.gather<S>();
    const Quad<S> raw_y = whole ? load<true, kQuad>(from_y.first<S>(), kQuad) : from_y.gather<S>();
    x = convert<T>(raw_x);
    y = convert<T>(raw_y);
  });
}

// One floating quad.
template <class T>
TORCHTF_DEVICE Quad<T> read(Element element, const Place& from) {
  Quad<T> quad;
  with_type(element, [&](auto type) { quad = convert<T>(from.gather<decltype(type)>()); });
  return quad;
}

TORCHTF_DEVICE void write(Element element, const Place& to, const Quad<double>& values) {
  with_type(element, [&](auto type) {
    using S = decltype(type);
    const Quad<S> quad = convert<S>(values);
    if (to.whole<S>()) return store<true>(to.first<S>(), quad, kQuad);
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      if (i < to.count) to.first<S>()[i * to.stride] = quad.at[i];
    }
  });
}

// One number of a result or of its gradient, which are float32 or float64.
TORCHTF_DEVICE double read_cell(const Buffer& buffer, int64_t offset) {
  return buffer.element == Element::float64 ? static_cast<const double*>(buffer.data)[offset]
                                            : static_cast<const float*>(buffer.data)[offset];
}

static __device__ __noinline__ void write_one(Buffer buffer, int64_t offset, double value) {
  write(buffer.element, {buffer.data, offset, 0, 1}, {{value}});
}

}  // namespace torchtf::reduce3
