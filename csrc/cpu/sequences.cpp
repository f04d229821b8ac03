// Batches of sequences with their own lengths, searching in sorted ones, and permutations.
#include <array>
#include <atomic>
#include <bit>
#include <functional>
#include <numeric>

#include "array_args.h"
#include "cpu/copy.h"
#include "cpu/indices.h"
#include "cpu/wide_types.h"

namespace torchtf::array {
namespace {

Tensor sequence_mask(const Tensor& lengths, int64_t width) {
  const char* op = "sequence_mask";
  check_readable(op, "lengths", lengths, lengths);
  Tensor out = empty(replace_axes(lengths.sizes(), lengths.dim(), 0, width), ScalarType::Bool);
  if (out.numel() == 0) return out;
  char* const data = output_data<char>(out);
  // Each short row is a window onto these.
  constexpr int64_t kShort = 64;
  std::array<char, 2 * kShort> steps{};
  std::fill_n(steps.begin(), kShort, 1);
  with_indices(op, lengths, lengths, [&](const auto* given) {
    with_width(width, [&](auto size) {
      parallel_for(0, lengths.numel(), grain_for(size + 8), [=](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) {
          const int64_t length = std::clamp<int64_t>(given[i], 0, size);
          if (size <= kShort) {
            std::memcpy(data + i * size, &steps[kShort - length], size);
          } else {
            std::memset(data + i * size, 1, length);
            std::memset(data + i * size + length, 0, size - length);
          }
        }
      });
    });
  });
  return out;
}

Tensor reverse_sequence(const Tensor& x, const Tensor& lengths, int64_t time, int64_t batch) {
  const char* op = "reverse_sequence";
  check_readable(op, "x", x, x);
  const Sizes sizes = x.sizes();
  TORCHTF_CHECK(time != batch && std::min(time, batch) >= 0 && std::max(time, batch) < x.dim(), op, ": axes ", time,
                " and ", batch, " do not fit shape ", sizes);
  check_shape(op, "lengths", lengths, sizes[batch]);
  std::vector<int64_t> checked(sizes[batch]);
  with_indices(op, lengths, x, [&](const auto* given) {
    for (size_t i = 0; i < checked.size(); ++i) checked[i] = inside(op, given[i], sizes[time] + 1);
  });
  Tensor out = empty(sizes, x.scalar_type());
  if (out.numel() == 0) return out;
  // A row runs along the later of the two axes, and an item is all that lies below it.
  const int64_t early = std::min(time, batch), late = std::max(time, batch), size = sizes[late];
  const Split split = split_at(sizes, early + 1, late - early - 1);
  const int64_t rows = split.outer * split.middle, period = sizes[early];
  const Tensor dense = dense_form(x);
  const char* in = input_data<char>(dense);
  char* data = output_data<char>(out);
  with_width(split.inner / size * x.element_size(), [&](auto width) {
    parallel_for(0, rows, grain_for(size * width), [&, size](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const char* __restrict from = in + row * size * width;
        char* __restrict to = data + row * size * width;
        const int64_t at = row / split.middle % period;
        if (time == late) {
          const int64_t length = checked[at];
          for (int64_t i = 0; i < length; ++i) std::memcpy(to + i * width, from + (length - 1 - i) * width, width);
          std::memcpy(to + length * width, from + length * width, (size - length) * width);
          continue;
        }
        for (int64_t i = 0; i < size; ++i) {
          const int64_t shift = at < checked[i] ? checked[i] - 1 - 2 * at : 0;
          std::memcpy(to + i * width, from + (shift * split.middle * size + i) * width, width);
        }
      }
    });
  });
  return out;
}

// Bisects for several keys at once and with no branch, so that their loads overlap. It halves as TensorFlow does,
// which shows where a row is not sorted.
template <bool Right, int Keys, class T>
void bisect(const T* row, int64_t size, const T* keys, int64_t* low) {
  int64_t high[Keys];
  std::fill_n(low, Keys, 0), std::fill_n(high, Keys, size);
  // Only the last step may find a range empty.
  const auto step = [&](auto last) {
    for (int k = 0; k < Keys; ++k) {
      const int64_t middle = (low[k] + high[k]) >> 1;
      const T probe = row[last ? std::min(middle, size - 1) : middle];
      const int64_t above = (Right ? !(keys[k] < probe) : probe < keys[k]) & (!last || low[k] < high[k]);
      low[k] += (middle + 1 - low[k]) & -above;
      high[k] = middle + ((high[k] - middle) & -above);
    }
  };
  for (int steps = std::bit_width(uint64_t(size)); steps > 1; --steps) step(std::false_type{});
  if (size) step(std::true_type{});
}

template <bool Right, class T, class Position>
void search(const T* rows, int64_t size, const T* keys, int64_t count, int64_t total, Position* out) {
  constexpr int kKeys = 16;
  parallel_for(0, total, 1024, [=](int64_t i, int64_t last) {
    for (int64_t row = i / count; i < last; ++row) {
      const int64_t end = std::min(last, (row + 1) * count);
      const auto some = [&](auto n) {
        for (int64_t found[n]; i + n <= end; i += n) {
          bisect<Right, n>(rows + row * size, size, keys + i, found);
          std::copy_n(found, int{n}, out + i);
        }
      };
      some(std::integral_constant<int, kKeys>{});
      some(std::integral_constant<int, 4>{});
      some(std::integral_constant<int, 1>{});
    }
  });
}

Tensor searchsorted(const Tensor& rows, const Tensor& keys, bool right, bool narrow) {
  const char* op = "searchsorted";
  check_readable(op, "rows", rows, rows);
  check_readable(op, "keys", keys, rows);
  check_dtype(op, "keys", keys, rows.scalar_type());
  TORCHTF_CHECK(rows.dim() > 0 && keys.dim() > 0, op, ": rows and keys must not be scalars");
  const int64_t size = rows.sizes().back(), count = keys.sizes().back();
  check_shape(op, "keys", keys, replace_axes(rows.sizes(), rows.dim() - 1, 1, count));
  TORCHTF_CHECK(!narrow || size <= INT32_MAX, op, ": int32 cannot count ", size, " elements");
  Tensor out = empty(keys.sizes(), narrow ? ScalarType::Int : ScalarType::Long);
  const Tensor sorted = dense_form(rows), wanted = dense_form(keys);
  math::with_wide_type(op, rows, [&]<class T>(T) {
    math::with_index_type(op, out, [&]<class Position>(Position) {
      const auto run = right ? search<true, T, Position> : search<false, T, Position>;
      run(input_data<T>(sorted), size, input_data<T>(wanted), count, out.numel(), output_data<Position>(out));
    });
  });
  return out;
}

template <class Index>
bool invert(const Index* order, int64_t size, Index* inverse) {
  // Threads would pass the cache lines of a shorter result back and forth.
  constexpr int64_t kGrain = 1 << 19;
  parallel_for(0, size, kGrain, [=](int64_t first, int64_t last) {
    std::memset(inverse + first, 0xff, (last - first) * sizeof(Index));
  });
  if (size <= kGrain) {
    for (int64_t i = 0; i < size; ++i) {
      const uint64_t at = order[i];
      if (at >= uint64_t(size) || inverse[at] >= 0) return false;
      inverse[at] = i;
    }
    return true;
  }
  parallel_for(0, size, kGrain, [=](int64_t i, int64_t last) {
    const Index* const from = order;
    Index* const to = inverse;
    for (const uint64_t limit = size; i < last; ++i) {
      if (i + kAhead < last) __builtin_prefetch(to + std::min<uint64_t>(from[i + kAhead], limit), 1);
      // Threads meet only at a duplicate. That, or an index out of range, leaves a gap.
      if (const uint64_t at = from[i]; at < limit) __atomic_store_n(to + at, i, __ATOMIC_RELAXED);
    }
  });
  std::atomic<bool> whole = true;
  parallel_for(0, size, kGrain, [&](int64_t first, int64_t last) {
    if (std::accumulate(inverse + first, inverse + last, Index{0}, std::bit_or<Index>()) < 0) whole = false;
  });
  return whole;
}

Tensor invert_permutation(const Tensor& x) {
  const char* op = "invert_permutation";
  TORCHTF_CHECK(x.defined() && x.dim() == 1, op, ": x must be a vector");
  Tensor out = empty(x.numel(), x.scalar_type());
  with_indices(op, x, x, [&]<class Index>(const Index* order) {
    TORCHTF_CHECK(invert(order, x.numel(), output_data<Index>(out)), op, ": x is no permutation");
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("sequence_mask", TORCH_BOX(&sequence_mask));
  m.impl("reverse_sequence", TORCH_BOX(&reverse_sequence));
  m.impl("searchsorted", TORCH_BOX(&searchsorted));
  m.impl("invert_permutation", TORCH_BOX(&invert_permutation));
}

}  // namespace torchtf::array
