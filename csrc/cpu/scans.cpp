// Running sums and products, in either direction, with or without each element's own term.
#include <algorithm>
#include <cmath>

#include "cpu/parallel.h"
#include "cpu/wide_types.h"

namespace torchtf::math {
namespace {

// As in torchtf/ops/math/scans.py.
enum class Scan : int64_t { sum, product, log_sum };

constexpr int64_t kColumns = 256;

// Floats accumulate in double. Integers accumulate unsigned, where wrapping is defined.
template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;

template <Scan how, class A>
A step(A total, A term) {
  if constexpr (how == Scan::sum) return total + term;
  if constexpr (how == Scan::product) return total * term;
  if (total == term) return total + A(M_LN2);  // Equal infinities have no difference.
  return (total > term ? total : term) + std::log1p(std::exp(-std::abs(double(total - term))));
}

// `width` neighbouring columns of `size` rows that lie `stride` apart.
template <Scan how, bool exclusive, class T>
inline void scan_columns(const T* __restrict x, T* __restrict out, int64_t size, int64_t stride, int64_t width) {
  Total<T> totals[kColumns];
  for (int64_t j = 0; j < width; ++j) {
    totals[j] = x[j];
    out[j] = !exclusive ? x[j] : how == Scan::log_sum ? -std::numeric_limits<T>::infinity() : T(how == Scan::product);
  }
  for (int64_t i = 1; i < size; ++i) {
    x += stride, out += stride;
    for (int64_t j = 0; j < width; ++j) {
      const Total<T> before = totals[j];
      totals[j] = step<how, Total<T>>(before, x[j]);
      out[j] = T(exclusive ? before : totals[j]);
    }
  }
}

template <Scan how, bool exclusive, class T>
void scan_all(const T* x, T* out, int64_t outer, int64_t size, int64_t inner, bool reverse) {
  const int64_t blocks = (inner + kColumns - 1) / kColumns, stride = reverse ? -inner : inner;
  const int64_t grain = (how == Scan::log_sum ? 1 << 11 : 1 << 15) / (size * std::min(inner, kColumns));
  parallel_for(0, outer * blocks, grain, [=](int64_t first, int64_t last) {
    for (int64_t task = first; task < last; ++task) {
      const int64_t column = task % blocks * kColumns;
      const int64_t at = (task / blocks * size + (reverse ? size - 1 : 0)) * inner + column;
      // A constant width keeps the one total in a register.
      if (inner == 1) scan_columns<how, exclusive>(x + at, out + at, size, stride, 1);
      else scan_columns<how, exclusive>(x + at, out + at, size, stride, std::min(kColumns, inner - column));
    }
  });
}

template <Scan how, class T>
auto loop_for(bool exclusive) {
  return exclusive ? scan_all<how, true, T> : scan_all<how, false, T>;
}

Tensor scan(const Tensor& x, int64_t code, int64_t axis, bool exclusive, bool reverse) {
  check_readable("scan", "x", x, x);
  const Sizes sizes = x.sizes();
  const Scan how = Scan(code);
  TORCHTF_CHECK(0 <= axis && axis < x.dim(), "scan: shape ", sizes, " has no axis ", axis);
  const Tensor dense = as_contiguous(x), out = empty(sizes, x.scalar_type());
  if (x.numel() == 0) return out;
  int64_t outer = 1;
  for (int64_t i = 0; i < axis; ++i) outer *= sizes[i];
  with_wide_type("scan", x, [&]<class T>(T) {
    auto loop = how == Scan::sum ? loop_for<Scan::sum, T>(exclusive)
                : how == Scan::product ? loop_for<Scan::product, T>(exclusive) : nullptr;
    if constexpr (std::is_floating_point_v<T>) {
      if (how == Scan::log_sum) loop = loop_for<Scan::log_sum, T>(exclusive);
    }
    TORCHTF_CHECK(loop, "scan: there is no scan ", code, " for dtype ", x.scalar_type());
    loop(input_data<T>(dense), output_data<T>(out), outer, sizes[axis], x.numel() / outer / sizes[axis], reverse);
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("scan", TORCH_BOX(&scan)); }

}  // namespace torchtf::math
