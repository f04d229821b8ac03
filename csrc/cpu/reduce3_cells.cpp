// Runs any reduce3 problem cell by cell.
#include "cpu/reduce3_drivers.h"
#include "cpu/reduce3_walk.h"

namespace torchtf::reduce3 {
namespace {

// Squares of float64 data can leave the range of a double. Such cells of a block are summed again in long
// double, and handed to use(functor, cell, sums).
template <class Use>
void redo_extreme_cells(const Problem& problem, const Walk& walk, const Block& block, const double* block_sums,
                        const Use& use) {
  if (problem.buffers[kX].element != Element::float64) return;
  visit(problem.op, [&]<class F>(F functor) {
    if constexpr (F::kSquares) {
      for (int64_t c = 0; c < block.cells; ++c) {
        double narrow[F::kSums];
        for (int k = 0; k < F::kSums; ++k) narrow[k] = block_sums[k * kCells + c];
        if (!F::out_of_range(narrow)) continue;
        long double sums[F::kSums] = {};
        const Dim inner = problem.reduced.rank ? problem.reduced.at[0] : Dim{};
        for (int64_t index = 0, count = problem.reduced.size(); index < count; index += inner.size) {
          const Offsets start = problem.reduced.locate(index, block.offsets.moved(walk.cell, c));
          const double* x = static_cast<const double*>(problem.at(kX, start).data);
          const double* y = static_cast<const double*>(problem.at(kY, start).data);
          for (int64_t i = 0; i < inner.size; ++i) {
            F::step(sums, pair_of<long double>(x[i * inner.stride[kX]], y[i * inner.stride[kY]]), 0);
          }
        }
        use(functor, c, sums);
      }
    }
  });
}

bool is_broadcast(const Problem& problem, Operand gradient) {
  for (const Dims* dims : {&problem.kept, &problem.reduced}) {
    for (int i = 0; i < dims->rank; ++i) {
      if (dims->at[i].stride[gradient] == 0) return true;
    }
  }
  return false;
}

// The weights of all cells, in planes that are laid out as the result.
struct WeightPlanes {
  WeightPlanes(int64_t cells, int count) : cells(cells), count(count), memory(cells * count) {}

  Buffer plane(int k) const { return {memory.get() + k * cells, Element::float64}; }

  void save(const Walk& walk, const Block& block, Workspace& work) const {
    const Matrix to{plane(0).moved(block.offsets.of[kResult]), cells, walk.cell.stride[kResult]};
    TORCHTF_SIMD(unpack({work.weights, kCells}, Element::float64, count, block.cells, to));
  }

  Weights read(const Walk& walk, const Piece& piece, Workspace& work) const {
    const Matrix first = walk.matrix(plane(0), kResult, piece);
    if (first.column_stride <= 1) {
      return {static_cast<const double*>(first.buffer.data), cells, first.row_stride, first.column_stride};
    }
    const int64_t stride = first.row_stride ? round_up(piece.columns, kPad) : 0;
    for (int k = 0; k < count; ++k) {
      TORCHTF_SIMD(pack(walk.matrix(plane(k), kResult, piece), stride ? piece.rows : 1, piece.columns, Element::float64,
                        {work.packed_weights[k], stride}));
    }
    return {work.packed_weights[0], kPackedSize, stride, 1};
  }

  int64_t cells;
  int count;
  Scratch<double> memory;
};

// The gradient of a broadcast operand is another reduction: of its shares, over the dimensions that it lacks.
void sum_gradient(const Problem& problem, const RowLoops& loops, const WeightPlanes& weights, Operand gradient) {
  Problem sum{problem.op, 0, {problem.buffers[kX], problem.buffers[kY]}, {}, {}};
  sum.buffers[gradient] = problem.buffers[gradient];
  for (const Dims* dims : {&problem.kept, &problem.reduced}) {
    for (int i = 0; i < dims->rank; ++i) (dims->at[i].stride[gradient] ? sum.kept : sum.reduced).add(dims->at[i]);
  }
  sum.kept.simplify();
  sum.reduced.simplify();
  const RowLoops total = TORCHTF_SIMD(total_loops(loops.element));
  const Walk walk(sum, total, true);
  walk.reduce(
      [&](const Piece& piece, Workspace& work) {
        const Rows shares{work.packed[gradient], round_up(piece.columns, kPad)}, none{};
        loops.spread(walk.read(kX, piece, work), walk.read(kY, piece, work), weights.read(walk, piece, work),
                     piece.rows, piece.columns, gradient == kGradX ? shares : none, gradient == kGradY ? shares : none);
        walk.add(shares, shares, piece, work);
      },
      [&](const Block& block, Workspace& work) {
        TORCHTF_SIMD(unpack({work.sums, 0}, Element::float64, 1, block.cells, walk.cells_of(gradient, block)));
      });
}

}  // namespace

void result_by_cells(const Problem& problem) {
  const Element source = problem.buffers[kX].element;
  const bool widens = problem.buffers[kResult].element == Element::float64 && bytes_of(source) < 8;
  const RowLoops loops = TORCHTF_SIMD(row_loops(problem.op, widens ? Element::float64 : source));
  const Walk walk(problem, loops);
  const double count = problem.reduced.size();
  walk.reduce([&](const Block& block, Workspace& work) {
    loops.finish(work.sums, block.cells, count, work.values);
    redo_extreme_cells(problem, walk, block, work.sums, [&]<class F>(F, int64_t c, const long double* sums) {
      work.values[c] = F::result(sums, count);
    });
    TORCHTF_SIMD(unpack({work.values, 0}, Element::float64, 1, block.cells, walk.cells_of(kResult, block)));
  });
}

void gradients_by_cells(const Problem& problem) {
  const RowLoops loops = TORCHTF_SIMD(row_loops(problem.op, problem.buffers[kX].element));
  Problem direct = problem;
  for (const Operand gradient : {kGradX, kGradY}) {
    if (is_broadcast(problem, gradient)) direct.buffers[gradient].data = nullptr;
  }
  const auto writes = [&](Operand gradient) { return direct.buffers[gradient].data != nullptr; };
  const auto sums = [&](Operand gradient) { return problem.buffers[gradient].data && !writes(gradient); };
  const Walk walk(direct, loops);
  const bool saves = sums(kGradX) || sums(kGradY) || walk.splits();
  const WeightPlanes saved(saves ? problem.kept.size() : 0, loops.weights);

  // Writes the gradients that need no sum, from the weights in the workspace.
  const auto spread = [&](const Block& block, int64_t task, Workspace& work) {
    if (!writes(kGradX) && !writes(kGradY)) return;
    walk.for_each_piece(block, task, [&](const Piece& piece) {
      const auto place = [&](Operand gradient) {
        return writes(gradient) ? walk.place(gradient, piece, work) : Rows{};
      };
      loops.spread(walk.read(kX, piece, work), walk.read(kY, piece, work),
                   {work.weights, kCells, walk.along, !walk.along}, piece.rows, piece.columns, place(kGradX),
                   place(kGradY));
      for (const Operand gradient : {kGradX, kGradY}) {
        if (!writes(gradient) || walk.in_place(gradient)) continue;
        TORCHTF_SIMD(unpack(place(gradient), loops.element, piece.rows, piece.columns,
                            walk.matrix(problem.buffers[gradient], gradient, piece)));
      }
    });
  };
  const auto weigh = [&](const Block& block, Workspace& work) {
    TORCHTF_SIMD(pack(walk.cells_of(kGrad, block), 1, block.cells, Element::float64, {work.values, 0}));
    loops.weigh(work.sums, work.values, block.cells, work.weights);
    redo_extreme_cells(problem, walk, block, work.sums, [&]<class F>(F, int64_t c, const long double* cell_sums) {
      long double weights[F::kWeights];
      F::weigh(cell_sums, static_cast<long double>(work.values[c]), weights);
      for (int k = 0; k < F::kWeights; ++k) work.weights[k * kCells + c] = weights[k];
    });
    if (saves) saved.save(walk, block, work);
    // While the block is still in the cache.
    if (!walk.splits()) spread(block, 0, work);
  };
  if (visit(problem.op, []<class F>(F) { return F::kWeighsSums; })) {
    walk.reduce(weigh);
  } else {
    walk.reduce([](const Piece&, Workspace&) {}, weigh);
  }
  if (walk.splits()) {
    walk.for_each_part([&](const Block& block, int64_t task, Workspace& work) {
      const Matrix from{saved.plane(0).moved(block.offsets.of[kResult]), saved.cells, walk.cell.stride[kResult]};
      TORCHTF_SIMD(pack(from, saved.count, block.cells, Element::float64, {work.weights, kCells}));
      spread(block, task, work);
    });
  }
  for (const Operand gradient : {kGradX, kGradY}) {
    if (sums(gradient)) sum_gradient(problem, loops, saved, gradient);
  }
}

}  // namespace torchtf::reduce3
