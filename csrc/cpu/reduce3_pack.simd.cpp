// Moves matrices of any element type and strides to and from the few forms that the arithmetic loops read.
#include <bit>

#include "cpu/reduce3_vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using namespace reduce3;
using namespace vec;

// The elements that pass through a buffer on the stack at once.
constexpr int64_t kStretch = 256;

template <class T>
using Widen = void(const void* from, int64_t from_stride, int64_t rows, int64_t columns, T* to, int64_t to_stride);

template <class T, class S>
void widen(const void* from, int64_t from_stride, int64_t rows, int64_t columns, T* to, int64_t to_stride) {
  const S* row = static_cast<const S*>(from);
  // The place that will be read about 1024 elements from now.
  const int64_t ahead =
      (columns < 1024 ? (1024 >> std::bit_width(uint64_t(columns - 1))) * from_stride : 1024) * sizeof(S);
  for (int64_t r = 0; r < rows; ++r, row += from_stride, to += to_stride) {
    int64_t c = 0;
    for (; c + kLanes<T> <= columns; c += kLanes<T>) {
      prefetch<1>(row + c, ahead);
      store(to + c, load<T>(row + c));
    }
    if (c < columns) store(to + c, load<T>(row + c, columns - c));
  }
}

template <class T>
Widen<T>* widen_for(Element element) {
  constexpr Widen<T>* table[] = {widen<T, float>,   widen<T, double>,   widen<T, int64_t>, widen<T, uint64_t>,
                                 widen<T, Half>,    widen<T, BFloat16>, widen<T, int8_t>,  widen<T, uint8_t>,
                                 widen<T, int16_t>, widen<T, uint16_t>, widen<T, int32_t>, widen<T, uint32_t>};
  return table[int(element)];
}

template <class T, class S>
void narrow(const T* from, int64_t from_stride, int64_t rows, int64_t columns, void* to, int64_t to_stride) {
  S* row = static_cast<S*>(to);
  for (int64_t r = 0; r < rows; ++r, from += from_stride, row += to_stride) {
    int64_t c = 0;
    for (; c + kLanes<T> <= columns; c += kLanes<T>) store(row + c, load<T>(from + c));
    if (c < columns) store(row + c, load<T>(from + c), columns - c);
  }
}

template <int Bytes>
void copy_strided(const void* from, int64_t from_step, int64_t count, void* to, int64_t to_step) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(static_cast<char*>(to) + i * to_step * Bytes, static_cast<const char*>(from) + i * from_step * Bytes,
                Bytes);
  }
}

auto* copy_for(Element element) {
  const int bytes = bytes_of(element);
  return bytes == 1 ? copy_strided<1> : bytes == 2 ? copy_strided<2> : bytes == 4 ? copy_strided<4> : copy_strided<8>;
}

// Turns `kLanes<T>` rows of `length` elements into `length` rows of one vector each.
template <class T>
__attribute__((noinline)) void turn(const T* from, int64_t from_stride, int64_t length, T* to, int64_t to_stride) {
  constexpr int n = kLanes<T>;
  for (int64_t at = 0; at < length; at += n, to += n * to_stride) {
    Vec<T> square[n];
#pragma GCC unroll 16
    for (int i = 0; i < n; ++i) square[i] = load<T>(from + i * from_stride + at);
    transpose(square);
#pragma GCC unroll 16
    for (int i = 0; i < n; ++i) {
      if (at + i < length) store(to + i * to_stride, square[i]);
    }
  }
}

// Between N rows and a dense array of points with N coordinates, in loops that the compiler turns into shuffles.
template <int N, bool ToRows, class T>
void weave(T* __restrict points, int64_t columns, T* __restrict first, int64_t stride) {
#if !defined(__clang__)
#pragma GCC ivdep
#endif
  for (int64_t c = 0; c < columns; ++c) {
    for (int r = 0; r < N; ++r)
      ToRows ? first[r * stride + c] = points[c * N + r] : points[c * N + r] = first[r * stride + c];
  }
}

// Returns whether the matrix is such an array.
template <bool ToRows, class T>
bool try_weave(Matrix matrix, int64_t rows, int64_t columns, T* first, int64_t stride) {
  if (matrix.buffer.element != kElement<T> || !are_points(rows, matrix.row_stride, matrix.column_stride)) return false;
  auto* const loop = rows == 2 ? weave<2, ToRows, T> : rows == 3 ? weave<3, ToRows, T> : weave<4, ToRows, T>;
  loop(static_cast<T*>(matrix.buffer.data), columns, first, stride);
  if (ToRows) {
    for (int64_t r = 0; r < rows; ++r)
      std::fill(first + r * stride + columns, first + r * stride + round_up(columns, kLanes<T>), 0);
  }
  return true;
}

template <class T>
void pack_transposed(Matrix from, int64_t rows, int64_t columns, T* to, int64_t stride) {
  constexpr int n = kLanes<T>;
  alignas(64) T buffer[n * kStretch];
  for (int64_t c = 0; c < columns; c += n) {
    const int64_t width = std::min<int64_t>(n, columns - c);
    const Buffer source = from.buffer.moved(c * from.column_stride);
    int64_t r = source.element == kElement<T> && width == n ? rows / n * n : 0;
    if (r) turn(static_cast<const T*>(source.data), from.column_stride, r, to + c, stride);
    for (; r < rows; r += kStretch) {
      const int64_t length = std::min(kStretch, rows - r), padded = round_up(length, n);
      widen_for<T>(source.element)(source.moved(r).data, from.column_stride, width, length, buffer, padded);
      std::memset(buffer + width * padded, 0, (n - width) * padded * sizeof(T));
      turn(buffer, padded, length, to + r * stride + c, stride);
    }
  }
}

template <class T>
void pack_as(Matrix from, int64_t rows, int64_t columns, T* to, int64_t stride) {
  Widen<T>* const convert = widen_for<T>(from.buffer.element);
  if (from.column_stride == 1 || columns == 1)
    return convert(from.buffer.data, from.row_stride, rows, columns, to, stride);
  if (try_weave<true>(from, rows, columns, to, stride)) return;
  if (from.row_stride == 1 && from.column_stride != 0 && rows > 1)
    return pack_transposed(from, rows, columns, to, stride);
  alignas(64) T buffer[kStretch * 8 / sizeof(T)];
  for (int64_t r = 0; r < rows; ++r, to += stride) {
    const Buffer row = from.buffer.moved(r * from.row_stride);
    if (from.column_stride == 0) {
      convert(row.data, 0, 1, 1, buffer, 0);
      // As bits, since a 64-bit integer may look like a NaN.
      const auto bits = splat(load<Lane<Mask<Vec<T>>>>(reinterpret_cast<Lane<Mask<Vec<T>>>*>(buffer))[0]);
      for (int64_t c = 0; c < columns; c += kLanes<T>) store(to + c, (Vec<T>)bits);
      continue;
    }
    for (int64_t c = 0; c < columns; c += kStretch) {
      const int64_t length = std::min(kStretch, columns - c);
      copy_for(row.element)(row.moved(c * from.column_stride).data, from.column_stride, length, buffer, 1);
      convert(buffer, 0, 1, length, to + c, 0);
    }
  }
}

template <class T>
void unpack_as(T* from, int64_t stride, int64_t rows, int64_t columns, Matrix to) {
  const Element element = to.buffer.element;
  auto* const convert = element == Element::float32   ? narrow<T, float>
                        : element == Element::float64 ? narrow<T, double>
                        : element == Element::float16 ? narrow<T, Half>
                                                      : narrow<T, BFloat16>;
  if (to.column_stride == 1 || columns == 1) return convert(from, stride, rows, columns, to.buffer.data, to.row_stride);
  if (try_weave<false>(to, rows, columns, from, stride)) return;
  constexpr int n = kLanes<T>;
  alignas(64) T buffer[kStretch * 8 / sizeof(T)];
  const auto target = [&](int64_t r, int64_t c) {
    return to.buffer.moved(r * to.row_stride + c * to.column_stride).data;
  };
  const int64_t turned = to.row_stride == 1 ? rows / n * n : 0;
  for (int64_t c = 0; turned && c < columns; c += n) {
    const int64_t length = std::min<int64_t>(n, columns - c);
    for (int64_t r = 0; r < turned; r += n) {
      turn(from + r * stride + c, stride, length, buffer, n);
      convert(buffer, n, length, n, target(r, c), to.column_stride);
    }
  }
  for (int64_t r = turned; r < rows; ++r) {
    for (int64_t c = 0; c < columns; c += kStretch) {
      const int64_t length = std::min(kStretch, columns - c);
      convert(from + r * stride + c, 0, 1, length, buffer, 0);
      copy_for(element)(buffer, 1, length, target(r, c), to.column_stride);
    }
  }
}

}  // namespace

void pack(Matrix from, int64_t rows, int64_t columns, Element element, Rows to) {
  if (element == Element::float32) return pack_as(from, rows, columns, static_cast<float*>(to.data), to.stride);
  if (element != Element::float64) from.buffer.element = Element::float64;  // moves leave the bits alone
  pack_as(from, rows, columns, static_cast<double*>(to.data), to.stride);
}

void unpack(Rows from, Element element, int64_t rows, int64_t columns, Matrix to) {
  if (element == Element::float32) return unpack_as(static_cast<float*>(from.data), from.stride, rows, columns, to);
  unpack_as(static_cast<double*>(from.data), from.stride, rows, columns, to);
}

}  // namespace torchtf::TORCHTF_ISA
