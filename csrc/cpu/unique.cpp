// unique: numbers the values in the order in which they first appear.
#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "abi.h"
#include "cpu/bytes.h"
#include "cpu/parallel.h"

namespace torchtf::array {
namespace {

// Uninitialised scratch space. A tensor's memory comes on huge pages.
template <class T>
struct Buffer {
  Tensor memory;
  T* data;

  explicit Buffer(int64_t count)
      : memory(empty(count * int64_t{sizeof(T)}, ScalarType::Byte)), data(output_data<T>(memory)) {}
};

// What the bits of an element mean. `infinity` has the bits of a float type's infinity, or is 0 for integers.
template <class Key>
struct Bits {
  static constexpr Key kMagnitude = Key(~Key{0}) >> 1;
  Key infinity;

  bool is_nan(Key key) const { return infinity && (key & kMagnitude) > infinity; }
  Key without_negative_zero(Key key) const { return infinity && !(key & kMagnitude) ? 0 : key; }
};

inline uint64_t scramble(uint64_t key) { return key * 0x9e3779b97f4a7c15; }

// Open addressing. It stays mostly empty, since each collision costs a mispredicted branch.
template <class Key>
class HashTable {
#pragma pack(push, 4)
  struct Slot {
    Key key = 0;
    int32_t value = -1;
  };
#pragma pack(pop)
  int bits_ = 8;
  int64_t count_ = 0;
  std::vector<Slot> slots_{size_t{1} << bits_};

  Slot& slot_of(Key key) {
    const uint64_t mixed = scramble(key);
    uint64_t at = (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93 >> (64 - bits_);
    while (slots_[at].value >= 0 && slots_[at].key != key) at = (at + 1) & ((uint64_t{1} << bits_) - 1);
    return slots_[at];
  }

  __attribute__((noinline)) void grow() {
    bits_ += bits_ < 14 ? 2 : 1;
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(size_t{1} << bits_));
    for (const Slot& slot : old) {
      if (slot.value >= 0) slot_of(slot.key) = slot;
    }
  }

 public:
  // The value that `key` came with the first time, which may be now.
  __attribute__((always_inline)) int32_t first_value(Key key, int32_t value) {
    Slot& slot = slot_of(key);
    if (slot.value >= 0) return slot.value;
    slot = {key, value};
    if (++count_ * 4 > int64_t{1} << bits_) grow();
    return value;
  }

  void clear() {
    std::memset(static_cast<void*>(slots_.data()), 0xff, slots_.size() * sizeof(Slot));
    count_ = 0;
  }
};

// The elements dealt by hash into parts whose tables fit the cache, and that threads can take separately.
// A part keeps its elements in order, since each thread deals one stretch into places of its own.
template <class Key>
class Parts {
  const Key* x_;
  int64_t n_, stretches_ = num_threads();
  Bits<Key> bits_;
  int log_count_ = std::clamp<int>(std::bit_width(uint64_t(n_) >> 12), 1, 10);
  std::vector<int32_t> starts_;  // Of each stretch's places, part by part.

  // Calls body(position, key, place), and returns where the places of each part and stretch then end.
  template <class Body>
  std::vector<int32_t> deal(const Body& body) const {
    std::vector<int32_t> ends(starts_.size());
    parallel_for(0, stretches_, 1, [&](int64_t stretch, int64_t last) {
      const Key* const x = x_;
      const Bits<Key> bits = bits_;
      const int shift = 64 - log_count_;
      std::vector<int32_t> next(count());
      for (; stretch < last; ++stretch) {
        for (int64_t part = 0; part < count(); ++part) next[part] = starts_[part * stretches_ + stretch];
        for (int64_t i = n_ * stretch / stretches_, end = n_ * (stretch + 1) / stretches_; i < end; ++i) {
          const Key key = bits.without_negative_zero(x[i]);
          body(i, key, next[scramble(key) >> shift]++);
        }
        for (int64_t part = 0; part < count(); ++part) ends[part * stretches_ + stretch] = next[part];
      }
    });
    return ends;
  }

  int64_t count() const { return int64_t{1} << log_count_; }

 public:
  Parts(const Key* x, int32_t n, Bits<Key> bits) : x_(x), n_(n), bits_(bits), starts_(count() * stretches_ + 1) {
    const std::vector<int32_t> sizes = deal([](int64_t, Key, int32_t) {});
    std::exclusive_scan(sizes.begin(), sizes.end(), starts_.begin(), 0);
  }

  // Writes for each element the position of the first that equals it. `positions` is scratch space.
  void find_leaders(int32_t* leaders, int32_t* positions) const {
    const Buffer<Key> buffer(n_);
    Key* const keys = buffer.data;
    deal([=](int64_t i, Key key, int32_t place) { keys[place] = key, positions[place] = i; });
    parallel_for(0, count(), 1, [&](int64_t part, int64_t last) {
      const Bits<Key> bits = bits_;
      for (HashTable<Key> table; part < last; ++part, table.clear()) {
        for (int32_t at = starts_[part * stretches_], end = starts_[(part + 1) * stretches_]; at < end; ++at) {
          if (!bits.is_nan(keys[at])) positions[at] = table.first_value(keys[at], positions[at]);
        }
      }
    });
    deal([=](int64_t i, Key, int32_t place) { leaders[i] = positions[place]; });
  }
};

// Each `number` function writes each element's number to `ids` and each number's first position to
// `first`, and returns the count.
template <class Key>
int32_t number_by_parts(const Key* x, int32_t n, Bits<Key> bits, int32_t* ids, int32_t* first) {
  Parts<Key>(x, n, bits).find_leaders(ids, first);
  int32_t count = 0;
  for (int32_t i = 0; i < n; ++i) {
    const int32_t leader = ids[i];
    first[count] = i;
    ids[i] = count;
    ids[i] = ids[leader];
    count += leader == i;
  }
  return count;
}

template <class Key>
int32_t number_by_hash(const Key* x, int32_t n, Bits<Key> bits, int32_t* ids, int32_t* first) {
  // With more values than this, one table would leave the cache.
  constexpr int32_t kMostValues = 1 << 14;
  // So few repeats among the first values foretell that many.
  constexpr int32_t kSample = 1 << 10, kFewRepeats = 16;
  HashTable<Key> table;
  int32_t count = 0;
  for (int32_t i = 0; i < n; ++i) {
    ids[i] = bits.is_nan(x[i]) ? count : table.first_value(bits.without_negative_zero(x[i]), count);
    if (ids[i] != count) continue;
    first[count++] = i;
    if (count == kMostValues || (count == kSample && i < kSample + kFewRepeats && n > kMostValues)) {
      return number_by_parts(x, n, bits, ids, first);
    }
  }
  return count;
}

// Integers within a narrow range index a table directly, with no branch on the data.
template <class Key>
int32_t number_by_range(const Key* x, int32_t n, Key low, int64_t span, int32_t* ids, int32_t* first) {
  const Buffer<int32_t> table(span);
  std::fill_n(table.data, span, 0);
  int32_t count = 0;
  for (int32_t i = 0; i < n; ++i) {
    int32_t& slot = table.data[Key(x[i] - low)];
    const int32_t seen = slot, fresh = seen == 0;
    first[count] = i;
    count += fresh;
    const int32_t id = seen | (count & -fresh);
    slot = id;
    ids[i] = id - 1;
  }
  return count;
}

template <class Key>
int32_t number(const void* data, int32_t n, uint64_t infinity, int32_t* ids, int32_t* first) {
  const Key* x = static_cast<const Key*>(data);
  if (infinity == 0 && n > 0) {
    using Signed = std::make_signed_t<Key>;
    const uint64_t widest = 4 * uint64_t(n) + 256;
    Signed low = x[0], high = x[0];
    uint64_t gap = 0;
    for (int64_t i = 0; i < n && gap < widest; gap = Key(Key(high) - Key(low))) {
      for (const int64_t end = std::min<int64_t>(n, i + 4096); i < end; ++i) {
        low = std::min<Signed>(low, x[i]), high = std::max<Signed>(high, x[i]);
      }
    }
    if (gap < widest) return number_by_range<Key>(x, n, low, gap + 1, ids, first);
  }
  return number_by_hash<Key>(x, n, {Key(infinity)}, ids, first);
}

uint64_t infinity_of(ScalarType dtype) {
  switch (dtype) {
    case ScalarType::Half: return 0x7c00;
    case ScalarType::BFloat16: return 0x7f80;
    case ScalarType::Float: return 0x7f800000;
    case ScalarType::Double: return 0x7ff0000000000000;
    case ScalarType::Bool:
    case ScalarType::Byte:
    case ScalarType::Char:
    case ScalarType::Short:
    case ScalarType::Int:
    case ScalarType::Long: return 0;
    default: fail("unique: there is no kernel for dtype ", dtype);
  }
}

// Returns each distinct value, or its first position, and each element's number among them.
template <bool Values>
std::tuple<Tensor, Tensor> unique(const Tensor& x) {
  check_readable("unique", "x", x, x);
  TORCHTF_CHECK(x.dim() == 1 && x.numel() <= INT32_MAX, "unique: x must be a vector of under 2^31 elements, not ",
                x.sizes());
  const uint64_t infinity = infinity_of(x.scalar_type());
  const Tensor dense = as_contiguous(x), ids = empty(x.sizes(), ScalarType::Int);
  const Buffer<int32_t> positions(x.numel());
  const size_t bytes = x.element_size();
  const auto run = bytes == 1 ? number<uint8_t> : bytes == 2 ? number<uint16_t> : bytes == 4 ? number<uint32_t> : number<uint64_t>;
  const int64_t count = run(dense.const_data_ptr(), x.numel(), infinity, output_data<int32_t>(ids), positions.data);
  const Tensor distinct = empty(count, Values ? x.scalar_type() : ScalarType::Int);
  if constexpr (Values) {
    const char* from = input_data<char>(dense);
    char* to = output_data<char>(distinct);
    with_width(bytes, [&](auto width) {
      for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * width, from + int64_t{positions.data[i]} * width, width);
    });
  } else {
    std::copy_n(positions.data, count, output_data<int32_t>(distinct));
  }
  return {distinct, ids};
}

std::tuple<Tensor, Tensor, Tensor> unique_counts(const Tensor& x) {
  const auto [distinct, ids] = unique<true>(x);
  const Tensor counts = empty(distinct.sizes(), ScalarType::Int);
  int32_t* const count = output_data<int32_t>(counts);
  const int32_t* const id = input_data<int32_t>(ids);
  std::fill_n(count, counts.numel(), 0);
  for (int64_t i = 0, n = ids.numel(); i < n; ++i) ++count[id[i]];
  return {distinct, ids, counts};
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("unique", TORCH_BOX(&unique<false>));
  m.impl("unique_values", TORCH_BOX(&unique<true>));
  m.impl("unique_counts", TORCH_BOX(&unique_counts));
}

}  // namespace torchtf::array
