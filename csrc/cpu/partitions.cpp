// Dealing rows out to several tensors, and merging them again.
#include <utility>

#include "array_args.h"
#include "cpu/copy.h"
#include "cpu/indices.h"

namespace torchtf::array {
namespace {

// The shape of what `data` holds for each of the indices.
Sizes row_shape(const char* op, const Tensor& data, const Tensor& indices) {
  const Sizes sizes = data.sizes();
  const size_t rank = indices.dim();
  TORCHTF_CHECK(rank <= sizes.size(), op, ": indices of shape ", indices.sizes(), " do not fit shape ", sizes);
  check_shape(op, "indices", indices, Sizes(sizes.data(), rank));
  return Sizes(sizes.data() + rank, sizes.size() - rank);
}

// Spare entries that keep one thread's counters out of the cache line of the next.
constexpr int64_t kApart = 16;

template <class Index, class Width>
void deal(const Index* label, const char* in, Width width, int64_t first, int64_t last, char** ends) {
  for (int64_t i = first; i < last; ++i) {
    char*& end = ends[label[i]];
    std::memcpy(std::exchange(end, end + width), in + i * width, width);
  }
}

std::vector<Tensor> dynamic_partition(const Tensor& x, const Tensor& labels, int64_t count) {
  const char* op = "dynamic_partition";
  check_readable(op, "x", x, x);
  TORCHTF_CHECK(count > 0 && count <= 1 << 24, op, ": there cannot be ", count, " partitions");
  const Sizes row = row_shape(op, x, labels);
  const int64_t rows = labels.numel();
  const Tensor dense = dense_form(x);
  const char* in = input_data<char>(dense);
  std::vector<Tensor> parts;
  const int64_t row_bytes = rows ? bytes_of(x) / rows : 0;
  // Each thread deals one stretch of the rows into places of its own.
  const int64_t most = std::min(rows / count, rows / grain_for(row_bytes + 8));
  const int64_t stretches = std::clamp<int64_t>(most, 1, num_threads());
  std::vector<std::vector<int64_t>> sizes(stretches);
  const auto each_stretch = [&](const auto& body) {
    parallel_for(0, stretches, 1, [&](int64_t k, int64_t last) {
      for (; k < last; ++k) body(sizes[k], rows * k / stretches, rows * (k + 1) / stretches);
    });
  };
  with_indices(op, labels, x, [&](const auto* label) {
    each_stretch([=](std::vector<int64_t>& size, int64_t first, int64_t last) {
      size.resize(count + 1 + kApart);
      for (int64_t i = first; i < last; ++i) ++size[std::min<uint64_t>(label[i], count)];
    });
    for (const auto& size : sizes) TORCHTF_CHECK(!size[count], op, ": a partition is outside [0, ", count, ")");
    std::vector<char*> starts;
    for (int64_t part = 0; part < count; ++part) {
      int64_t total = 0;
      for (auto& size : sizes) total += std::exchange(size[part], total);
      starts.push_back(output_data<char>(parts.emplace_back(empty(replace_axes(row, 0, 0, total), x.scalar_type()))));
    }
    if (row_bytes == 0) return;
    with_width(row_bytes, [&](auto width) {
      each_stretch([&](const std::vector<int64_t>& before, int64_t first, int64_t last) {
        std::vector<char*> ends(count + kApart);
        for (int64_t part = 0; part < count; ++part) ends[part] = starts[part] + before[part] * width;
        deal(label, in, width, first, last, ends.data());
      });
    });
  });
  return parts;
}

template <class Index, class Width>
void place(const char* op, const Index* index, int64_t n, const char* in, Width width, char* out, int64_t rows) {
  for (int64_t i = 0; i < n; ++i) {
    if (i + kAhead < n) __builtin_prefetch(out + index[i + kAhead] * width, 1);
    std::memcpy(out + inside(op, index[i], rows) * width, in + i * width, width);
  }
}

// `operands` is all of the data, and then all of the indices.
Tensor dynamic_stitch(const std::vector<Tensor>& operands) {
  const char* op = "dynamic_stitch";
  const size_t count = operands.size() / 2;
  TORCHTF_CHECK(count > 0 && operands.size() % 2 == 0, op, ": data and indices must come in pairs");
  const Tensor& lead = operands[0];
  const Sizes row = row_shape(op, lead, operands[count]);
  int64_t rows = 0;
  for (size_t m = 0; m < count; ++m) {
    const Tensor &data = operands[m], &indices = operands[count + m];
    check_readable(op, "data", data, lead);
    check_dtype(op, "data", data, lead.scalar_type());
    TORCHTF_CHECK(row_shape(op, data, indices).equals(row), op, ": all rows must have shape ", row);
    with_indices(op, indices, lead, [&](const auto* index) {
      // A negative index counts as the greatest.
      std::make_unsigned_t<std::decay_t<decltype(*index)>> most = 0;
      for (int64_t i = 0, n = indices.numel(); i < n; ++i) most = std::max<decltype(most)>(most, index[i]);
      if (indices.numel()) rows = std::max(rows, inside(op, std::decay_t<decltype(*index)>(most), INT64_MAX) + 1);
    });
  }
  Tensor out = empty(replace_axes(row, 0, 0, rows), lead.scalar_type());
  if (out.numel() == 0) return out;
  const int64_t row_bytes = bytes_of(out) / rows;
  char* data = output_data<char>(out);
  std::vector<Tensor> dense;
  // Calls body(indices, their count, their data) in order.
  const auto each_part = [&](const auto& body) {
    for (size_t m = 0; m < count; ++m) {
      const char* in = input_data<char>(dense.emplace_back(dense_form(operands[m])));
      with_indices(op, operands[count + m], lead, [&](const auto* index) { body(index, operands[count + m].numel(), in); });
    }
  };
  if (row_bytes <= 16) {  // Noting where each comes from would cost more than moving it.
    fill_with(out, std::nullopt);
    with_width(row_bytes, [&](auto width) {
      each_part([&](const auto* index, int64_t n, const char* in) { place(op, index, n, in, width, data, rows); });
    });
    return out;
  }
  std::vector<const char*> sources(rows);
  each_part([&](const auto* index, int64_t n, const char* in) {
    for (int64_t i = 0; i < n; ++i) sources[inside(op, index[i], rows)] = in + i * row_bytes;
  });
  with_width(row_bytes, [&](auto width) {
    parallel_for(0, rows, grain_for(width), [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        sources[i] ? std::memcpy(data + i * width, sources[i], width) : std::memset(data + i * width, 0, width);
      }
    });
  });
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("dynamic_partition", TORCH_BOX(&dynamic_partition));
  m.impl("dynamic_stitch", TORCH_BOX(&dynamic_stitch));
}

}  // namespace torchtf::array
