// Rows go in groups, one for each lane. Joining the lanes of a whole group at once is what makes short rows quick.
#include <algorithm>
#include <limits>

#include "cpu/class_scores_loops.h"
#include "cpu/elementwise_exponentials.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using class_scores::Measure;
using namespace vec;

template <class T>
constexpr T kLowest = -std::numeric_limits<T>::infinity();

constexpr auto kLarger = [](auto a, auto b) __attribute__((always_inline)) { return a > b ? a : b; };

// Calls step(i) for each vector of T in a row but the last, and step(i, count) for that.
template <class T>
TORCHTF_INLINE void for_each_vector(int64_t classes, const auto& step) {
  int64_t i = 0;
  for (; i + kLanes<T> < classes; i += kLanes<T>) step(i);
  step(i, static_cast<int>(classes - i));
}

// `v`, with `padding` in any lanes from `count` on.
template <class V>
TORCHTF_INLINE V padded(V v, Lane<V> padding, auto... count) {
  ((v = iota<Lane<V>>() < Lane<V>(count) ? v : splat(padding)), ...);
  return v;
}

// Calls group(first row, number of rows, classes) on all rows. The copy for whole groups of short rows has no loops.
template <class T>
TORCHTF_INLINE void for_each_group(int64_t rows, int64_t classes, const auto& group) {
  int64_t first = 0;
  if (classes > 0 && classes <= kLanes<float>) {
    for (; first + kLanes<T> <= rows; first += kLanes<T>) group(first, kLanes<T>, classes);
  }
  for (; first < rows; first += kLanes<T>) group(first, int(std::min<int64_t>(kLanes<T>, rows - first)), classes);
}

using V = Vec<double>;
constexpr int L = kLanes<double>;

// Each measure takes a group of rows, and gives a lane for each.
struct Group {
  const float *scores, *labels;
  int rows;
  int64_t classes;

  // Calls step(row, labels, scores, count...) on every vector of every row.
  TORCHTF_INLINE void for_each(const auto& step) const {
    for (int r = 0; r < rows; ++r) {
      for_each_vector<double>(classes, [&](int64_t i, auto... count) __attribute__((always_inline)) {
        i += r * classes;
        step(r, load<double>(labels + i, count...), load<double>(scores + i, count...), count...);
      });
    }
  }

  // Keras's sums are floats, and overflow.
  static TORCHTF_INLINE V narrowed(V sums) { return convert<double>(convert<float>(sums)); }

  TORCHTF_INLINE V crossentropy() const {
    constexpr double least = 1e-7f, most = float(1 - 1e-7);
    V totals[L] = {}, losses[L] = {};
    for_each([&](int r, V, V score, auto...) __attribute__((always_inline)) { totals[r] += score; });
    const V total = narrowed(sum_each(totals)), inverse = 1 / total;
    for_each([&](int r, V label, V score, auto... count) __attribute__((always_inline)) {
      const V share = padded(score * inverse[r], 1, count...);
      // Labels are mostly 0.
      if (!any((label != 0) | (share != share))) return;
      const V clipped = elementwise::at_most(elementwise::at_least(share, least), most);
      losses[r] -= label * (clipped == clipped ? elementwise::log_within(clipped) : clipped);
    });
    return sum_each(losses);
  }

  TORCHTF_INLINE V hinge() const {
    V own[L] = {}, others[L];
    std::fill_n(others, L, splat(kLowest<double>));
    for_each([&](int r, V label, V score, auto... count) __attribute__((always_inline)) {
      own[r] += label * score;
      others[r] = maximum(others[r], padded((1 - label) * score, kLowest<double>, count...));
    });
    return maximum(fold_each(others, maximum<V>) - narrowed(sum_each(own)) + 1, V{});
  }

  TORCHTF_INLINE V cosine() const {
    V dots[L] = {}, label_squares[L] = {}, score_squares[L] = {};
    for_each([&](int r, V label, V score, auto...) __attribute__((always_inline)) {
      dots[r] += label * score;
      label_squares[r] += label * label;
      score_squares[r] += score * score;
    });
    const auto norm = [](const V* squares) { return vec::sqrt(maximum(narrowed(sum_each(squares)), splat(1e-12))); };
    return sum_each(dots) / (norm(label_squares) * norm(score_squares));
  }
};

}  // namespace

template <class T>
void top_class(const T* scores, int64_t rows, int64_t classes, int64_t* out) {
  constexpr int lanes = kLanes<T>;
  for_each_group<T>(rows, classes, [&](int64_t first, int size, int64_t classes) __attribute__((always_inline)) {
    Vec<T> each[lanes] = {};
    for (int r = 0; r < size; ++r) {
      const T* row = scores + (first + r) * classes;
      Vec<T> best = splat(kLowest<T>);
      for_each_vector<T>(classes, [&](int64_t i, auto... count) __attribute__((always_inline)) {
        best = kLarger(padded(load<T>(row + i, count...), kLowest<T>, count...), best);
      });
      each[r] = best;
    }
    const Vec<T> best = fold_each(each, kLarger);
    // The first vector that holds the best score, and then the first lane.
    for (int r = 0; r < size; ++r) {
      const T* row = scores + (first + r) * classes;
      int64_t i = 0;
      while (i + lanes < classes && !any(load<T>(row + i) == best[r])) i += lanes;
      each[r] = load<T>(row + i, std::min<int64_t>(classes - i, lanes)) == best[r] ? -iota<T>() : splat(T(-lanes));
      out[first + r] = i;
    }
    const Vec<T> lane = -fold_each(each, kLarger);
    for (int r = 0; r < size; ++r) out[first + r] = best[r] == kLowest<T> ? 0 : out[first + r] + int(lane[r]);
  });
}

template <class T>
void among_top(const T* scores, const int64_t* labels, int64_t rows, int64_t classes, int64_t k, bool* out) {
  using Counts = Mask<Vec<T>>;
  // A row goes in stretches, since the rest of it need not be read once k scores are higher.
  constexpr int64_t stretch = 256;
  for_each_group<T>(rows, classes, [&](int64_t first, int size, int64_t classes) __attribute__((always_inline)) {
    Counts in_last_stretch[kLanes<T>] = {}, faults[kLanes<T>] = {};
    int64_t before[kLanes<T>] = {};
    for (int r = 0; r < size; ++r) {
      const T* row = scores + (first + r) * classes;
      const int64_t label = labels[first + r];
      const T own = label >= 0 && label < classes ? row[label] : kLowest<T>;
      Counts higher{}, not_finite = splat(own) == kLowest<T>;
      for (int64_t start = 0;; start += stretch) {
        for_each_vector<T>(std::min(stretch, classes - start), [&](int64_t i, auto... count) __attribute__((always_inline)) {
          const Vec<T> v = padded(load<T>(row + start + i, count...), own, count...);
          higher -= v > own;
          not_finite |= ~(vec::abs(v) <= std::numeric_limits<T>::max());
        });
        if (start + stretch >= classes || (before[r] += sum(std::exchange(higher, Counts{}))) >= k) break;
      }
      in_last_stretch[r] = higher;
      faults[r] = not_finite;
    }
    const Counts higher = sum_each(in_last_stretch), not_finite = sum_each(faults);
    for (int r = 0; r < size; ++r) out[first + r] = (before[r] + higher[r] < k) & (not_finite[r] == 0);
  });
}

void measure_rows(Measure measure, const float* scores, const float* labels, int64_t rows, int64_t classes, float* out) {
  for_each_group<double>(rows, classes, [&](int64_t first, int size, int64_t classes) __attribute__((always_inline)) {
    const Group group{scores + first * classes, labels + first * classes, size, classes};
    const V results = measure == Measure::crossentropy ? group.crossentropy()
                      : measure == Measure::hinge      ? group.hinge()
                                                       : group.cosine();
    store(out + first, results, size);
  });
}

template void top_class(const float*, int64_t, int64_t, int64_t*);
template void top_class(const double*, int64_t, int64_t, int64_t*);
template void among_top(const float*, const int64_t*, int64_t, int64_t, int64_t, bool*);
template void among_top(const double*, const int64_t*, int64_t, int64_t, int64_t, bool*);

}  // namespace torchtf::TORCHTF_ISA
