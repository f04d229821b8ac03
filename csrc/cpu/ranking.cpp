// argmax, argmin and top_k, which passes over most of a row with one vector comparison per block.
#include <algorithm>

#include "cpu/parallel.h"
#include "cpu/positions_loops.h"
#include "cpu/vec.h"
#include "cpu/wide_types.h"

namespace torchtf::math {
namespace {

// Inserting into a sorted list takes time in proportion to its length.
constexpr int64_t kMostKept = 64;
constexpr int64_t kGrain = 1 << 15;

// NaN is the greatest value.
template <class T>
bool above(T a, T b) {
  return !(a <= b) && b == b;
}

template <class T, class Index>
void top_of_row(const T* x, int64_t size, int64_t k, T* values, Index* indices) {
  constexpr int kBlock = 4 * vec::kLanes<T>;
  // The top cannot reach below the last k elements. Without that bound a rising row would insert them all.
  T floor = x[size - 1];
  for (int64_t i = size - k; i < size; ++i) floor = above(floor, x[i]) ? x[i] : floor;
  const auto insert = [&](int64_t at, int64_t i) {
    for (; at > 0 && above(x[i], values[at - 1]); --at) values[at] = values[at - 1], indices[at] = indices[at - 1];
    values[at] = x[i], indices[at] = Index(i);
  };
  for (int64_t i = 0; i < k; ++i) insert(i, i);
  for (int64_t i = k; i < size; i += kBlock) {
    const int64_t end = std::min(i + kBlock, size);
    if (end - i == kBlock) {
      vec::Mask<vec::Vec<T>> wanted{};
      for (int j = 0; j < kBlock; j += vec::kLanes<T>) wanted |= ~(vec::load<T>(x + i + j) <= values[k - 1]);
      if (!vec::any(wanted)) continue;
    }
    for (int64_t j = i; j < end; ++j) {
      if (above(x[j], values[k - 1]) && !(x[j] < floor)) insert(k - 1, j);
    }
  }
}

std::tuple<Tensor, Tensor> top_k(const Tensor& x, int64_t k, bool long_indices) {
  check_readable("top_k", "x", x, x);
  std::vector<int64_t> shape = x.sizes().vec();
  const int64_t size = shape.empty() ? 0 : shape.back();
  TORCHTF_CHECK(0 < k && k <= std::min(size, kMostKept) && (long_indices || size - 1 <= INT32_MAX),
                "top_k: there is no kernel for k = ", k, " and shape ", x.sizes());
  shape.back() = k;
  const Tensor dense = as_contiguous(x), values = empty(shape, x.scalar_type());
  const Tensor indices = empty(shape, long_indices ? ScalarType::Long : ScalarType::Int);
  with_wide_type("top_k", x, [&]<class T>(T) {
    with_index_type("top_k", indices, [&]<class Index>(Index) {
      const T* rows = input_data<T>(dense);
      T* top = output_data<T>(values);
      Index* places = output_data<Index>(indices);
      parallel_for(0, x.numel() / size, kGrain / (size + 32 * k), [=](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) top_of_row(rows + i * size, size, k, top + i * k, places + i * k);
      });
    });
  });
  return {values, indices};
}

Tensor first_extreme(const Tensor& x, int64_t axis, bool greatest) {
  check_readable("first_extreme", "x", x, x);
  std::vector<int64_t> shape = x.sizes().vec();
  TORCHTF_CHECK(0 <= axis && axis < x.dim() && x.numel() > 0 && shape[axis] < 1 << 30,
                "first_extreme: there is no kernel for axis ", axis, " of shape ", x.sizes());
  int64_t outer = 1;
  for (int64_t i = 0; i < axis; ++i) outer *= shape[i];
  const int64_t size = shape[axis];
  shape.erase(shape.begin() + axis);
  const Tensor dense = as_contiguous(x), out = empty(shape, ScalarType::Long);
  with_wide_type("first_extreme", x, [&]<class T>(T) {
    const int64_t inner = out.numel() / outer;
    TORCHTF_SIMD(first_extremes(input_data<T>(dense), outer, size, inner, greatest, output_data<int64_t>(out)));
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("top_k", TORCH_BOX(&top_k));
  m.impl("first_extreme", TORCH_BOX(&first_extreme));
}

}  // namespace torchtf::math
