#include "cuda/reduce3_job.h"
#include "reduce3_args.h"

namespace torchtf::reduce3 {
namespace {

void sum_cells(const Launcher& launch, const Job& job, const Tensor& like) {
  if (!sums_by_tiles(launch, job, like)) sums_by_cells(launch, job, like);
}

Tensor result_of(Tensor x, Tensor y, int64_t op, int64_t axes, bool keepdims, bool wide, double eps) {
  return forward(x, y, op, axes, keepdims, wide, eps,
                 [&](const Problem& problem) { sum_cells(Launcher(x), Job(problem, {}), x); });
}

// The gradient of a broadcast operand is another reduction: of its shares, over the dimensions that it lacks.
Problem regrouped(const Problem& problem, Operand gradient) {
  Problem sum = problem;
  sum.kept = sum.reduced = {};
  for (const Dims* dims : {&problem.kept, &problem.reduced}) {
    for (int i = 0; i < dims->rank; ++i) (dims->at[i].stride[gradient] ? sum.kept : sum.reduced).add(dims->at[i]);
  }
  sum.kept.simplify();
  sum.reduced.simplify();
  return sum;
}

void run_backward(const Problem& problem, const Tensor& like) {
  const Launcher launch(like);
  Planes planes{nullptr, problem.kept.size()};
  std::optional<Tensor> memory;
  if (const int count = visit(problem.op, []<class F>(F) { return F::kWeighsSums ? F::kWeights : 0; })) {
    memory = empty({count, planes.size}, ScalarType::Double, like);
    planes.data = output_data<double>(*memory);
    sum_cells(launch, Job(problem, planes), like);
  }
  Problem direct = problem;
  for (const Operand gradient : {kGradX, kGradY}) {
    if (!problem.buffers[gradient].data) continue;
    const Job job(regrouped(problem, gradient), planes);
    if (job.terms == 1) continue;
    direct.buffers[gradient].data = nullptr;
    if (!gradient_by_tiles(launch, job, gradient, like)) gradient_by_cells(launch, job, gradient, like);
  }
  if (direct.buffers[kGradX].data || direct.buffers[kGradY].data) spread_by_cells(launch, Job(direct, planes), like);
}

std::tuple<Tensor, Tensor> gradients_of(Tensor grad, Tensor x, Tensor y, std::optional<Tensor> result, int64_t op,
                                        int64_t axes, bool keepdims, bool for_x, bool for_y) {
  return backward(grad, x, y, result, op, axes, keepdims, for_x, for_y,
                  [&](const Problem& problem) { run_backward(problem, x); });
}

}  // namespace

TORCHTF_KERNELS(CUDA, m) {
  m.impl("reduce3", TORCH_BOX(&result_of));
  m.impl("reduce3_backward", TORCH_BOX(&gradients_of));
}

}  // namespace torchtf::reduce3
