// The argument checks and the results of the reduce3 ops, for the CPU and CUDA.
//
//   reduce3(Tensor x, Tensor y, int op, int axes, bool keepdims, bool wide, float eps) -> Tensor
//   reduce3_backward(Tensor grad, Tensor x, Tensor y, Tensor? result, int op, int axes, bool keepdims,
//                    bool for_x, bool for_y) -> (Tensor, Tensor)
//
// x and y have one rank and dtype, any strides, and shapes that broadcast. Bit i of `axes` reduces axis i.
// The result is contiguous, and float64 if `wide`, else float32. The backward op may be given that result
// to save work. Its gradients are as `empty_like` makes them, or have shape (0) where not asked for.
#pragma once

#include "abi.h"
#include "reduce3_layout.h"

namespace torchtf::reduce3 {

inline Element element_of(const char* name, ScalarType dtype) {
  switch (dtype) {
    case ScalarType::Float: return Element::float32;
    case ScalarType::Double: return Element::float64;
    case ScalarType::Half: return Element::float16;
    case ScalarType::BFloat16: return Element::bfloat16;
    case ScalarType::Bool:
    case ScalarType::Byte: return Element::uint8;
    case ScalarType::Char: return Element::int8;
    case ScalarType::Short: return Element::int16;
    case ScalarType::UInt16: return Element::uint16;
    case ScalarType::Int: return Element::int32;
    case ScalarType::UInt32: return Element::uint32;
    case ScalarType::Long: return Element::int64;
    case ScalarType::UInt64: return Element::uint64;
    default: fail(name, ": there is no kernel for dtype ", dtype);
  }
}

// Checks x and y, then takes the other operands one by one.
class Arguments {
 public:
  Arguments(const char* name, const Tensor& x, const Tensor& y, int64_t op, int64_t axes, bool keepdims)
      : name_(name), axes_(axes), keepdims_(keepdims) {
    check_readable(name, "x", x, x);
    check_readable(name, "y", y, x);
    check_dtype(name, "y", y, x.scalar_type());
    const Sizes xs = x.sizes(), ys = y.sizes();
    rank_ = xs.size();
    TORCHTF_CHECK(op >= 0 && op < kOps, name, ": op must be in [0, ", kOps, "), but is ", op);
    TORCHTF_CHECK(xs.size() == ys.size() && rank_ <= kMaxRank, name, ": x and y must have one rank of at most ",
                  kMaxRank, ", but have shapes ", xs, " and ", ys);
    TORCHTF_CHECK(axes >= 0 && axes >> rank_ == 0, name, ": axes must be a mask of ", rank_, " bits, but is ", axes);
    problem_.op = Op(op);
    double pairs = 1;
    for (int i = 0; i < rank_; ++i) {
      TORCHTF_CHECK(xs[i] == ys[i] || xs[i] == 1 || ys[i] == 1, name, ": x and y must broadcast, but have shapes ",
                    xs, " and ", ys);
      dims_[i].size = xs[i] == 1 ? ys[i] : xs[i];
      pairs *= std::max<int64_t>(dims_[i].size, 1);
      if (!reduces(i) || keepdims) shape_[result_rank_++] = reduces(i) ? 1 : dims_[i].size;
    }
    TORCHTF_CHECK(pairs < 0x1p56, name, ": x and y must broadcast to fewer than 2^56 elements, but have shapes ", xs,
                  " and ", ys);
    set(kX, x);
    set(kY, y);
  }

  Sizes result_shape() const { return {shape_, result_rank_}; }

  void set(Operand operand, const Tensor& tensor) {
    const Sizes sizes = tensor.sizes(), strides = tensor.strides();
    const bool skips = (operand == kResult || operand == kGrad) && !keepdims_;
    for (int i = 0, axis = 0; i < rank_; ++i) {
      if (skips && reduces(i)) continue;
      dims_[i].stride[operand] = sizes[axis] == 1 ? 0 : strides[axis];
      ++axis;
    }
    problem_.buffers[operand] = {const_cast<void*>(tensor.const_data_ptr()), element_of(name_, tensor.scalar_type())};
  }

  // The result's strides, with no memory behind them.
  void lay_out_result() {
    int64_t stride = 1;
    for (int i = rank_; i-- > 0;) {
      if (!reduces(i)) dims_[i].stride[kResult] = std::exchange(stride, stride * dims_[i].size);
    }
  }

  Problem& finish() {
    for (int i = rank_; i-- > 0;) (reduces(i) ? problem_.reduced : problem_.kept).add(dims_[i]);
    problem_.kept.simplify();
    problem_.reduced.simplify();
    return problem_;
  }

 private:
  bool reduces(int axis) const { return axes_ >> axis & 1; }

  const char* name_;
  int64_t axes_, rank_, shape_[kMaxRank];
  size_t result_rank_ = 0;
  bool keepdims_;
  Dim dims_[kMaxRank];
  Problem problem_;
};

// Calls run(problem) to fill the result, unless that is empty. The reduction may be.
template <class Run>
Tensor forward(const Tensor& x, const Tensor& y, int64_t op, int64_t axes, bool keepdims, bool wide, double eps,
               const Run& run) {
  Arguments arguments("reduce3", x, y, op, axes, keepdims);
  TORCHTF_CHECK(eps >= 0, "reduce3: eps must be at least 0, but is ", eps);
  Tensor result = empty(arguments.result_shape(), wide ? ScalarType::Double : ScalarType::Float, x);
  arguments.set(kResult, result);
  Problem& problem = arguments.finish();
  problem.eps = eps;
  if (problem.kept.size() > 0) run(problem);
  return result;
}

// Calls run(problem) to fill the gradients that were asked for, unless there is nothing to add up.
template <class Run>
std::tuple<Tensor, Tensor> backward(const Tensor& grad, const Tensor& x, const Tensor& y,
                                    const std::optional<Tensor>& result, int64_t op, int64_t axes, bool keepdims,
                                    bool for_x, bool for_y, const Run& run) {
  const char* name = "reduce3_backward";
  Arguments arguments(name, x, y, op, axes, keepdims);
  TORCHTF_CHECK(Op(op) < Op::hamming, name, ": op ", op, " has no gradient");
  const ScalarType dtype = x.scalar_type();
  TORCHTF_CHECK(dtype == ScalarType::Float || dtype == ScalarType::Double || dtype == ScalarType::Half ||
                    dtype == ScalarType::BFloat16,
                name, ": x must be floating, but has dtype ", dtype);
  const auto set_cells = [&](Operand operand, const char* argument, const Tensor& tensor) {
    check_readable(name, argument, tensor, x);
    check_shape(name, argument, tensor, arguments.result_shape());
    check_dtype(name, argument, tensor, dtype == ScalarType::Double ? dtype : ScalarType::Float);
    arguments.set(operand, tensor);
  };
  set_cells(kGrad, "grad", grad);
  if (result && result->defined() && result->is_contiguous()) set_cells(kResult, "result", *result);
  arguments.lay_out_result();

  const auto allocate = [&](Operand operand, const Tensor& input, bool wanted) {
    if (!wanted) return empty({int64_t{0}}, dtype, input);
    Tensor gradient = input.is_contiguous() ? empty(input.sizes(), dtype, input) : torch::stable::empty_like(input);
    if (input.is_cpu() && !input.is_contiguous()) {
      advise_huge_pages(gradient.mutable_data_ptr(), gradient.numel() * gradient.element_size());
    }
    arguments.set(operand, gradient);
    return gradient;
  };
  Tensor grad_x = allocate(kGradX, x, for_x), grad_y = allocate(kGradY, y, for_y);
  if (x.numel() == 0 || y.numel() == 0) return {torch::stable::zero_(grad_x), torch::stable::zero_(grad_y)};
  if (for_x || for_y) run(arguments.finish());
  return {grad_x, grad_y};
}

}  // namespace torchtf::reduce3
