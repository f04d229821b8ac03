// The kernel of every metric's update: a weighted sum in float64.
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
  for (const Sums& part : parts) sums += part;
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
    if (batch.term > Term::squared_error) check_dtype(op, "values", values, ScalarType::Float);
    batch.number = batch.term == Term::divergence ? group : number;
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

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("accumulate", TORCH_BOX(&accumulate)); }

}  // namespace torchtf::metrics
