// The very numbers of `torch.rand`, which makes them one at a time.
#include <algorithm>
#include <cstring>

#include "abi.h"
#include "cpu/twister_loops.h"

namespace torchtf::random {
namespace {

// What `Generator.get_state` gives on the CPU.
struct State {
  uint64_t seed;
  // It is 1 when all words are used up.
  int32_t left, seeded;
  uint64_t next, words[kTwisterWords];
  char normals[40];
};

Tensor uniform(const Tensor& before, const std::vector<int64_t>& shape) {
  check_readable("uniform", "state", before, before);
  check_dtype("uniform", "state", before, ScalarType::Byte);
  check_shape("uniform", "state", before, {sizeof(State)});
  State state;
  std::memcpy(&state, as_contiguous(before).const_data_ptr(), sizeof(State));
  TORCHTF_CHECK(state.left == 1, "uniform: state must be that of a Mersenne Twister that was just seeded");
  const Tensor out = empty(shape, ScalarType::Float);
  uint32_t words[kTwisterWords];
  std::copy_n(state.words, kTwisterWords, words);
  TORCHTF_SIMD(draw_uniform(words, out.numel(), output_data<float>(out)));
  return out;
}

// A random int64 of torch's is two of the generator's words, the earlier one in its upper half.
Tensor fractions(const Tensor& pairs) {
  check_readable("fractions", "pairs", pairs, pairs);
  check_dtype("fractions", "pairs", pairs, ScalarType::Long);
  const int64_t count = pairs.numel();
  const Tensor dense = as_contiguous(pairs), result = empty({2 * count}, ScalarType::Float);
  const int64_t* in = input_data<int64_t>(dense);
  float* out = output_data<float>(result);
  for (int64_t i = 0; i < count; ++i) {
    out[2 * i] = int32_t(uint64_t(in[i]) >> 32 & 0xffffff) * 0x1p-24f;
    out[2 * i + 1] = int32_t(in[i] & 0xffffff) * 0x1p-24f;
  }
  return result;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("uniform", TORCH_BOX(&uniform));
  m.impl("fractions", TORCH_BOX(&fractions));
}

}  // namespace torchtf::random
