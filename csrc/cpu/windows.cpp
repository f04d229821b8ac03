// Pooling, and direct convolution for inputs so small that setting torch's up would take longer.
#include <algorithm>
#include <numeric>

#include "abi.h"
#include "cpu/windows_loops.h"

namespace torchtf::nn {
namespace {

// The windows along one axis.
struct Placement {
  int64_t size, stride, dilation, before, results;
};

Reach reach_forward(const Placement& p, int64_t length, int64_t result) {
  const int64_t start = result * p.stride - p.before;
  const int64_t first = start < 0 ? (p.dilation - 1 - start) / p.dilation : 0;
  const bool overhangs = start + (p.size - 1) * p.dilation >= length;
  const int64_t last = overhangs ? (length - start + p.dilation - 1) / p.dilation : p.size;
  return {first, start + first * p.dilation, std::max<int64_t>(last - first, 0)};
}

Reach reach_transposed(const Placement& p, int64_t length, int64_t result) {
  Reach reach{};
  for (int64_t tap = p.size; tap-- > 0;) {
    const int64_t start = result + p.before - tap * p.dilation;
    if (start >= 0 && start % p.stride == 0 && start / p.stride < length) reach = {tap, start / p.stride, reach.count + 1};
  }
  return reach;
}

// `numbers` lists the sizes, strides, dilations, paddings before and after, and counts of the windows. Each list
// has at least two entries, so over one axis the first entry is spare. `lengths` replaces the counts if transposed.
struct Geometry {
  size_t axes;
  Placement placements[3];

  Geometry(const char* op, const Tensor& x, const std::vector<int64_t>& numbers, const std::vector<int64_t>* lengths) {
    check_readable(op, "x", x, x);
    check_dtype(op, "x", x, ScalarType::Float);
    axes = x.dim() - 2;
    const size_t n = std::max<size_t>(axes, 2);
    TORCHTF_CHECK(axes >= 1 && axes <= 3 && numbers.size() == 6 * n && (!lengths || lengths->size() == n), op,
                  ": geometry ", Sizes(numbers), " does not fit shape ", x.sizes());
    for (size_t i = 0; i < axes; ++i) {
      const int64_t* g = &numbers[n - axes + i];
      const Placement p{g[0], g[n], g[2 * n], g[3 * n], lengths ? (*lengths)[n - axes + i] : g[5 * n]};
      TORCHTF_CHECK(std::min({p.size, p.stride, p.dilation}) > 0 && std::min(p.before, p.results) >= 0 &&
                        std::max({p.size, p.stride, p.dilation, p.before, p.results}) < (1 << 30),
                    op, ": geometry ", Sizes(numbers), " is out of range");
      placements[i] = p;
    }
  }
};

// Lays the windows over `x`, and returns the result that loop(job) fills.
template <class Loop>
Tensor over_windows(const Tensor& x, const Geometry& geometry, int64_t outputs, bool transposed, const Loop& loop) {
  const Sizes shape = x.sizes();
  const size_t n = geometry.axes;
  int64_t sizes[5] = {shape[0]}, results = 0;
  for (size_t i = 0; i < n; ++i) results += sizes[i + 1] = geometry.placements[i].results;
  sizes[n + 1] = outputs;
  Tensor out = empty(Sizes(sizes, n + 2), ScalarType::Float);
  if (out.numel() == 0) return out;

  const Tensor dense = as_contiguous(x);
  constexpr Reach kOnly{0, 0, 1};
  const WindowAxis absent{1, 1, 1, 1, 1, &kOnly};
  WindowJob job{shape[0], shape[n + 1], outputs, {absent, absent, absent},
                input_data<float>(dense), output_data<float>(out)};
  std::vector<Reach> reaches(results);
  Reach* next = reaches.data();
  for (size_t i = 0; i < n; ++i) {
    const Placement& p = geometry.placements[i];
    const int64_t length = shape[i + 1], shared = transposed ? std::gcd(p.stride, p.dilation) : 1;
    job.axes[3 - n + i] = {length, p.size, p.results, transposed ? p.stride / shared : 1,
                           transposed ? -p.dilation / shared : p.dilation, next};
    for (int64_t k = 0; k < p.results; ++k) *next++ = (transposed ? reach_transposed : reach_forward)(p, length, k);
  }
  loop(job);
  return out;
}

Tensor pool_windows(const Tensor& x, const std::vector<int64_t>& numbers, bool maximum) {
  const Geometry geometry("pool_windows", x, numbers, nullptr);
  return over_windows(x, geometry, x.sizes().back(), false,
                      [&](const WindowJob& job) { TORCHTF_SIMD(pool_windows(job, maximum)); });
}

// `filters` is [*window, inputs, outputs], [*window, 1, inputs] for depthwise, or transposed [*window, outputs, inputs].
Tensor convolve(const char* op, const Tensor& x, const Tensor& filters, const Geometry& geometry, bool transposed) {
  check_readable(op, "filters", filters, x);
  check_dtype(op, "filters", filters, ScalarType::Float);
  const Sizes shape = x.sizes(), window = filters.sizes();
  const size_t n = geometry.axes;
  bool fits = window.size() == n + 2;
  for (size_t i = 0; fits && i < n; ++i) fits = window[i] == geometry.placements[i].size;
  const int64_t inputs = fits ? window[n + transposed] : 0, outputs = fits ? window[n + !transposed] : 0;
  TORCHTF_CHECK(fits && (inputs == shape.back() || (inputs == 1 && outputs == shape.back())), op, ": filters of shape ",
                window, " do not fit shape ", shape, " and the geometry");
  const Tensor dense = as_contiguous(filters);
  const float* weights = input_data<float>(dense);
  std::vector<float> turned(transposed ? filters.numel() : 0);
  for (size_t tap = 0; tap < turned.size(); tap += inputs * outputs) {
    for (int64_t i = 0; i < inputs; ++i) {
      for (int64_t o = 0; o < outputs; ++o) turned[tap + i * outputs + o] = weights[tap + o * inputs + i];
    }
  }
  return over_windows(x, geometry, outputs, transposed, [&](const WindowJob& job) {
    TORCHTF_SIMD(convolve_windows(job, transposed ? turned.data() : weights, inputs != job.inputs));
  });
}

Tensor convolve_windows(const Tensor& x, const Tensor& filters, const std::vector<int64_t>& numbers) {
  const char* op = "convolve_windows";
  return convolve(op, x, filters, Geometry(op, x, numbers, nullptr), false);
}

Tensor spread_windows(const Tensor& x, const Tensor& filters, const std::vector<int64_t>& numbers,
                      const std::vector<int64_t>& lengths) {
  const char* op = "spread_windows";
  return convolve(op, x, filters, Geometry(op, x, numbers, &lengths), true);
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("pool_windows", TORCH_BOX(&pool_windows));
  m.impl("convolve_windows", TORCH_BOX(&convolve_windows));
  m.impl("spread_windows", TORCH_BOX(&spread_windows));
}

}  // namespace torchtf::nn
