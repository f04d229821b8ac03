// Eigenvalues and singular values of matrices so small that a LAPACK call costs more than the arithmetic.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>

#include "abi.h"
#include "cpu/parallel.h"
#include "cpu/small_spectra_loops.h"

namespace torchtf::linalg {
namespace {

// Iterating on to double precision would not show in a float result.
template <class T>
constexpr double kTolerance = std::is_same_v<T, float> ? 0x1p-30 : 0x1p-53;

struct Batch {
  const char* op;
  const Tensor& a;
  int rows, columns;

  Batch(const char* op, const Tensor& a, bool square) : op(op), a(a) {
    check_readable(op, "a", a, a);
    const auto fits = [&](int back) { return a.size(a.dim() - back) > 0 && a.size(a.dim() - back) <= kSmallMatrix; };
    TORCHTF_CHECK(a.dim() >= 2 && fits(1) && fits(2), op, ": a must be matrices with sides in [1, ", kSmallMatrix,
                  "], not of shape ", a.sizes());
    rows = a.size(a.dim() - 2), columns = a.size(a.dim() - 1);
    TORCHTF_CHECK(!square || rows == columns, op, ": a must be square, not of shape ", a.sizes());
    if (a.scalar_type() != ScalarType::Float) check_dtype(op, "a", a, ScalarType::Double);
  }

  // A result with these sizes for each matrix.
  Tensor result(std::initializer_list<int64_t> each, bool complex = false) const {
    std::vector<int64_t> shape;
    shape.reserve(a.dim());
    shape.assign(a.sizes().begin(), a.sizes().end() - 2);
    shape.insert(shape.end(), each);
    const ScalarType real = a.scalar_type();
    return empty(shape, !complex ? real : real == ScalarType::Float ? ScalarType::ComplexFloat : ScalarType::ComplexDouble);
  }

  // Calls body(matrix, index) for each matrix, and raises if any call gives false.
  template <class Body>
  void each(const Body& body) const {
    const Tensor dense = as_contiguous(a);
    const int size = rows * columns;
    std::atomic<bool> solved{true};
    const auto run = [&](const auto* data) {
      parallel_for(0, a.numel() / size, 1024 / size, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last && solved; ++i) {
          if (!body(data + i * size, i)) solved = false;
        }
      });
    };
    a.scalar_type() == ScalarType::Float ? run(input_data<float>(dense)) : run(input_data<double>(dense));
    TORCHTF_CHECK(solved, op, ": a is not finite, or its values cannot be found");
  }
};

// Sets `a` to entry(i, j) over a power of two near the largest, and returns that. It is NaN if one is not finite.
template <class Entry>
double load(SmallMatrix& a, int rows, int columns, const Entry& entry) {
  constexpr int64_t kExponent = int64_t{0x7ff} << 52;
  int64_t largest = int64_t{1} << 52;
  for (int i = 0; i < rows; ++i) {
    std::memset(a[i] + (columns - 1) / 4 * 4, 0, 4 * sizeof(double));
    for (int j = 0; j < columns; ++j) largest = std::max(largest, std::bit_cast<int64_t>(a[i][j] = entry(i, j)) & kExponent);
  }
  if (largest == kExponent) return NAN;
  const double scale = std::bit_cast<double>(std::min(largest, kExponent - (int64_t{2} << 52))), inverse = 1 / scale;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) a[i][j] *= inverse;
  }
  return scale;
}

template <class T>
void store_values(void* out, int64_t index, const double* values, int count, double scale) {
  for (int i = 0; i < count; ++i) static_cast<T*>(out)[index * count + i] = values[i] * scale;
}

// Writes `count` vectors as columns. Each of their `size` entries has kParts numbers.
template <class T, int kParts = 1>
void store_columns(void* out, int64_t index, auto& vectors, int size, int count) {
  T* to = static_cast<T*>(out) + index * size * count * kParts;
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j < count; ++j) to = std::copy_n(vectors[j] + i * kParts, kParts, to);
  }
}

void* data_of(const Tensor* tensor) { return tensor ? tensor->mutable_data_ptr() : nullptr; }

// Only the lower triangle is read.
Tensor symmetric(const Batch& batch, const Tensor* vectors) {
  const int n = batch.rows;
  const Tensor result = batch.result({n});
  void *value_data = data_of(&result), *vector_data = data_of(vectors);
  batch.each([&]<class T>(const T* matrix, int64_t index) {
    SmallMatrix a, basis;
    double values[kSmallMatrix];
    const double scale = load(a, n, n, [&](int i, int j) { return matrix[std::max(i, j) * n + std::min(i, j)]; });
    if (std::isnan(scale)) return false;
    if (!TORCHTF_SIMD(symmetric_spectrum(a, n, kTolerance<T>, values, vectors ? &basis : nullptr))) return false;
    store_values<T>(value_data, index, values, n, scale);
    if (vectors) store_columns<T>(vector_data, index, basis, n, n);
    return true;
  });
  return result;
}

// A matrix that is not finite gives NaN.
Tensor singular(const Batch& batch, const Tensor* u, const Tensor* v, bool full) {
  const bool wide = batch.rows < batch.columns;
  const int m = std::max(batch.rows, batch.columns), n = std::min(batch.rows, batch.columns);
  const Tensor result = batch.result({n});
  void *value_data = data_of(&result), *long_data = data_of(wide ? v : u), *short_data = data_of(wide ? u : v);
  batch.each([&]<class T>(const T* matrix, int64_t index) {
    SmallMatrix a, left, right;
    double values[kSmallMatrix] = {};
    const double scale = load(a, m, n, [&](int i, int j) { return matrix[wide ? j * m + i : i * n + j]; });
    if (std::isnan(scale)) {
      for (int i = 0; i < m; ++i) std::fill_n(left[i], m, NAN), std::fill_n(right[i], m, NAN);
    } else if (!TORCHTF_SIMD(singular_spectrum(a, m, n, kTolerance<T>, values, u ? &left : nullptr, u ? &right : nullptr))) {
      return false;
    }
    store_values<T>(value_data, index, values, n, scale);
    if (u) store_columns<T>(long_data, index, left, m, full ? m : n), store_columns<T>(short_data, index, right, n, n);
    return true;
  });
  return result;
}

Tensor general(const Batch& batch, const Tensor* vectors) {
  const int n = batch.rows;
  const Tensor result = batch.result({n}, true);
  void *value_data = data_of(&result), *vector_data = data_of(vectors);
  batch.each([&]<class T>(const T* matrix, int64_t index) {
    SmallMatrix a;
    SmallComplexMatrix basis;
    double values[2 * kSmallMatrix];
    const double scale = load(a, n, n, [&](int i, int j) { return matrix[i * n + j]; });
    // An eigenvalue can hang on the tiniest entry, which must not underflow.
    const auto tiny = [least = scale * 0x1p-200](T x) { return x != 0 && std::abs(x) < least; };
    if (std::isnan(scale) || std::any_of(matrix, matrix + n * n, tiny)) return false;
    if (!TORCHTF_SIMD(general_spectrum(a, n, kTolerance<T>, values, vectors ? &basis : nullptr))) return false;
    store_values<T>(value_data, index, values, 2 * n, scale);
    if (vectors) store_columns<T, 2>(vector_data, index, basis, n, n);
    return true;
  });
  return result;
}

Tensor small_eigvalsh(const Tensor& a) { return symmetric(Batch("small_eigvalsh", a, true), nullptr); }

std::tuple<Tensor, Tensor> small_eigh(const Tensor& a) {
  const Batch batch("small_eigh", a, true);
  const Tensor vectors = batch.result({batch.rows, batch.rows});
  return {symmetric(batch, &vectors), vectors};
}

Tensor small_svdvals(const Tensor& a) { return singular(Batch("small_svdvals", a, false), nullptr, nullptr, false); }

std::tuple<Tensor, Tensor, Tensor> singular_decomposition(const Tensor& a, bool full) {
  const Batch batch("singular_decomposition", a, false);
  const int m = batch.rows, n = batch.columns, count = std::min(m, n);
  const Tensor u = batch.result({m, full ? m : count}), v = batch.result({n, full ? n : count});
  return {singular(batch, &u, &v, full), u, v};
}

Tensor small_eigvals(const Tensor& a) { return general(Batch("small_eigvals", a, true), nullptr); }

std::tuple<Tensor, Tensor> small_eig(const Tensor& a) {
  const Batch batch("small_eig", a, true);
  const Tensor vectors = batch.result({batch.rows, batch.rows}, true);
  return {general(batch, &vectors), vectors};
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("small_eigvalsh", TORCH_BOX(&small_eigvalsh));
  m.impl("small_eigh", TORCH_BOX(&small_eigh));
  // So that asking for a gradient does not change the signs of the vectors.
  m.impl("hermitian_decomposition", TORCH_BOX(&small_eigh));
  m.impl("small_svdvals", TORCH_BOX(&small_svdvals));
  m.impl("singular_decomposition", TORCH_BOX(&singular_decomposition));
  m.impl("small_eigvals", TORCH_BOX(&small_eigvals));
  m.impl("small_eig", TORCH_BOX(&small_eig));
}

}  // namespace torchtf::linalg
