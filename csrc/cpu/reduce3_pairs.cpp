// Recognises all-pairs problems, and picks the narrowest type in which their tiles are accurate.
#include <atomic>
#include <optional>

#include "cpu/reduce3_drivers.h"
#include "cpu/reduce3_walk.h"

namespace torchtf::reduce3 {
namespace {

// Below these there is too little reuse to pay for packing. Gradients cost more cell by cell.
constexpr int64_t kMinRows = 4, kMinGradientRows = 2;

// The longest dimension along which one side moves while the other, and its gradient, stay.
int dimension_without(const Dims& dims, Operand side, Operand gradient) {
  int best = -1;
  for (int i = 0; i < dims.rank; ++i) {
    const Dim& dim = dims.at[i];
    if (dim.stride[side] == 0 && dim.stride[gradient] == 0 && (best < 0 || dim.size > dims.at[best].size)) best = i;
  }
  return best;
}

std::optional<AllPairs> as_all_pairs(const Problem& problem, int64_t min_rows) {
  if (problem.op == Op::equals || problem.kept.rank < 2 || problem.reduced.rank > 1 || problem.reduced.size() == 0) {
    return std::nullopt;
  }
  AllPairs pairs{problem.op, {}, problem.kept, {}, {}, problem.reduced.rank ? problem.reduced.at[0] : Dim{}, {},
                 {},         {}};
  std::copy_n(problem.buffers, kOperands, pairs.buffers);
  pairs.rows = pairs.batch.take(dimension_without(pairs.batch, kY, kGradY));
  pairs.columns = pairs.batch.take(dimension_without(pairs.batch, kX, kGradX));
  const int64_t rows = pairs.rows.size, columns = pairs.columns.size;
  if (std::min(rows, columns) < min_rows || rows * columns < 8 * min_rows) return std::nullopt;
  return pairs;
}

// Every op is symmetric, so this gives the same problem.
void swap_sides(AllPairs& pairs) {
  for (const auto& [a, b] : {std::pair{kX, kY}, std::pair{kGradX, kGradY}}) {
    std::swap(pairs.buffers[a], pairs.buffers[b]);
    for (int i = 0; i < pairs.batch.rank; ++i) std::swap(pairs.batch.at[i].stride[a], pairs.batch.at[i].stride[b]);
    for (Dim* dim : {&pairs.rows, &pairs.columns, &pairs.depth}) std::swap(dim->stride[a], dim->stride[b]);
  }
  std::swap(pairs.rows, pairs.columns);
  std::swap(pairs.x_notes, pairs.y_notes);
}

enum Precision { kFloat, kDouble, kNeither };

// What tiles need for a row with these sums of `Profile`.
Precision precision_for(Op op, Element element, const double* sums) {
  const double squares = sums[Profile::kSquared * kCells];
  const bool tiny = sums[Profile::kTiny * kCells] > 0, scale_free = op == Op::manhattan || op == Op::hamming;
  if (element == Element::float64) {
    const bool underflows = tiny && (op == Op::euclidean || squares < 1e-200);
    return !scale_free && (underflows || squares > 1e280) ? kNeither : kDouble;
  }
  Precision precision = kFloat;
  if (element != Element::float32 && bytes_of(element) >= 4) {
    precision = squares < 0x1p48 ? kFloat : squares < 0x1p106 ? kDouble : kNeither;
  }
  if (scale_free) return precision;
  if (squares > 1e280) return kNeither;
  // Tiles get the sum of maxima from that of all elements and the Manhattan distance, which can cancel.
  const bool cancels = op == Op::jaccard && sums[Profile::kNegative * kCells] > 0;
  const bool underflows = tiny && (op == Op::euclidean || squares < 1e-20);
  return cancels || underflows || squares > 1e30 ? std::max(precision, kDouble) : precision;
}

double note_for(Op op, const double* sums) {
  const double squares = sums[Profile::kSquared * kCells];
  if (op == Op::jaccard) return sums[Profile::kTotal * kCells];
  if (op == Op::hamming) return squares == squares ? 0 : squares;
  return squares == 0 ? 0 : 1 / std::sqrt(squares);
}

// Reads each row of x once, to find the precision that it needs and, unless `notes` is null, its note.
Precision profile(const AllPairs& pairs, double* notes) {
  const Element element = pairs.buffers[kX].element;
  // Elements of at least this size differ by so much that the square is a normal number.
  Problem problem{
      pairs.op, element == Element::float64 ? 0x1p-430 : 0x1p-35, {pairs.buffers[kX], pairs.buffers[kX]}, {}, {}};
  const auto only_x = [](const Dim& dim, int64_t step) {
    return Dim{dim.size, {dim.stride[kX], dim.stride[kX], step}};
  };
  problem.reduced.add(only_x(pairs.depth, 0));
  problem.kept.add(only_x(pairs.rows, 1));
  for (int i = 0; i < pairs.batch.rank; ++i) problem.kept.add(only_x(pairs.batch.at[i], problem.kept.size()));
  problem.kept.simplify();

  const RowLoops loops = TORCHTF_SIMD(profile_loops(element));
  const Walk walk(problem, loops);
  std::atomic<bool> needs[kNeither + 1] = {};
  walk.reduce(
      [&](const Piece& piece, Workspace& work) {
        const Rows x = walk.read(kX, piece, work);
        walk.add(x, x, piece, work);
      },
      [&](const Block& block, Workspace& work) {
        Precision precision = kFloat;
        for (int64_t c = 0; c < block.cells; ++c) {
          precision = std::max(precision, precision_for(pairs.op, element, work.sums + c));
          if (notes)
            notes[block.offsets.of[kResult] + c * walk.cell.stride[kResult]] = note_for(pairs.op, work.sums + c);
        }
        if (!needs[precision]) needs[precision] = true;
      });
  return needs[kNeither] ? kNeither : needs[kDouble] ? kDouble : kFloat;
}

// Sets the precision and the notes, which live in `notes`. Returns false if tiles will not do.
bool prepare(AllPairs& pairs, bool wide, std::optional<Scratch<double>> (&notes)[2]) {
  const Element element = pairs.buffers[kX].element;
  pairs.wide = wide || element == Element::float64;
  const bool converts_exactly = element == Element::float32 || element == Element::float64 || bytes_of(element) <= 2;
  if (pairs.op == Op::manhattan && converts_exactly) return true;
  Precision precision = kFloat;
  for (auto& side : notes) {
    if (pairs.op >= Op::cosine_similarity) side.emplace(pairs.batch.size() * pairs.rows.size);
    pairs.x_notes = side ? side->get() : nullptr;
    precision = std::max(precision, profile(pairs, side ? side->get() : nullptr));
    swap_sides(pairs);
  }
  pairs.wide |= precision == kDouble;
  return precision != kNeither;
}

// Vectors run along the columns, which should be adjacent in the result.
void write_result(AllPairs pairs) {
  if (pairs.rows.stride[kResult] < pairs.columns.stride[kResult]) swap_sides(pairs);
  TORCHTF_SIMD(all_pairs_result(pairs));
}

}  // namespace

bool result_by_tiles(const Problem& problem) {
  std::optional<AllPairs> pairs = as_all_pairs(problem, kMinRows);
  std::optional<Scratch<double>> notes[2];
  if (!pairs || !prepare(*pairs, problem.buffers[kResult].element == Element::float64, notes)) return false;
  write_result(*pairs);
  return true;
}

bool gradients_by_tiles(const Problem& problem) {
  std::optional<AllPairs> pairs = as_all_pairs(problem, kMinGradientRows);
  if (!pairs) return false;
  for (const Operand gradient : {kGradX, kGradY}) {
    // Tiles sum a gradient over the other side's rows and over the batch, but over nothing of its own.
    bool summed = (gradient == kGradX ? pairs->rows : pairs->columns).stride[gradient] == 0;
    summed |= pairs->depth.size > 1 && pairs->depth.stride[gradient] == 0;
    if (summed && problem.buffers[gradient].data) return false;
  }
  std::optional<Scratch<double>> notes[2], distances;
  if (!prepare(*pairs, false, notes)) return false;

  Buffer& result = pairs->buffers[kResult];
  const Element element = pairs->wide ? Element::float64 : Element::float32;
  if (problem.op == Op::jaccard || (problem.op == Op::euclidean && (!result.data || result.element != element))) {
    distances.emplace(divide_up(problem.kept.size(), pairs->wide ? 1 : 2));
    result = {distances->get(), element};
    AllPairs forward = *pairs;
    if (problem.op == Op::jaccard) forward.op = Op::manhattan;
    write_result(forward);
  }
  for (int side = 0; side < 2; ++side, swap_sides(*pairs)) {
    if (pairs->buffers[kGradX].data) TORCHTF_SIMD(all_pairs_gradient(*pairs));
  }
  return true;
}

}  // namespace torchtf::reduce3
