// Reading index tensors.
#pragma once

#include <array>

#include "array_args.h"

namespace torchtf::array {

// How many indices ahead to prefetch what they name.
constexpr int64_t kAhead = 64;

// Calls body(data) with the indices in C order, under their own type.
template <class Body>
void with_indices(const char* op, const Tensor& indices, const Tensor& first, const Body& body) {
  check_readable(op, "indices", indices, first);
  const Tensor dense = as_contiguous(indices);
  if (dense.scalar_type() == ScalarType::Int) return body(input_data<int32_t>(dense));
  check_dtype(op, "indices", dense, ScalarType::Long);
  body(input_data<int64_t>(dense));
}

inline int64_t inside(const char* op, int64_t index, int64_t limit) {
  // The message takes copies, or each pass of the caller's loop would store these for it.
  TORCHTF_CHECK(static_cast<uint64_t>(index) < static_cast<uint64_t>(limit), +op, ": ", +index, " is outside [0, ",
                +limit, ")");
  return index;
}

// The slices of a tensor that coordinates `[..., depth]` name.
struct Slices {
  const char* op;
  Sizes sizes;
  int64_t depth, count, elements;
  std::vector<int64_t> shape;

  Slices(const char* op, Sizes sizes, Sizes given, size_t least_rank) : op(op), sizes(sizes) {
    TORCHTF_CHECK(given.size() >= least_rank && given.back() <= static_cast<int64_t>(sizes.size()), op,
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

// What `take` reads: a tensor as [batches * middle, size, inner], and `picks` indices for each batch.
struct Picks {
  int64_t rows, middle, size, inner, picks;
  std::vector<int64_t> shape;

  Picks(const char* op, Sizes sizes, Sizes indices, int64_t axis, int64_t batch) {
    const int64_t rank = indices.size();
    TORCHTF_CHECK(batch >= 0 && batch <= std::min(axis, rank) && axis < static_cast<int64_t>(sizes.size()) &&
                      std::equal(sizes.begin(), sizes.begin() + batch, indices.begin()),
                  op, ": indices of shape ", indices, " do not fit axis ", axis, " of shape ", sizes);
    const Split split = split_at(sizes, axis, 1);
    rows = split.outer, size = split.middle, inner = split.inner;
    middle = split_at(sizes, batch, axis - batch).middle, picks = split_at(indices, 0, batch).inner;
    shape = replace_axes(sizes, axis, 1, Sizes(indices.data() + batch, rank - batch));
  }
};

}  // namespace torchtf::array
