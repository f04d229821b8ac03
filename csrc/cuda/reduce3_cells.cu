// Any reduce3 job, cell by cell: short rows, long rows and strided ones.
#include "cuda/reduce3_job.h"

namespace torchtf::reduce3 {
namespace {

// A block takes kThreads / lanes cells, and `lanes` threads share the quads of each. Neighbouring threads
// read neighbouring memory: they are lanes of one cell, or if `across` the same lane of neighbouring cells.
// If that leaves the device idle, `splits` blocks share each cell, and a second launch collects their sums.
struct Geometry {
  int64_t cells, quads;
  int lanes = 1;
  bool across = false;
  int splits = 1, to_collect = 0;
  double* partial = nullptr;

  __host__ __device__ int slots() const { return kThreads / lanes; }
  __host__ __device__ int64_t groups() const { return ceil_div(cells, slots()); }
};

Geometry geometry_of(const Job& job, int64_t wave) {
  const auto reach = [](const Dims& dims) {
    return dims.rank ? std::max(dims.at[0].stride[kX], dims.at[0].stride[kY]) : INT64_MAX;
  };
  Geometry g{job.problem.kept.size(), job.quads.count};
  g.across = reach(job.problem.kept) < reach(job.problem.reduced);
  // Eight lanes fill a cache line. More are worth their shuffles once each has four quads.
  while (!g.across && g.lanes < kWarp && g.lanes * (g.lanes < 8 ? 2 : 8) <= g.quads) g.lanes *= 2;
  const int64_t fewest_slots = g.across ? std::min<int64_t>(g.cells, kWarp) : 1;
  while (g.groups() < wave && g.slots() / 2 >= fewest_slots && g.lanes * 2 <= g.quads) g.lanes *= 2;
  g.splits = std::max<int64_t>(1, std::min(wave / g.groups(), g.quads / (4 * g.lanes)));
  return g;
}

// Adds up the sums of the threads whose numbers differ only in `bits`, in a fixed order, into the lowest.
template <int N>
TORCHTF_DEVICE void combine(double* sums, unsigned bits) {
  for (unsigned bit = 1; bit < kWarp; bit *= 2) {
    if (!(bits & bit)) continue;
#pragma unroll
    for (int k = 0; k < N; ++k) sums[k] += __shfl_xor_sync(~0u, sums[k], bit);
  }
  if (bits < kWarp) return;
  __shared__ double shared[N][kThreads];
#pragma unroll
  for (int k = 0; k < N; ++k) shared[k][threadIdx.x] = sums[k];
  __syncthreads();
  for (unsigned other = kWarp; other < kThreads; other += kWarp) {
    if (other & ~bits) continue;
#pragma unroll
    for (int k = 0; k < N; ++k) sums[k] += shared[k][threadIdx.x ^ other];
  }
  __syncthreads();
}

// A Work has kSums sums for each cell, add(job, sums, at, count) for a quad, and finish(job, cell, sums).
template <class Work>
TORCHTF_KERNEL cells_kernel(const Work work, const __grid_constant__ Job job, const Geometry g) {
  constexpr int n = Work::kSums;
  const int slots = g.slots();
  const int lane = g.across ? threadIdx.x / slots : threadIdx.x % g.lanes;
  const int slot = g.across ? threadIdx.x % slots : threadIdx.x / g.lanes;
  const int split = blockIdx.x % g.splits;
  for (int64_t first = int64_t{blockIdx.x / g.splits} * slots; first < g.cells;
       first += int64_t{gridDim.x / g.splits} * slots) {
    const int64_t cell = first + slot;
    const Offsets origin = job.problem.kept.locate(cell);
    double sums[n ? n : 1] = {};
    for (int64_t quad = split * g.lanes + lane; cell < g.cells && quad < g.quads; quad += g.splits * g.lanes) {
      Offsets at = origin;
      const int count = job.locate(quad, at);
      work.add(job, sums, at, count);
    }
    if constexpr (n > 0) {
      for (int i = lane; cell < g.cells && i < g.to_collect; i += g.lanes) {
#pragma unroll
        for (int k = 0; k < n; ++k) sums[k] += g.partial[(cell * n + k) * g.to_collect + i];
      }
      combine<n>(sums, (g.lanes - 1) * (g.across ? slots : 1));
      if (lane != 0 || cell >= g.cells) continue;
      if (g.splits == 1) {
        work.finish(job, origin, sums);
      } else {
#pragma unroll
        for (int k = 0; k < n; ++k) g.partial[(cell * n + k) * g.splits + split] = sums[k];
      }
    }
  }
}

template <class Work>
void run(const Launcher& launch, const Work& work, const Job& job, const Tensor& like) {
  Geometry g = geometry_of(job, launch.wave());
  if (g.splits == 1 || Work::kSums == 0) return launch(cells_kernel<Work>, g.groups() * g.splits, work, job, g);
  const Tensor partial = empty({g.cells, Work::kSums, g.splits}, ScalarType::Double, like);
  g.partial = output_data<double>(partial);
  launch(cells_kernel<Work>, g.groups() * g.splits, work, job, g);
  const Geometry collect{g.cells, 0, kWarp, false, 1, g.splits, g.partial};
  launch(cells_kernel<Work>, collect.groups(), work, job, collect);
}

static __device__ __noinline__ Pair<double> read_wide_integers(Element element, const int64_t* x, const int64_t* y) {
  return element == Element::int64 ? pair_of_integers<double>(*x, *y)
                                   : pair_of_integers<double>(uint64_t(*x), uint64_t(*y));
}

template <class F>
struct Sums {
  static constexpr int kSums = F::kSums;

  TORCHTF_DEVICE void add(const Job& job, double* sums, const Offsets& at, int count) const {
    const Place from_x = job.place(kX, at, count), from_y = job.place(kY, at, count);
    if (is_wide_integer(job.element())) {
#pragma unroll 1
      for (int i = 0; i < count; ++i) {
        const int64_t *x = from_x.first<int64_t>() + i * from_x.stride, *y = from_y.first<int64_t>() + i * from_y.stride;
        F::step(sums, read_wide_integers(job.element(), x, y), job.problem.eps);
      }
      return;
    }
    Quad<double> x, y;
    read(job.element(), from_x, from_y, x, y);
#pragma unroll
    for (int i = 0; i < kQuad; ++i) F::step(sums, pair_of(x.at[i], y.at[i]), job.problem.eps);
  }

  TORCHTF_DEVICE void finish(const Job& job, const Offsets& cell, const double* sums) const {
    reduce3::finish<F>(job, cell, sums);
  }
};

template <class F>
struct Spread {
  static constexpr int kSums = 0;

  TORCHTF_DEVICE void add(const Job& job, double*, const Offsets& at, int count) const {
    double weights[F::kWeights];
    weights_at<F>(job, at, weights);
    Quad<double> x, y, grad_x, grad_y;
    read(job.element(), job.place(kX, at, count), job.place(kY, at, count), x, y);
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      grad_x.at[i] = F::grad_x(pair_of(x.at[i], y.at[i]), weights);
      grad_y.at[i] = F::grad_y(pair_of(x.at[i], y.at[i]), weights);
    }
    if (job.problem.buffers[kGradX].data) write(job.element(), job.place(kGradX, at, count), grad_x);
    if (job.problem.buffers[kGradY].data) write(job.element(), job.place(kGradY, at, count), grad_y);
  }
};

template <class F>
struct Shares {
  static constexpr int kSums = 1;
  Operand gradient;

  TORCHTF_DEVICE void add(const Job& job, double* sums, const Offsets& at, int count) const {
    Quad<double> x, y;
    read(job.element(), job.place(kX, at, count), job.place(kY, at, count), x, y);
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      if (i >= count) break;
      double weights[F::kWeights];
      weights_at<F>(job, at.moved(job.quads.inner, i), weights);
      const Pair<double> pair = pair_of(x.at[i], y.at[i]);
      sums[0] += gradient == kGradX ? F::grad_x(pair, weights) : F::grad_y(pair, weights);
    }
  }

  TORCHTF_DEVICE void finish(const Job& job, const Offsets& cell, const double* sums) const {
    write_one(job.problem.buffers[gradient], gradient == kGradX ? cell.of[kGradX] : cell.of[kGradY], sums[0]);
  }
};

}  // namespace

void sums_by_cells(const Launcher& launch, const Job& job, const Tensor& like) {
  visit(job.problem.op, [&]<class F>(F) { run(launch, Sums<F>{}, job, like); });
}

void spread_by_cells(const Launcher& launch, const Job& job, const Tensor& like) {
  visit_gradient(job.problem.op, [&]<class F>(F) { run(launch, Spread<F>{}, job, like); });
}

void gradient_by_cells(const Launcher& launch, const Job& job, Operand gradient, const Tensor& like) {
  visit_gradient(job.problem.op, [&]<class F>(F) { run(launch, Shares<F>{gradient}, job, like); });
}

}  // namespace torchtf::reduce3
