// One reduction on the device, and what happens to its sums, whichever kernel made them.
#pragma once

#include "cuda/reduce3_quads.h"
#include "cuda/reduce3_wide.h"

namespace torchtf::reduce3 {

// The weights of all cells, in planes that are laid out as the result.
struct Planes {
  double* data = nullptr;
  int64_t size = 0;
};

// For a broadcast operand's gradient, `problem` is regrouped: it keeps the operand's own dimensions.
struct Job {
  Job(const Problem& problem, Planes planes)
      : problem(problem), quads(problem.reduced), terms(problem.reduced.size()), planes(planes) {}

  TORCHTF_DEVICE Element element() const { return problem.buffers[kX].element; }
  TORCHTF_DEVICE int locate(int64_t quad, Offsets& at) const { return quads.locate(problem.reduced, quad, at); }
  TORCHTF_DEVICE Place place(Operand operand, const Offsets& at, int count) const {
    return {problem.buffers[operand].data, at.of[operand], quads.inner.stride[operand], count};
  }

  Problem problem;
  Quads quads;
  int64_t terms;
  Planes planes;
};

// The two kinds of kernel. `sums` writes each cell's result, or its weights if the job has planes.
void sums_by_cells(const Launcher& launch, const Job& job, const Tensor& like);
void gradient_by_cells(const Launcher& launch, const Job& job, Operand gradient, const Tensor& like);
// Writes every gradient whose buffer is not null. None may be broadcast.
void spread_by_cells(const Launcher& launch, const Job& job, const Tensor& like);
// These return false, having launched nothing, unless the job has the form and the size of all pairs.
bool sums_by_tiles(const Launcher& launch, const Job& job, const Tensor& like);
bool gradient_by_tiles(const Launcher& launch, const Job& job, Operand gradient, const Tensor& like);

// Calls run(functor) for an op that has a gradient. The two cosines differ only in their weights.
template <class Run>
void visit_gradient(Op op, const Run& run) {
  visit(op, [&]<class F>(F) {
    if constexpr (F::kWeights > 0) run(std::conditional_t<std::is_same_v<F, CosineDistance>, CosineSimilarity, F>{});
  });
}

template <class F>
TORCHTF_DEVICE void weights_at(const Job& job, const Offsets& at, double* weights) {
  if constexpr (F::kWeighsSums) {
#pragma unroll
    for (int k = 0; k < F::kWeights; ++k) weights[k] = job.planes.data[k * job.planes.size + at.of[kResult]];
  } else {
    F::weigh(weights, read_cell(job.problem.buffers[kGrad], at.of[kGrad]), weights);
  }
}

template <class F, class V>
TORCHTF_DEVICE void deliver(const Job& job, const Offsets& cell, const V* sums) {
  if constexpr (F::kWeighsSums) {
    if (job.planes.data) {
      V weights[F::kWeights];
      F::weigh(sums, V(read_cell(job.problem.buffers[kGrad], cell.of[kGrad])), weights);
#pragma unroll
      for (int k = 0; k < F::kWeights; ++k) job.planes.data[k * job.planes.size + cell.of[kResult]] = double(weights[k]);
      return;
    }
  }
  const Buffer& result = job.problem.buffers[kResult];
  const double value = double(F::result(sums, double(job.terms)));
  if (result.element == Element::float64) {
    static_cast<double*>(result.data)[cell.of[kResult]] = value;
  } else {
    static_cast<float*>(result.data)[cell.of[kResult]] = float(value);
  }
}

// Sums a float64 cell again in a wider range, unless its sums are out of range only by being exactly 0.
template <class F>
__device__ __noinline__ bool redo_extreme(const Job& job, Offsets cell) {
  const auto extreme = [](double v) { return v != 0 && !(fabs(v) > 1e-60 && fabs(v) < 1e60); };
  Wide sums[F::kSums];
  bool found = false;
  for (int64_t i = 0; i < job.terms; ++i) {
    const Offsets at = job.problem.reduced.locate(i, cell);
    const double x = *job.place(kX, at, 1).first<double>(), y = *job.place(kY, at, 1).first<double>();
    if (found) {
      F::step(sums, pair_of<Wide>(x, y), 0);
    } else if (extreme(x) || extreme(y)) {
      found = true;
      i = -1;
    }
  }
  if (found) deliver<F>(job, cell, sums);
  return found;
}

template <class F>
TORCHTF_DEVICE void finish(const Job& job, const Offsets& cell, const double* sums) {
  if constexpr (F::kSquares) {
    if (job.element() == Element::float64 && F::out_of_range(sums) && redo_extreme<F>(job, cell)) return;
  }
  deliver<F>(job, cell, sums);
}

}  // namespace torchtf::reduce3
