// The reduce3 loops that take each pair of elements once, and work in double.
#include "cpu/reduce3_vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using namespace reduce3;
using namespace vec;

using V = Vec<double>;
constexpr int L = kLanes<double>;

// One vector of pairs, or with a count part of one.
template <class S, class... Count>
TORCHTF_INLINE Pair<V> read(const S* x, const S* y, Count... count) {
  if constexpr (std::is_floating_point_v<S>) {
    return pair_of(load<double>(x, count...), load<double>(y, count...));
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

template <class F, class S>
void along(Rows x, Rows y, int64_t rows, int64_t columns, double eps, double* sums) {
  constexpr int K = F::kSums, U = K * 4 + 6 <= kRegisters ? 4 : 2;
  for (int64_t first = 0; first < rows; first += L) {
    V totals[K][L];
#pragma GCC unroll 1
    for (int r = 0; r < L; ++r) {
      V chains[U][K] = {};
      if (first + r < rows) {
        const S *a = row_of<S>(x, first + r), *b = row_of<S>(y, first + r);
        int64_t c = 0;
        if (columns >= U * L) {
          for (; c + U * L <= columns; c += U * L) {
            for (int u = 0; u < U; ++u) F::step(chains[u], read(a + c + u * L, b + c + u * L), eps);
          }
          for (int k = 0; k < K; ++k) {
            for (int u = 1; u < U; ++u) chains[0][k] += chains[u][k];
          }
        }
#pragma GCC unroll 1
        for (; c + L <= columns; c += L) F::step(chains[0], read(a + c, b + c), eps);
        if (c < columns) F::step(chains[0], read(a + c, b + c, columns - c), eps);
      }
      for (int k = 0; k < K; ++k) totals[k][r] = chains[0][k];
    }
    for (int k = 0; k < K; ++k) {
      double* const at = sums + k * kCells + first;
      store(at, load<double>(at) + sum_each(totals[k]));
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
      for (int k = 0; k < K; ++k) store(sums + k * kCells + c, load<double>(sums + k * kCells + c) + chain[k]);
    };
    const int group = std::min<int64_t>(kGroup, rows - first);
    int64_t c = 0;
    if (group == kGroup) {
      for (; c + L <= columns; c += L) add(c, kGroup);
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

template <class F, class S>
void spread(Rows x, Rows y, Weights weights, int64_t rows, int64_t columns, Rows grad_x, Rows grad_y) {
  for (int64_t r = 0; r < rows; ++r) {
    const S *a = row_of<S>(x, r), *b = row_of<S>(y, r);
    S *to_x = grad_x.data ? row_of<S>(grad_x, r) : nullptr, *to_y = grad_y.data ? row_of<S>(grad_y, r) : nullptr;
    const double* from = weights.data + r * weights.row_stride;
    V w[F::kWeights];
    const auto write = [&](int64_t c, auto... count) __attribute__((always_inline)) {
      const Pair<V> pair = read(a + c, b + c, count...);
      if (to_x) store(to_x + c, F::grad_x(pair, w), count...);
      if (to_y) store(to_y + c, F::grad_y(pair, w), count...);
    };
    const auto fetch = [&](int64_t c, auto... count) __attribute__((always_inline)) {
      for (int k = 0; k < F::kWeights; ++k) w[k] = load<double>(from + k * weights.plane_stride + c, count...);
    };
    int64_t c = 0;
    if (weights.column_stride == 0) {
      for (int k = 0; k < F::kWeights; ++k) w[k] = splat(from[k * weights.plane_stride]);
      for (; c + L <= columns; c += L) write(c);
    } else {
      for (; c + L <= columns; c += L) fetch(c), write(c);
      if (c < columns) fetch(c, columns - c);
    }
    if (c < columns) write(c, columns - c);
  }
}

template <class F, class S>
RowLoops loops_of() {
  using Shared = std::conditional_t<std::is_same_v<F, CosineDistance>, CosineSimilarity, F>;
  RowLoops loops{kElement<S>, F::kSums, F::kWeights, along<Shared, S>, across<Shared, S>, finish<F>, nullptr, nullptr};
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
