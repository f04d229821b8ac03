// boolean_mask, its inverse for the backward pass, and the coordinates of a mask's true elements.
#include <bit>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "array_args.h"
#include "cpu/copy.h"

namespace torchtf::array {
namespace {

// One bit for each of up to 64 flags.
inline uint64_t bits_of(const uint8_t* flags, int64_t n) {
  uint64_t bits = 0;
  int64_t i = 0;
#if defined(__SSE2__)
  for (; i + 16 <= n; i += 16) {
    const __m128i some = _mm_loadu_si128(reinterpret_cast<const __m128i*>(flags + i));
    bits |= uint64_t(_mm_movemask_epi8(_mm_cmpeq_epi8(some, _mm_setzero_si128())) ^ 0xffff) << i;
  }
#else
  for (constexpr uint64_t kLow = 0x7f7f7f7f7f7f7f7f; i + 8 <= n; i += 8) {
    uint64_t some;
    std::memcpy(&some, flags + i, 8);
    // The top bit of each byte that is not 0, and a product that lines those up.
    bits |= (((((some & kLow) + kLow) | some) & ~kLow) * 0x0002040810204081 >> 56) << i;
  }
#endif
  for (; i < n; ++i) bits |= uint64_t{flags[i] != 0} << i;
  return bits;
}

// Calls body(position, number) for each of the `kept` flags that are set, with no branch on any one flag.
template <class Body>
void each_set(const uint8_t* flags, int64_t n, int64_t kept, const Body body) {
  for (int64_t start = 0, k = 0; start < n && k < kept; start += 64) {
    uint64_t bits = start + 64 <= n ? bits_of(flags + start, 64) : bits_of(flags + start, n - start);
    for (; bits && k < kept; bits &= bits - 1) body(start + std::countr_zero(bits), k++);
  }
}

// The mask in chunks that threads can take in any order, since each knows how many are kept before it.
struct Chunks {
  Tensor dense;
  const uint8_t* mask;
  int64_t length, size;
  std::vector<int64_t> before{0};

  Chunks(const Tensor& tensor, int64_t item_bytes)
      : dense(dense_form(tensor)),
        mask(input_data<uint8_t>(dense)),
        length(dense.numel()),
        size(std::max<int64_t>(1, grain_for(item_bytes) / 4)) {
    before.resize((length + size - 1) / size + 1);
    parallel_for(0, count(), grain_for(size), [&](int64_t first, int64_t last) {
      for (int64_t chunk = first; chunk < last; ++chunk) {
        uint16_t kept = 0;  // Narrow lanes count faster, and a chunk has at most 2^15 items.
        for (int64_t i = chunk * size, end = std::min(length, i + size); i < end; ++i) kept += mask[i] != 0;
        before[chunk + 1] = kept;
      }
    });
    for (int64_t chunk = 0; chunk < count(); ++chunk) before[chunk + 1] += before[chunk];
  }

  int64_t count() const { return before.size() - 1; }
  int64_t kept() const { return before.back(); }

  // Whether `outer` rows share the mask often enough for a list of its kept positions to pay.
  bool repeats(int64_t outer) const { return outer >= 16 && length <= 1 << 16; }

  // Calls body(offset among all items, offset among kept items) for each kept item of a mask that repeats.
  template <class Body>
  void each_kept(int64_t outer, int64_t item_bytes, const Body& body) const {
    constexpr int64_t kRowBlock = 64;
    std::vector<int32_t> positions;
    for (int32_t i = 0; i < length; ++i) {
      if (mask[i]) positions.push_back(i);
    }
    positions.resize(kept());
    parallel_for(0, outer, grain_for(length * item_bytes), [&](int64_t first, int64_t last) {
      const Body local = body;  // The stores cannot alias a local, so it stays in registers.
      const int32_t* const at = positions.data();
      const int64_t all = length, n = kept();
      // Rows too short for a loop of their own go a block at a time, column by column.
      for (; n <= 4 && first + kRowBlock <= last; first += kRowBlock) {
        for (int64_t k = 0; k < n; ++k) {
          const int64_t column = at[k];
#pragma GCC unroll 4
          for (int64_t row = first; row < first + kRowBlock; ++row) local(row * all + column, row * n + k);
        }
      }
      for (int64_t row = first; row < last; ++row) {
#pragma GCC unroll 4
        for (int64_t k = 0; k < n; ++k) local(row * all + at[k], row * n + k);
      }
    });
  }

  // Calls body(flags, items, kept items, offset among all items, offset among kept items) for each chunk.
  template <class Body>
  void each(int64_t outer, int64_t item_bytes, const Body& body) const {
    parallel_for(0, outer * count(), grain_for(std::min(size, length) * item_bytes), [&](int64_t first, int64_t last) {
      int64_t row = first / count(), chunk = first % count();
      for (int64_t task = first; task < last; ++task) {
        const int64_t start = chunk * size;
        body(mask + start, std::min(size, length - start), before[chunk + 1] - before[chunk], row * length + start,
             row * kept() + before[chunk]);
        if (++chunk == count()) chunk = 0, ++row;
      }
    });
  }
};

Tensor boolean_mask(const Tensor& data, const Tensor& mask, int64_t axis) {
  const Split split = check_boolean_mask(data, mask, axis);
  const int64_t item_bytes = split.inner * data.element_size();
  const Chunks chunks(mask, item_bytes);
  Tensor out = empty(replace_axes(data.sizes(), axis, mask.dim(), chunks.kept()), data.scalar_type());
  if (out.numel() == 0) return out;
  const Tensor dense = dense_form(data);
  const char* source = input_data<char>(dense);
  char* target = output_data<char>(out);
  with_width(item_bytes, [&](auto width) {
    if (chunks.repeats(split.outer)) {
      return chunks.each_kept(split.outer, width, [=](int64_t all, int64_t packed) {
        std::memcpy(target + packed * width, source + all * width, width);
      });
    }
    chunks.each(split.outer, width, [=](const uint8_t* flags, int64_t n, int64_t kept, int64_t all, int64_t packed) {
      const char* from = source + all * width;
      char* to = target + packed * width;
      each_set(flags, n, kept, [=](int64_t i, int64_t k) { std::memcpy(to + k * width, from + i * width, width); });
    });
  });
  return out;
}

Tensor boolean_unmask(const Tensor& data, const Tensor& mask, int64_t axis) {
  check_mask("boolean_unmask", data, mask, axis, 1);
  const Split split = split_at(data.sizes(), axis, 1);
  const int64_t item_bytes = split.inner * data.element_size();
  const Chunks chunks(mask, item_bytes);
  TORCHTF_CHECK(chunks.kept() == split.middle, "boolean_unmask: the mask keeps ", chunks.kept(),
                " items, but data has ", split.middle);
  Tensor out = empty(replace_axes(data.sizes(), axis, 1, mask.sizes()), data.scalar_type());
  if (out.numel() == 0) return out;
  const Tensor dense = dense_form(data);
  const char* source = input_data<char>(dense);
  char* target = output_data<char>(out);
  with_width(item_bytes, [&](auto width) {
    chunks.each(split.outer, width, [=](const uint8_t* flags, int64_t n, int64_t kept, int64_t all, int64_t packed) {
      const char* from = source + packed * width;
      char* to = target + all * width;
      std::memset(to, 0, n * width);
      each_set(flags, n, kept, [=](int64_t i, int64_t k) { std::memcpy(to + i * width, from + k * width, width); });
    });
  });
  return out;
}

Tensor coordinates(const Tensor& mask) {
  check_mask("coordinates", mask, mask, 0, 1);
  const Chunks chunks(mask, sizeof(int64_t));
  const Sizes sizes = mask.sizes();
  const int64_t rank = sizes.size();
  Tensor out = empty({chunks.kept(), rank}, ScalarType::Long);
  if (out.numel() == 0) return out;
  int64_t* const data = output_data<int64_t>(out);
  chunks.each(1, sizeof(int64_t), [&](const uint8_t* flags, int64_t n, int64_t kept, int64_t all, int64_t packed) {
    int64_t* const to = data + packed * rank;
    if (rank == 1) return each_set(flags, n, kept, [=](int64_t i, int64_t k) { to[k] = all + i; });
    // Dividing each position is sooner than a branch at the end of each short row.
    const auto run = [=, sizes = sizes.data()](auto rank, auto start) {
      each_set(flags, n, kept, [=](int64_t i, int64_t k) {
        decltype(start) rest = start + i;
        for (int64_t axis = rank - 1; axis > 0; --axis) {
          const decltype(start) size = sizes[axis], above = rest / size;
          to[k * rank + axis] = rest - above * size, rest = above;
        }
        to[k * rank] = rest;
      });
    };
    if (chunks.length > UINT32_MAX) return run(rank, uint64_t(all));
    rank == 2 ? run(std::integral_constant<int64_t, 2>{}, uint32_t(all)) : run(rank, uint32_t(all));
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("boolean_mask", TORCH_BOX(&boolean_mask));
  m.impl("coordinates", TORCH_BOX(&coordinates));
  m.impl("boolean_unmask", TORCH_BOX(&boolean_unmask));
}

}  // namespace torchtf::array
