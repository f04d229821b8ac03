// top_k and in_top_k. Both pass over most of a row with one vector comparison per block.
#include <algorithm>
#include <cmath>

#include "cpu/parallel.h"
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

bool within_top(const float* row, int64_t size, int64_t target, int64_t k) {
  constexpr int64_t kBlock = 64;
  if (target < 0 || target >= size) return false;
  const float own = row[target];
  int64_t ahead = 0;
  for (int64_t i = 0; i < size; i += kBlock) {
    int32_t greater = 0, unbounded = 0;
    for (int64_t j = i, end = std::min(i + kBlock, size); j < end; ++j) {
      greater += row[j] > own;
      unbounded |= !(std::abs(row[j]) < INFINITY);
    }
    if (unbounded || (ahead += greater) >= k) return false;
  }
  return true;
}

Tensor in_top_k(const Tensor& scores, const Tensor& targets, int64_t k) {
  check_readable("in_top_k", "scores", scores, scores);
  check_readable("in_top_k", "targets", targets, scores);
  check_dtype("in_top_k", "scores", scores, ScalarType::Float);
  TORCHTF_CHECK(scores.dim() == 2, "in_top_k: scores must be a matrix, not of shape ", scores.sizes());
  const int64_t batch = scores.size(0), size = scores.size(1);
  check_shape("in_top_k", "targets", targets, batch);
  const Tensor dense = as_contiguous(scores), labels = as_contiguous(targets), out = empty(batch, ScalarType::Bool);
  with_index_type("in_top_k", targets, [&]<class Index>(Index) {
    const float* rows = input_data<float>(dense);
    const Index* target = input_data<Index>(labels);
    bool* hits = output_data<bool>(out);
    parallel_for(0, batch, kGrain / (size + 1), [=](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) hits[i] = within_top(rows + i * size, size, target[i], k);
    });
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("top_k", TORCH_BOX(&top_k));
  m.impl("in_top_k", TORCH_BOX(&in_top_k));
}

}  // namespace torchtf::math
