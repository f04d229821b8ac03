// Ops that move slices to or from given indices. Each index is checked as it is read.
#include <array>
#include <atomic>
#include <functional>

#include "array_args.h"
#include "cpu/copy.h"
#include "cpu/indices.h"

namespace torchtf::array {
namespace {

Tensor invert_permutation(const Tensor& x) {
  const char* op = "invert_permutation";
  TORCHTF_CHECK(x.defined() && x.dim() == 1, op, ": x must be a vector");
  const int64_t size = x.numel();
  Tensor out = empty(size, x.scalar_type());
  with_indices(op, x, x, [&](const auto* order) {
    auto* inverse = output_data<std::decay_t<decltype(*order)>>(out);
    std::fill_n(inverse, size, -1);
    for (int64_t i = 0; i < size; ++i) inverse[inside(op, order[i], size)] = i;
    std::decay_t<decltype(*order)> bits = 0;
    for (int64_t i = 0; i < size; ++i) bits |= inverse[i];
    TORCHTF_CHECK(bits >= 0, op, ": x holds a duplicate");
  });
  return out;
}

// The slices of a tensor that coordinates `[..., depth]` name.
struct Slices {
  const char* op;
  Sizes sizes;
  int64_t depth, count, elements;
  std::vector<int64_t> shape;

  Slices(const char* op, Sizes sizes, const Tensor& indices, int64_t least_rank) : op(op), sizes(sizes) {
    const Sizes given = indices.sizes();
    TORCHTF_CHECK(indices.dim() >= least_rank && given.back() <= static_cast<int64_t>(sizes.size()), op,
                  ": indices of shape ", given, " do not fit shape ", sizes);
    depth = given.back();
    shape = replace_axes(sizes, 0, depth, Sizes(given.data(), given.size() - 1));
    elements = split_at(sizes, 0, depth).inner;
    count = depth || elements ? split_at(given, given.size() - 1, 1).outer : 0;
  }

  // Calls body(slice, its number in C order) for [first, last), and returns whether each had one.
  template <class Index, class Body>
  bool each(const Index* coordinates, int64_t first, int64_t last, const Body body) const {
    const auto run = [=](const auto depth, const auto limits) {
      for (int64_t slice = first; slice < last; ++slice) {
        int64_t row = 0;
        for (int64_t k = 0; k < depth; ++k) {
          const int64_t index = coordinates[slice * depth + k];
          if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(limits[k])) return false;
          row = row * limits[k] + index;
        }
        body(slice, row);
      }
      return true;
    };
    if (depth == 1) return run(std::integral_constant<int64_t, 1>{}, std::array{sizes[0]});
    if (depth == 2) return run(std::integral_constant<int64_t, 2>{}, std::array{sizes[0], sizes[1]});
    return run(depth, sizes.data());
  }

  void require(bool found) const { TORCHTF_CHECK(found, op, ": an index is outside shape ", sizes); }
};

Tensor gather_nd(const Tensor& x, const Tensor& indices) {
  const char* op = "gather_nd";
  check_readable(op, "x", x, x);
  TORCHTF_CHECK(x.dim() > 0, op, ": x must not be a scalar");
  const Slices slices(op, x.sizes(), indices, 1);
  Tensor out = empty(slices.shape, x.scalar_type());
  const Tensor dense = as_contiguous(x);
  const char* in = input_data<char>(dense);
  char* data = output_data<char>(out);
  std::atomic<bool> found = true;
  with_indices(op, indices, x, [&](const auto* coordinates) {
    with_width(slices.elements * x.element_size(), [&](auto width) {
      const auto copy = [=](int64_t i, int64_t row) { std::memcpy(data + i * width, in + row * width, width); };
      parallel_for(0, slices.count, grain_for(width + 16), [&](int64_t first, int64_t last) {
        if (!slices.each(coordinates, first, last, copy)) found = false;
      });
    });
  });
  slices.require(found);
  return out;
}

// Sets each element of the slices to combine(element, update), in the order of the updates.
template <class T, class Index, class Combine>
void update_slices(const Slices& slices, const Index* coordinates, const Tensor& updates, const Tensor& out,
                   const Combine& combine) {
  const int64_t scale = out.element_size() / sizeof(T), width = slices.elements * scale;
  const T* in = input_data<T>(updates);
  T* data = output_data<T>(out);
  const auto apply = [=](int64_t i, int64_t start, int64_t first, int64_t last) {
    T* __restrict to = data + start;
    const T* __restrict from = in + i * width;
    for (int64_t j = first; j < last; ++j) to[j] = combine(to[j], from[j]);
  };
  const auto each = [&](const auto& body) { slices.require(slices.each(coordinates, 0, slices.count, body)); };
  if (width == 1) return each([=](int64_t i, int64_t row) { data[row] = combine(data[row], in[i]); });
  if (width * sizeof(T) < 64 || bytes_of(updates) < kGrainBytes) {
    return each([=](int64_t i, int64_t row) { apply(i, row * width, 0, width); });
  }
  // Each thread owns a stretch of the result, so duplicates neither race nor change their order.
  std::vector<int64_t> starts(slices.count);
  each([&](int64_t i, int64_t row) { starts[i] = row * width; });
  parallel_for(0, out.numel() * scale, grain_for(sizeof(T)), [&](int64_t first, int64_t last) {
    // Its updates are listed a block at a time with no branch, since one would be mispredicted half of the time.
    constexpr int64_t kBlock = 256;
    int64_t mine[kBlock];
    for (int64_t i = 0; i < slices.count;) {
      int64_t found = 0;
      for (; i < slices.count && found < kBlock; ++i) {
        mine[found] = i;
        found += (starts[i] < last) & (starts[i] + width > first);
      }
      for (int64_t k = 0; k < found; ++k) {
        const int64_t start = starts[mine[k]];
        apply(mine[k], start, std::max<int64_t>(first - start, 0), std::min(last - start, width));
      }
    }
  });
}

enum Rule : int64_t { kReplace, kAdd, kSubtract, kMaximum, kMinimum };

// `Sum` is the type in which sums wrap.
template <class T, class Sum, class Update>
void update_numbers(int64_t rule, const Update& update) {
  switch (rule) {
    case kAdd: return update(Sum{}, std::plus<Sum>());
    case kSubtract: return update(Sum{}, std::minus<Sum>());
    case kMaximum: return update(T{}, [](T a, T b) { return (b > a) | (b != b) ? b : a; });
    case kMinimum: return update(T{}, [](T a, T b) { return (b < a) | (b != b) ? b : a; });
    default: fail("scatter_into: there is no rule ", rule);
  }
}

Tensor updated(const char* op, Tensor out, const Tensor& indices, const Tensor& updates, int64_t rule) {
  check_readable(op, "updates", updates, out);
  check_dtype(op, "updates", updates, out.scalar_type());
  const Slices slices(op, out.sizes(), indices, 2);
  check_shape(op, "updates", updates, slices.shape);
  const Tensor dense = as_contiguous(updates);
  with_indices(op, indices, out, [&](const auto* coordinates) {
    const auto update = [&](auto type, const auto& combine) {
      update_slices<decltype(type)>(slices, coordinates, dense, out, combine);
    };
    if (rule == kReplace) {
      const auto second = [](auto, auto b) { return b; };
      return out.element_size() % 4 ? update(uint8_t{}, second) : update(uint32_t{}, second);
    }
    switch (out.scalar_type()) {
      case ScalarType::Float: return update_numbers<float, float>(rule, update);
      case ScalarType::Double: return update_numbers<double, double>(rule, update);
      case ScalarType::Int: return update_numbers<int32_t, uint32_t>(rule, update);
      case ScalarType::Long: return update_numbers<int64_t, uint64_t>(rule, update);
      default: fail(op, ": there is no arithmetic for ", out.scalar_type());
    }
  });
  return out;
}

Tensor scatter_into(const Tensor& x, const Tensor& indices, const Tensor& updates, int64_t rule) {
  check_readable("scatter_into", "x", x, x);
  return updated("scatter_into", copy_of(x), indices, updates, rule);
}

Tensor scatter_nd(const Tensor& indices, const Tensor& updates, const std::vector<int64_t>& shape) {
  // Refused before the result is filled, which may take long.
  check_shape("scatter_nd", "updates", updates, Slices("scatter_nd", shape, indices, 2).shape);
  return updated("scatter_nd", filled(shape, updates.scalar_type()), indices, updates, kAdd);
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
  const Tensor dense = as_contiguous(x);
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

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("invert_permutation", TORCH_BOX(&invert_permutation));
  m.impl("gather_nd", TORCH_BOX(&gather_nd));
  m.impl("scatter_into", TORCH_BOX(&scatter_into));
  m.impl("scatter_nd", TORCH_BOX(&scatter_nd));
  m.impl("reverse_sequence", TORCH_BOX(&reverse_sequence));
}

}  // namespace torchtf::array
