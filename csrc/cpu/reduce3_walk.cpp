#include "cpu/reduce3_walk.h"

namespace torchtf::reduce3 {
namespace {

// The elements that are worth a task of their own, and the number of tasks that is enough.
constexpr int64_t kGrain = 1 << 15, kEnoughTasks = 256;

// An operand larger than this is taken to come from memory.
constexpr int64_t kStreamBytes = 1 << 25;

struct Choice {
  int index = -1;
  double cost = INFINITY;
};

// The dimension along which vectors cost least, by a rough count of cycles for each element. The rows would
// run along one of `others`.
Choice best_for_vectors(const Dims& dims, const Dims& others, bool converts) {
  Choice best;
  for (int i = 0; i < dims.rank; ++i) {
    double cost = 2.0 / dims.at[i].size;
    for (const Operand operand : {kX, kY}) {
      const int64_t stride = dims.at[i].stride[operand];
      const bool points =
          !converts && others.rank && are_points(others.at[0].size, others.at[0].stride[operand], stride);
      cost += stride == 1 ? 0 : stride == 0 || points ? 0.1 : 0.6;
    }
    if (cost < best.cost) best = {i, cost};
  }
  return best;
}

// The innermost dimension that is long enough to pay for a call, or else the longest.
int best_for_rows(const Dims& dims, int64_t columns) {
  int best = -1;
  for (int i = 0; i < dims.rank; ++i) {
    if (dims.at[i].size >= kPad || dims.at[i].size * columns >= 1024) return i;
    if (best < 0 || dims.at[i].size > dims.at[best].size) best = i;
  }
  return best;
}

}  // namespace

Workspace& workspace() {
  thread_local const Scratch<Workspace> memory(1);
  return *memory.get();
}

Walk::Walk(const Problem& problem, const RowLoops& loops, bool packs)
    : problem_(problem), loops_(loops), kept_(problem.kept), reduced_(problem.reduced) {
  const bool converts = problem.buffers[kX].element != loops.element;
  const Choice best_cell = best_for_vectors(kept_, reduced_, converts);
  const Choice best_position = best_for_vectors(reduced_, kept_, converts);
  along = best_position.index >= 0 && best_position.cost <= best_cell.cost;
  Dim &across = along ? position : cell, &down = along ? cell : position;
  across = along ? reduced_.take(best_position.index) : kept_.take(best_cell.index);
  Dims& others = along ? kept_ : reduced_;
  const int best_down = best_for_rows(others, across.size);
  for (int i = 0; along && i < best_down; ++i) within_ *= kept_.at[i].size;
  down = others.take(best_down);

  bool turns = false;
  for (const Operand operand : {kX, kY, kGradX, kGradY}) {
    if (!problem.buffers[operand].data || in_place(operand)) continue;
    packs = true;
    turns |= down.stride[operand] == 1 && across.stride[operand] > 1 && down.size > 4;
  }
  streams_ = problem.kept.size() * problem.reduced.size() * bytes_of(loops.element) > kStreamBytes;
  const int64_t room = packs ? kPackedSize : streams_ ? 4 * kDirectSize : kDirectSize;
  const int64_t columns = std::clamp<int64_t>(across.size, 1,
                                              turns   ? 64
                                              : along ? room / (down.size <= 4 && packs ? 4 : 1)
                                                      : kCells);
  const int64_t rows = std::clamp<int64_t>(down.size, 1, std::min(kCells, room / round_up(columns, kPad)));
  cells_ = along ? (rows < down.size && rows > kPad ? rows / kPad * kPad : rows) : columns;
  positions_ = along ? columns : rows;
  runs_ = divide_up(cell.size, cells_);
  stretches_ = divide_up(position.size, positions_);
  blocks_ = runs_ * kept_.size();
  pieces_ = stretches_ * reduced_.size();

  const int64_t piece_size = cells_ * positions_ + 64;
  const int64_t parts = std::min(kEnoughTasks / blocks_, pieces_ * piece_size / std::max(kGrain, 64 * cells_));
  pieces_per_part_ = std::max<int64_t>(1, blocks_ >= 32 || parts < 2 ? pieces_ : divide_up(pieces_, parts));
  parts_ = std::max<int64_t>(1, divide_up(pieces_, pieces_per_part_));
  grain_ = std::max<int64_t>(1, kGrain / (pieces_per_part_ * piece_size));
}

bool Walk::in_place(Operand operand) const {
  const Dim& across = along ? position : cell;
  return problem_.buffers[operand].element == loops_.element && (across.stride[operand] == 1 || across.size == 1);
}

Rows Walk::place(Operand operand, const Piece& piece, Workspace& work) const {
  if (!in_place(operand)) return {work.packed[operand], round_up(piece.columns, kPad)};
  const Matrix source = matrix(problem_.buffers[operand], operand, piece);
  return {source.buffer.data, source.row_stride, !streams_};
}

Rows Walk::read(Operand operand, const Piece& piece, Workspace& work) const {
  Rows rows = place(operand, piece, work);
  if (in_place(operand)) return rows;
  const Matrix source = matrix(problem_.buffers[operand], operand, piece);
  if (source.row_stride == 0) rows.stride = 0;
  TORCHTF_SIMD(pack(source, rows.stride ? piece.rows : 1, piece.columns, loops_.element, rows));
  return rows;
}

}  // namespace torchtf::reduce3
