// categorical: the class at which each row's cumulative distribution passes each point of [0, 1).
#include <algorithm>
#include <cmath>

#include "abi.h"

namespace torchtf::random {
namespace {

// As std::upper_bound, but with no branch on the random `point`.
int64_t count_up_to(const double* totals, int64_t size, double point) {
  int64_t start = 0;
  for (; size > 1; size -= size / 2) start += (totals[start + size / 2 - 1] <= point) * (size / 2);
  return start + (size && totals[start] <= point);
}

template <class T>
void invert(const T* logits, int64_t classes, const double* points, int64_t count, double* totals, int64_t* out) {
  T largest = -INFINITY;
  for (int64_t j = 0; j < classes; ++j) largest = std::isfinite(logits[j]) ? std::max(largest, logits[j]) : largest;
  double total = 0;
  for (int64_t j = 0; j < classes; ++j) totals[j] = total += std::isfinite(logits[j]) ? std::exp(logits[j] - largest) : 0;
  for (int64_t i = 0; i < count; ++i) out[i] = count_up_to(totals, classes, points[i] * total);
}

Tensor categorical(const Tensor& logits, const Tensor& points) {
  const char* op = "categorical";
  check_readable(op, "logits", logits, logits);
  check_readable(op, "points", points, logits);
  check_dtype(op, "points", points, ScalarType::Double);
  const bool single = logits.scalar_type() == ScalarType::Float;
  if (!single) check_dtype(op, "logits", logits, ScalarType::Double);
  TORCHTF_CHECK(logits.dim() == 2 && points.dim() == 2 && logits.size(0) == points.size(0), op,
                ": logits and points must be matrices of one height, not ", logits.sizes(), " and ", points.sizes());
  const Tensor x = as_contiguous(logits), at = as_contiguous(points), result = empty(points.sizes(), ScalarType::Long);
  const int64_t rows = x.size(0), classes = x.size(1), count = at.size(1);
  std::vector<double> totals(rows ? classes : 0);
  const double* from = input_data<double>(at);
  int64_t* out = output_data<int64_t>(result);
  const auto run = [&](const auto* data) {
    for (int64_t row = 0; row < rows; ++row) {
      invert(data + row * classes, classes, from + row * count, count, totals.data(), out + row * count);
    }
  };
  single ? run(input_data<float>(x)) : run(input_data<double>(x));
  return result;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("categorical", TORCH_BOX(&categorical)); }

}  // namespace torchtf::random
