#include "cpu/merge_loops.h"
#include "merge_args.h"

namespace torchtf::merge {
namespace {

// `space` has room for the sizes and the strides of `input`. Axes that continue each other are joined.
Stream stream_of(const Tensor& input, const std::vector<int64_t>& order, int64_t* space) {
  const Sizes input_sizes = input.sizes(), input_strides = input.strides();
  int64_t *sizes = space, *strides = space + order.size(), rank = 0;
  for (const int64_t axis : order) {
    const int64_t size = input_sizes[axis], stride = input_strides[axis];
    if (size == 1) continue;
    if (rank > 0 && strides[rank - 1] == size * stride) {
      sizes[rank - 1] *= size;
    } else {
      sizes[rank++] = size;
    }
    strides[rank - 1] = stride;
  }
  return {input.const_data_ptr(), rank == 1 && strides[0] == 1 ? 0 : rank, sizes, strides};
}

template <Op op>
Tensor merge(const std::vector<Tensor>& inputs) {
  const Element element = check_inputs(op, inputs);
  const std::vector<int64_t> order = memory_order(inputs[0]);
  Tensor out = empty_result(inputs[0], order, op == Op::max_index ? ScalarType::Int : inputs[0].scalar_type());
  if (out.numel() == 0) return out;
  std::vector<int64_t> space(2 * order.size() * inputs.size());
  std::vector<Stream> streams(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    streams[i] = stream_of(inputs[i], order, space.data() + 2 * order.size() * i);
  }
  TORCHTF_SIMD(merge_streams(op, element, streams.data(), streams.size(), out.numel(), out.mutable_data_ptr()));
  return out;
}

Tensor mergemax_backward(const Tensor& grad, const Tensor& index, int64_t count) {
  Tensor out = empty_spread(grad, index, count);
  const Tensor values = as_contiguous(grad), winners = as_contiguous(index);
  TORCHTF_SIMD(merge_spread(values.const_data_ptr(), input_data<int32_t>(winners), count, grad.numel(),
                            grad.element_size(), out.mutable_data_ptr()));
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("mergeadd", TORCH_BOX(&merge<Op::add>));
  m.impl("mergeavg", TORCH_BOX(&merge<Op::avg>));
  m.impl("mergemax", TORCH_BOX(&merge<Op::max>));
  m.impl("mergemaxindex", TORCH_BOX(&merge<Op::max_index>));
  m.impl("mergemax_backward", TORCH_BOX(&mergemax_backward));
}

}  // namespace torchtf::merge
