// The kernels that give one result for each row of class scores.
#include "abi.h"
#include "cpu/class_scores_loops.h"
#include "cpu/parallel.h"

namespace torchtf::class_scores {
namespace {

// The scores that are worth a thread.
constexpr int64_t kGrain = 1 << 15;

// Calls body(rows' scores, first row, number of rows, classes) on stretches of the rows of `scores`.
void for_each_stretch(const char* op, const Tensor& scores, const auto& body) {
  const ScalarType dtype = scores.scalar_type();
  TORCHTF_CHECK(dtype == ScalarType::Float || dtype == ScalarType::Double, op, ": no kernel for scores of dtype ",
                dtype);
  const Tensor dense = as_contiguous(scores);
  const int64_t classes = dense.sizes().back();
  const void* data = dense.const_data_ptr();
  parallel_for(0, dense.numel() / classes, kGrain / classes + 1, [&](int64_t first, int64_t last) {
    if (dtype == ScalarType::Float)
      body(static_cast<const float*>(data) + first * classes, first, last - first, classes);
    else
      body(static_cast<const double*>(data) + first * classes, first, last - first, classes);
  });
}

Sizes rows_of(const char* op, const Tensor& scores) {
  check_readable(op, "scores", scores, scores);
  const Sizes sizes = scores.sizes();
  TORCHTF_CHECK(scores.is_cpu() && !sizes.empty() && sizes.back() > 0, op,
                ": scores must be on the CPU and have a class, but have shape ", sizes);
  return sizes.slice(0, sizes.size() - 1);
}

Tensor dense_labels(const char* op, const Tensor& labels, const Tensor& scores, ScalarType dtype, Sizes shape) {
  check_readable(op, "labels", labels, scores);
  check_dtype(op, "labels", labels, dtype);
  check_shape(op, "labels", labels, shape);
  return as_contiguous(labels);
}

Tensor top_class_of(const Tensor& scores) {
  Tensor out = empty(rows_of("top_class", scores), ScalarType::Long);
  int64_t* chosen = output_data<int64_t>(out);
  for_each_stretch("top_class", scores, [&](const auto* data, int64_t first, int64_t rows, int64_t classes) {
    TORCHTF_SIMD(top_class(data, rows, classes, chosen + first));
  });
  return out;
}

Tensor among_top_of(const Tensor& scores, const Tensor& labels, int64_t k) {
  const char* op = "among_top";
  const Sizes shape = rows_of(op, scores);
  const Tensor dense = dense_labels(op, labels, scores, ScalarType::Long, shape);
  const int64_t* wanted = input_data<int64_t>(dense);
  Tensor out = empty(shape, ScalarType::Bool);
  bool* found = output_data<bool>(out);
  for_each_stretch(op, scores, [&](const auto* data, int64_t first, int64_t rows, int64_t classes) {
    TORCHTF_SIMD(among_top(data, wanted + first, rows, classes, k, found + first));
  });
  return out;
}

template <Measure measure>
Tensor measure_of(const Tensor& labels, const Tensor& scores) {
  const char* op = "measure_rows";
  const Sizes shape = rows_of(op, scores);
  check_dtype(op, "scores", scores, ScalarType::Float);
  const Tensor dense = dense_labels(op, labels, scores, ScalarType::Float, scores.sizes());
  const float* wanted = input_data<float>(dense);
  Tensor out = empty(shape, ScalarType::Float);
  float* results = output_data<float>(out);
  for_each_stretch(op, scores, [&](const void* data, int64_t first, int64_t rows, int64_t classes) {
    const float* own = static_cast<const float*>(data);
    TORCHTF_SIMD(measure_rows(measure, own, wanted + first * classes, rows, classes, results + first));
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("top_class", TORCH_BOX(&top_class_of));
  m.impl("among_top", TORCH_BOX(&among_top_of));
  m.impl("row_crossentropy", TORCH_BOX(&measure_of<Measure::crossentropy>));
  m.impl("row_hinge", TORCH_BOX(&measure_of<Measure::hinge>));
  m.impl("row_cosine", TORCH_BOX(&measure_of<Measure::cosine>));
}

}  // namespace torchtf::class_scores
