// All pairs, and their gradients, by tiles that reuse each element from shared memory 64 times.
//
// Most GPUs are many times slower in double, so a tile of float32 or half data is first summed in float,
// with compensation. One whose values float could not hold is marked, and a second launch redoes it in double.
#include "cuda/reduce3_job.h"

namespace torchtf::reduce3 {
namespace {

// A thread has kQuad x kQuad cells of the tile. A stage brings in kDepth terms for each row and column.
constexpr int kTile = 64, kSide = kTile / kQuad, kDepth = 16, kStageQuads = kDepth / kQuad;
static_assert(kSide * kSide == kThreads && kTile * kStageQuads == kThreads);

// The job's `kept` no longer has these two dimensions, and so counts batches.
struct Tiling {
  Dim rows, columns;
  int64_t down, along, count;
  uint8_t* marks;
};

// A Work has kSums sums a cell, of terms that combine kRowPlanes numbers of the row with one of the column.
// Its stage() reads those for one quad, and returns whether T could not hold them.
template <class T, class Work>
TORCHTF_KERNEL tiles_kernel(const __grid_constant__ Job job, const __grid_constant__ Tiling tiling) {
  constexpr bool narrow = std::is_same_v<T, float>;
  constexpr int planes = Work::kRowPlanes, n = Work::kSums;
  // The padding spreads the writes of a stage over the memory banks.
  __shared__ Quad<T> of_rows[planes][kDepth][kSide + 1], of_columns[kDepth][kSide + 1];
  const int line = threadIdx.x / kStageQuads, stage_quad = threadIdx.x % kStageQuads;
  const int my_rows = threadIdx.x / kSide, my_columns = threadIdx.x % kSide;

  for (int64_t tile = blockIdx.x; tile < tiling.count; tile += gridDim.x) {
    if (!narrow && tiling.marks && !tiling.marks[tile]) continue;
    const int64_t band = tile / tiling.along, batch = band / tiling.down;
    const int64_t row = (band - batch * tiling.down) * kTile, column = (tile - band * tiling.along) * kTile;
    const Offsets corner = job.problem.kept.locate(batch).moved(tiling.rows, row).moved(tiling.columns, column);
    const int rows = tiling.rows.size - row < kTile ? int(tiling.rows.size - row) : kTile;
    const int columns = tiling.columns.size - column < kTile ? int(tiling.columns.size - column) : kTile;
    const Offsets mine = corner.moved(tiling.rows, my_rows * kQuad).moved(tiling.columns, my_columns * kQuad);
    const auto cells_in_row = [&](int i) { return my_rows * kQuad + i < rows ? columns - my_columns * kQuad : 0; };

    Quad<T> own[kQuad];
    T sums[kQuad][kQuad][n] = {}, totals[kQuad][kQuad][n] = {};
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      own[i] = Work::template own<T>(job, mine.moved(tiling.rows, i), tiling.columns, cells_in_row(i));
    }
    bool doubtful = false;
    for (int64_t first = 0; first < job.quads.count; first += kStageQuads) {
      Offsets at = corner;
      const int count = first + stage_quad < job.quads.count ? job.locate(first + stage_quad, at) : 0;
      Quad<T> for_row[planes], for_column;
      doubtful |= Work::stage(job, at.moved(tiling.rows, line), line < rows ? count : 0, for_row,
                              at.moved(tiling.columns, line), line < columns ? count : 0, for_column);
      __syncthreads();
#pragma unroll
      for (int k = 0; k < kQuad; ++k) {
        const int depth = stage_quad * kQuad + k;
#pragma unroll
        for (int p = 0; p < planes; ++p) of_rows[p][depth][line / kQuad].at[line % kQuad] = for_row[p].at[k];
        of_columns[depth][line / kQuad].at[line % kQuad] = for_column.at[k];
      }
      __syncthreads();
#pragma unroll(narrow ? 4 : 1)
      for (int depth = 0; depth < kDepth; ++depth) {
        const Quad<T> b = of_columns[depth][my_columns];
#pragma unroll
        for (int i = 0; i < kQuad; ++i) {
          T a[planes];
#pragma unroll
          for (int p = 0; p < planes; ++p) a[p] = of_rows[p][depth][my_rows].at[i];
#pragma unroll
          for (int j = 0; j < kQuad; ++j) Work::step(job, sums[i][j], a, b.at[j], own[i].at[j]);
        }
      }
      if constexpr (narrow) {
        // Kahan's step: what the total could not take stays behind, and starts the next stage's sum.
#pragma unroll
        for (int c = 0; c < kQuad * kQuad * n; ++c) {
          const int i = c / n / kQuad, j = c / n % kQuad;
          T &sum = sums[i][j][c % n], &total = totals[i][j][c % n];
          const T next = total + sum;
          sum -= next - total;
          total = next;
        }
      }
    }

    // A copy in local memory, so that the long code of `finish` need not be unrolled.
    double finished[kQuad * kQuad][n];
#pragma unroll
    for (int c = 0; c < kQuad * kQuad * n; ++c) {
      const int i = c / n / kQuad, j = c / n % kQuad;
      finished[c / n][c % n] = narrow ? totals[i][j][c % n] : sums[i][j][c % n];
    }
#pragma unroll 1
    for (int c = 0; c < kQuad * kQuad; ++c) {
      if (c % kQuad >= cells_in_row(c / kQuad)) continue;
      for (const double sum : finished[c]) doubtful |= !(fabs(sum) >= Work::kLeastFloat && fabs(sum) < 0x1p127);
      Work::finish(job, mine.moved(tiling.rows, c / kQuad).moved(tiling.columns, c % kQuad), finished[c]);
    }
    if constexpr (narrow) {
      const bool marked = __syncthreads_or(doubtful);
      if (threadIdx.x == 0) tiling.marks[tile] = marked;
    }
  }
}

// The rows are sub-tensors of x, and the columns those of y.
template <class F>
struct PairSums {
  static constexpr int kSums = F::kSums, kRowPlanes = 1;
  // Jaccard's sums can cancel, and the bound of Equals is a double.
  static constexpr bool kTriesFloat = !std::is_same_v<F, Jaccard> && !std::is_same_v<F, Equals>;
  // A smaller sum of products may have lost terms to underflow.
  static constexpr double kLeastFloat = F::kSquares || std::is_same_v<F, Dot> ? 0x1p-80 : 0;

  template <class T>
  static TORCHTF_DEVICE Quad<T> own(const Job&, const Offsets&, const Dim&, int) {
    return {};
  }
  template <class T>
  static TORCHTF_DEVICE bool stage(const Job& job, const Offsets& row, int row_count, Quad<T>* x,
                                   const Offsets& column, int column_count, Quad<T>& y) {
    read(job.element(), job.place(kX, row, row_count), job.place(kY, column, column_count), *x, y);
    return false;
  }
  template <class T>
  static TORCHTF_DEVICE void step(const Job& job, T* sums, const T* x, T y, T) {
    F::step(sums, pair_of(*x, y), job.problem.eps);
  }
  static TORCHTF_DEVICE void finish(const Job& job, const Offsets& cell, const double* sums) {
    reduce3::finish<F>(job, cell, sums);
  }
};

// The rows are sub-tensors of the operand, the columns their elements, and the terms the other operand's
// sub-tensors. So a row brings the weights of its pairs, and a column the other operand's elements.
template <class F, Operand Gradient>
struct PairShares {
  static constexpr int kSums = 1, kRowPlanes = F::kWeights;
  static constexpr bool kTriesFloat = F::kWeights == 1;
  static constexpr double kLeastFloat = 0;
  static constexpr Operand kOwn = Gradient == kGradX ? kX : kY, kOther = Gradient == kGradX ? kY : kX;

  template <class T>
  static TORCHTF_DEVICE Quad<T> own(const Job& job, const Offsets& at, const Dim& columns, int count) {
    return read<T>(job.element(), {job.problem.buffers[kOwn].data, at.of[kOwn], columns.stride[kOwn], count});
  }
  template <class T>
  static TORCHTF_DEVICE bool stage(const Job& job, const Offsets& row, int row_count, Quad<T>* weights,
                                   const Offsets& column, int column_count, Quad<T>& other) {
    bool underflows = false;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      double wide[F::kWeights] = {};
      if (i < row_count) weights_at<F>(job, row.moved(job.quads.inner, i), wide);
      underflows |= wide[0] != 0 && fabs(wide[0]) < 0x1p-120;
#pragma unroll
      for (int k = 0; k < F::kWeights; ++k) weights[k].at[i] = T(wide[k]);
    }
    other = read<T>(job.element(), job.place(kOther, column, column_count));
    return underflows;
  }
  template <class T>
  static TORCHTF_DEVICE void step(const Job&, T* sums, const T* weights, T other, T own) {
    sums[0] += Gradient == kGradX ? F::grad_x(pair_of(own, other), weights) : F::grad_y(pair_of(other, own), weights);
  }
  static TORCHTF_DEVICE void finish(const Job& job, const Offsets& cell, const double* sums) {
    write_one(job.problem.buffers[Gradient], cell.of[Gradient], sums[0]);
  }
};

// Removes and returns the longest dimension along which `constant` does not move and `moving` does.
Dim take_longest(Dims& dims, Operand constant, Operand moving) {
  int best = -1;
  for (int i = 0; i < dims.rank; ++i) {
    const Dim& dim = dims.at[i];
    if (!dim.stride[constant] && dim.stride[moving] && (best < 0 || dim.size > dims.at[best].size)) best = i;
  }
  return dims.take(best);
}

template <class Work>
bool run(const Launcher& launch, const Job& job, const Dim& rows, const Dim& columns, const Tensor& like) {
  Tiling tiling{rows, columns, ceil_div(rows.size, kTile), ceil_div(columns.size, kTile), 0, nullptr};
  tiling.count = tiling.down * tiling.along * job.problem.kept.size();
  // A thin tile wastes most of its threads, and a few very deep ones most of the device.
  if (std::min(rows.size, columns.size) < kSide || job.terms < kQuad) return false;
  if (tiling.count * 64 < launch.wave() && job.terms > 1024) return false;

  std::optional<Tensor> marks;
  if constexpr (Work::kTriesFloat) {
    const Element element = job.problem.buffers[kX].element;
    const bool wide = element == Element::float64 || job.problem.buffers[kResult].element == Element::float64;
    if (is_floating(element) && !wide) {
      marks = empty({tiling.count}, ScalarType::Byte, like);
      tiling.marks = output_data<uint8_t>(*marks);
      launch(tiles_kernel<float, Work>, tiling.count, job, tiling);
    }
  }
  launch(tiles_kernel<double, Work>, tiling.count, job, tiling);
  return true;
}

}  // namespace

bool sums_by_tiles(const Launcher& launch, const Job& whole, const Tensor& like) {
  if (is_wide_integer(whole.problem.buffers[kX].element)) return false;
  Job job = whole;
  const Dim rows = take_longest(job.problem.kept, kY, kX), columns = take_longest(job.problem.kept, kX, kY);
  return visit(job.problem.op, [&]<class F>(F) { return run<PairSums<F>>(launch, job, rows, columns, like); });
}

bool gradient_by_tiles(const Launcher& launch, const Job& whole, Operand gradient, const Tensor& like) {
  Job job = whole;
  const Dim rows = take_longest(job.problem.kept, gradient == kGradX ? kY : kX, kResult);
  const Dim columns = take_longest(job.problem.kept, kResult, gradient);
  bool ran = false;
  visit_gradient(job.problem.op, [&]<class F>(F) {
    ran = gradient == kGradX ? run<PairShares<F, kGradX>>(launch, job, rows, columns, like)
                             : run<PairShares<F, kGradY>>(launch, job, rows, columns, like);
  });
  return ran;
}

}  // namespace torchtf::reduce3
