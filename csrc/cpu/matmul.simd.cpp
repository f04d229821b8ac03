// A matrix product from register tiles over a packed copy of b.
#include "cpu/matrices_loops.h"
#include "cpu/vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using V = vec::Vec<float>;
constexpr int kLanes = vec::kLanes<float>, kTileRows = 6, kTileVectors = vec::kRegisters / 8;
constexpr int kPanel = kTileVectors * kLanes;
// No more terms than this are added in sequence, which keeps the error as low as that of torch's product.
constexpr int64_t kChain = 128;

TORCHTF_INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// Copies [depth, width] to rows that lie `stride` apart, each filled up to whole vectors with zeros.
void pack(Strided<float> source, int64_t depth, int64_t width, float* packed, int64_t stride) {
  if (source.across == 1) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t c = 0; c < width; c += kLanes) {
        vec::store(packed + k * stride + c, vec::load<float>(source.from(k, c).data, least(width - c, kLanes)));
      }
    }
    return;
  }
  for (int64_t c = 0; c < width; c += kLanes) {
    for (int64_t k = 0; k < depth; k += kLanes) {
      const int columns = least(width - c, kLanes), rows = least(depth - k, kLanes);
      V square[kLanes] = {};
      if (source.down == 1) {
        for (int i = 0; i < columns; ++i) square[i] = vec::load<float>(source.from(k, c + i).data, rows);
        vec::transpose(square);
      } else {
        for (int i = 0; i < rows; ++i) {
          for (int j = 0; j < columns; ++j) square[i][j] = source(k + i, c + j);
        }
      }
      for (int i = 0; i < rows; ++i) vec::store(packed + (k + i) * stride + c, square[i]);
    }
  }
}

struct Tile {
  Strided<float> a;
  const float* panel;
  int64_t rows, depth, columns;
  float* out;
  int64_t stride;
  bool adds;

  template <int kVectors>
  void run() const {
    // A tile with fewer rows computes its last row several times.
    int64_t offsets[kTileRows];
    for (int r = 0; r < kTileRows; ++r) offsets[r] = least(r, rows - 1) * a.down;
    const int last = columns - (kVectors - 1) * kLanes;
    const float *left = a.data, *right = panel;
    for (int64_t start = 0; start < depth; start += kChain) {
      V sums[kTileRows][kVectors] = {};
      for (int64_t k = least(depth - start, kChain); k > 0; --k, left += a.across, right += kPanel) {
#pragma GCC unroll 6
        for (int r = 0; r < kTileRows; ++r) {
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v) sums[r][v] += left[offsets[r]] * vec::load<float>(right + v * kLanes);
        }
      }
#pragma GCC unroll 6
      for (int r = 0; r < kTileRows; ++r) {
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          if (r >= rows) continue;
          float* p = out + r * stride + v * kLanes;
          const int count = v + 1 < kVectors ? kLanes : last;
          vec::store(p, adds || start ? sums[r][v] + vec::load<float>(p, count) : sums[r][v], count);
        }
      }
    }
  }

  template <int kVectors = kTileVectors>
  TORCHTF_INLINE void run_narrowest() const {
    if constexpr (kVectors > 1) {
      if (columns <= (kVectors - 1) * kLanes) return run_narrowest<kVectors - 1>();
    }
    run<kVectors>();
  }
};

}  // namespace

void multiply_block(Strided<float> a, Strided<float> b, int64_t rows, int64_t depth, int64_t columns, float* out,
                    int64_t stride, float* room) {
  float* const packed_a = room + kBlockDepth * kBlockColumns;
  for (int64_t k = 0; k < depth; k += kBlockDepth) {
    const int64_t some = least(depth - k, kBlockDepth);
    for (int64_t c = 0; c < columns; c += kPanel)
      pack(b.from(k, c), some, least(columns - c, kPanel), room + c * some, kPanel);
    for (int64_t first = 0; first < rows; first += kBlockRows) {
      const int64_t height = least(rows - first, kBlockRows);
      Strided<float> left = a.from(first, k);
      if (a.across > 1) {
        pack({left.data, left.across, left.down}, some, height, packed_a, kBlockRows);
        left = {packed_a, 1, kBlockRows};
      }
      for (int64_t r = 0; r < height; r += kTileRows) {
        for (int64_t c = 0; c < columns; c += kPanel) {
          Tile{left.from(r, 0),
               room + c * some,
               least(height - r, kTileRows),
               some,
               least(columns - c, kPanel),
               out + (first + r) * stride + c,
               stride,
               k > 0}
              .run_narrowest();
        }
      }
    }
  }
}

}  // namespace torchtf::TORCHTF_ISA
