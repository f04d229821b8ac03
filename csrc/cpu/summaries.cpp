// Extremes, sums of squares and moments of float32, in one pass, and their gradients.
#include <algorithm>
#include <cmath>

#include "abi.h"
#include "cpu/summaries_loops.h"

namespace torchtf::math {
namespace {

// The cuts depend on the shape alone, so the number of threads changes no result.
constexpr int64_t kPartElements = 1 << 15, kLeastPart = 256;

// The reduced axes must be leading ones, neighbours, or some of each.
struct Plan : SummaryJob {
  Tensor dense;
  std::vector<int64_t> shape;

  Plan(const Tensor& input, const std::vector<int64_t>& axes, bool keepdims)
      : SummaryJob{{}, 1, 1, 1, 1}, dense(input) {
    check_readable("summary", "x", input, input);
    check_dtype("summary", "x", input, ScalarType::Float);
    const Sizes sizes = input.sizes();
    TORCHTF_CHECK(input.numel() > 0, "summary: x must not be empty, but has shape ", sizes);
    int64_t* const extents[] = {&inner, &size, &outer, &repeats};
    int run = 0;
    for (int64_t axis = sizes.size(); axis-- > 0;) {
      const bool reduced = std::find(axes.begin(), axes.end(), axis) != axes.end();
      if (!reduced || keepdims) shape.insert(shape.begin(), reduced ? 1 : sizes[axis]);
      run += reduced != run % 2;
      TORCHTF_CHECK(run < 4, "summary: there is no kernel for axes ", Sizes(axes), " of shape ", sizes);
      *extents[run] *= sizes[axis];
    }
    part = std::max(kPartElements / inner, kLeastPart);
    parts = (size + part - 1) / part;
    dense = as_contiguous(input);
    x = input_data<float>(dense);
  }

  void summarize(Summary which, float* results) {
    std::vector<Partial<double>> room(parts > 1 ? parts * outer * inner : 0);
    how = which, out = results, partials = room.data();
    TORCHTF_SIMD(summarize(*this));
  }

  // A copy of a tensor that has one element for each result, or zeros.
  std::vector<float> per_result(const std::optional<Tensor>& given) const {
    if (!given) return std::vector<float>(outer * inner);
    check_readable("summary", "each operand", *given, dense);
    check_dtype("summary", "each operand", *given, ScalarType::Float);
    TORCHTF_CHECK(given->numel() == outer * inner, "summary: shape ", given->sizes(), " is not that of the result");
    const Tensor own = as_contiguous(*given);
    return {input_data<float>(own), input_data<float>(own) + outer * inner};
  }
};

Summary checked(int64_t code, Summary last) {
  TORCHTF_CHECK(0 <= code && code <= int64_t(last), "summary: there is no summary ", code);
  return Summary(code);
}

Tensor summary(const Tensor& x, const std::vector<int64_t>& axes, bool keepdims, int64_t code) {
  Plan plan(x, axes, keepdims);
  const Tensor out = empty(plan.shape, ScalarType::Float);
  plan.summarize(checked(code, Summary::norm), output_data<float>(out));
  return out;
}

std::tuple<Tensor, Tensor> moments(const Tensor& x, const std::vector<int64_t>& axes, bool keepdims) {
  Plan plan(x, axes, keepdims);
  const Tensor means = empty(plan.shape, ScalarType::Float), variances = empty(plan.shape, ScalarType::Float);
  plan.means = output_data<float>(means);
  plan.summarize(Summary::moments, output_data<float>(variances));
  return {means, variances};
}

// `other` is the result, or for moments the gradient of the mean.
Tensor summary_gradient(const Tensor& x, const std::vector<int64_t>& axes, int64_t code, const Tensor& grad,
                        const std::optional<Tensor>& other) {
  Plan plan(x, axes, false);
  const Summary how = checked(code, Summary::moments);
  std::vector<float> slopes = plan.per_result(grad), others = plan.per_result(other);
  const size_t count = slopes.size();
  const Tensor result = empty(x.sizes(), ScalarType::Float);
  float* out = output_data<float>(result);
  if (how == Summary::moments) {
    std::vector<float> means(count), errors(count), variances(count);
    plan.means = means.data(), plan.errors = errors.data();
    plan.summarize(how, variances.data());
    const double share = 1.0 / (plan.repeats * plan.size);
    for (size_t i = 0; i < count; ++i) slopes[i] *= 2 * share, others[i] = others[i] * share - errors[i] * slopes[i];
    TORCHTF_SIMD(spread(plan, Spread::affine, means.data(), slopes.data(), others.data(), out));
    return result;
  }
  if (how <= Summary::min) {
    TORCHTF_SIMD(spread(plan, Spread::tied, others.data(), nullptr, nullptr, out));
    plan.x = out;
    plan.summarize(Summary::squares, others.data());
  } else if (how == Summary::norm) {
    std::replace(others.begin(), others.end(), 0.f, INFINITY);
  } else {
    std::fill(others.begin(), others.end(), how == Summary::squares ? 0.5f : 1.f);
  }
  for (size_t i = 0; i < count; ++i) slopes[i] /= others[i];
  TORCHTF_SIMD(spread(plan, Spread::scaled, nullptr, slopes.data(), nullptr, out));
  return result;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("summary", TORCH_BOX(&summary));
  m.impl("moments", TORCH_BOX(&moments));
  m.impl("summary_gradient", TORCH_BOX(&summary_gradient));
}

}  // namespace torchtf::math
