// Writing slices at given indices, in their order. Each index is checked as it is read.
#include <atomic>
#include <bit>
#include <functional>

#include "cpu/copy.h"
#include "cpu/indices.h"

namespace torchtf::array {
namespace {

// The updates, among a block of them, that reach one stretch of the result.
struct Block {
  static constexpr int64_t kSize = 1000;
  int64_t first, last, width;  // The stretch, and the length of a slice.
  int64_t count = 0, updates[kSize], starts[kSize];

  // Lists them with no branch, since one would be mispredicted half of the time.
  template <class Index>
  __attribute__((flatten)) bool list(const Slices& slices, const Index* coordinates, int64_t begin, int64_t end) {
    int64_t n = 0;
    const uint64_t below = first - width + 1, span = last - below;
    const bool found = slices.each(coordinates, begin, end, [&n, this, below, span, w = width](int64_t i, int64_t row) {
      updates[n] = i, starts[n] = row * w;
      n += row * w - below < span;
    });
    count = n;
    return found;
  }

  template <class T, class Combine, class Width>
  void apply(T* data, const T* in, Combine combine, Width size) const {
    for (int64_t k = 0; k < std::min(count, kAhead); ++k) __builtin_prefetch(data + starts[k], 1);
    for (int64_t k = 0, n = count, low = first, high = last; k < n; ++k) {
      if (k + kAhead < n) __builtin_prefetch(data + starts[k + kAhead], 1);
      const int64_t start = starts[k];
      T* __restrict to = data + start;
      const T* __restrict from = in + updates[k] * size;
      // Only a long slice is ever shared between stretches.
      if constexpr (std::is_integral_v<Width>) {
        const int64_t end = std::min(high - start, size);
        for (int64_t j = std::max<int64_t>(low - start, 0); j < end; ++j) to[j] = combine(to[j], from[j]);
      } else {
        for (int64_t j = 0; j < size; ++j) to[j] = combine(to[j], from[j]);
      }
    }
  }
};

template <class T>
void initialise(T* data, const T* initial, int64_t first, int64_t last) {
  initial ? std::copy(initial + first, initial + last, data + first) : std::fill_n(data + first, last - first, 0);
}

// `data` becomes `initial` or zeros, and then each element of the slices combine(element, update).
// Each thread owns a stretch of it, so duplicates neither race nor change their order.
template <class T, class Combine>
void update_slices(const Slices& slices, const std::function<bool(Block&, int64_t, int64_t)>& list, const T* initial,
                   const T* in, T* data, int64_t total, int64_t width, Combine combine) {
  constexpr int64_t kShort = 4;
  std::atomic<bool> found = true;
  const auto run = [&](int64_t first, int64_t last) {
    initialise(data, initial, first, last);
    Block block;
    block.first = first, block.last = last, block.width = std::max<int64_t>(width, 1);
    for (int64_t i = 0; i < slices.count; i += Block::kSize) {
      if (!list(block, i, std::min(slices.count, i + Block::kSize))) return void(found = false);
      switch (width) {
        case 0: break;
        case 1: block.apply(data, in, combine, std::integral_constant<int64_t, 1>{}); break;
        case 2: block.apply(data, in, combine, std::integral_constant<int64_t, 2>{}); break;
        case 3: block.apply(data, in, combine, std::integral_constant<int64_t, 3>{}); break;
        case kShort: block.apply(data, in, combine, std::integral_constant<int64_t, kShort>{}); break;
        default: block.apply(data, in, combine, width);
      }
    }
  };
  const int64_t unit = width > 0 && width <= kShort ? width : 1;
  if (total * sizeof(T) < 4096 || (total + slices.count * width) * sizeof(T) < kGrainBytes) {
    run(0, total);
  } else {
    parallel_for(0, total / unit, 256, [&](int64_t first, int64_t last) { run(first * unit, last * unit); });
  }
  slices.require(found);
}

enum Rule : int64_t { kReplace, kAdd, kSubtract, kMaximum, kMinimum };

struct Second {
  template <class T>
  T operator()(T, T b) const {
    return b;
  }
};

// On the bits of bfloat16, rounded to even.
struct BFloat16Sum {
  uint16_t operator()(uint16_t a, uint16_t b) const {
    const float sum = std::bit_cast<float>(uint32_t{a} << 16) + std::bit_cast<float>(uint32_t{b} << 16);
    const uint32_t bits = std::bit_cast<uint32_t>(sum);  // A NaN's low half is 0, so it stays one.
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

template <bool Greater>
struct Extreme {
  template <class T>
  T operator()(T a, T b) const {
    const T chosen = Greater ? std::max(a, b) : std::min(a, b);
    return b != b ? b : chosen;
  }
};

// `Sum` is the type in which sums wrap.
template <class T, class Sum, class Update>
void update_numbers(int64_t rule, const Update& update) {
  switch (rule) {
    case kAdd: return update(Sum{}, std::plus<Sum>());
    case kSubtract: return update(Sum{}, std::minus<Sum>());
    case kMaximum: return update(T{}, Extreme<true>{});
    case kMinimum: return update(T{}, Extreme<false>{});
    default: fail("scatter_into: there is no rule ", rule);
  }
}

// `updates` has the elements of `slices`, and `out` those of the tensor that they are cut from.
void write_slices(const Slices& slices, const void* initial, const Tensor& indices, const Tensor& updates, int64_t rule,
                  const Tensor& out) {
  const char* op = slices.op;
  const Tensor dense = dense_form(updates);
  with_indices(op, indices, updates, [&](const auto* coordinates) {
    const auto list = [&](Block& block, int64_t begin, int64_t end) { return block.list(slices, coordinates, begin, end); };
    const auto update = [&]<class T>(T, const auto& combine) {
      const int64_t scale = out.element_size() / sizeof(T), total = out.numel() * scale, width = slices.elements * scale;
      const T *start = static_cast<const T*>(initial), *in = input_data<T>(dense);
      T* data = output_data<T>(out);
      // Single elements within the cache cost less to update than to list, unless the copy is most of the work.
      if (width != 1 || bytes_of(out) > (slices.count < total / 2 ? 2 * kGrainBytes : 8 << 20)) {
        return update_slices(slices, list, start, in, data, total, width, combine);
      }
      initialise(data, start, 0, total);
      const auto update_one = [=](int64_t i, int64_t row) { data[row] = combine(data[row], in[i]); };
      slices.require(slices.each(coordinates, 0, slices.count, update_one));
    };
    if (rule == kReplace) return out.element_size() % 4 ? update(uint8_t{}, Second{}) : update(uint32_t{}, Second{});
    if (rule == kAdd && out.scalar_type() == ScalarType::BFloat16) return update(uint16_t{}, BFloat16Sum{});
    switch (out.scalar_type()) {
      case ScalarType::Float: return update_numbers<float, float>(rule, update);
      case ScalarType::Double: return update_numbers<double, double>(rule, update);
      case ScalarType::Int: return update_numbers<int32_t, uint32_t>(rule, update);
      case ScalarType::Long: return update_numbers<int64_t, uint64_t>(rule, update);
      default: fail(op, ": there is no arithmetic for ", out.scalar_type());
    }
  });
}

Tensor updated(const char* op, Sizes shape, const void* initial, const Tensor& indices, const Tensor& updates,
               int64_t rule) {
  const Slices slices(op, shape, indices.sizes(), 2);
  check_shape(op, "updates", updates, slices.shape);
  Tensor out = empty(shape, updates.scalar_type());
  write_slices(slices, initial, indices, updates, rule, out);
  return out;
}

Tensor scatter_into(const Tensor& x, const Tensor& indices, const Tensor& updates, int64_t rule) {
  const char* op = "scatter_into";
  check_readable(op, "x", x, x);
  check_readable(op, "updates", updates, x);
  check_dtype(op, "updates", updates, x.scalar_type());
  const Tensor dense = dense_form(x);
  return updated(op, x.sizes(), dense.const_data_ptr(), indices, updates, rule);
}

Tensor scatter_nd(const Tensor& indices, const Tensor& updates, const std::vector<int64_t>& shape) {
  check_readable("scatter_nd", "updates", updates, updates);
  return updated("scatter_nd", shape, nullptr, indices, updates, kAdd);
}

// Zeroes one row of `take`'s input, and adds its `p.picks` gradients. Returns whether each index was inside.
template <class T, class Index, class Sum>
bool add_picks(T* __restrict to, const T* __restrict from, const Index* indices, const Picks& p, Sum sum) {
  const int64_t inner = p.inner, picks = p.picks;
  const uint64_t size = p.size;
  std::fill_n(to, size * inner, 0);
  const auto run = [=](auto width) {
    for (int64_t i = 0; i < picks; ++i) {
      const uint64_t index = indices[i];
      if (index >= size) return false;
      for (int64_t j = 0; j < width; ++j) to[index * width + j] = sum(to[index * width + j], from[i * width + j]);
    }
    return true;
  };
  return inner == 1 ? run(std::integral_constant<int64_t, 1>{}) : run(inner);
}

// The gradient of `take`.
Tensor untake(const Tensor& grad, const Tensor& indices, const std::vector<int64_t>& sizes, int64_t axis,
              int64_t batch) {
  const char* op = "untake";
  check_readable(op, "grad", grad, grad);
  const Tensor out = empty(sizes, grad.scalar_type());
  TORCHTF_CHECK(indices.defined() && out.numel() > 0, op, ": the result must not be empty");
  const Picks p(op, sizes, indices.sizes(), axis, batch);
  check_shape(op, "grad", grad, p.shape);
  if (p.rows == 1) {
    const int64_t table[] = {p.size, p.inner}, coordinates[] = {p.picks, 1};
    write_slices(Slices(op, table, coordinates, 2), nullptr, indices, grad, kAdd, out);
    return out;
  }
  const Tensor dense = dense_form(grad);
  std::atomic<bool> found = true;
  const auto run = [&]<class T>(T, auto sum) {
    T* data = output_data<T>(out);
    const T* in = input_data<T>(dense);
    with_indices(op, indices, grad, [&](const auto* all) {
      parallel_for(0, p.rows, grain_for((p.size + p.picks) * p.inner * sizeof(T)), [&](int64_t row, int64_t last) {
        for (; row < last; ++row) {
          const auto* own = all + row / p.middle * p.picks;
          if (!add_picks(data + row * p.size * p.inner, in + row * p.picks * p.inner, own, p, sum)) found = false;
        }
      });
    });
  };
  switch (grad.scalar_type()) {
    case ScalarType::BFloat16: run(uint16_t{}, BFloat16Sum{}); break;
    case ScalarType::Float: run(float{}, std::plus<float>()); break;
    case ScalarType::Double: run(double{}, std::plus<double>()); break;
    default: fail(op, ": there is no arithmetic for ", grad.scalar_type());
  }
  TORCHTF_CHECK(found, op, ": an index is outside [0, ", p.size, ")");
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("scatter_into", TORCH_BOX(&scatter_into));
  m.impl("scatter_nd", TORCH_BOX(&scatter_nd));
  m.impl("untake", TORCH_BOX(&untake));
}

}  // namespace torchtf::array
