// Products, triangular systems and Cholesky factors of batches of matrices with any strides.
#include <algorithm>
#include <atomic>
#include <memory>

#include "abi.h"
#include "cpu/matrices_loops.h"
#include "cpu/parallel.h"

namespace torchtf::linalg {
namespace {

// The multiplications that repay a second thread.
constexpr double kThreadWork = 1 << 18;
// A matrix of up to this many results is too small to share out, so long sums are cut into slices of this depth.
constexpr int64_t kFewResults = 1 << 14, kSlice = 1024;
// The rows of a block of results that stays in the cache.
constexpr int64_t kTallest = 768;

struct Batch {
  const void* data;
  Sizes sizes, strides;
  size_t axes;
  int64_t rows, columns, count;

  // `x` must have the dtype and the batch of `first`.
  Batch(const char* op, const Tensor& x, const Tensor& first) {
    check_readable(op, "each operand", x, first);
    check_dtype(op, "each operand", x,
                first.scalar_type() == ScalarType::Double ? ScalarType::Double : ScalarType::Float);
    data = x.const_data_ptr(), sizes = x.sizes(), strides = x.strides(), axes = sizes.size() - 2;
    TORCHTF_CHECK(x.dim() >= 2 && x.dim() == first.dim() && x.numel() > 0 &&
                      sizes.slice(0, axes).equals(first.sizes().slice(0, axes)),
                  op, ": there is no kernel for shapes ", first.sizes(), " and ", sizes);
    rows = sizes[axes], columns = sizes[axes + 1], count = x.numel() / rows / columns;
  }

  template <class T>
  Strided<T> at(int64_t index) const {
    int64_t offset = 0;
    for (size_t i = axes; i-- > 1; index /= sizes[i]) offset += index % sizes[i] * strides[i];
    return {static_cast<const T*>(data) + offset + index * strides[0], strides[axes], strides[axes + 1]};
  }
};

int64_t divided_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The size of the parts, a multiple of `unit`, that cut `size` into about `parts`.
int64_t part_of(int64_t size, int64_t parts, int64_t unit) { return divided_up(divided_up(size, parts), unit) * unit; }

// Sums [count, slices, size] to [count, size].
void add_slices(const float* x, int64_t count, int64_t slices, int64_t size, float* out) {
  constexpr int64_t kRun = 256;
  const int64_t runs = divided_up(size, kRun);
  parallel_for(0, count * runs, kThreadWork / 4 / kRun / slices, [=](int64_t first, int64_t last) {
    for (int64_t task = first; task < last; ++task) {
      const int64_t index = task / runs, start = task % runs * kRun, some = std::min(kRun, size - start);
      double sums[kRun] = {};
      for (int64_t slice = index * slices; slice < (index + 1) * slices; ++slice) {
        for (int64_t i = 0; i < some; ++i) sums[i] += x[slice * size + start + i];
      }
      std::copy_n(sums, some, out + index * size + start);
    }
  });
}

[[maybe_unused]] Tensor matmul(const Tensor& left, const Tensor& right) {
  const Batch a("matmul", left, left), b("matmul", right, left);
  check_dtype("matmul", "a", left, ScalarType::Float);
  TORCHTF_CHECK(a.columns == b.rows, "matmul: shapes ", a.sizes, " and ", b.sizes, " do not fit");
  std::vector<int64_t> shape = a.sizes.vec();
  shape.back() = b.columns;
  const Tensor result = empty(shape, ScalarType::Float);
  const int64_t m = a.rows, k = a.columns, n = b.columns;
  const int64_t depth = m * n <= kFewResults && k >= 4 * kSlice ? kSlice : k, slices = divided_up(k, depth);
  const int64_t count = a.count * slices;
  const Tensor products = slices > 1 ? empty({count, m, n}, ScalarType::Float) : result;
  float* out = output_data<float>(products);
  const int64_t threads = std::clamp<double>(double(result.numel()) * k / kThreadWork, 1, num_threads());
  // The blocks are cut until the threads have even shares. No such cut changes the order of a sum.
  int64_t down = 1, across = divided_up(n, kBlockColumns), height = m, width = 0;
  for (;; width >= 2 * height && width > 64 ? ++across : ++down) {
    height = part_of(m, down, 6), width = part_of(n, across, 64);
    const int64_t blocks = count * divided_up(m, height) * divided_up(n, width);
    const double longest = double(divided_up(blocks, threads)) * std::min(height, m) * std::min(width, n);
    if (longest * threads <= 1.1 * products.numel() || down > 4 * threads) break;
  }
  down = divided_up(m, height), across = divided_up(n, width);
  const int64_t blocks = count * down * across, step = part_of(height, divided_up(height, kTallest), 6);
  parallel_for(0, blocks, std::max<int64_t>(blocks / threads, 1), [&](int64_t first, int64_t last) {
    struct alignas(64) Room {
      float floats[kProductRoom];
    };
    static thread_local const std::unique_ptr<Room> room(new Room);
    for (int64_t block = first; block < last; ++block) {
      const int64_t index = block / down / across, term = index % slices * depth, column = block % across * width;
      const int64_t top = block / across % down * height, bottom = std::min(top + height, m);
      for (int64_t row = top; row < bottom; row += step) {
        TORCHTF_SIMD(multiply_block(a.at<float>(index / slices).from(row, term),
                                    b.at<float>(index / slices).from(term, column), std::min(step, bottom - row),
                                    std::min(depth, k - term), std::min(width, n - column),
                                    out + (index * m + row) * n + column, n, room->floats));
      }
    }
  });
  if (slices > 1) add_slices(out, a.count, slices, m * n, output_data<float>(result));
  return result;
}

template <class T>
void solve_all(const Batch& a, const Batch& b, bool lower, T* out) {
  constexpr int64_t kStrip = 256 / sizeof(T);
  const int64_t n = a.rows, k = b.columns, strips = divided_up(k, kStrip);
  parallel_for(0, a.count * strips, kThreadWork / (n * (n + 64) * 16), [&](int64_t first, int64_t last) {
    // A strip is solved in a compact copy, whose rows do not compete for one set of the cache.
    const int64_t stride = std::min(k, kStrip);
    std::vector<T> x(n * stride);
    for (int64_t task = first; task < last; ++task) {
      const int64_t index = task / strips, column = task % strips * kStrip, width = std::min(kStrip, k - column);
      // An upper triangle is a lower one, read from its end.
      const int64_t start = lower ? 0 : n - 1, step = lower ? 1 : -1;
      const Strided<T> matrix = a.at<T>(index).from(start, start), given = b.at<T>(index).from(start, column);
      for (int64_t i = 0; i < n; ++i) {
        for (int64_t c = 0; c < width; ++c) x[i * stride + c] = given(i * step, c);
      }
      TORCHTF_SIMD(substitute<T>({matrix.data, step * matrix.down, step * matrix.across}, n, x.data(), stride, width));
      for (int64_t i = 0; i < n; ++i)
        std::copy_n(&x[i * stride], width, out + (index * n + start + i * step) * k + column);
    }
  });
}

Tensor triangular_solve(const Tensor& matrix, const Tensor& rhs, bool lower) {
  const Batch a("triangular_solve", matrix, matrix), b("triangular_solve", rhs, matrix);
  TORCHTF_CHECK(a.rows == a.columns && a.rows == b.rows, "triangular_solve: shapes ", a.sizes, " and ", b.sizes,
                " do not fit");
  const Tensor out = empty(b.sizes, rhs.scalar_type());
  rhs.scalar_type() == ScalarType::Float ? solve_all(a, b, lower, output_data<float>(out))
                                         : solve_all(a, b, lower, output_data<double>(out));
  return out;
}

template <class T>
bool factor_all(const Batch& a, T* out) {
  const int64_t n = a.rows;
  std::atomic<bool> definite{true};
  parallel_for(0, a.count, kThreadWork / (n * (n + 64) * 16), [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last && definite; ++index) {
      const Strided<T> matrix = a.at<T>(index);
      T* upper = out + index * n * n;
      // Bands of eight rows keep the lines that are read and written in the cache.
      for (int64_t band = 0; band < n; band += 8) {
        for (int64_t c = band; c < n; ++c) {
          for (int64_t i = band; i < std::min(band + 8, n); ++i) upper[i * n + c] = matrix(c, i);
        }
      }
      if (!TORCHTF_SIMD(factor_upper(upper, n))) definite = false;
    }
  });
  return definite;
}

// The result lies column by column, as that of torch does.
Tensor cholesky(const Tensor& matrix) {
  const Batch a("cholesky", matrix, matrix);
  TORCHTF_CHECK(a.rows == a.columns, "cholesky: shape ", a.sizes, " is not square");
  std::vector<int64_t> strides(a.axes + 2, 1);
  for (size_t i = a.axes + 1; i-- > 0;) strides[i] = strides[i + 1] * a.sizes[i + 1];
  std::swap(strides[a.axes], strides[a.axes + 1]);
  const Tensor out = empty_strided(a.sizes, strides, matrix.scalar_type());
  TORCHTF_CHECK(matrix.scalar_type() == ScalarType::Float ? factor_all(a, output_data<float>(out))
                                                          : factor_all(a, output_data<double>(out)),
                "cholesky: a must be finite and positive definite");
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("triangular_solve", TORCH_BOX(&triangular_solve));
  m.impl("cholesky", TORCH_BOX(&cholesky));
#if defined(__x86_64__)
  // MKL, on which torch multiplies, uses AVX-512 only on Intel's processors.
  __builtin_cpu_init();
  if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx512f")) m.impl("matmul", TORCH_BOX(&matmul));
#endif
}

}  // namespace torchtf::linalg
