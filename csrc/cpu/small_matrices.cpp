// Gaussian elimination for matrices so small that a LAPACK call costs more than the arithmetic.
#include <algorithm>
#include <atomic>
#include <cmath>

#include "abi.h"
#include "parallel.h"

namespace torchtf::linalg {
namespace {

constexpr int64_t kLargest = 16;
constexpr int64_t kGrain = 256;

// One matrix, made upper triangular with partial pivoting, and the `k` right-hand columns that follow along.
template <class T>
struct Elimination {
  T u[kLargest][kLargest];
  T sign = 1;

  // Whether every pivot is finite and not zero.
  template <class Input>
  bool run(const Input* a, int64_t n, T* b, int64_t k) {
    for (int64_t i = 0; i < n; ++i) std::copy_n(a + i * n, n, u[i]);
    for (int64_t j = 0; j < n; ++j) {
      int64_t best = j;
      for (int64_t i = j + 1; i < n; ++i) best = std::abs(u[i][j]) > std::abs(u[best][j]) ? i : best;
      if (best != j) {
        std::swap_ranges(u[j] + j, u[j] + n, u[best] + j);
        std::swap_ranges(b + j * k, b + (j + 1) * k, b + best * k);
        sign = -sign;
      }
      if (u[j][j] == 0 || !std::isfinite(u[j][j])) return false;
      for (int64_t i = j + 1; i < n; ++i) {
        const T factor = u[i][j] / u[j][j];
        for (int64_t c = j + 1; c < n; ++c) u[i][c] -= factor * u[j][c];
        for (int64_t c = 0; c < k; ++c) b[i * k + c] -= factor * b[j * k + c];
      }
    }
    return true;
  }

  void substitute(int64_t n, T* b, int64_t k) const {
    for (int64_t j = n; j-- > 0;) {
      for (int64_t c = 0; c < k; ++c) b[j * k + c] /= u[j][j];
      for (int64_t i = 0; i < j; ++i) {
        for (int64_t c = 0; c < k; ++c) b[i * k + c] -= u[i][j] * b[j * k + c];
      }
    }
  }
};

// Returns the shape of the batch.
Sizes check_matrices(const char* op, const Tensor& a) {
  check_readable(op, "a", a, a);
  const Sizes sizes = a.sizes();
  const size_t rank = sizes.size();
  TORCHTF_CHECK(rank >= 2 && sizes[rank - 1] == sizes[rank - 2] && sizes[rank - 1] > 0 && sizes[rank - 1] <= kLargest,
                op, ": a must have shape [..., n, n] with n in [1, ", kLargest, "], not ", sizes);
  if (a.scalar_type() != ScalarType::Float) check_dtype(op, "a", a, ScalarType::Double);
  return sizes.slice(0, rank - 2);
}

// Calls body(matrix, n, index) for each matrix, and raises if any call gives false.
template <class Body>
void for_each_matrix(const char* op, const Tensor& a, const Body& body) {
  const Tensor dense = as_contiguous(a);
  const int64_t n = a.size(a.dim() - 1);
  std::atomic<bool> regular{true};
  const auto run = [&](const auto* data) {
    parallel_for(0, a.numel() / (n * n), kGrain, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last && regular; ++i) {
        if (!body(data + i * n * n, n, i)) regular = false;
      }
    });
  };
  a.scalar_type() == ScalarType::Float ? run(input_data<float>(dense)) : run(input_data<double>(dense));
  TORCHTF_CHECK(regular, op, ": a must be finite and invertible");
}

Tensor small_det(const Tensor& a) {
  const Tensor result = empty(check_matrices("small_det", a), a.scalar_type());
  void* out = result.mutable_data_ptr();
  for_each_matrix("small_det", a, [&](const auto* matrix, int64_t n, int64_t index) {
    using T = std::decay_t<decltype(*matrix)>;
    Elimination<double> lu;  // So that a float matrix of small integers gives an integer.
    if (!lu.run(matrix, n, nullptr, 0)) return false;
    double product = lu.sign;
    for (int64_t j = 0; j < n; ++j) product *= lu.u[j][j];
    static_cast<T*>(out)[index] = product;
    return true;
  });
  return result;
}

std::tuple<Tensor, Tensor> small_slogdet(const Tensor& a) {
  const Sizes batch = check_matrices("small_slogdet", a);
  const Tensor signs = empty(batch, a.scalar_type()), logs = empty(batch, a.scalar_type());
  void *sign_data = signs.mutable_data_ptr(), *log_data = logs.mutable_data_ptr();
  for_each_matrix("small_slogdet", a, [&](const auto* matrix, int64_t n, int64_t index) {
    using T = std::decay_t<decltype(*matrix)>;
    Elimination<T> lu;
    if (!lu.run(matrix, n, nullptr, 0)) return false;
    double total = 0;
    for (int64_t j = 0; j < n; ++j) {
      total += std::log(std::abs(lu.u[j][j]));
      lu.sign = lu.u[j][j] < 0 ? -lu.sign : lu.sign;
    }
    static_cast<T*>(sign_data)[index] = lu.sign;
    static_cast<T*>(log_data)[index] = total;
    return true;
  });
  return {signs, logs};
}

// With no `b`, the inverse.
Tensor small_solve(const Tensor& a, std::optional<Tensor> b) {
  const char* op = "small_solve";
  const size_t rows = check_matrices(op, a).size() + 1;
  if (b) {
    check_readable(op, "b", *b, a);
    check_dtype(op, "b", *b, a.scalar_type());
    TORCHTF_CHECK(b->dim() == a.dim() && b->sizes().slice(0, rows).equals(a.sizes().slice(0, rows)), op,
                  ": b must have the batch and rows of a, not shape ", b->sizes());
    b = as_contiguous(*b);
  }
  const Tensor result = empty((b ? *b : a).sizes(), a.scalar_type());
  const int64_t k = result.size(rows);
  const void* given = b ? b->const_data_ptr() : nullptr;
  void* out = result.mutable_data_ptr();
  for_each_matrix(op, a, [&](const auto* matrix, int64_t n, int64_t index) {
    using T = std::decay_t<decltype(*matrix)>;
    T* x = static_cast<T*>(out) + index * n * k;
    if (b) {
      std::copy_n(static_cast<const T*>(given) + index * n * k, n * k, x);
    } else {
      std::fill_n(x, n * n, T{0});
      for (int64_t j = 0; j < n; ++j) x[j * n + j] = 1;
    }
    Elimination<T> lu;
    if (!lu.run(matrix, n, x, k)) return false;
    lu.substitute(n, x, k);
    return true;
  });
  return result;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("small_det", TORCH_BOX(&small_det));
  m.impl("small_slogdet", TORCH_BOX(&small_slogdet));
  m.impl("small_solve", TORCH_BOX(&small_solve));
}

}  // namespace torchtf::linalg
