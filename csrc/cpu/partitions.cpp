// Dealing rows out to several tensors, and merging them again.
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

std::vector<Tensor> dynamic_partition(const Tensor& x, const Tensor& labels, int64_t count) {
  const char* op = "dynamic_partition";
  check_readable(op, "x", x, x);
  TORCHTF_CHECK(count > 0 && count <= 1 << 24, op, ": there cannot be ", count, " partitions");
  const Sizes row = row_shape(op, x, labels);
  const int64_t rows = labels.numel();
  const Tensor dense = as_contiguous(x);
  const char* in = input_data<char>(dense);
  std::vector<Tensor> parts;
  with_indices(op, labels, x, [&](const auto* label) {
    std::vector<int64_t> sizes(count);
    for (int64_t i = 0; i < rows; ++i) ++sizes[inside(op, label[i], count)];
    std::vector<char*> ends;
    for (const int64_t size : sizes) {
      parts.push_back(empty(replace_axes(row, 0, 0, size), x.scalar_type()));
      ends.push_back(output_data<char>(parts.back()));
    }
    if (x.numel() == 0) return;
    with_width(bytes_of(x) / rows, [&](auto width) {
      // Threads share out the partitions, which pays only if skipping a row is cheap beside copying it.
      const bool shared = width >= 128 && rows * width > kGrainBytes;
      parallel_for(0, count, shared ? 1 : count, [&](int64_t first, int64_t last) {
        for (int64_t i = 0; i < rows; ++i) {
          const int64_t part = label[i];
          if (part < first || part >= last) continue;
          std::memcpy(ends[part], in + i * width, width);
          ends[part] += width;
        }
      });
    });
  });
  return parts;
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
      for (int64_t i = 0, n = indices.numel(); i < n; ++i) rows = std::max(rows, inside(op, index[i], INT64_MAX) + 1);
    });
  }
  Tensor out = empty(replace_axes(row, 0, 0, rows), lead.scalar_type());
  if (out.numel() == 0) return out;
  const int64_t row_bytes = bytes_of(out) / rows;
  std::vector<Tensor> dense;
  std::vector<const char*> sources(rows);
  for (size_t m = 0; m < count; ++m) {
    const char* in = input_data<char>(dense.emplace_back(as_contiguous(operands[m])));
    const Tensor& indices = operands[count + m];
    with_indices(op, indices, lead, [&](const auto* index) {
      for (int64_t i = 0, n = indices.numel(); i < n; ++i) sources[inside(op, index[i], rows)] = in + i * row_bytes;
    });
  }
  char* data = output_data<char>(out);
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
