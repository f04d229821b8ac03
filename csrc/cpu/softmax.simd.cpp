// Each formula is written once, over `Long` or `Short` rows. In both, a vector from `sum` or `top` holds in each
// lane the result for the row that the lane reads.
#include <new>

#include "cpu/elementwise_exponentials.h"
#include "cpu/parallel.h"
#include "cpu/softmax_loops.h"

#define TORCHTF_LANES(...) [&](__VA_ARGS__) __attribute__((always_inline))

namespace torchtf::TORCHTF_ISA {
namespace {

using V = vec::Vec<float>;
constexpr int kLanes = vec::kLanes<float>, kShort = 48;
constexpr std::align_val_t kAligned{64};

// It may miss a NaN, which spoils the sum of exponentials in any case.
template <class X>
TORCHTF_INLINE X greater(X a, X b) {
  return a > b ? a : b;
}

template <class X>
TORCHTF_INLINE float greatest_lane(X v) {
  if constexpr (vec::kCount<X> == 2)
    return greater(v[0], v[1]);
  else
    return greatest_lane(greater(vec::low(v), vec::high(v)));
}

// One row, with the vectors along it. The last vector overlaps the one before.
struct Long {
  static constexpr int kRows = 1;
  int64_t row, size;
  int count;
  float* room;

  template <class S>
  TORCHTF_INLINE const S* read(const S* x) const {
    return x + row * size;
  }

  template <class S>
  TORCHTF_INLINE V top(const S* x) const {
    V a = vec::load<float>(x + size - kLanes), b = a;
    int64_t i = 0;
    for (; i + 2 * kLanes <= size; i += 2 * kLanes) {
      a = greater(a, vec::load<float>(x + i)), b = greater(b, vec::load<float>(x + i + kLanes));
    }
    if (i + kLanes <= size) a = greater(a, vec::load<float>(x + i));
    return vec::splat(greatest_lane(greater(a, b)));
  }

  template <class Function, class... S>
  TORCHTF_INLINE V sum(const Function& function, const S*... x) const {
    const int rest = size % kLanes;
    const int64_t whole = size - rest;
    V block{};
    if (rest)
      block = vec::iota<float>() < float(kLanes - rest) ? V{} : function(vec::load<float>(x + size - kLanes)...);
    // Adding by blocks keeps the error of a long row small.
    double total = 0;
    for (int64_t i = 0; i < whole; block = V{}) {
      const int64_t end = whole - i < 64 * kLanes ? whole : i + 64 * kLanes;
      for (; i < end; i += kLanes) block += function(vec::load<float>(x + i)...);
      total += vec::sum(block);
    }
    return vec::splat(float(total));
  }

  template <class Out, class Function, class... S>
  TORCHTF_INLINE Out* fill(Out* out, const Function& function, const S*... x) const {
    for (int64_t i = 0; i + kLanes < size; i += kLanes) vec::store(out + i, function(vec::load<float>(x + i)...));
    vec::store(out + size - kLanes, function(vec::load<float>(x + size - kLanes)...));
    return out;
  }

  // The function's values, to be read as the elements are.
  template <class Function, class S>
  TORCHTF_INLINE const float* kept(const Function& function, const S* x) const {
    return fill(room, function, x);
  }

  template <class Out, class Function, class... S>
  TORCHTF_INLINE void write(Out* out, const Function& function, const S*... x) const {
    fill(out + row * size, function, x...);
  }

  // The element at(r) of each row r.
  template <class S, class At>
  TORCHTF_INLINE V gather(const S* x, const At& at) const {
    return vec::splat(vec::load<float>(x + at(row), 1)[0]);
  }
};

// Up to `kLanes` rows of up to `kShort` elements, turned so that each has one lane.
struct Short {
  static constexpr int kRows = kLanes;
  int64_t row, size;
  int count;
  float* room;

  struct Columns {
    V at[kShort];
  };

  TORCHTF_INLINE int width(int start) const { return size - start < kLanes ? size - start : kLanes; }

  // Whether a whole vector stays within these rows. Without masks, part of one takes far longer.
  TORCHTF_INLINE bool has_room(int r, int start) const { return r * size + start + kLanes <= count * size; }

  template <class S>
  Columns read(const S* x) const {
    Columns columns;
    for (int start = 0; start < size; start += kLanes) {
      V* square = columns.at + start;
      for (int r = 0; r < kLanes; ++r) {
        const S* p = x + (row + (r < count ? r : 0)) * size + start;
        square[r] = has_room(r, start) ? vec::load<float>(p) : vec::load<float>(p, width(start));
      }
      vec::transpose(square);
    }
    return columns;
  }

  TORCHTF_INLINE V top(const Columns& x) const {
    V best = x.at[0];
    for (int i = 1; i < size; ++i) best = greater(best, x.at[i]);
    return best;
  }

  template <class Function, class... C>
  TORCHTF_INLINE V sum(const Function& function, const C&... x) const {
    V even{}, odd{};
    for (int i = 0; i < size; ++i) even += function(x.at[i]...), std::swap(even, odd);
    return even + odd;
  }

  template <class Out>
  void write_columns(Out* out, Columns& columns) const {
    // In this order, what a vector spills into the next row is written over.
    for (int start = (size - 1) / kLanes * kLanes; start >= 0; start -= kLanes) {
      V* square = columns.at + start;
      for (int i = width(start); i < kLanes; ++i) square[i] = V{};
      vec::transpose(square);
      for (int r = 0; r < count; ++r) {
        Out* p = out + (row + r) * size + start;
        has_room(r, start) ? vec::store(p, square[r]) : vec::store(p, square[r], width(start));
      }
    }
  }

  template <class Function, class... C>
  TORCHTF_INLINE Columns kept(const Function& function, const C&... x) const {
    Columns columns;
    for (int i = 0; i < size; ++i) columns.at[i] = function(x.at[i]...);
    return columns;
  }

  template <class Out, class Function, class... C>
  TORCHTF_INLINE void write(Out* out, const Function& function, const C&... x) const {
    Columns columns = kept(function, x...);
    write_columns(out, columns);
  }

  template <class S, class At>
  TORCHTF_INLINE V gather(const S* x, const At& at) const {
    S picked[kLanes] = {};
    for (int r = 0; r < count; ++r) picked[r] = x[at(row + r)];
    return vec::load<float>(picked);
  }
};

// Calls body(rows, x, grad, out) until it has covered the job.
template <class Rows, class S, class Body>
void for_rows_of(const SoftmaxJob& job, const Body& body) {
  const int64_t groups = (job.rows + Rows::kRows - 1) / Rows::kRows, grain = (1 << 14) / (job.size * Rows::kRows);
  parallel_for(0, groups, grain, [&](int64_t first, int64_t last) __attribute__((flatten)) {
    // Only what a body writes of it is ever touched.
    float* const room = new (kAligned) float[job.size];
    for (int64_t row = first * Rows::kRows; row < last * Rows::kRows; row += Rows::kRows) {
      const Rows rows{row, job.size, int(job.rows - row < Rows::kRows ? job.rows - row : Rows::kRows), room};
      body(rows, static_cast<const S*>(job.x), static_cast<const S*>(job.grad), static_cast<S*>(job.out));
    }
    operator delete[](room, kAligned);
  });
}

template <class Body>
void for_rows(const SoftmaxJob& job, const Body& body) {
  const auto as = [&]<class S>(S) {
    job.size > kShort ? for_rows_of<Long, S>(job, body) : for_rows_of<Short, S>(job, body);
  };
  using elementwise::Number;
  job.number == Number::float32 ? as(float{}) : job.number == Number::float16 ? as(vec::Half{}) : as(vec::BFloat16{});
}

// exp(x - top).
TORCHTF_INLINE V odds(V x, V top) {
  return elementwise::exp_within(elementwise::at_least(x - top, -elementwise::kVanishing));
}

// Writes function(softmax, others...) for the rows x, and returns the factor that turns odds into softmax.
template <class Rows, class Out, class Function, class X, class... Others>
TORCHTF_INLINE V write_shares(const Rows& rows, Out* out, V top, const Function& function, const X& x,
                              const Others&... others) {
  const auto terms = rows.kept(TORCHTF_LANES(V x) { return odds(x, top); }, x);
  const V share = 1 / rows.sum(TORCHTF_LANES(V term) { return term; }, terms);
  rows.write(out, TORCHTF_LANES(V term, auto... y) { return function(term * share, y...); }, terms, others...);
  return share;
}

// log(sum(exp(x - top))).
template <class Rows, class X>
TORCHTF_INLINE V log_total(const Rows& rows, V top, const X& x) {
  return elementwise::log(rows.sum(TORCHTF_LANES(V x) { return odds(x, top); }, x));
}

}  // namespace

void softmax_rows(const SoftmaxJob& job, bool log) {
  if (job.grad) {
    return for_rows(job, [log](const auto rows, const auto* results, const auto* grad, auto* out) {
      const auto y = rows.read(results), g = rows.read(grad);
      if (log) {
        const V total = rows.sum(TORCHTF_LANES(V g) { return g; }, g);
        rows.write(out, TORCHTF_LANES(V y, V g) { return g - odds(y, V{}) * total; }, y, g);
      } else {
        const V total = rows.sum(TORCHTF_LANES(V y, V g) { return y * g; }, y, g);
        rows.write(out, TORCHTF_LANES(V y, V g) { return y * (g - total); }, y, g);
      }
    });
  }
  for_rows(job, [log](const auto rows, const auto* logits, const auto*, auto* out) {
    const auto x = rows.read(logits);
    const V top = rows.top(x);
    if (log) {
      const V level = log_total(rows, top, x);
      rows.write(out, TORCHTF_LANES(V x) { return x - top - level; }, x);
    } else {
      write_shares(rows, out, top, TORCHTF_LANES(V p) { return p; }, x);
    }
  });
}

void cross_entropy_rows(const SoftmaxJob& job, const float* weights, const int64_t* classes) {
  for_rows(job, [=]<class S>(const auto rows, const S* logits, const S* grad, S* out) {
    const auto x = rows.read(logits);
    const V top = rows.top(x);
    const auto of_class = [&](int64_t row) { return row * rows.size + classes[row]; };
    if (!grad) {
      const V level = log_total(rows, top, x);
      const V loss = classes   ? level - (rows.gather(logits, of_class) - top)
                     : weights ? rows.sum(
                                     TORCHTF_LANES(V x, V y) { return y * (level - (x - top)); }, x, rows.read(weights))
                               : level + top;
      return vec::store(out + rows.row, loss, rows.count);
    }
    const V g = rows.gather(grad, [](int64_t row) { return row; });
    if (weights)
      return void(write_shares(rows, out, top, TORCHTF_LANES(V p, V y) { return (p - y) * g; }, x, rows.read(weights)));
    const V share = write_shares(rows, out, top, TORCHTF_LANES(V p) { return p * g; }, x);
    if (!classes) return;
    S slopes[kLanes];
    vec::store(slopes, (odds(rows.gather(logits, of_class), top) * share - 1) * g);
    for (int r = 0; r < rows.count; ++r) out[of_class(rows.row + r)] = slopes[r];
  });
}

}  // namespace torchtf::TORCHTF_ISA
