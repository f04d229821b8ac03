// The gradient of x for all pairs: each of its rows adds up a weighted term for each row of y.
#include "cpu/reduce3_vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using namespace reduce3;
using namespace vec;

// A tile holds its part of x in registers, as well as its sums.
constexpr int kTileRows = kRegisters == 32 ? 6 : 3, kTileVectors = 2;

// The rows of y that are summed before the sums move to double.
constexpr int64_t kSlab = 256;
constexpr int64_t kBlockRows = 192, kBlockDepth = 512, kTotalsBytes = 1 << 18, kGrain = 1 << 19;

// The gradient of y plays no part here, so its offset counts the matrices of the batch instead.
constexpr Operand kMatrix = kGradY;

// totals[r][d] += the sum over j of the term of x[r][d], y[j][d] and weights[r][j]. Rows of x and y are
// `kTileVectors` wide, of which W are used.
template <class F, class T, int W>
void tile(const T* x, const T* y, const T* weights, int64_t count, double* totals, int64_t stride) {
  constexpr int L = kLanes<T>, width = kTileVectors * L;
  Vec<T> own[kTileRows][W], sums[kTileRows][W] = {};
#pragma GCC unroll 12
  for (int i = 0; i < kTileRows * W; ++i) own[i / W][i % W] = load<T>(x + i / W * width + i % W * L);
  int64_t j = 0;
  do {
    Vec<T> other[W];
#pragma GCC unroll 2
    for (int w = 0; w < W; ++w) other[w] = load<T>(y + j * width + w * L);
#pragma GCC unroll 6
    for (int r = 0; r < kTileRows; ++r) {
      const Vec<T> weight[] = {splat(weights[r * kSlab + j]), splat(T(1))};
#pragma GCC unroll 2
      for (int w = 0; w < W; ++w) sums[r][w] += F::grad_x(pair_of(own[r][w], other[w]), weight);
    }
  } while (++j < count);
  const auto add = [](double* at, Vec<double> more) { store(at, load<double>(at) + more); };
#pragma GCC unroll 12
  for (int i = 0; i < kTileRows * W; ++i) {
    double* const at = totals + i / W * stride + i % W * L;
    const Vec<T> total = sums[i / W][i % W];
    if constexpr (std::is_same_v<T, float>) {
      add(at, convert<double>(low(total)));
      add(at + L / 2, convert<double>(high(total)));
    } else {
      add(at, total);
    }
  }
}

// Turns a row of incoming gradients into weights. Returns the part of the gradient that all elements share.
template <class T>
T weigh(Op op, T* weights, const T* distances, int64_t count, T x_note, const T* y_notes) {
  using V = Vec<T>;
  V shared{};
  const auto map = [&](const auto& weight) {
    for (int64_t j = 0; j < count; j += kLanes<T>) store(weights + j, weight(load<T>(weights + j), j));
  };
  if (op == Op::euclidean) {
    map([&](V grad, int64_t j) { return load<T>(distances + j) == 0 ? V{} : grad / load<T>(distances + j); });
  } else if (op == Op::jaccard) {
    // The result is 2 d / (s + d), for the Manhattan distance d and the sum s of all elements.
    map([&](V grad, int64_t j) {
      const V d = load<T>(distances + j), s = x_note + load<T>(y_notes + j);
      const V inverse = vec::abs(s) + d == 0 ? V{} : 1 / (s + d), scaled = 2 * grad * inverse;
      shared -= iota<T>() < T(count - j) ? scaled * (d * inverse) : V{};
      return scaled * (s * inverse);
    });
  } else {
    map([&](V grad, int64_t j) { return grad * load<T>(y_notes + j); });
  }
  return sum(shared);
}

// A cosine's gradient is the part of the weighted sum of unit vectors that is at right angles to x.
void project(double* totals, const double* x, int64_t depth, double inverse_norm, double sign) {
  Vec<double> dot{};
  for (int64_t d = 0; d < depth; d += kLanes<double>) {
    const int count = std::min<int64_t>(kLanes<double>, depth - d);
    dot += load<double>(totals + d, count) * (load<double>(x + d, count) * inverse_norm);
  }
  const double parallel = sum(dot) * inverse_norm;
  for (int64_t d = 0; d < depth; ++d) totals[d] = sign * inverse_norm * (totals[d] - parallel * x[d]);
}

template <class T>
class Gradient {
  static constexpr int L = kLanes<T>, kWide = kTileVectors * L;
  using Tile = decltype(&tile<Dot, T, 1>);

 public:
  explicit Gradient(const AllPairs& pairs) : p_(pairs) {
    const Op op = p_.op;
    op == Op::manhattan || op == Op::jaccard ? use<Manhattan>() : op == Op::euclidean ? use<Euclidean>() : use<Dot>();
    // Only a cosine needs a whole row of totals at once.
    stride_ = round_up(is_cosine() ? p_.depth.size : std::min(p_.depth.size, kBlockDepth), 2 * kPad);
    across_ = divide_up(p_.depth.size, stride_);
    for (Dim* dim : {&p_.rows, &p_.columns, &p_.depth}) dim->stride[kMatrix] = 0;
    for (int64_t i = 0, step = 1; i < p_.batch.rank; step *= p_.batch.at[i++].size) {
      Dim dim = p_.batch.at[i];
      dim.stride[kMatrix] = step;
      (dim.stride[kGradX] ? own_ : shared_).add(dim);
    }
    down_ = divide_up(p_.rows.size, std::clamp<int64_t>(kTotalsBytes / sizeof(double) / stride_, 48, kBlockRows));
    down_ = shared_evenly(down_, own_.size() * across_);
    height_ = round_up(divide_up(p_.rows.size, down_), kTileRows);
    down_ = divide_up(p_.rows.size, height_);
  }

  void run() const {
    const int64_t grain = std::max<int64_t>(1, kGrain / (height_ * stride_) / (p_.columns.size * shared_.size()));
    parallel_for(0, own_.size() * across_ * down_, grain, [&](int64_t begin, int64_t end) {
      const Memory memory{Scratch<T>(height_ * kSlab), Scratch<T>(height_ * kSlab), Scratch<T>(height_ * kWide),
                          Scratch<T>(kSlab * kWide), Scratch<double>((height_ + 1) * stride_)};
      // A tile reads whole rows past the last, which must not hold slow subnormal numbers.
      std::memset(memory.weights.get(), 0, height_ * kSlab * sizeof(T));
      std::memset(memory.x.get(), 0, height_ * kWide * sizeof(T));
      for (int64_t task = begin; task < end; ++task) {
        block(task / down_ / across_, task % down_ * height_, task / down_ % across_ * stride_, memory);
      }
    });
  }

 private:
  struct Memory {
    Scratch<T> weights, distances, x, y;
    Scratch<double> totals;
  };

  template <class F>
  void use() {
    wide_ = tile<F, T, kTileVectors>;
    narrow_ = tile<F, T, 1>;
  }

  bool is_cosine() const { return p_.op == Op::cosine_similarity || p_.op == Op::cosine_distance; }

  void block(int64_t batch, int64_t first_row, int64_t first_position, const Memory& memory) const {
    const Op op = p_.op;
    const int64_t rows = std::min(height_, p_.rows.size - first_row);
    const int64_t depth = std::min(stride_, p_.depth.size - first_position);
    const Offsets corner = own_.locate(batch).moved(p_.rows, first_row).moved(p_.depth, first_position);
    const auto x_note = [&](int64_t r) {
      return p_.x_notes ? p_.x_notes[corner.of[kMatrix] * p_.rows.size + first_row + r] : 0;
    };
    T *const weights = memory.weights.get(), *const distances = memory.distances.get();
    double *const totals = memory.totals.get(), common[kBlockRows];
    std::fill_n(common, rows, 0);
    std::memset(totals, 0, height_ * stride_ * sizeof(double));
    alignas(64) T y_notes[kSlab + L];

    const int64_t slabs = divide_up(p_.columns.size, kSlab);
    for (int64_t slab = 0; slab < slabs * shared_.size(); ++slab) {
      const int64_t start = slab % slabs * kSlab, count = std::min(kSlab, p_.columns.size - start);
      const Offsets offsets = shared_.locate(slab / slabs, corner).moved(p_.columns, start);
      pack(p_.matrix(kGrad, offsets, p_.rows, p_.columns), rows, count, kElement<T>, {weights, kSlab});
      if (op == Op::euclidean || op == Op::jaccard) {
        pack(p_.matrix(kResult, offsets, p_.rows, p_.columns), rows, count, kElement<T>, {distances, kSlab});
      }
      if (p_.y_notes)
        store(std::copy_n(p_.y_notes + offsets.of[kMatrix] * p_.columns.size + start, count, y_notes), Vec<T>{});
      for (int64_t r = 0; r < rows && op != Op::manhattan && op != Op::dot; ++r) {
        common[r] += weigh<T>(op, weights + r * kSlab, distances + r * kSlab, count, x_note(r), y_notes);
      }
      for (int64_t d = 0; d < depth; d += kWide) {
        const int64_t width = std::min<int64_t>(kWide, depth - d);
        const Offsets panel = offsets.moved(p_.depth, d);
        pack(p_.matrix(kX, panel, p_.rows, p_.depth), rows, width, kElement<T>, {memory.x.get(), kWide});
        pack(p_.matrix(kY, panel, p_.columns, p_.depth), count, width, kElement<T>, {memory.y.get(), kWide});
        for (int64_t top = 0; top < rows; top += kTileRows) {
          (width > L ? wide_ : narrow_)(memory.x.get() + top * kWide, memory.y.get(), weights + top * kSlab, count,
                                        totals + top * stride_ + d, stride_);
        }
      }
    }

    for (int64_t r = 0; r < rows; ++r) {
      double *const row = totals + r * stride_, *const x = totals + height_ * stride_;
      if (op == Op::jaccard) {
        for (int64_t d = 0; d < depth; ++d) row[d] += common[r];
      } else if (is_cosine()) {
        pack(p_.matrix(kX, corner.moved(p_.rows, r), p_.rows, p_.depth), 1, depth, Element::float64, {x, 0});
        project(row, x, depth, x_note(r), op == Op::cosine_distance ? -1 : 1);
      }
    }
    unpack({totals, stride_}, Element::float64, rows, depth, p_.matrix(kGradX, corner, p_.rows, p_.depth));
  }

  AllPairs p_;
  // The dimensions of the batch along which x moves, and those over which its gradient is summed.
  Dims own_, shared_;
  // The extent of a block, and the number of blocks each way.
  int64_t stride_, height_, down_, across_;
  Tile wide_, narrow_;
};

}  // namespace

void all_pairs_gradient(const AllPairs& pairs) {
  pairs.wide ? Gradient<double>(pairs).run() : Gradient<float>(pairs).run();
}

}  // namespace torchtf::TORCHTF_ISA
