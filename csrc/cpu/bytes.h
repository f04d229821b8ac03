// Moving elements whose type does not matter.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace torchtf {

// Below this many bytes, waking another thread costs more than it saves.
constexpr int64_t kGrainBytes = 1 << 17;

inline int64_t grain_for(int64_t bytes_each) { return std::max<int64_t>(1, kGrainBytes / std::max<int64_t>(1, bytes_each)); }

// Calls body(width) with a compile-time constant where `bytes` is a common size, so that a memcpy of
// that width becomes one move.
template <class Body>
void with_width(int64_t bytes, const Body& body) {
  switch (bytes) {
    case 1: return body(std::integral_constant<int64_t, 1>{});
    case 2: return body(std::integral_constant<int64_t, 2>{});
    case 3: return body(std::integral_constant<int64_t, 3>{});
    case 4: return body(std::integral_constant<int64_t, 4>{});
    case 8: return body(std::integral_constant<int64_t, 8>{});
    case 12: return body(std::integral_constant<int64_t, 12>{});
    case 16: return body(std::integral_constant<int64_t, 16>{});
    case 32: return body(std::integral_constant<int64_t, 32>{});
    case 64: return body(std::integral_constant<int64_t, 64>{});
    default: return body(bytes);
  }
}

// Copies `count` items, with their own distances on either side.
template <class Width>
void copy_spaced(char* __restrict to, int64_t to_step, const char* __restrict from, int64_t from_step, int64_t count,
                 Width width) {
#pragma GCC unroll 4
  for (; count > 0; --count, to += to_step, from += from_step) std::memcpy(to, from, width);
}

// One element, repeated over a block that a whole number of any element fills.
struct Pattern {
  static constexpr int64_t kSize = 64;
  char block[kSize];
  bool zero;

  Pattern(const void* element, int64_t bytes) {
    for (int64_t at = 0; at < kSize; at += bytes) std::memcpy(block + at, element, bytes);
    zero = std::all_of(block, block + bytes, [](char byte) { return byte == 0; });
  }

  void fill(char* out, int64_t bytes) const {
    if (zero) return void(std::memset(out, 0, bytes));
    const Pattern local = *this;  // `out` cannot alias a local, so the block stays in registers.
    for (; bytes >= kSize; bytes -= kSize, out += kSize) std::memcpy(out, local.block, kSize);
    std::memcpy(out, local.block, bytes);
  }
};

}  // namespace torchtf
