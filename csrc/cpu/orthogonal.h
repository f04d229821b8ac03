// Householder reflections and Givens rotations of small matrices, for *.simd.cpp files.
#pragma once

#include <algorithm>
#include <cmath>

#include "cpu/small_spectra_loops.h"
#include "cpu/vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

constexpr int kStep = std::min(4, vec::kLanes<double>);
typedef double Chunk __attribute__((vector_size(kStep * sizeof(double)), may_alias));

// A smaller sum of squares may have lost digits to underflow.
constexpr double kLeastSquare = 0x1p-960;
constexpr double kEpsilon = 0x1p-52;

TORCHTF_INLINE Chunk& chunk(double* row, int column) { return *reinterpret_cast<Chunk*>(row + column); }

inline void set_identity(SmallMatrix& a, int n) {
  for (int c = 0; c < n; c += kStep) {
    Chunk columns{};
    for (int j = 0; j < kStep; ++j) columns[j] = c + j;
    for (int i = 0; i < n; ++i) chunk(a[i], c) = columns == double(i) ? Chunk{} + 1 : Chunk{};
  }
}

inline void swap_rows(SmallMatrix& a, int i, int j, int width) {
  for (int c = 0; c < width; c += kStep) {
    const Chunk row = chunk(a[i], c);
    chunk(a[i], c) = chunk(a[j], c);
    chunk(a[j], c) = row;
  }
}

// Takes (x, y) to (length, 0).
struct Rotation {
  double c = 1, s = 0, length;

  TORCHTF_INLINE Rotation(double x, double y) : length(x) {
    const double square = x * x + y * y;
    if (square < kLeastSquare) return;
    length = std::sqrt(square);
    c = x / length;
    s = y / length;
  }

  template <class T>
  TORCHTF_INLINE void turn(T& x, T& y) const {
    const T first = c * x + s * y;
    y = c * y - s * x;
    x = first;
  }

  TORCHTF_INLINE void mix_rows(SmallMatrix* a, int i, int j, int width) const {
    for (int k = 0; a && k < width; k += kStep) {
      Chunk x = chunk((*a)[i], k), y = chunk((*a)[j], k);
      turn(x, y);
      chunk((*a)[i], k) = x;
      chunk((*a)[j], k) = y;
    }
  }
};

// Takes the entries [first, last) of a row or column to (head, 0, ..., 0).
struct Reflection {
  alignas(64) double v[kSmallMatrix] = {};
  double weight = 0, head;
  int first, last;

  TORCHTF_INLINE Reflection(const auto& entry, int first, int last) : head(entry(first)), first(first), last(last) {
    double tail = 0;
    for (int i = first + 1; i < last; ++i) {
      v[i] = entry(i);
      tail += v[i] * v[i];
    }
    if (tail < kLeastSquare) return;
    const double x = head;
    head = -std::copysign(std::sqrt(x * x + tail), x);
    v[first] = x - head;
    weight = 1 / (head * v[first]);
  }

  TORCHTF_INLINE void mix_rows(SmallMatrix* a, int width) const {
    for (int c = 0; a && weight != 0 && c < width; c += kStep) {
      Chunk along{};
      for (int i = first; i < last; ++i) along += v[i] * chunk((*a)[i], c);
      along *= weight;
      for (int i = first; i < last; ++i) chunk((*a)[i], c) += v[i] * along;
    }
  }

  TORCHTF_INLINE void mix_columns(SmallMatrix& a, int top, int bottom) {
    const int start = first / kStep * kStep;
    for (int i = top; weight != 0 && i < bottom; ++i) {
      Chunk products{};
      for (int c = start; c < last; c += kStep) products += chunk(v, c) * chunk(a[i], c);
      double along = 0;
      for (int j = 0; j < kStep; j += 2) along += products[j] + products[j + 1];
      along *= weight;
      for (int c = start; c < last; c += kStep) chunk(a[i], c) += along * chunk(v, c);
    }
  }
};

}  // namespace
}  // namespace torchtf::TORCHTF_ISA
