// The result for all pairs, computed as a matrix product is: a register tile over packed panels of y.
#include "cpu/reduce3_vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using namespace reduce3;
using namespace vec;

constexpr int kTileRows = kRegisters == 32 ? 6 : 5, kTileVectors = kRegisters == 32 ? 4 : 2;

// A float sum has four levels, so that few roundings follow any term: chains of terms in registers, the
// chains of a group, the groups of a slab, and then the slabs in double.
constexpr int64_t kChain = 16, kGroup = 64, kSlab = 256;

constexpr int64_t kPanelBytes = 1 << 18, kBlockRows = 32 * kTileRows, kGrain = 1 << 19;

#if defined(__FMA__)
// Zen runs multiply-adds beside its adders, so adding by one of those doubles its speed. The compiler must
// not see that the factor is 1.
struct Absolutes {
  template <class V>
  static TORCHTF_INLINE void step(V* sums, Pair<V> p, double) {
    V one = V{} + 1;
    asm("" : "+v"(one));
    sums[0] = vec::fma(vec::abs(p.gap), one, sums[0]);
  }
};
#else
using Absolutes = Manhattan;
#endif

// A row's NaNs are left to its note.
struct Mismatches {
  template <class V>
  static TORCHTF_INLINE void step(V* sums, Pair<V> p, double) {
    sums[0] = p.x != p.y ? sums[0] + 1 : sums[0];
  }
};

// Counts are exact, and a root halves the error of its sum.
template <class F, class T>
constexpr int64_t kChainOf = std::is_same_v<T, double> || std::is_same_v<F, Mismatches> ? kSlab
                             : std::is_same_v<F, Euclidean>                             ? 2 * kChain
                                                                                        : kChain;

// sums[r][c] over `depth` positions, for the rows of x and the `W` vectors of columns of a panel.
template <class F, class T, int W>
void tile(const T* const* x, const T* panel, int64_t depth, T* sums, int64_t stride) {
  constexpr int L = kLanes<T>;
  constexpr int64_t chain = kChainOf<F, T>, group = chain == kChain ? kGroup : chain;
  alignas(64) T partial[kTileRows * W * L];
  asm("" : "=m"(partial));  // GCC cannot see that each group writes it before reading it
  for (int64_t start = 0; start < depth; start += chain) {
    Vec<T> chains[kTileRows][W] = {};
    const int64_t end = std::min(start + chain, depth);
    int64_t k = start;
    do {
      Vec<T> y[W];
#pragma GCC unroll 4
      for (int w = 0; w < W; ++w) y[w] = load<T>(panel + (k * W + w) * L);
#pragma GCC unroll 6
      for (int r = 0; r < kTileRows; ++r) {
        const Vec<T> element = splat(x[r][k]);
#pragma GCC unroll 4
        for (int w = 0; w < W; ++w) F::step(&chains[r][w], pair_of(element, y[w]), 0);
      }
    } while (++k < end);
    const bool opens = start % group == 0, closes = end % group == 0 || end == depth;
    if (!opens) {
#pragma GCC unroll 24
      for (int i = 0; i < kTileRows * W; ++i) chains[i / W][i % W] += load<T>(partial + i * L);
    }
    if (!closes) {
#pragma GCC unroll 24
      for (int i = 0; i < kTileRows * W; ++i) store(partial + i * L, chains[i / W][i % W]);
      continue;
    }
#pragma GCC unroll 24
    for (int i = 0; i < kTileRows * W; ++i) {
      T* const at = sums + i / W * stride + i % W * L;
      store(at, start < group ? chains[i / W][i % W] : load<T>(at) + chains[i / W][i % W]);
    }
  }
}

// Turns one row of sums into results.
template <class T>
void finish(Op op, const T* sums, int64_t columns, T count, T x_note, const T* y_notes, T* results) {
  using V = Vec<T>;
  const auto map = [&](const auto& result) {
    int64_t c = 0;
    for (; c + kLanes<T> <= columns; c += kLanes<T>)
      store(results + c, result(load<T>(sums + c), load<T>(y_notes + c)));
    if (c < columns) store(results + c, result(load<T>(sums + c), load<T>(y_notes + c)), columns - c);
  };
  const auto cosine = [=](V dot, V y_note) { return CosineSimilarity::clamp(dot * x_note * y_note); };
  switch (op) {
    case Op::euclidean:
      return map([](V sum, V) { return vec::sqrt(sum); });
    case Op::cosine_similarity:
      return map(cosine);
    case Op::cosine_distance:
      return map([=](V dot, V y_note) { return 1 - cosine(dot, y_note); });
    // The sums of the minima and of the maxima are half the sum of all elements, less and plus half the distance.
    case Op::jaccard:
      return map([=](V sum, V y_note) { return sum == 0 ? V{} : 2 * sum / (x_note + y_note + sum); });
    case Op::hamming:
      return map([=](V sum, V y_note) { return sum / count + (x_note + y_note); });
    default:
      return map([](V sum, V) { return sum; });
  }
}

template <class T>
class Tiles {
  static constexpr int L = kLanes<T>, kWide = kTileVectors * L;
  using Tile = decltype(&tile<Dot, T, 1>);

 public:
  explicit Tiles(const AllPairs& pairs) : p_(pairs), slab_(std::min(kSlab, pairs.depth.size)) {
    const Op op = p_.op;
    op == Op::manhattan || op == Op::jaccard ? use<Absolutes>()
    : op == Op::euclidean                    ? use<Euclidean>()
    : op == Op::hamming                      ? use<Mismatches>()
                                             : use<Dot>();
    const int64_t most = std::clamp<int64_t>(kPanelBytes / sizeof(T) / slab_ / kWide * kWide, kWide, 1024);
    width_ = round_up(divide_up(p_.columns.size, divide_up(p_.columns.size, most)), kWide);
    across_ = divide_up(p_.columns.size, width_);
    down_ = divide_up(p_.rows.size, kBlockRows);
    const int64_t work = p_.batch.size() * p_.rows.size * p_.columns.size * cost();
    if (work > kGrain) down_ = shared_evenly(down_, p_.batch.size() * across_);
    height_ = round_up(divide_up(p_.rows.size, down_), kTileRows);
    down_ = divide_up(p_.rows.size, height_);
  }

  void run() const {
    const int64_t grain = std::max<int64_t>(1, kGrain / (height_ * width_) / cost());
    parallel_for(0, p_.batch.size() * across_ * down_, grain, [&](int64_t begin, int64_t end) {
      const Memory memory{Scratch<T>(slab_ * width_), Scratch<T>(height_ * round_up(slab_, kPad)),
                          Scratch<T>((kTileRows + 1) * width_), Scratch<double>(is_deep() ? height_ * width_ : 0)};
      std::memset(memory.strip.get(), 0, (kTileRows + 1) * width_ * sizeof(T));
      for (int64_t task = begin; task < end; ++task) {
        const bool packed = task > begin && task % down_ != 0 && !is_deep();
        block(task / down_ / across_, task % down_ * height_, task / down_ % across_ * width_, packed, memory);
      }
    });
  }

 private:
  struct Memory {
    Scratch<T> panels, x, strip;
    Scratch<double> totals;
  };

  template <class F>
  void use() {
    wide_ = tile<F, T, kTileVectors>;
    narrow_ = tile<F, T, 1>;
  }

  bool is_deep() const { return p_.depth.size > kSlab; }
  int64_t cost() const { return p_.depth.size + 16; }

  // Calls body(first column, lanes) for each panel. The last ones are a single vector wide.
  template <class Body>
  static void for_each_panel(int64_t columns, const Body& body) {
    for (int64_t c = 0; c < columns;) {
      const int lanes = columns - c > kWide - L ? kWide : L;
      body(c, lanes);
      c += lanes;
    }
  }

  // `packed` says that the memory already holds these columns.
  void block(int64_t batch, int64_t first_row, int64_t first_column, bool packed, const Memory& memory) const {
    const int64_t rows = std::min(height_, p_.rows.size - first_row);
    const int64_t columns = std::min(width_, p_.columns.size - first_column);
    const Offsets corner = p_.batch.locate(batch).moved(p_.rows, first_row).moved(p_.columns, first_column);
    T *const panels = memory.panels.get(), *const strip = memory.strip.get(),
             *const y_notes = strip + kTileRows * width_;
    if (p_.y_notes) std::copy_n(p_.y_notes + batch * p_.columns.size + first_column, columns, y_notes);
    const bool in_place = p_.buffers[kResult].element == kElement<T> && p_.columns.stride[kResult] == 1;

    for (int64_t start = 0; start < p_.depth.size; start += kSlab) {
      const int64_t depth = std::min(kSlab, p_.depth.size - start);
      const bool last = start + depth == p_.depth.size;
      const Offsets offsets = corner.moved(p_.depth, start);
      if (!packed) {
        for_each_panel(columns, [&](int64_t c, int lanes) {
          pack(p_.matrix(kY, offsets.moved(p_.columns, c), p_.depth, p_.columns), depth,
               std::min<int64_t>(lanes, columns - c), kElement<T>, {panels + c * depth, lanes});
        });
      }
      const Matrix source = p_.matrix(kX, offsets, p_.rows, p_.depth);
      Rows x{source.buffer.data, source.row_stride};
      if (source.buffer.element != kElement<T> || (source.column_stride != 1 && depth > 1)) {
        pack(source, rows, depth, kElement<T>, x = {memory.x.get(), round_up(depth, kPad)});
      }
      for (int64_t top = 0; top < rows; top += kTileRows) {
        const int64_t height = std::min<int64_t>(kTileRows, rows - top);
        const T* tile_rows[kTileRows];
        for (int64_t r = 0; r < kTileRows; ++r)
          tile_rows[r] = static_cast<T*>(x.data) + (top + std::min(r, height - 1)) * x.stride;
        for_each_panel(columns, [&](int64_t c, int lanes) {
          (lanes == kWide ? wide_ : narrow_)(tile_rows, panels + c * depth, depth, strip + c, width_);
        });
        const Matrix results = p_.matrix(kResult, corner.moved(p_.rows, top), p_.rows, p_.columns);
        for (int64_t r = 0; r < height; ++r) {
          T* const sums = strip + r * width_;
          if (is_deep()) carry(sums, columns, memory.totals.get() + (top + r) * width_, start == 0, last);
          if (!last) continue;
          const T x_note = p_.x_notes ? p_.x_notes[batch * p_.rows.size + first_row + top + r] : 0;
          T* const to = in_place ? static_cast<T*>(results.buffer.data) + r * results.row_stride : sums;
          finish<T>(p_.op, sums, columns, p_.depth.size, x_note, y_notes, to);
        }
        if (last && !in_place) unpack({strip, width_}, kElement<T>, height, columns, results);
      }
    }
  }

  // Adds a slab's sums to the totals, and after the last slab moves the totals back.
  static void carry(T* sums, int64_t columns, double* totals, bool first, bool last) {
    for (int64_t c = 0; c < columns; c += kLanes<double>) {
      const Vec<double> total = first ? load<double>(sums + c) : load<double>(sums + c) + load<double>(totals + c);
      last ? store(sums + c, total) : store(totals + c, total);
    }
  }

  const AllPairs& p_;
  // The positions of a slab, the extent of a block, and the number of blocks each way.
  int64_t slab_, height_, width_, down_, across_;
  Tile wide_, narrow_;
};

}  // namespace

void all_pairs_result(const AllPairs& pairs) { pairs.wide ? Tiles<double>(pairs).run() : Tiles<float>(pairs).run(); }

}  // namespace torchtf::TORCHTF_ISA
