// boolean_mask, and its inverse for the backward pass.
#include "array_args.h"
#include "cpu/bytes.h"
#include "cpu/parallel.h"

namespace torchtf::array {
namespace {

// The mask in chunks that threads can take in any order, since each knows how many are kept before it.
struct Chunks {
  Tensor dense;
  const uint8_t* mask;
  int64_t length, size;
  std::vector<int64_t> before{0};

  Chunks(const Tensor& tensor, int64_t item_bytes)
      : dense(as_contiguous(tensor)),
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

// A small item is moved whatever its flag, which is cheaper than a mispredicted branch.
constexpr int64_t kBranchFreeBytes = 16;

Tensor boolean_mask(const Tensor& data, const Tensor& mask, int64_t axis) {
  const Split split = check_boolean_mask(data, mask, axis);
  const int64_t item_bytes = split.inner * data.element_size();
  const Chunks chunks(mask, item_bytes);
  Tensor out = empty(replace_axes(data.sizes(), axis, mask.dim(), chunks.kept()), data.scalar_type());
  if (out.numel() == 0) return out;
  const Tensor dense = as_contiguous(data);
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
      for (int64_t i = 0, k = 0; k < kept && i < n; k += flags[i++] != 0) {
        if (width <= kBranchFreeBytes || flags[i]) std::memcpy(to + k * width, from + i * width, width);
      }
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
  const Tensor dense = as_contiguous(data);
  const char* source = input_data<char>(dense);
  char* target = output_data<char>(out);
  with_width(item_bytes, [&](auto width) {
    chunks.each(split.outer, width, [=](const uint8_t* flags, int64_t n, int64_t kept, int64_t all, int64_t packed) {
      const char* from = source + packed * width;
      char* to = target + all * width;
      char discard[kBranchFreeBytes];
      std::memset(to, 0, n * width);
      for (int64_t i = 0, k = 0; k < kept && i < n; k += flags[i++] != 0) {
        char* const places[] = {discard, to + i * width};
        if (width <= kBranchFreeBytes || flags[i]) std::memcpy(places[flags[i] != 0], from + k * width, width);
      }
    });
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("boolean_mask", TORCH_BOX(&boolean_mask));
  m.impl("boolean_unmask", TORCH_BOX(&boolean_unmask));
}

}  // namespace torchtf::array
