#include "array_args.h"
#include "cuda/device.h"

namespace torchtf::array {
namespace {

using namespace cuda;

// One pass that writes each element once. An index is only ever compared, so none can be out of bounds.
template <class Value, class Index>
TORCHTF_KERNEL one_hot_kernel(const void* indices, const void* on, const void* off, Split split, void* out) {
  constexpr int n = Pack<Value>::kSize;
  const Value hot = *static_cast<const Value*>(on), cold = *static_cast<const Value*>(off);
  const int64_t size = split.outer * split.middle * split.inner;
  for (int64_t at = thread_number() * n; at < size; at += thread_count() * n) {
    const int64_t line = at / split.inner;
    int64_t outer = line / split.middle, label = line - outer * split.middle, inner = at - line * split.inner;
    Pack<Value> pack{};
#pragma unroll
    for (int i = 0; i < n; ++i) {
      if (at + i >= size) break;
      pack.at[i] = static_cast<const Index*>(indices)[outer * split.inner + inner] == label ? hot : cold;
      if (++inner == split.inner) inner = 0, ++label;
      if (label == split.middle) label = 0, ++outer;
    }
    Value* to = static_cast<Value*>(out) + at;
    at + n <= size ? store<true>(to, pack, n) : store<false>(to, pack, size - at);
  }
}

Tensor one_hot(const Tensor& indices, int64_t depth, const Tensor& on, const Tensor& off, int64_t axis) {
  Tensor out = empty_one_hot(indices, depth, on, off, axis);
  const Launcher launch(indices);
  const Tensor dense = as_contiguous(indices);
  with_word(on.element_size(), [&]<class Value>(Value) {
    launch(dense.element_size() == 4 ? one_hot_kernel<Value, int32_t> : one_hot_kernel<Value, int64_t>,
           ceil_div(out.numel(), kThreads * Pack<Value>::kSize), dense.const_data_ptr(), on.const_data_ptr(),
           off.const_data_ptr(), split_at(out.sizes(), axis, 1), out.mutable_data_ptr());
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CUDA, m) { m.impl("one_hot", TORCH_BOX(&one_hot)); }

}  // namespace torchtf::array
