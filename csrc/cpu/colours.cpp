// Conversions between RGB and HSV, and the adjustments that pass through HSV.
#include "abi.h"
#include "cpu/colours_loops.h"

namespace torchtf::image {
namespace {

Tensor recolour(const Tensor& x, int64_t kind, double amount) {
  const char* op = "recolour";
  check_readable(op, "x", x, x);
  check_dtype(op, "x", x, ScalarType::Float);
  TORCHTF_CHECK(x.dim() && x.sizes().back() == 3, op, ": x must have three channels, but has shape ", x.sizes());
  TORCHTF_CHECK(kind >= 0 && kind <= static_cast<int64_t>(Recolouring::kSaturation), op, ": there is no kind ", kind);
  Tensor out = empty(x.sizes(), ScalarType::Float);
  const Tensor dense = as_contiguous(x);
  TORCHTF_SIMD(recolour_pixels(input_data<float>(dense), x.numel() / 3, Recolouring{kind}, static_cast<float>(amount),
                               output_data<float>(out)));
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("recolour", TORCH_BOX(&recolour)); }

}  // namespace torchtf::image
