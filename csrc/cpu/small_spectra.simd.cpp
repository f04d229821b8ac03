// Symmetric eigenvalues and singular values: reduction to two diagonals, then implicitly shifted QR sweeps.
#include "cpu/orthogonal.h"

namespace torchtf::TORCHTF_ISA {
namespace {

// Far below the rounding of the largest entry. It keeps the squares that a sweep takes from underflowing.
constexpr double kNegligible = 0x1p-150;
constexpr int kSweepsPerValue = 40;

// Calls sweep(lo, hi) on the last block that is still coupled, until the off-diagonal `e` has vanished.
template <class Sweep>
TORCHTF_INLINE bool diagonalize(const double* d, double* e, int n, double tolerance, const Sweep& sweep) {
  for (int hi = n - 1, sweeps = 0; hi > 0;) {
    int lo = hi;
    while (lo > 0 && std::abs(e[lo - 1]) > tolerance * (std::abs(d[lo - 1]) + std::abs(d[lo])) + kNegligible) --lo;
    if (lo > 0) e[lo - 1] = 0;
    if (lo == hi) {
      --hi;
    } else {
      if (++sweeps > kSweepsPerValue * n) return false;
      sweep(lo, hi);
    }
  }
  return true;
}

// The eigenvalue of [[a, b], [b, d]] that is nearer to d.
TORCHTF_INLINE double wilkinson_shift(double a, double b, double d) {
  const double half = (a - d) / 2, divisor = half + std::copysign(std::sqrt(half * half + b * b), half);
  return divisor == 0 ? d : d - b * b / divisor;
}

// Sorts so that `sign * values` rises, and calls swapped(i, j) for each exchange.
template <class Swapped>
TORCHTF_INLINE void sort_values(double* values, int n, double sign, const Swapped& swapped) {
  for (int i = 0; i + 1 < n; ++i) {
    int best = i;
    for (int j = i + 1; j < n; ++j) best = sign * values[j] < sign * values[best] ? j : best;
    std::swap(values[i], values[best]);
    swapped(i, best);
  }
}

// An upper bidiagonal matrix, and the rotations that it has been through.
struct Bidiagonal {
  double *d, *e;
  SmallMatrix *u, *v;
  int m, n;

  // A sweep cannot pass a zero on the diagonal, but rotating away the entry next to it splits the block.
  bool split_at_zero(int lo, int hi) const {
    double largest = std::abs(d[hi]);
    for (int k = lo; k < hi; ++k) largest = std::max(largest, std::max(std::abs(d[k]), std::abs(e[k])));
    int k = lo;
    while (k <= hi && std::abs(d[k]) > kEpsilon / 4 * largest) ++k;
    if (k > hi) return false;
    d[k] = 0;
    const bool down = k < hi;
    double stray = std::exchange(e[down ? k : k - 1], 0);
    for (int step = down ? 1 : -1, j = k + step; lo <= j && j <= hi; j += step) {
      const Rotation g(d[j], stray);
      d[j] = g.length;
      g.mix_rows(down ? u : v, j, k, down ? m : n);
      stray = 0;
      if (j != (down ? hi : lo)) g.turn(e[down ? j : j - 1], stray);
    }
    return true;
  }

  void sweep(int lo, int hi) const {
    const double above = hi - 1 > lo ? e[hi - 2] : 0, p = d[hi - 1], q = e[hi - 1];
    double x = d[lo] * d[lo] - wilkinson_shift(p * p + above * above, p * q, d[hi] * d[hi] + q * q);
    double bulge = d[lo] * e[lo];
    for (int k = lo; k < hi; ++k) {
      const Rotation right(x, bulge);
      if (k > lo) e[k - 1] = right.length;
      double diagonal = d[k], beside = e[k], next = right.c * d[k + 1];
      right.turn(diagonal, beside);
      const Rotation left(diagonal, right.s * d[k + 1]);
      left.turn(beside, next);
      d[k] = left.length;
      d[k + 1] = next;
      x = beside;
      if (k + 1 < hi) {
        bulge = left.s * e[k + 1];
        e[k + 1] *= left.c;
      }
      right.mix_rows(v, k, k + 1, n);
      left.mix_rows(u, k, k + 1, m);
    }
    e[hi - 1] = x;
  }
};

}  // namespace

bool symmetric_spectrum(SmallMatrix& a, int n, double tolerance, double* d, SmallMatrix* vectors) {
  double e[kSmallMatrix];
  if (vectors) set_identity(*vectors, n);
  for (int k = 0; k + 1 < n; ++k) {
    Reflection h([&](int i) { return a[i][k]; }, k + 1, n);
    e[k] = h.head;
    h.mix_rows(&a, n);
    h.mix_columns(a, k + 1, n);
    h.mix_rows(vectors, n);
  }
  for (int k = 0; k < n; ++k) d[k] = a[k][k];
  const bool converged = diagonalize(d, e, n, tolerance, [&](int lo, int hi) {
    double x = d[lo] - wilkinson_shift(d[hi - 1], e[hi - 1], d[hi]), bulge = e[lo];
    for (int k = lo; k < hi; ++k) {
      const Rotation g(x, bulge);
      if (k > lo) e[k - 1] = g.length;
      const double change = g.s * (d[k + 1] - d[k]) + 2 * g.c * e[k];
      d[k] += g.s * change;
      d[k + 1] -= g.s * change;
      x = g.c * change - e[k];
      if (k + 1 < hi) {
        bulge = g.s * e[k + 1];
        e[k + 1] *= g.c;
      }
      g.mix_rows(vectors, k, k + 1, n);
    }
    e[hi - 1] = x;
  });
  sort_values(d, n, 1, [&](int i, int j) {
    if (vectors) swap_rows(*vectors, i, j, n);
  });
  return converged;
}

bool singular_spectrum(SmallMatrix& a, int m, int n, double tolerance, double* d, SmallMatrix* u, SmallMatrix* v) {
  double e[kSmallMatrix];
  if (u) set_identity(*u, m), set_identity(*v, n);
  for (int k = 0; k < n; ++k) {
    const Reflection left([&](int i) { return a[i][k]; }, k, m);
    d[k] = left.head;
    left.mix_rows(u, m);
    if (k + 1 == n) break;
    left.mix_rows(&a, n);
    Reflection right([&](int j) { return a[k][j]; }, k + 1, n);
    e[k] = right.head;
    right.mix_columns(a, k + 1, m);
    right.mix_rows(v, n);
  }
  const Bidiagonal b{d, e, u, v, m, n};
  const bool converged = diagonalize(d, e, n, tolerance, [&](int lo, int hi) {
    if (!b.split_at_zero(lo, hi)) b.sweep(lo, hi);
  });
  for (int k = 0; k < n; ++k) {
    for (int c = 0; v && c < n; c += kStep) chunk((*v)[k], c) *= std::copysign(1.0, d[k]);
    d[k] = std::abs(d[k]);
  }
  sort_values(d, n, -1, [&](int i, int j) {
    if (u) swap_rows(*u, i, j, m), swap_rows(*v, i, j, n);
  });
  return converged;
}

}  // namespace torchtf::TORCHTF_ISA
