// boolean_mask, and its inverse for the backward pass: count, scan, list the kept positions, move.
#include "array_args.h"
#include "cuda/device.h"

namespace torchtf::array {
namespace {

using namespace cuda;

constexpr int kFlagsPerThread = 8, kChunk = kThreads * kFlagsPerThread;

// The sum of `value` over the threads of the block before this one. `total` gets that over all of them.
TORCHTF_DEVICE int64_t scan(int64_t value, int64_t& total) {
  __shared__ int64_t of_warp[kThreads / kWarp];
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  int64_t sum = value;
  for (int step = 1; step < kWarp; step *= 2) {
    const int64_t earlier = __shfl_sync(~0u, sum, lane >= step ? lane - step : 0);
    if (lane >= step) sum += earlier;
  }
  __syncthreads();
  if (lane == kWarp - 1) of_warp[warp] = sum;
  __syncthreads();
  total = 0;
  for (int i = 0; i < kThreads / kWarp; ++i) {
    total += of_warp[i];
    if (i < warp) sum += of_warp[i];
  }
  return sum - value;
}

// Without `positions`, sets `before` to the number that each chunk keeps. With them, and `before` scanned,
// lists where the first `capacity` kept items are.
TORCHTF_KERNEL flags_kernel(const uint8_t* mask, int64_t length, int64_t* before, int64_t* positions,
                            int64_t capacity) {
  for (int64_t chunk = blockIdx.x; chunk * kChunk < length; chunk += gridDim.x) {
    const int64_t at = chunk * kChunk + threadIdx.x * kFlagsPerThread;
    const auto flags = is_aligned(mask) && at + kFlagsPerThread <= length
                           ? load<true, kFlagsPerThread>(mask + at, kFlagsPerThread)
                           : load<false, kFlagsPerThread>(mask + at, length - at);
    int kept = 0;
#pragma unroll
    for (int i = 0; i < kFlagsPerThread; ++i) kept += flags.at[i] != 0;
    int64_t total, rank = scan(kept, total);
    if (!positions) {
      if (threadIdx.x == 0) before[chunk] = total;
      continue;
    }
    rank += before[chunk];
#pragma unroll
    for (int i = 0; i < kFlagsPerThread; ++i) {
      if (flags.at[i] && rank < capacity) positions[rank++] = at + i;
    }
  }
}

// One block turns the counts into the number kept before each chunk, and puts the total after them.
TORCHTF_KERNEL scan_kernel(int64_t* before, int64_t chunks) {
  int64_t carried = 0;
  for (int64_t first = 0; first <= chunks; first += kThreads) {
    const int64_t i = first + threadIdx.x;
    int64_t total;
    const int64_t earlier = scan(i < chunks ? before[i] : 0, total);
    if (i <= chunks) before[i] = carried + earlier;
    carried += total;
  }
}

// `packed` is the shape of the kept items in words, and `length` replaces its middle in that of all items.
template <class Word>
TORCHTF_KERNEL move_kernel(const void* from, void* to, const int64_t* positions, const int64_t* kept, Split packed,
                           int64_t length, bool packs) {
  for (int64_t i = thread_number(); i < packed.outer * packed.middle * packed.inner; i += thread_count()) {
    const int64_t item = packed.inner == 1 ? i : i / packed.inner;
    const int64_t outer = packed.outer == 1 ? 0 : item / packed.middle, rank = item - outer * packed.middle;
    if (rank >= *kept) continue;
    const int64_t spread = (outer * length + positions[rank] - item) * packed.inner + i;
    static_cast<Word*>(to)[packs ? i : spread] = static_cast<const Word*>(from)[packs ? spread : i];
  }
}

class Selection {
 public:
  explicit Selection(const Tensor& mask)
      : launch_(mask),
        mask_(as_contiguous(mask)),
        chunks_(ceil_div(mask.numel(), kChunk)),
        before_(empty({chunks_ + 1}, ScalarType::Long, mask)) {
    mark(nullptr, 0);
    launch_(scan_kernel, 1, output_data<int64_t>(before_), chunks_);
  }

  // Waits for the device.
  int64_t kept() {
    Tensor total = empty({1}, ScalarType::Long);
    torch::stable::copy_(total, torch::stable::narrow(before_, 0, chunks_, 1));
    return *input_data<int64_t>(total);
  }

  // Moves the kept items between `data` and `out`, either way. `packed` is their shape in elements.
  void move(const Tensor& data, const Tensor& out, Split packed, bool packs) const {
    if (data.numel() == 0 || out.numel() == 0) return;
    const Tensor dense = as_contiguous(data), positions = empty({packed.middle}, ScalarType::Long, mask_);
    mark(output_data<int64_t>(positions), packed.middle);
    const int64_t bytes = packed.inner * data.element_size();
    with_word(bytes | reinterpret_cast<uintptr_t>(dense.const_data_ptr()), [&]<class Word>(Word) {
      packed.inner = bytes / sizeof(Word);
      launch_(move_kernel<Word>, ceil_div(packed.outer * packed.middle * packed.inner, kThreads),
              dense.const_data_ptr(), out.mutable_data_ptr(), input_data<int64_t>(positions),
              input_data<int64_t>(before_) + chunks_, packed, mask_.numel(), packs);
    });
  }

 private:
  void mark(int64_t* positions, int64_t capacity) const {
    launch_(flags_kernel, chunks_, input_data<uint8_t>(mask_), mask_.numel(), output_data<int64_t>(before_), positions,
            capacity);
  }

  Launcher launch_;
  Tensor mask_;
  int64_t chunks_;
  Tensor before_;
};

Tensor boolean_mask(const Tensor& data, const Tensor& mask, int64_t axis) {
  Split packed = check_boolean_mask(data, mask, axis);
  Selection selection(mask);
  packed.middle = selection.kept();
  Tensor out = empty(replace_axes(data.sizes(), axis, mask.dim(), packed.middle), data.scalar_type(), data);
  selection.move(data, out, packed, true);
  return out;
}

// To compare the mask's count with the data's would wait for the device, so only the fewer of the two move.
Tensor boolean_unmask(const Tensor& data, const Tensor& mask, int64_t axis) {
  check_mask("boolean_unmask", data, mask, axis, 1);
  Tensor out = empty(replace_axes(data.sizes(), axis, 1, mask.sizes()), data.scalar_type(), data);
  torch::stable::zero_(out);
  Selection(mask).move(data, out, split_at(data.sizes(), axis, 1), false);
  return out;
}

}  // namespace

TORCHTF_KERNELS(CUDA, m) {
  m.impl("boolean_mask", TORCH_BOX(&boolean_mask));
  m.impl("boolean_unmask", TORCH_BOX(&boolean_unmask));
}

}  // namespace torchtf::array
