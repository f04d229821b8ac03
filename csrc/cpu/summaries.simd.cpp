#include "cpu/parallel.h"
#include "cpu/summaries_loops.h"
#include "cpu/vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

constexpr int64_t kGrain = 1 << 15;
// The partials of this many columns stay in the first cache while blocks of rows pass by.
constexpr int64_t kColumns = 1024, kRows = 16;

// Each summary works in a type T. Its `origin`, made from the first element, is a value that changes no
// partial. `of` gives the partial of one element, and `merged` that of two partials, of vectors or of numbers.
template <bool greatest>
struct Extreme {
  using T = float;

  template <class X>
  static TORCHTF_INLINE X origin(X first) {
    return first;
  }

  template <class X>
  static TORCHTF_INLINE Partial<X> of(X x, X) {
    return {x, X{}};
  }

  template <class X>
  static TORCHTF_INLINE Partial<X> merged(Partial<X> a, Partial<X> b) {
    const X better = (greatest ? b.first > a.first : b.first < a.first) ? b.first : a.first;
    return {b.first != b.first ? b.first : better, X{}};
  }

  static TORCHTF_INLINE void finish(const SummaryJob& job, int64_t at, Partial<T> all, T) { job.out[at] = all.first; }
};

struct Sums {
  using T = double;

  template <class X>
  static TORCHTF_INLINE Partial<X> merged(Partial<X> a, Partial<X> b) {
    return {a.first + b.first, a.second + b.second};
  }
};

struct Squares : Sums {
  template <class X>
  static TORCHTF_INLINE X origin(X) {
    return X{};
  }

  template <class X>
  static TORCHTF_INLINE Partial<X> of(X x, X) {
    return {x * x, X{}};
  }

  static TORCHTF_INLINE void finish(const SummaryJob& job, int64_t at, Partial<T> all, T) {
    // Rounding first makes the sum overflow where TensorFlow's does.
    const float sum = all.first;
    job.out[at] = job.how == Summary::norm ? __builtin_sqrtf(sum) : job.how == Summary::squares ? sum : sum / 2;
  }
};

// One element lies within sqrt(n) deviations of the mean, so sums taken from it cancel no more than double can bear.
struct Moments : Sums {
  template <class X>
  static TORCHTF_INLINE X origin(X first) {
    return first - first == 0 ? first : X{};
  }

  template <class X>
  static TORCHTF_INLINE Partial<X> of(X x, X origin) {
    return {(x - origin) * (x - origin), x - origin};
  }

  static TORCHTF_INLINE void finish(const SummaryJob& job, int64_t at, Partial<T> all, T origin) {
    const double share = 1.0 / (job.repeats * job.size), offset = all.second * share;
    const double variance = all.first * share - offset * offset;
    const float mean = job.means[at] = origin + offset;
    if (job.errors) job.errors[at] = origin - mean + offset;
    job.out[at] = variance < 0 ? 0 : variance;
  }
};

template <class Op, class V>
TORCHTF_INLINE Partial<vec::Lane<V>> across_lanes(Partial<V> p) {
  if constexpr (vec::kCount<V> == 2) {
    return Op::template merged<vec::Lane<V>>({p.first[0], p.second[0]}, {p.first[1], p.second[1]});
  } else {
    using Half = decltype(vec::low(p.first));
    return across_lanes<Op>(
        Op::template merged<Half>({vec::low(p.first), vec::low(p.second)}, {vec::high(p.first), vec::high(p.second)}));
  }
}

// Adds read(0), ..., read(count - 1) to `sum`, in several chains so that none waits for the step before.
template <class Op, class V, class Read>
TORCHTF_INLINE Partial<V> extended(Partial<V> sum, V origin, int64_t count, const Read& read) {
  int64_t i = 0;
  if (count >= 4) {
    Partial<V> b = Op::of(origin, origin), c = b, d = b;
    for (; i + 4 <= count; i += 4) {
      sum = Op::merged(sum, Op::of(read(i), origin)), b = Op::merged(b, Op::of(read(i + 1), origin));
      c = Op::merged(c, Op::of(read(i + 2), origin)), d = Op::merged(d, Op::of(read(i + 3), origin));
    }
    sum = Op::merged(Op::merged(sum, b), Op::merged(c, d));
  }
  for (; i < count; ++i) sum = Op::merged(sum, Op::of(read(i), origin));
  return sum;
}

template <class Op>
struct Walk {
  using T = typename Op::T;
  using V = vec::Vec<T>;
  static constexpr int kLanes = vec::kLanes<T>;
  const SummaryJob job;

  TORCHTF_INLINE void deliver(int64_t part, int64_t at, Partial<T> sum, T origin) const {
    if (job.parts == 1) return Op::finish(job, at, sum, origin);
    job.partials[part * job.outer * job.inner + at] = {sum.first, sum.second};
  }

  TORCHTF_INLINE int64_t length(int64_t part) const {
    return part + 1 < job.parts ? job.part : job.size - part * job.part;
  }

  // For `inner` = 1, where vectors lie along the reduced axis.
  TORCHTF_INLINE void row(int64_t outer, int64_t part) const {
    const float* x = job.x + outer * job.size;
    const V origin = Op::origin(vec::splat<T>(*x));
    const int64_t whole = length(part) / kLanes;
    const int rest = length(part) % kLanes;
    Partial<V> sum = Op::of(origin, origin);
    for (int64_t repeat = 0; repeat < job.repeats; ++repeat) {
      const float* p = x + repeat * job.outer * job.size + part * job.part;
      sum = extended<Op>(sum, origin, whole, [=](int64_t i) { return vec::load<T>(p + i * kLanes); });
      if (!rest) continue;
      const V tail = vec::iota<T>() < T(rest) ? vec::load<T>(p + whole * kLanes, rest) : origin;
      sum = Op::merged(sum, Op::of(tail, origin));
    }
    deliver(part, outer, across_lanes<Op>(sum), origin[0]);
  }

  // Otherwise they lie across it.
  void columns(int64_t outer, int64_t part, int64_t start) const {
    const int64_t inner = job.inner, width = inner - start < kColumns ? inner - start : kColumns, rows = length(part);
    const int64_t block = width <= kLanes ? rows : width < 256 ? 4 * kRows : kRows;
    const float* x = job.x + outer * job.size * inner + start;
    const auto lanes = [=](int64_t column) { return int(width - column < kLanes ? width - column : kLanes); };
    V origins[kColumns / kLanes];
    Partial<V> sums[kColumns / kLanes];
    for (int64_t c = 0, k = 0; c < width; c += kLanes, ++k) {
      origins[k] = Op::origin(vec::load<T>(x + c, lanes(c)));
      sums[k] = Op::of(origins[k], origins[k]);
    }
    for (int64_t repeat = 0; repeat < job.repeats; ++repeat) {
      for (int64_t r = 0; r < rows; r += block) {
        const float* p = x + (repeat * job.outer * job.size + part * job.part + r) * inner;
        const int64_t count = rows - r < block ? rows - r : block;
        for (int64_t c = 0, k = 0; c < width; c += kLanes, ++k) {
          const int some = lanes(c);
          sums[k] = some == kLanes ? extended<Op>(sums[k], origins[k], count,
                                                  [=](int64_t i) { return vec::load<T>(p + i * inner + c); })
                                   : extended<Op>(sums[k], origins[k], count,
                                                  [=](int64_t i) { return vec::load<T>(p + i * inner + c, some); });
        }
      }
    }
    for (int64_t c = 0; c < width; ++c) {
      const int64_t k = c / kLanes, lane = c % kLanes;
      deliver(part, outer * inner + start + c, {sums[k].first[lane], sums[k].second[lane]}, origins[k][lane]);
    }
  }

  void run() const {
    const int64_t blocks = (job.inner + kColumns - 1) / kColumns, tasks = job.outer * job.parts * blocks;
    const int64_t cost = job.repeats * job.outer * job.size * job.inner / tasks + 32;
    parallel_for(0, tasks, kGrain / cost, [walk = *this, blocks](int64_t first, int64_t last) {
      const Walk own = walk;
      const int64_t parts = own.job.parts;
      if (own.job.inner > 1) {
        for (int64_t i = first; i < last; ++i)
          own.columns(i / blocks / parts, i / blocks % parts, i % blocks * kColumns);
      } else if (parts > 1) {
        for (int64_t i = first; i < last; ++i) own.row(i / parts, i % parts);
      } else {
        for (int64_t i = first; i < last; ++i) own.row(i, 0);
      }
    });
    for (int64_t at = 0, results = job.outer * job.inner; job.parts > 1 && at < results; ++at) {
      Partial<double> all = job.partials[at];
      for (int64_t part = 1; part < job.parts; ++part) all = Op::merged(all, job.partials[part * results + at]);
      const T first = job.x[at / job.inner * job.size * job.inner + at % job.inner];
      Op::finish(job, at, {T(all.first), T(all.second)}, Op::origin(first));
    }
  }
};

template <class Function>
void spread_with(const SummaryJob& shared, const float* a, const float* b, const float* c, float* out,
                 Function function) {
  constexpr int kLanes = vec::kLanes<float>;
  const int64_t tasks = shared.repeats * shared.outer * shared.parts;
  parallel_for(0, tasks, kGrain / (shared.size / shared.parts * shared.inner + 32), [=](int64_t first, int64_t last) {
    const SummaryJob job = shared;
    const auto line = [x = job.x, out](int64_t at, int64_t count, const auto& of) __attribute__((always_inline)) {
      int64_t i = 0;
      for (; i + kLanes <= count; i += kLanes) vec::store(out + at + i, of(vec::load<float>(x + at + i), i));
      if (const int rest = count - i) vec::store(out + at + i, of(vec::load<float>(x + at + i, rest), i, rest), rest);
    };
    int64_t slab = first / job.parts, part = first % job.parts, outer = slab % job.outer;
    for (int64_t task = first; task < last; ++task) {
      const int64_t start = slab * job.size + part * job.part, own = outer * job.inner;
      const int64_t rows = ++part < job.parts ? job.part : (slab + 1) * job.size - start;
      if (job.inner == 1) {
        const auto va = vec::splat(a[own]), vb = vec::splat(b[own]), vc = vec::splat(c[own]);
        line(start, rows, [=](auto x, auto...) { return function(x, va, vb, vc); });
      } else {
        for (int64_t row = start; row < start + rows; ++row) {
          line(row * job.inner, job.inner, [=](auto x, int64_t i, auto... rest) {
            const auto read = [&](const float* p) { return vec::load<float>(p + own + i, rest...); };
            return function(x, read(a), read(b), read(c));
          });
        }
      }
      if (part == job.parts) part = 0, ++slab, outer = outer + 1 < job.outer ? outer + 1 : 0;
    }
  });
}

}  // namespace

void spread(const SummaryJob& job, Spread how, const float* a, const float* b, const float* c, float* out) {
  using V = vec::Vec<float>;
  switch (how) {
    case Spread::scaled:
      return spread_with(job, b, b, b, out, [](V x, V, V b, V) { return x * b; });
    case Spread::tied:
      return spread_with(job, a, a, a, out, [](V x, V a, V, V) { return x == a ? V{} + 1 : V{}; });
    case Spread::affine:
      return spread_with(job, a, b, c, out, [](V x, V a, V b, V c) { return (x - a) * b + c; });
  }
}

void summarize(const SummaryJob& job) {
  switch (job.how) {
    case Summary::max:
      return Walk<Extreme<true>>{job}.run();
    case Summary::min:
      return Walk<Extreme<false>>{job}.run();
    case Summary::moments:
      return Walk<Moments>{job}.run();
    default:
      return Walk<Squares>{job}.run();
  }
}

}  // namespace torchtf::TORCHTF_ISA
