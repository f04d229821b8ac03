// The reduce3 loops that take each pair of elements once. They work in double wherever float is in doubt.
#include "cpu/reduce3_vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using namespace reduce3;
using namespace vec;

using V = Vec<double>;
constexpr int L = kLanes<double>;

// One vector of pairs, or with a count part of one.
template <class T = double, class S, class... Count>
TORCHTF_INLINE Pair<Vec<T>> read(const S* x, const S* y, Count... count) {
  if constexpr (std::is_floating_point_v<S>) {
    return pair_of(load<T>(x, count...), load<T>(y, count...));
  } else {
    using U = Vec<uint64_t>;
    const Vec<S> a = load<S>(x, count...), b = load<S>(y, count...);
    return {convert<double>(a), convert<double>(b), convert<double>(a < b ? (U)b - (U)a : (U)a - (U)b), a == b};
  }
}

template <class S>
TORCHTF_INLINE S* row_of(Rows rows, int64_t index) {
  return static_cast<S*>(rows.data) + index * rows.stride;
}

// Sums `columns` pairs into `totals`, which start at 0, lane by lane and in U independent chains.
template <class F, class T, int U, class S>
TORCHTF_INLINE void sum_lanes(const S* x, const S* y, int64_t columns, bool nearby, double eps, Vec<T>* totals) {
  constexpr int n = kLanes<T>;
  int64_t c = 0;
  if (columns >= U * n) {
    Vec<T> chains[U][F::kSums] = {};
    for (; c + U * n <= columns; c += U * n) {
      if (nearby) prefetch<U * n>(x + c), prefetch<U * n>(y + c);
      for (int u = 0; u < U; ++u) F::step(chains[u], read<T>(x + c + u * n, y + c + u * n), eps);
    }
    for (int k = 0; k < F::kSums; ++k) {
      totals[k] = chains[0][k];
      for (int u = 1; u < U; ++u) totals[k] += chains[u][k];
    }
  }
#pragma GCC unroll 1
  for (; c + n <= columns; c += n) F::step(totals, read<T>(x + c, y + c), eps);
  if (c < columns) F::step(totals, read<T>(x + c, y + c, columns - c), eps);
}

// Lane r of sums[k] is sum k of row r, for up to L rows. sum_row(r, lanes) adds a row's terms to its lanes.
template <int K, class SumRow>
TORCHTF_INLINE void sum_rows(int64_t rows, V* sums, const SumRow& sum_row) {
  V lanes[K][L];
#pragma GCC unroll 1
  for (int r = 0; r < L; ++r) {
    V row[K] = {};
    if (r < rows) sum_row(r, row);
    for (int k = 0; k < K; ++k) lanes[k][r] = row[k];
  }
  for (int k = 0; k < K; ++k) sums[k] = sum_each(lanes[k]);
}

template <int K>
TORCHTF_INLINE void add_to(double* sums, const V* more) {
  for (int k = 0; k < K; ++k) store(sums + k * kCells, load<double>(sums + k * kCells) + more[k]);
}

template <class F, class S>
__attribute__((noinline)) void along(Rows x, Rows y, int64_t rows, int64_t columns, double eps, double* sums) {
  for (int64_t first = 0; first < rows; first += L) {
    V more[F::kSums];
    sum_rows<F::kSums>(rows - first, more, [&](int r, V* lanes) __attribute__((always_inline)) {
      sum_lanes < F, double,
          F::kSums<3 ? 4 : 2>(row_of<S>(x, first + r), row_of<S>(y, first + r), columns, x.nearby || y.nearby, eps,
                              lanes);
    });
    add_to<F::kSums>(sums + first, more);
  }
}

// Jaccard's sums can cancel, and a bound on a difference must not move with rounding.
template <class F>
constexpr bool kFloatWillDo = std::is_same_v<F, Manhattan> || std::is_same_v<F, Euclidean> || std::is_same_v<F, Dot> ||
                              std::is_same_v<F, CosineSimilarity> || std::is_same_v<F, Hamming>;

// Twice as fast as `along`. Chains are short, and rows whose sums may have left float's range are done again.
template <class F>
void along_in_float(Rows x, Rows y, int64_t rows, int64_t columns, double eps, double* sums) {
  constexpr int K = F::kSums, U = K < 3 ? 4 : 2, kStretch = 16 * U * kLanes<float>;
  if (columns <= 5 * L) return along<F, float>(x, y, rows, columns, eps, sums);
  for (int64_t first = 0; first < rows; first += L) {
    float *const a = row_of<float>(x, first), *const b = row_of<float>(y, first);
    const int64_t count = std::min<int64_t>(L, rows - first);
    V more[K];
    sum_rows<K>(count, more, [&](int r, V* lanes) __attribute__((always_inline)) {
      for (int64_t c = 0; c < columns; c += kStretch) {
        Vec<float> part[K] = {};
        const int64_t length = std::min<int64_t>(kStretch, columns - c);
        sum_lanes<F, float, U>(a + r * x.stride + c, b + r * y.stride + c, length, x.nearby || y.nearby, eps, part);
        for (int k = 0; k < K; ++k) lanes[k] += convert<double>(low(part[k]) + high(part[k]));
      }
    });
    // Only products can underflow. A cosine's dot product matters only beside its sums of squares.
    constexpr double least = std::is_same_v<F, Manhattan> || std::is_same_v<F, Hamming> ? 0 : 1e-30;
    V smallest = vec::abs(more[K - 1]), total{};
    for (int k = 0; k < K; ++k) total += vec::abs(more[k]);
    if constexpr (K == 3) smallest = more[1] < more[2] ? more[1] : more[2];
    if (any((iota<double>() < double(count)) & ~((smallest >= least) & (total < 1e300)))) {
      along<F, float>({a, x.stride}, {b, y.stride}, count, columns, eps, sums + first);
    } else {
      add_to<K>(sums + first, more);
    }
  }
}

template <class F, class S>
void across(Rows x, Rows y, int64_t rows, int64_t columns, double eps, double* sums) {
  // A few rows at a time: enough to pay for updating the sums, and few enough for the prefetchers.
  constexpr int K = F::kSums, kGroup = 4;
  for (int64_t first = 0; first < rows; first += kGroup) {
    const S *a = row_of<S>(x, first), *b = row_of<S>(y, first);
    const auto add = [&](int64_t c, int group, auto... count) __attribute__((always_inline)) {
      V chain[K] = {};
      for (int r = 0; r < group; ++r) F::step(chain, read(a + r * x.stride + c, b + r * y.stride + c, count...), eps);
      add_to<K>(sums + c, chain);
    };
    const int group = std::min<int64_t>(kGroup, rows - first);
    int64_t c = 0;
    if (group == kGroup) {
      for (constexpr int line = 64 / sizeof(S); c + line <= columns; c += line) {
        for (int r = 0; r < kGroup; ++r) {
          prefetch<1>(a + r * x.stride + c, kGroup * x.stride * sizeof(S));
          prefetch<1>(b + r * y.stride + c, kGroup * y.stride * sizeof(S));
        }
        for (int part = 0; part < line; part += L) add(c + part, kGroup);
      }
    }
    for (; c + L <= columns; c += L) add(c, group);
    if (c < columns) add(c, group, columns - c);
  }
}

template <class F>
void finish(const double* sums, int64_t cells, double count, double* results) {
  for (int64_t c = 0; c < cells; c += L) {
    V cell[F::kSums];
    for (int k = 0; k < F::kSums; ++k) cell[k] = load<double>(sums + k * kCells + c);
    store(results + c, F::result(cell, count));
  }
}

template <class F>
void weigh(const double* sums, const double* grad, int64_t cells, double* weights) {
  for (int64_t c = 0; c < cells; c += L) {
    V cell[F::kSums], weight[F::kWeights];
    for (int k = 0; k < F::kSums; ++k) cell[k] = load<double>(sums + k * kCells + c);
    F::weigh(cell, load<double>(grad + c), weight);
    for (int k = 0; k < F::kWeights; ++k) store(weights + k * kCells + c, weight[k]);
  }
}

// One row of gradients, computed in type T. weights(k, c, count...) gives weight k at column c.
template <class F, class T, class S, class WeightsAt>
TORCHTF_INLINE void spread_row(const S* x, const S* y, int64_t columns, S* to_x, S* to_y, const WeightsAt& weights) {
  const auto write = [&](int64_t c, auto... count) __attribute__((always_inline)) {
    Vec<T> w[F::kWeights];
    for (int k = 0; k < F::kWeights; ++k) w[k] = weights(k, c, count...);
    const Pair<Vec<T>> pair = read<T>(x + c, y + c, count...);
    if (to_x) store(to_x + c, F::grad_x(pair, w), count...);
    if (to_y) store(to_y + c, F::grad_y(pair, w), count...);
  };
  int64_t c = 0;
  for (; c + kLanes<T> <= columns; c += kLanes<T>) write(c);
  if (c < columns) write(c, columns - c);
}

template <class F, class S>
void spread(Rows x, Rows y, Weights weights, int64_t rows, int64_t columns, Rows grad_x, Rows grad_y) {
  for (int64_t r = 0; r < rows; ++r) {
    const S *a = row_of<S>(x, r), *b = row_of<S>(y, r);
    S *to_x = grad_x.data ? row_of<S>(grad_x, r) : nullptr, *to_y = grad_y.data ? row_of<S>(grad_y, r) : nullptr;
    const double* from = weights.data + r * weights.row_stride;
    if (weights.column_stride != 0) {
      spread_row<F, double>(a, b, columns, to_x, to_y, [=](int k, int64_t c, auto... count) {
        return load<double>(from + k * weights.plane_stride + c, count...);
      });
      continue;
    }
    // With weights of moderate size, no step in float can leave its range unless the gradient does.
    S w[F::kWeights];
    double wide[F::kWeights];
    bool moderate = true;
    for (int k = 0; k < F::kWeights; ++k) {
      w[k] = wide[k] = from[k * weights.plane_stride];
      moderate &= (std::fabs(wide[k]) < 1e15) & ((std::fabs(wide[k]) > 1e-15) | (wide[k] == 0));
    }
    if (moderate || std::is_same_v<S, double>) {
      spread_row<F, S>(a, b, columns, to_x, to_y, [&](int k, auto...) { return splat(w[k]); });
    } else {
      spread_row<F, double>(a, b, columns, to_x, to_y, [&](int k, auto...) { return splat(wide[k]); });
    }
  }
}

template <class F, class S>
RowLoops loops_of() {
  using Shared = std::conditional_t<std::is_same_v<F, CosineDistance>, CosineSimilarity, F>;
  RowLoops loops{kElement<S>, F::kSums, F::kWeights, along<Shared, S>, across<Shared, S>, finish<F>, nullptr, nullptr};
  if constexpr (std::is_same_v<S, float> && kFloatWillDo<Shared>) loops.along = along_in_float<Shared>;
  if constexpr (F::kWeights > 0 && std::is_floating_point_v<S>) {
    loops.weigh = weigh<F>;
    loops.spread = spread<Shared, S>;
  }
  return loops;
}

template <class F>
RowLoops loops_for(Element source) {
  if constexpr (F::kCompares) {
    if (source == Element::int64) return loops_of<F, int64_t>();
    if (source == Element::uint64) return loops_of<F, uint64_t>();
  }
  return source == Element::float32 || bytes_of(source) <= 2 ? loops_of<F, float>() : loops_of<F, double>();
}

}  // namespace

RowLoops row_loops(Op op, Element source) {
  return visit(op, [=]<class F>(F) { return loops_for<F>(source); });
}

RowLoops total_loops(Element source) { return loops_for<Total>(source); }

RowLoops profile_loops(Element source) { return loops_for<Profile>(source); }

}  // namespace torchtf::TORCHTF_ISA
