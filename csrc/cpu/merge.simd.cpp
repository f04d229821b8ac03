#include <algorithm>

#include "cpu/merge_loops.h"
#include "cpu/parallel.h"
#include "cpu/vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using merge::Stream;
using namespace vec;

// The prefetchers follow only so many streams, so a block takes its inputs a group at a time, and keeps
// its running values in the cache between groups.
constexpr int kGroup = 8;
constexpr int64_t kBlockBytes = 16384;
constexpr int kUnroll = 4;
constexpr int64_t kShortRow = 64;
constexpr int64_t kGrainBytes = 1 << 17;

// Elements [start, start + n) of a stream: in place if they are adjacent, else copied to `scratch`.
template <class S>
const S* stretch(const Stream& stream, int64_t start, int64_t n, S* scratch) {
  const S* data = static_cast<const S*>(stream.data);
  if (stream.rank == 0) return data + start;
  const int64_t width = stream.sizes[stream.rank - 1], step = stream.strides[stream.rank - 1];
  for (int64_t done = 0; done < n;) {
    int64_t row = (start + done) / width;
    const int64_t column = start + done - row * width, run = std::min(width - column, n - done);
    const S* from = data + column * step;
    for (int64_t axis = stream.rank - 2; axis > 0; row /= stream.sizes[axis--]) {
      from += row % stream.sizes[axis] * stream.strides[axis];
    }
    from += row * stream.strides[0];
    if (step == 1 && run == n) return from;
    if (step == 1) {
      std::memcpy(scratch + done, from, run * sizeof(S));
    } else {
      for (int64_t i = 0; i < run; ++i) scratch[done + i] = from[i * step];
    }
    done += run;
  }
  return scratch;
}

// The row length of the first input that is cut from wider rows, if those are worth reading in place.
int64_t row_length(const Stream* streams, int64_t count, int64_t size) {
  for (const Stream* stream = streams; stream < streams + count; ++stream) {
    const int64_t inner = stream->rank - 1;
    if (inner >= 0 && stream->strides[inner] == 1 && stream->sizes[inner] >= kShortRow) return stream->sizes[inner];
  }
  return size;
}

template <class F, class S, class A>
struct Block {
  static constexpr int kWidth = kLanes<A>;
  static constexpr int64_t kSize = kBlockBytes / sizeof(A);
  using V = Vec<A>;
  using Out = std::conditional_t<F::kIndexed, int32_t, S>;

  V values[kSize / kWidth];
  Mask<V> indices[F::kIndexed ? kSize / kWidth : 1];
  alignas(64) S scratch[kGroup][kSize];

  // Folds a group into U vectors at `at`, or if Part into the `n` elements there. The last has an `out`.
  template <int U, bool Part>
  TORCHTF_INLINE void fold(const F f, const S* const* group, int size, int32_t first, Out* out, int64_t at, int n) {
    const auto read = [&](int k, int u) {
      return Part ? load<A>(group[k] + at, n) : load<A>(group[k] + at + u * kWidth);
    };
    V value[U];
    Mask<V> index[U] = {};
    for (int u = 0; u < U; ++u) {
      value[u] = first == 0 ? f.start(read(0, u)) : values[at / kWidth + u];
      if (F::kIndexed && first != 0) index[u] = indices[at / kWidth + u];
    }
    for (int k = first == 0; k < size; ++k) {
      for (int u = 0; u < U; ++u) f.step(value[u], index[u], read(k, u), first + k);
    }
    for (int u = 0; u < U; ++u) {
      const auto write = [&](auto v) { Part ? store(out + at, v, n) : store(out + at + u * kWidth, v); };
      if (!out) {
        values[at / kWidth + u] = value[u];
        if (F::kIndexed) indices[at / kWidth + u] = index[u];
      } else if constexpr (F::kIndexed) {
        write(index[u]);
      } else {
        write(f.finish(value[u]));
      }
    }
  }

  void run(const F f, const Stream* streams, int64_t count, int64_t start, int64_t n, Out* result) {
    for (int64_t first = 0; first < count; first += kGroup) {
      const int size = std::min<int64_t>(kGroup, count - first);
      const S* group[kGroup];
      for (int k = 0; k < size; ++k) group[k] = stretch(streams[first + k], start, n, scratch[k]);
      Out* const out = first + size == count ? result + start : nullptr;
      int64_t at = 0;
      for (; at + kUnroll * kWidth <= n; at += kUnroll * kWidth) {
        fold<kUnroll, false>(f, group, size, first, out, at, 0);
      }
      for (; at < n; at += kWidth) fold<1, true>(f, group, size, first, out, at, std::min<int64_t>(kWidth, n - at));
    }
  }
};

template <class Bits>
void spread(const void* grad, const int32_t* index, int64_t count, int64_t size, void* out) {
  constexpr int64_t block = kBlockBytes / sizeof(Bits);
  parallel_for(0, (size + block - 1) / block, kGrainBytes / kBlockBytes / count, [=](int64_t begin, int64_t end) {
    for (int64_t start = begin * block; start < end * block; start += block) {
      const int64_t n = std::min(block, size - start);
      const Bits* __restrict from = static_cast<const Bits*>(grad) + start;
      const int32_t* __restrict winners = index + start;
      for (int32_t k = 0; k < count; ++k) {
        Bits* __restrict to = static_cast<Bits*>(out) + k * size + start;
        for (int64_t i = 0; i < n; ++i) to[i] = from[i] & -Bits(winners[i] == k);
      }
    }
  });
}

}  // namespace

void merge_streams(merge::Op op, merge::Element element, const Stream* streams, int64_t count, int64_t size,
                   void* out) {
  const int64_t row = row_length(streams, count, size);
  merge::visit<Half, BFloat16>(op, element, count, [&]<class F, class S, class A>(F f, S*, A*) {
    using Work = Block<F, S, A>;
    const int64_t blocks = (size + Work::kSize - 1) / Work::kSize;
    const int64_t grain = std::max<int64_t>(1, kGrainBytes / kBlockBytes / count);
    parallel_for(0, blocks, grain, [&](int64_t begin, int64_t end) {
      Work work;
      for (int64_t start = begin * Work::kSize, stop = std::min(size, end * Work::kSize), n; start < stop; start += n) {
        n = std::min({Work::kSize, stop - start, row - start % row});
        work.run(f, streams, count, start, n, static_cast<typename Work::Out*>(out));
      }
    });
  });
}

void merge_spread(const void* grad, const int32_t* index, int64_t count, int64_t size, int bytes, void* out) {
  (bytes == 2 ? spread<uint16_t> : bytes == 4 ? spread<uint32_t> : spread<uint64_t>)(grad, index, count, size, out);
}

}  // namespace torchtf::TORCHTF_ISA
