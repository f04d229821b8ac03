// Eigenvalues of a general matrix: balancing, Hessenberg form, Francis's double-shift QR, back substitution.
#include <complex>

#include "cpu/orthogonal.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using Complex = std::complex<double>;
constexpr int kSweepsPerValue = 100;

// A similarity that loses no digits: row i stands for row `origin[i]`, divided by `scale[i]`.
struct Balance {
  int origin[kSmallMatrix];
  double scale[kSmallMatrix];

  Balance(SmallMatrix& a, int n) {
    for (int i = 0; i < n; ++i) origin[i] = i, scale[i] = 1;
    // A row or a column with nothing off the diagonal holds an exact eigenvalue, and moves out of the way.
    int lo = 0, hi = n - 1;
    const auto alone = [&](int i, bool row) {
      for (int j = lo; j <= hi; ++j) {
        if (j != i && (row ? a[i][j] : a[j][i]) != 0) return false;
      }
      return true;
    };
    const auto exchange = [&](int i, int j) {
      swap_rows(a, i, j, n);
      for (int k = 0; k < n; ++k) std::swap(a[k][i], a[k][j]);
      std::swap(origin[i], origin[j]);
    };
    for (int i = hi; i >= lo; --i) {
      if (alone(i, true)) exchange(i, hi), i = hi--;
    }
    for (int i = lo; i <= hi; ++i) {
      if (alone(i, false)) exchange(i, lo), i = lo++;
    }
    for (bool changed = true; std::exchange(changed, false);) {
      for (int i = lo; i <= hi; ++i) changed |= even_out(a, n, i, lo, hi);
    }
  }

  // Brings the norms of row i and column i together, if that gains much.
  bool even_out(SmallMatrix& a, int n, int i, int lo, int hi) {
    double column = 0, row = 0, factor = 1;
    for (int j = lo; j <= hi; ++j) column += a[j][i] * a[j][i], row += a[i][j] * a[i][j];
    if (std::min(column, row) < kLeastSquare) return false;
    const double before = column + row;
    for (; 4 * column < row; factor *= 2) column *= 4, row /= 4;
    for (; 4 * row < column; factor /= 2) column /= 4, row *= 4;
    if (!(column + row < 0.9 * before)) return false;
    for (int j = 0; j < n; ++j) a[j][i] *= factor, a[i][j] /= factor;
    scale[i] *= factor;
    return true;
  }
};

// The real Schur form, in `h`. Without a `basis`, only its diagonal blocks are kept up to date.
struct Schur {
  SmallMatrix& h;
  SmallMatrix* basis;
  int n;
  double tolerance;

  void make_hessenberg() const {
    if (basis) set_identity(*basis, n);
    for (int k = 0; k + 2 < n; ++k) {
      Reflection r([&](int i) { return h[i][k]; }, k + 1, n);
      r.mix_rows(&h, n);
      r.mix_columns(h, 0, n);
      r.mix_rows(basis, n);
      for (int i = k + 2; i < n; ++i) h[i][k] = 0;
    }
  }

  // Whether dropping h[k][k - 1] moves neither the matrix nor, to first order, the eigenvalue below it.
  TORCHTF_INLINE bool splits(int k) const {
    const double below = std::abs(h[k][k - 1]), a = h[k - 1][k - 1], d = h[k][k];
    double around = std::abs(a) + std::abs(d);
    if (around == 0) around = (k > 1 ? std::abs(h[k - 1][k - 2]) : 0) + (k + 1 < n ? std::abs(h[k + 1][k]) : 0);
    if (below > tolerance * around) return false;
    const double gap = std::max(std::abs(a - d), kEpsilon * around);
    return below * std::abs(h[k - 1][k]) <= tolerance * gap * std::max(std::abs(d), kEpsilon * around);
  }

  // Reflects rows and columns [k, k + kSize) so that (x, y, z) loses all but its first entry.
  template <int kSize>
  TORCHTF_INLINE void reflect(int k, int lo, int hi, double x, double y, double z) const {
    const double square = x * x + y * y + z * z;
    if (k > lo) h[k + 1][k - 1] = h[k + kSize - 1][k - 1] = 0;
    if (square < kLeastSquare) return;
    const double norm = std::copysign(std::sqrt(square), x), lead = x + norm, weight = 1 / (square + x * norm);
    if (k > lo) h[k][k - 1] = -norm;
    const auto mix = [&](auto& p, auto& q, auto& r) __attribute__((always_inline)) {
      const auto along = (kSize == 3 ? y * q + z * r + lead * p : y * q + lead * p) * weight;
      p -= along * lead;
      q -= along * y;
      if (kSize == 3) r -= along * z;
    };
    const int last = k + kSize - 1;
    const auto columns = [&](int i) __attribute__((always_inline)) { mix(h[i][k], h[i][k + 1], h[i][last]); };
    // The next step waits for the entries near the diagonal, so they go first.
    for (int j = k; j <= last; ++j) mix(h[k][j], h[k + 1][j], h[last][j]);
    for (int i = k; i <= last; ++i) columns(i);
    if (last < hi) columns(last + 1);
    const int right = basis ? n : hi + 1, top = basis ? 0 : lo;
    for (int j = last + 1; j < right; ++j) {
      mix(h[k][j], h[k + 1][j], h[last][j]);
      asm("");  // A vectorised loop would stall on the scalar stores just made.
    }
    for (int i = top; i < k; ++i) {
      columns(i);
      asm("");
    }
    for (int c = 0; basis && c < n; c += kStep) {
      Chunk p = chunk((*basis)[k], c), q = chunk((*basis)[k + 1], c), r = chunk((*basis)[last], c);
      mix(p, q, r);
      chunk((*basis)[last], c) = r;
      chunk((*basis)[k + 1], c) = q;
      chunk((*basis)[k], c) = p;
    }
  }

  // The shifts are the eigenvalues of the last two rows, or if those are `stuck`, a pair away from them.
  void sweep(int lo, int hi, bool stuck) const {
    double a = h[hi - 1][hi - 1], d = h[hi][hi], cross = h[hi][hi - 1] * h[hi - 1][hi];
    if (stuck) {
      const double size = std::abs(h[hi][hi - 1]) + std::abs(h[hi - 1][hi - 2]);
      a = d += 0.75 * size;
      cross = -0.4375 * size * size;
    } else if (const double half = (a - d) / 2, discriminant = half * half + cross; discriminant > 0) {
      a = d -= cross / (half + std::copysign(std::sqrt(discriminant), half));
      cross = 0;
    }
    const double corner = h[lo][lo], below = h[lo + 1][lo];
    a -= corner, d -= corner;
    double x = a * d - cross + h[lo][lo + 1] * below, y = (h[lo + 1][lo + 1] - corner - a - d) * below;
    double z = h[lo + 2][lo + 1] * below;
    for (int k = lo; k + 1 < hi; ++k) {
      reflect<3>(k, lo, hi, x, y, z);
      x = h[k + 1][k], y = h[k + 2][k], z = k + 2 < hi ? h[k + 3][k] : 0;
    }
    reflect<2>(hi - 1, lo, hi, x, y, 0);
  }

  // Rows k and k + 1 keep a conjugate pair, or become triangular.
  void finish_pair(int k, double* values) const {
    const double d = h[k + 1][k + 1], half = (h[k][k] - d) / 2, cross = h[k][k + 1] * h[k + 1][k];
    const double discriminant = half * half + cross, root = std::sqrt(std::abs(discriminant));
    if (discriminant < 0) {
      values[0] = values[2] = d + half;
      values[1] = root, values[3] = -root;
      return;
    }
    const double step = half + std::copysign(root, half);
    const Rotation g(step, h[k + 1][k]);
    g.mix_rows(&h, k, k + 1, n);
    g.mix_rows(basis, k, k + 1, n);
    for (int i = 0; i <= k; ++i) g.turn(h[i][k], h[i][k + 1]);
    values[0] = h[k][k] = d + step;
    values[2] = h[k + 1][k + 1] = step == 0 ? d : d - cross / step;
    values[1] = values[3] = h[k + 1][k] = 0;
  }

  bool find(double* values) const {
    for (int hi = n - 1, sweeps = 0; hi >= 0;) {
      int lo = hi;
      while (lo > 0 && !splits(lo)) --lo;
      if (lo > 0) h[lo][lo - 1] = 0;
      if (hi - lo > 1) {
        if (++sweeps > kSweepsPerValue) return false;
        sweep(lo, hi, sweeps % 10 == 0);
        continue;
      }
      values[2 * hi] = h[hi][hi], values[2 * hi + 1] = 0;
      if (lo < hi) finish_pair(lo, values + 2 * lo);
      hi = lo - 1, sweeps = 0;
    }
    return true;
  }
};

TORCHTF_INLINE double size_of(double x) { return std::abs(x); }
TORCHTF_INLINE double size_of(Complex x) { return std::abs(x.real()) + std::abs(x.imag()); }
TORCHTF_INLINE double square_of(Complex x) { return x.real() * x.real() + x.imag() * x.imag(); }
TORCHTF_INLINE double inverse_of(double x) { return 1 / x; }
TORCHTF_INLINE Complex inverse_of(Complex x) { return std::conj(x) * (1 / square_of(x)); }

// Completes an eigenvector of the Schur form, whose entries [start, end) are given.
template <class T>
TORCHTF_INLINE void substitute(SmallMatrix& t, T value, int start, int end, T* x) {
  // A repeated eigenvalue leaves a zero pivot, which is moved by a rounding error.
  const double least = std::max(kEpsilon * size_of(value), 0x1p-330);
  const auto invert = [&](T pivot) { return inverse_of(size_of(pivot) < least ? T(least) : pivot); };
  while (start > 0) {
    const auto rest = [&](int row) {
      T sum = 0;
      for (int j = end - 1; j >= start; --j) sum -= t[row][j] * x[j];
      return sum;
    };
    const int i = start - 1;
    if (i == 0 || t[i][i - 1] == 0) {
      x[i] = rest(i) * invert(t[i][i] - value);
      start -= 1;
    } else {
      T first[3] = {t[i - 1][i - 1] - value, t[i - 1][i], rest(i - 1)}, second[3] = {t[i][i - 1], t[i][i] - value, rest(i)};
      if (size_of(first[0]) < size_of(second[0])) std::swap(first, second);
      const T inverse = invert(first[0]), factor = second[0] * inverse;
      x[i] = (second[2] - factor * first[2]) * invert(second[1] - factor * first[1]);
      x[i - 1] = (first[2] - first[1] * x[i]) * inverse;
      start -= 2;
    }
    if (const double size = size_of(x[i]) + size_of(x[start]); size > 0x1p60) {
      for (int j = start; j < end; ++j) x[j] /= size;
    }
  }
}

// Writes the unit vector of the original matrix that `x` stands for, with its largest entry real.
template <class T>
TORCHTF_INLINE bool restore(const T* x, int count, SmallMatrix& basis, const Balance& balance, int n, double* out) {
  constexpr bool kComplex = std::is_same_v<T, Complex>;
  alignas(64) double real[kSmallMatrix], imaginary[kSmallMatrix];
  for (int c = 0; c < n; c += kStep) {
    Chunk p{}, q{};
    for (int j = 0; j < count; ++j) {
      p += std::real(x[j]) * chunk(basis[j], c);
      if (kComplex) q += std::imag(x[j]) * chunk(basis[j], c);
    }
    chunk(real, c) = p, chunk(imaginary, c) = q;
  }
  const auto entry = [&](int i) { return Complex(real[i], imaginary[i]) * balance.scale[i]; };
  double total = 0, largest = 0;
  int top = 0;
  for (int i = 0; i < n; ++i) {
    const double square = square_of(entry(i));
    total += square;
    top = square > largest ? i : top;
    largest = std::max(largest, square);
  }
  T factor = 1 / std::sqrt(total);
  if constexpr (kComplex) factor *= std::conj(entry(top)) / std::sqrt(largest);
  for (int i = 0; i < n; ++i) {
    const Complex unit = entry(i) * factor;
    out[2 * balance.origin[i]] = unit.real();
    out[2 * balance.origin[i] + 1] = kComplex && i != top ? unit.imag() : 0;
  }
  return total > kLeastSquare && std::isfinite(total);
}

}  // namespace

bool general_spectrum(SmallMatrix& a, int n, double tolerance, double* values, SmallComplexMatrix* vectors) {
  const Balance balance(a, n);
  SmallMatrix basis;
  const Schur schur{a, vectors ? &basis : nullptr, n, tolerance};
  schur.make_hessenberg();
  if (!schur.find(values)) return false;
  for (int k = 0; vectors && k < n; ++k) {
    double* out = (*vectors)[k];
    if (values[2 * k + 1] == 0) {
      double x[kSmallMatrix];
      x[k] = 1;
      substitute(a, values[2 * k], k, k + 1, x);
      if (!restore(x, k + 1, basis, balance, n, out)) return false;
      continue;
    }
    Complex x[kSmallMatrix];
    x[k] = Complex((a[k][k] - a[k + 1][k + 1]) / 2, values[2 * k + 1]) / a[k + 1][k];
    x[k + 1] = 1;
    substitute(a, Complex(values[2 * k], values[2 * k + 1]), k, k + 2, x);
    if (!restore(x, k + 2, basis, balance, n, out)) return false;
    double* twin = (*vectors)[++k];
    for (int i = 0; i < n; ++i) twin[2 * i] = out[2 * i], twin[2 * i + 1] = 0 - out[2 * i + 1];
  }
  return true;
}

}  // namespace torchtf::TORCHTF_ISA
