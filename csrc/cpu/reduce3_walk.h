// Cuts a reduction over any dimensions into matrices that fit the cache, and shares them among threads.
//
// The cuts depend on shapes and strides alone, so results do not depend on the number of threads.
#pragma once

#include <cstring>

#include "cpu/parallel.h"
#include "cpu/reduce3_loops.h"

namespace torchtf::reduce3 {

// The elements of a matrix that has to be packed, and of one that is read in place.
constexpr int64_t kPackedSize = 4096, kDirectSize = 16384;

// Some cells that are adjacent along one dimension.
struct Block {
  Offsets offsets;
  int64_t cells;
};

// A block's elements at some adjacent positions.
struct Piece {
  Offsets offsets;
  int64_t rows, columns;
};

// One thread's memory.
struct Workspace {
  double sums[kMaxSums * kCells], weights[kMaxWeights * kCells], values[kCells];
  double packed[kOperands][kPackedSize], packed_weights[kMaxWeights][kPackedSize];
};

// The calling thread's, which it keeps: allocating it would cost as much as a small problem.
Workspace& workspace();

class Walk {
 public:
  // `packs` says that some matrices will be packed even if x and y need not be.
  Walk(const Problem& problem, const RowLoops& loops, bool packs = false);

  // Runs done(block, workspace) on each block once `workspace.sums` holds all its sums. Each piece gets
  // there by accumulate(piece, workspace).
  template <class Accumulate, class Done>
  void reduce(const Accumulate& accumulate, const Done& done) const {
    const int64_t planes = loops_.sums, span = round_up(cells_, kPad);
    const Scratch<double> partial(splits() ? blocks_ * parts_ * planes * span : 0);
    const auto saved = [&](int64_t task, int k) { return partial.get() + (task * planes + k) * span; };
    for_each_part([&](const Block& block, int64_t task, Workspace& work) {
      for (int k = 0; k < planes; ++k) std::memset(work.sums + k * kCells, 0, span * sizeof(double));
      for_each_piece(block, task, [&](const Piece& piece) { accumulate(piece, work); });
      if (!splits()) return done(block, work);
      for (int k = 0; k < planes; ++k) std::memcpy(saved(task, k), work.sums + k * kCells, span * sizeof(double));
    });
    if (!splits()) return;
    Workspace& work = workspace();
    for (int64_t index = 0; index < blocks_; ++index) {
      for (int k = 0; k < planes; ++k) {
        double* const sums = work.sums + k * kCells;
        std::memcpy(sums, saved(index * parts_, k), span * sizeof(double));
        for (int64_t part = 1; part < parts_; ++part) {
          const double* const more = saved(index * parts_ + part, k);
          for (int64_t c = 0; c < span; ++c) sums[c] += more[c];
        }
      }
      done(block_at(index), work);
    }
  }

  // The same, over x and y.
  template <class Done>
  void reduce(const Done& done) const {
    reduce([&](const Piece& piece, Workspace& work) { add(read(kX, piece, work), read(kY, piece, work), piece, work); },
           done);
  }

  // Runs body(block, task, workspace) on each part of each block, in parallel.
  template <class Body>
  void for_each_part(const Body& body) const {
    parallel_for(0, blocks_ * parts_, grain_, [&](int64_t begin, int64_t end) {
      Workspace& work = workspace();
      for (int64_t task = begin; task < end; ++task) body(block_at(splits() ? task / parts_ : task), task, work);
    });
  }

  // Runs body(piece) over the task's part of its block.
  template <class Body>
  void for_each_piece(const Block& block, int64_t task, const Body& body) const {
    const int64_t first = splits() ? task % parts_ * pieces_per_part_ : 0;
    for (int64_t index = first; index < std::min(first + pieces_per_part_, pieces_); ++index) {
      const int64_t outer = reduced_.rank ? index / stretches_ : 0, start = (index - outer * stretches_) * positions_;
      const int64_t positions = std::min(positions_, position.size - start);
      const Offsets offsets = reduced_.locate(outer, block.offsets).moved(position, start);
      body(along ? Piece{offsets, block.cells, positions} : Piece{offsets, positions, block.cells});
    }
  }

  // Whether several tasks share a block.
  bool splits() const { return parts_ > 1; }

  Matrix matrix(Buffer buffer, Operand operand, const Piece& piece) const {
    const Dim &down = along ? cell : position, &across = along ? position : cell;
    return {buffer.moved(piece.offsets.of[operand]), down.stride[operand], across.stride[operand]};
  }

  // An operand's element for each cell of a block, as one row.
  Matrix cells_of(Operand operand, const Block& block) const {
    return {problem_.at(operand, block.offsets), 0, cell.stride[operand]};
  }

  // Whether the loops can read or write an operand's matrices in place.
  bool in_place(Operand operand) const;

  // The operand's matrix if it is in place, else room for it in the workspace.
  Rows place(Operand operand, const Piece& piece, Workspace& work) const;

  // The same, filled.
  Rows read(Operand operand, const Piece& piece, Workspace& work) const;

  void add(Rows x, Rows y, const Piece& piece, Workspace& work) const {
    (along ? loops_.along : loops_.across)(x, y, piece.rows, piece.columns, problem_.eps, work.sums);
  }

  // Whether the rows of a piece are its cells, rather than its positions.
  bool along;
  Dim cell, position;

 private:
  Block block_at(int64_t index) const {
    const int64_t run = within_ > 1 ? index / within_ : index, inner = index - run * within_;
    const int64_t outer = kept_.rank ? run / runs_ : 0, start = (run - outer * runs_) * cells_;
    return {kept_.locate(outer * within_ + inner).moved(cell, start), std::min(cells_, cell.size - start)};
  }

  const Problem& problem_;
  const RowLoops& loops_;
  // The dimensions other than `cell` and `position`.
  Dims kept_, reduced_;
  bool streams_;
  // The cells of the kept dimensions that lie inside `cell` in memory. Their blocks interleave, so they take turns.
  int64_t within_ = 1;
  // The extent of a piece, and how many pieces span `cell` and `position`.
  int64_t cells_, positions_, runs_, stretches_;
  int64_t blocks_, pieces_, parts_, pieces_per_part_, grain_;
};

}  // namespace torchtf::reduce3
