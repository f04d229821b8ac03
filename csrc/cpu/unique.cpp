// unique: numbers the values in the order in which they first appear.
#include <algorithm>
#include <cstring>

#include "abi.h"

namespace torchtf::array {
namespace {

// Ids count from 1, so that zeroed memory is an empty table. A tensor's memory comes on huge pages.
template <class Slot>
struct Slots {
  Tensor memory;
  Slot* data;

  explicit Slots(int64_t count) : memory(empty(count * int64_t{sizeof(Slot)}, ScalarType::Byte)), data(output_data<Slot>(memory)) {
    std::memset(data, 0, count * sizeof(Slot));
  }
};

// Open addressing, at most a quarter full while it fits the cache and half full after that.
template <class Key>
class HashTable {
#pragma pack(push, 4)
  struct Slot {
    Key key;
    int32_t id;
  };
#pragma pack(pop)
  int bits_ = 8;
  Slots<Slot> slots_{int64_t{1} << bits_};

  uint64_t home(uint64_t key) const {
    key *= 0x9e3779b97f4a7c15;
    return (key ^ (key >> 32)) * 0xd6e8feb86659fd93 >> (64 - bits_);
  }

 public:
  void prefetch(Key key) const { __builtin_prefetch(slots_.data + home(key)); }

  int32_t& operator[](Key key) {
    uint64_t at = home(key);
    while (slots_.data[at].id != 0 && slots_.data[at].key != key) at = (at + 1) & ((uint64_t{1} << bits_) - 1);
    slots_.data[at].key = key;
    return slots_.data[at].id;
  }

  // `count` keys have turned up in the first `seen` of `total` elements.
  void grow_for(int64_t count, int64_t seen, int64_t total) {
    const int64_t capacity = int64_t{1} << bits_;
    if (count * (bits_ < 17 ? 4 : 2) <= capacity) return;
    const Slots<Slot> old = slots_;
    // Moving a large table is dear, so it grows at once to what the rate so far calls for.
    const int64_t expected = bits_ < 16 ? 0 : count * total / seen;
    for (bits_ += bits_ < 16 ? 2 : 1; (int64_t{1} << bits_) < 2 * expected;) ++bits_;
    slots_ = Slots<Slot>(int64_t{1} << bits_);
    for (int64_t at = 0; at < capacity; ++at) {
      if (old.data[at].id != 0) (*this)[old.data[at].key] = old.data[at].id;
    }
  }
};

// Writes each element's number to `ids` and each number's first position to `first`. Returns the count.
// `infinity` has the bits of the float type's infinity, or is 0 for integers.
template <class Key>
int32_t number_by_hash(const Key* x, int32_t n, Key infinity, int32_t* ids, int32_t* first) {
  constexpr Key kMagnitude = Key(~Key{0}) >> 1;
  constexpr int32_t kAhead = 24;
  HashTable<Key> table;
  int32_t count = 0;
  for (int32_t i = 0; i < n; ++i) {
    if (count > 4096 && i < n - kAhead) table.prefetch(x[i + kAhead]);
    const Key magnitude = x[i] & kMagnitude;
    int32_t unlisted = 0;  // NaN equals nothing, and -0 equals 0.
    int32_t& id = infinity && magnitude > infinity ? unlisted : table[infinity && !magnitude ? 0 : x[i]];
    if (id != 0) {
      ids[i] = id - 1;
    } else {
      first[count] = i;
      ids[i] = count;
      table.grow_for(id = ++count, i + 1, n);
    }
  }
  return count;
}

// Integers within a narrow range index a table directly, with no branch on the data.
template <class Key>
int32_t number_by_range(const Key* x, int32_t n, Key low, int64_t span, int32_t* ids, int32_t* first) {
  const Slots<int32_t> table(span);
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
    Signed low = x[0], high = x[0];
    for (int32_t i = 0; i < n; ++i) low = std::min<Signed>(low, x[i]), high = std::max<Signed>(high, x[i]);
    const uint64_t gap = Key(Key(high) - Key(low));
    if (gap < 4 * uint64_t(n) + 256) return number_by_range<Key>(x, n, low, gap + 1, ids, first);
  }
  return number_by_hash<Key>(x, n, infinity, ids, first);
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

std::tuple<Tensor, Tensor> unique(const Tensor& x) {
  check_readable("unique", "x", x, x);
  TORCHTF_CHECK(x.dim() == 1 && x.numel() <= INT32_MAX, "unique: x must be a vector of under 2^31 elements, not ",
                x.sizes());
  const uint64_t infinity = infinity_of(x.scalar_type());
  const Tensor dense = as_contiguous(x), ids = empty(x.sizes(), ScalarType::Int);
  const std::unique_ptr<int32_t[]> positions(new int32_t[x.numel()]);
  const size_t bytes = x.element_size();
  const auto run = bytes == 1 ? number<uint8_t> : bytes == 2 ? number<uint16_t> : bytes == 4 ? number<uint32_t> : number<uint64_t>;
  const int64_t count = run(dense.const_data_ptr(), x.numel(), infinity, output_data<int32_t>(ids), positions.get());
  const Tensor first = empty(count, ScalarType::Int);
  std::copy_n(positions.get(), count, output_data<int32_t>(first));
  return {first, ids};
}

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("unique", TORCH_BOX(&unique)); }

}  // namespace torchtf::array
