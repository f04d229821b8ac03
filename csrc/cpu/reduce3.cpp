#include "cpu/reduce3_drivers.h"
#include "reduce3_args.h"

namespace torchtf::reduce3 {
namespace {

Tensor result_of(Tensor x, Tensor y, int64_t op, int64_t axes, bool keepdims, bool wide, double eps) {
  return forward(x, y, op, axes, keepdims, wide, eps, [](const Problem& problem) {
    if (!result_by_tiles(problem)) result_by_cells(problem);
  });
}

std::tuple<Tensor, Tensor> gradients_of(Tensor grad, Tensor x, Tensor y, std::optional<Tensor> result, int64_t op,
                                        int64_t axes, bool keepdims, bool for_x, bool for_y) {
  return backward(grad, x, y, result, op, axes, keepdims, for_x, for_y, [](const Problem& problem) {
    if (!gradients_by_tiles(problem)) gradients_by_cells(problem);
  });
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("reduce3", TORCH_BOX(&result_of));
  m.impl("reduce3_backward", TORCH_BOX(&gradients_of));
}

}  // namespace torchtf::reduce3
