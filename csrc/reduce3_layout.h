// Where the operands of a reduce3 op are in memory, for the CPU and CUDA. It needs no torch header.
#pragma once

#include <algorithm>
#include <utility>

#include "reduce3.h"

namespace torchtf::reduce3 {

constexpr int kMaxRank = 32;

// bool is read as uint8.
enum class Element { float32, float64, int64, uint64, float16, bfloat16, int8, uint8, int16, uint16, int32, uint32 };

TORCHTF_REDUCE3_FN int bytes_of(Element element) {
  constexpr int bytes[] = {4, 8, 8, 8, 2, 2, 1, 1, 2, 2, 4, 4};
  return bytes[int(element)];
}

// The contiguous result, the gradient that arrives for it, and the gradients of x and y.
enum Operand { kX, kY, kResult, kGrad, kGradX, kGradY, kOperands };

// Strides count elements, and are 0 where an operand is broadcast, reduced or absent.
struct Dim {
  int64_t size = 1;
  int64_t stride[kOperands] = {};
};

// An offset into each operand.
struct Offsets {
  int64_t of[kOperands] = {};
  TORCHTF_REDUCE3_FN Offsets moved(const Dim& dim, int64_t steps) const {
    Offsets next;
    for (int k = 0; k < kOperands; ++k) next.of[k] = of[k] + steps * dim.stride[k];
    return next;
  }
};

// Dimensions of a size other than 1, innermost first.
struct Dims {
  int rank = 0;
  Dim at[kMaxRank];

  TORCHTF_REDUCE3_FN int64_t size() const {
    int64_t size = 1;
    for (int i = 0; i < rank; ++i) size *= at[i].size;
    return size;
  }

  TORCHTF_REDUCE3_FN Offsets locate(int64_t index, Offsets offsets = {}) const {
    for (int i = 0; i + 1 < rank; index /= at[i++].size) offsets = offsets.moved(at[i], index % at[i].size);
    return rank ? offsets.moved(at[rank - 1], index) : offsets;
  }

  void add(const Dim& dim) {
    if (dim.size != 1) at[rank++] = dim;
  }

  // Removes a dimension, or for a negative index gives one of size 1.
  Dim take(int index) {
    if (index < 0) return {};
    const Dim dim = at[index];
    std::copy(at + index + 1, at + rank--, at + index);
    return dim;
  }

  // Sorts by stride, and joins dimensions that every operand could view as one.
  void simplify() {
    const auto reach = [](const Dim& dim) { return std::max(dim.stride[kX], dim.stride[kY]); };
    for (int i = 1; i < rank; ++i) {
      for (int j = i; j > 0 && reach(at[j]) < reach(at[j - 1]); --j) std::swap(at[j], at[j - 1]);
    }
    for (int inner = 0; inner < rank; ++inner) {
      for (int outer = inner + 1; outer < rank; ++outer) {
        bool joins = true;
        for (int k = 0; k < kOperands; ++k) joins &= at[outer].stride[k] == at[inner].stride[k] * at[inner].size;
        if (!joins) continue;
        at[inner].size *= take(outer).size;
        outer = inner;
      }
    }
  }
};

struct Buffer {
  void* data = nullptr;
  Element element = Element::float32;
  TORCHTF_REDUCE3_FN Buffer moved(int64_t elements) const {
    return {static_cast<char*>(data) + elements * bytes_of(element), element};
  }
};

// One call, forward or backward. There is a cell for each index into `kept`. Absent buffers are null.
struct Problem {
  Op op;
  double eps = 0;
  Buffer buffers[kOperands];
  Dims kept, reduced;

  TORCHTF_REDUCE3_FN Buffer at(Operand operand, const Offsets& offsets) const {
    return buffers[operand].moved(offsets.of[operand]);
  }
};

}  // namespace torchtf::reduce3
