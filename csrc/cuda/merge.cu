#include "cuda/device.h"
#include "merge_args.h"

namespace torchtf::merge {
namespace {

using namespace cuda;

// A launch takes its inputs by value, which needs no copy from the host and can be captured in a graph.
constexpr int kMaxInputs = 64;
// Inputs with another layout than the result's are copied, this many at a time.
constexpr size_t kMaxCopies = 4;

// Between launches, running values wait in `values`, and running indices in `out`.
struct Pass {
  const void* inputs[kMaxInputs];
  int32_t count, first;
  bool last, aligned;
  int64_t size;
  void* values;
  void* out;
};

template <bool Whole, class F, class S, class A>
TORCHTF_DEVICE void fold_pack(const F& f, const Pass& pass, int64_t at) {
  constexpr int n = Pack<S>::kSize;
  const int64_t left = pass.size - at;
  const auto input = [&](int k) { return load<Whole, n>(static_cast<const S*>(pass.inputs[k]) + at, left); };
  Pack<A, n> value;
  Pack<int32_t, n> index{};
  if (pass.first == 0) {
    const Pack<S> x = input(0);
#pragma unroll
    for (int i = 0; i < n; ++i) value.at[i] = f.start(A(x.at[i]));
  } else {
    value = load<Whole, n>(static_cast<const A*>(pass.values) + at, left);
    if constexpr (F::kIndexed) index = load<Whole, n>(static_cast<const int32_t*>(pass.out) + at, left);
  }
#pragma unroll(Whole ? 4 : 1)
  for (int k = pass.first == 0; k < pass.count; ++k) {
    const Pack<S> x = input(k);
#pragma unroll
    for (int i = 0; i < n; ++i) f.step(value.at[i], index.at[i], A(x.at[i]), pass.first + k);
  }
  if (!pass.last) store<Whole>(static_cast<A*>(pass.values) + at, value, left);
  if constexpr (F::kIndexed) {
    store<Whole>(static_cast<int32_t*>(pass.out) + at, index, left);
  } else if (pass.last) {
    Pack<S> result;
#pragma unroll
    for (int i = 0; i < n; ++i) result.at[i] = S(f.finish(value.at[i]));
    store<Whole>(static_cast<S*>(pass.out) + at, result, left);
  }
}

template <class F, class S, class A>
TORCHTF_KERNEL merge_kernel(const F f, const __grid_constant__ Pass pass) {
  constexpr int n = Pack<S>::kSize;
  for (int64_t at = thread_number() * n; at < pass.size; at += thread_count() * n) {
    if (pass.aligned && at + n <= pass.size) {
      fold_pack<true, F, S, A>(f, pass, at);
    } else {
      fold_pack<false, F, S, A>(f, pass, at);
    }
  }
}

bool same_layout(const Tensor& a, const Tensor& b) {
  const Sizes sizes = a.sizes(), strides_a = a.strides(), strides_b = b.strides();
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] != 1 && strides_a[i] != strides_b[i]) return false;
  }
  return true;
}

template <Op op>
Tensor merge(const std::vector<Tensor>& inputs) {
  const Element element = check_inputs(op, inputs);
  const Launcher launch(inputs[0]);
  const std::vector<int64_t> order = memory_order(inputs[0]);
  const ScalarType dtype = inputs[0].scalar_type();
  Tensor out = empty_result(inputs[0], order, op == Op::max_index ? ScalarType::Int : dtype);
  const int64_t count = inputs.size(), size = out.numel();
  if (size == 0) return out;

  visit<Half, BFloat16>(op, element, count, [&]<class F, class S, class A>(F f, S*, A*) {
    std::optional<Tensor> values;
    for (int64_t next = 0; next < count;) {
      Pass pass{{}, 0, static_cast<int32_t>(next), false, true, size, nullptr, out.mutable_data_ptr()};
      // The allocator reuses these in stream order, so they may go as soon as the launch is queued.
      std::vector<Tensor> copies;
      for (; next < count && pass.count < kMaxInputs && copies.size() < kMaxCopies; ++next) {
        const Tensor* input = &inputs[next];
        if (!same_layout(*input, out)) {
          copies.push_back(empty_result(out, order, dtype));
          torch::stable::copy_(copies.back(), *input);
          input = &copies.back();
        }
        pass.aligned &= is_aligned(pass.inputs[pass.count++] = input->const_data_ptr());
      }
      pass.last = next == count;
      if (!pass.last && !values) values = empty({size * int64_t{sizeof(A)}}, ScalarType::Byte, out);
      if (values) pass.values = values->mutable_data_ptr();
      launch(merge_kernel<F, S, A>, ceil_div(size, kThreads * Pack<S>::kSize), f, pass);
    }
  });
  return out;
}

template <class Bits>
TORCHTF_KERNEL spread_kernel(const void* grad, const int32_t* index, int64_t count, int64_t size, void* out) {
  for (int64_t i = thread_number(); i < size; i += thread_count()) {
    const Bits value = static_cast<const Bits*>(grad)[i];
    const int32_t winner = index[i];
    for (int64_t k = 0; k < count; ++k) static_cast<Bits*>(out)[k * size + i] = k == winner ? value : 0;
  }
}

Tensor mergemax_backward(const Tensor& grad, const Tensor& index, int64_t count) {
  Tensor out = empty_spread(grad, index, count);
  const Launcher launch(grad);
  const Tensor values = as_contiguous(grad), winners = as_contiguous(index);
  const size_t bytes = grad.element_size();
  launch(bytes == 2 ? spread_kernel<uint16_t> : bytes == 4 ? spread_kernel<uint32_t> : spread_kernel<uint64_t>,
         ceil_div(grad.numel(), kThreads), values.const_data_ptr(), input_data<int32_t>(winners), count, grad.numel(),
         out.mutable_data_ptr());
  return out;
}

}  // namespace

TORCHTF_KERNELS(CUDA, m) {
  m.impl("mergeadd", TORCH_BOX(&merge<Op::add>));
  m.impl("mergeavg", TORCH_BOX(&merge<Op::avg>));
  m.impl("mergemax", TORCH_BOX(&merge<Op::max>));
  m.impl("mergemaxindex", TORCH_BOX(&merge<Op::max_index>));
  m.impl("mergemax_backward", TORCH_BOX(&mergemax_backward));
}

}  // namespace torchtf::merge
