#include <limits>
#include <type_traits>

#include "cpu/parallel.h"
#include "cpu/segment_loops.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using math::Combine;
using math::Segments;

// NaN wins on either side. Integers wrap, which only the unsigned types may.
template <Combine how, class T>
T combined(T total, T term) {
  using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;
  if constexpr (how == Combine::max) return (term > total) | (term != term) ? term : total;
  if constexpr (how == Combine::min) return (term < total) | (term != term) ? term : total;
  return how == Combine::prod ? Wrapping(total) * Wrapping(term) : Wrapping(total) + Wrapping(term);
}

template <Combine how, class T>
T start_of(bool sorted) {
  using Limits = std::numeric_limits<T>;
  const bool infinite = sorted && Limits::has_infinity;
  if constexpr (how == Combine::max) return infinite ? -Limits::infinity() : Limits::lowest();
  if constexpr (how == Combine::min) return infinite ? Limits::infinity() : Limits::max();
  return how == Combine::prod;
}

template <class T>
void finish(Combine how, int64_t size, T* row, int64_t width) {
  if (size == 0) {
    for (int64_t j = 0; j < width; ++j) row[j] = 0;
  } else if constexpr (std::is_floating_point_v<T>) {
    if (how != Combine::mean && how != Combine::sqrt_n) return;
    const T divisor = how == Combine::mean ? T(size) : T(__builtin_sqrt(T(size)));
    for (int64_t j = 0; j < width; ++j) row[j] /= divisor;
  }
}

// Segments [first, last). One thread takes all rows of a segment, in order, so threads never change a result.
template <Combine how, class T, class Id>
void combine(const Segments job, const T* rows, const Id* ids, T* __restrict out, int64_t first, int64_t last) {
  const T start = start_of<how, T>(job.sorted);
  for (int64_t i = first * job.width; i < last * job.width; ++i) out[i] = start;
  const auto wanted = [=](int64_t id) { return uint64_t(id) - uint64_t(first) < uint64_t(last - first); };
  if (job.width == 1) {
    for (int64_t i = 0; i < job.size; ++i) {
      if (wanted(ids[i])) out[ids[i]] = combined<how>(out[ids[i]], rows[i]);
    }
  } else {
    for (int64_t i = 0; i < job.size; ++i) {
      if (!wanted(ids[i])) continue;
      T* total = out + ids[i] * job.width;
      const T* row = rows + i * job.width;
      for (int64_t j = 0; j < job.width; ++j) total[j] = combined<how>(total[j], row[j]);
    }
  }
  if (!job.sizes) return;
  for (int64_t id = first; id < last; ++id) finish(job.how, job.sizes[id], out + id * job.width, job.width);
}

}  // namespace

template <class T, class Id>
void combine_segments(const Segments& job, const T* rows, const Id* ids, T* out) {
  const auto loop = job.how == Combine::max    ? combine<Combine::max, T, Id>
                    : job.how == Combine::min  ? combine<Combine::min, T, Id>
                    : job.how == Combine::prod ? combine<Combine::prod, T, Id>
                                               : combine<Combine::sum, T, Id>;
  // Every thread reads all ids, and on narrow rows that costs more than it shares out.
  const bool shared = job.width >= (job.sorted ? 4 : 16) && (job.size + job.count) * job.width >= 1 << 16;
  parallel_for(0, job.count, shared ? 1 : job.count,
               [&](int64_t first, int64_t last) { loop(job, rows, ids, out, first, last); });
}

#define TORCHTF_SEGMENTS_OF(T)                                                   \
  template void combine_segments(const Segments&, const T*, const int32_t*, T*); \
  template void combine_segments(const Segments&, const T*, const int64_t*, T*);
TORCHTF_SEGMENTS_OF(float)
TORCHTF_SEGMENTS_OF(double)
TORCHTF_SEGMENTS_OF(int32_t)
TORCHTF_SEGMENTS_OF(int64_t)

}  // namespace torchtf::TORCHTF_ISA
