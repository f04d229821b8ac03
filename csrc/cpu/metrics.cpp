// The kernels of the metrics: a weighted sum in float64, and the ranking of class scores.
#include <algorithm>

#include "abi.h"
#include "cpu/metrics_loops.h"
#include "cpu/parallel.h"

namespace torchtf::metrics {
namespace {

// The terms that one task sums. It is fixed, so a result does not depend on the number of threads.
constexpr int64_t kChunk = 1 << 15;

Element element_of(const char* op, const char* name, const Tensor& tensor, bool wide_float_only) {
  const ScalarType dtype = tensor.scalar_type();
  if (dtype == ScalarType::Float) return Element::f32;
  if (dtype == ScalarType::Double) return Element::f64;
  if (!wide_float_only) {
    if (dtype == ScalarType::Half) return Element::f16;
    if (dtype == ScalarType::BFloat16) return Element::bf16;
    if (dtype == ScalarType::Bool) return Element::boolean;
    if (dtype == ScalarType::Int) return Element::i32;
    if (dtype == ScalarType::Long) return Element::i64;
  }
  fail(op, ": no kernel for ", name, " of dtype ", dtype);
}

double* state_data(const char* name, const Tensor& state) {
  check_readable("accumulate", name, state, state);
  TORCHTF_CHECK(state.is_cpu() && state.numel() == 1, "accumulate: ", name, " must be one number on the CPU");
  check_dtype("accumulate", name, state, ScalarType::Double);
  return output_data<double>(state);
}

Sums sum_batch(const Batch& batch) {
  if (batch.size <= kChunk) return TORCHTF_SIMD(sum_terms(batch, 0, batch.size));
  std::vector<Sums> parts((batch.size + kChunk - 1) / kChunk);
  parallel_for(0, parts.size(), 2, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      parts[i] = TORCHTF_SIMD(sum_terms(batch, i * kChunk, std::min(batch.size, (i + 1) * kChunk)));
  });
  Sums sums{};
  for (const Sums& part : parts) sums = {sums.weighted + part.weighted, sums.weight + part.weight};
  return sums;
}

void accumulate(Tensor total, Tensor count, Tensor values, std::optional<Tensor> targets,
                std::optional<Tensor> weights, int64_t term, double number, int64_t group, bool count_weights) {
  const char* op = "accumulate";
  double *total_data = state_data("total", total), *count_data = state_data("count", count);
  TORCHTF_CHECK(group > 0, op, ": group must be positive, but is ", group);
  check_readable(op, "values", values, total);
  Batch batch{};
  batch.size = values.numel();
  if (batch.size == 0) return;
  batch.element = element_of(op, "values", values, targets.has_value());
  values = as_contiguous(values);
  batch.values = values.const_data_ptr();
  if (targets) {
    TORCHTF_CHECK(term > 0 && term <= static_cast<int>(Term::squared_hinge), op, ": no term ", term, " has targets");
    check_readable(op, "targets", *targets, total);
    check_dtype(op, "targets", *targets, values.scalar_type());
    check_shape(op, "targets", *targets, values.sizes());
    targets = as_contiguous(*targets);
    batch.targets = targets->const_data_ptr();
    batch.term = static_cast<Term>(term);
    batch.number = batch.element == Element::f32 ? static_cast<float>(number) : number;
    if (batch.term >= Term::hinge) {
      Batch labels = batch;
      labels.term = Term::not_binary;
      labels.values = labels.targets;
      batch.number = sum_batch(labels).weighted == 0;
    }
  }
  if (weights) {
    check_readable(op, "weights", *weights, total);
    TORCHTF_CHECK(weights->numel() > 0 && batch.size % weights->numel() == 0, op, ": weights of shape ",
                  weights->sizes(), " do not divide values of shape ", values.sizes());
    batch.weight_element = element_of(op, "weights", *weights, true);
    batch.run = batch.size / weights->numel();
    weights = as_contiguous(*weights);
    batch.weights = weights->const_data_ptr();
  }
  const Sums sums = sum_batch(batch);
  const double shared = targets ? 1 : number;
  *total_data += sums.weighted * shared / group;
  *count_data += (count_weights ? sums.weight * shared : batch.size) / group;
}

// Calls body(rows' scores, first row, number of rows, classes) on stretches of the rows of `scores`.
void for_each_stretch(const char* op, const Tensor& scores, const auto& body) {
  const Element element = element_of(op, "scores", scores, true);
  const Tensor dense = as_contiguous(scores);
  const int64_t classes = dense.sizes().back();
  const void* data = dense.const_data_ptr();
  parallel_for(0, dense.numel() / classes, kChunk / classes + 1, [&](int64_t first, int64_t last) {
    if (element == Element::f32)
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
  check_readable(op, "labels", labels, scores);
  check_dtype(op, "labels", labels, ScalarType::Long);
  check_shape(op, "labels", labels, shape);
  const Tensor dense = as_contiguous(labels);
  const int64_t* wanted = input_data<int64_t>(dense);
  Tensor out = empty(shape, ScalarType::Bool);
  bool* found = output_data<bool>(out);
  for_each_stretch(op, scores, [&](const auto* data, int64_t first, int64_t rows, int64_t classes) {
    TORCHTF_SIMD(among_top(data, wanted + first, rows, classes, k, found + first));
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("accumulate", TORCH_BOX(&accumulate));
  m.impl("top_class", TORCH_BOX(&top_class_of));
  m.impl("among_top", TORCH_BOX(&among_top_of));
}

}  // namespace torchtf::metrics
