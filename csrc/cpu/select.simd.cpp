#include "cpu/select_loops.h"

namespace torchtf::TORCHTF_ISA {
namespace {

int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

template <int64_t N>
struct Fixed {
  constexpr operator int64_t() const { return N; }
};

template <class Bits, class C, class X, class Y, class O>
inline __attribute__((always_inline)) void blend(const uint8_t* __restrict condition, C c_step, const Bits* x, X x_step,
                                                 const Bits* y, Y y_step, Bits* __restrict out, O step, int64_t n) {
  for (int64_t i = 0; i < n; ++i) {
    const Bits keep = -Bits(condition[i * c_step] != 0);
    out[i * step] = (x[i * x_step] & keep) | (y[i * y_step] & ~keep);
  }
}

template <class Bits>
void run(Plane c, Plane x, Plane y, int64_t rows, int64_t columns, void* result) {
  const auto* flags = static_cast<const uint8_t*>(c.data);
  const auto *a = static_cast<const Bits*>(x.data), *b = static_cast<const Bits*>(y.data);
  Bits* out = static_cast<Bits*>(result);
  const auto tile = [=](auto c_step, auto x_step, auto y_step, int64_t top, int64_t bottom, int64_t left, int64_t n) {
    for (int64_t r = top; r < bottom; ++r) {
      blend(flags + r * c.down + left * c_step, c_step, a + r * x.down + left * x_step, x_step,
            b + r * y.down + left * y_step, y_step, out + r * columns + left, Fixed<1>{}, n);
    }
  };
  constexpr int64_t kBlock = 256;
  if (columns < 6) {  // Rows too short for a loop of their own go a block at a time, column by column.
    for (int64_t r = 0; r < rows; r += kBlock) {
      for (int64_t k = 0; k < columns; ++k) {
        blend(flags + r * c.down + k * c.across, c.down, a + r * x.down + k * x.across, x.down,
              b + r * y.down + k * y.across, y.down, out + r * columns + k, columns, least(kBlock, rows - r));
      }
    }
  } else if (c.across > 1 || x.across > 1 || y.across > 1) {
    constexpr int64_t kRows = 256, kColumns = 32;  // The rows of a tile share the cache lines of a transposed operand.
    for (int64_t r = 0; r < rows; r += kRows) {
      for (int64_t k = 0; k < columns; k += kColumns) {
        tile(c.across, x.across, y.across, r, least(rows, r + kRows), k, least(kColumns, columns - k));
      }
    }
  } else if (c.across == 0 && columns * sizeof(Bits) >= 256) {  // Only the side that is chosen is read.
    for (int64_t r = 0; r < rows; ++r, out += columns) {
      const bool first = flags[r * c.down];
      const Bits* from = first ? a + r * x.down : b + r * y.down;
      if (first ? x.across : y.across) {
        __builtin_memcpy(out, from, columns * sizeof(Bits));
      } else {
        const Bits value = *from;
        for (int64_t i = 0; i < columns; ++i) out[i] = value;
      }
    }
  } else {
    const auto with_step = [](int64_t step, const auto& body) { step ? body(Fixed<1>{}) : body(Fixed<0>{}); };
    with_step(c.across, [&](auto c_step) {
      with_step(x.across, [&](auto x_step) {
        with_step(y.across, [&](auto y_step) { tile(c_step, x_step, y_step, 0, rows, 0, columns); });
      });
    });
  }
}

}  // namespace

void select_plane(Plane condition, Plane x, Plane y, int64_t rows, int64_t columns, int bytes, void* out) {
  const auto typed = bytes == 1 ? run<uint8_t> : bytes == 2 ? run<uint16_t> : bytes == 4 ? run<uint32_t> : run<uint64_t>;
  typed(condition, x, y, rows, columns, out);
}

}  // namespace torchtf::TORCHTF_ISA
