#include "cpu/parallel.h"
#include "cpu/select_loops.h"

namespace torchtf::TORCHTF_ISA {
namespace {

template <class Bits, bool XScalar, bool YScalar>
void blend(const uint8_t* __restrict condition, const Bits* x, const Bits* y, Bits* __restrict out, int64_t first,
           int64_t last) {
  for (int64_t i = first; i < last; ++i) {
    const Bits keep = -Bits(condition[i] != 0);
    out[i] = (x[XScalar ? 0 : i] & keep) | (y[YScalar ? 0 : i] & ~keep);
  }
}

template <class Bits>
void run(const uint8_t* condition, const void* x, bool x_scalar, const void* y, bool y_scalar, int64_t size, void* out) {
  const auto loop = x_scalar ? (y_scalar ? blend<Bits, true, true> : blend<Bits, true, false>)
                             : (y_scalar ? blend<Bits, false, true> : blend<Bits, false, false>);
  parallel_for(0, size, 1 << 15, [=](int64_t first, int64_t last) {
    loop(condition, static_cast<const Bits*>(x), static_cast<const Bits*>(y), static_cast<Bits*>(out), first, last);
  });
}

}  // namespace

void select_elements(const uint8_t* condition, const void* x, bool x_scalar, const void* y, bool y_scalar, int64_t size,
                     int bytes, void* out) {
  const auto typed = bytes == 1 ? run<uint8_t> : bytes == 2 ? run<uint16_t> : bytes == 4 ? run<uint32_t> : run<uint64_t>;
  typed(condition, x, x_scalar, y, y_scalar, size, out);
}

}  // namespace torchtf::TORCHTF_ISA
