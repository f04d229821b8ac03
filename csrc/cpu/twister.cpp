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
  // `left` is one more than the number of unused words.
  int32_t left, seeded;
  uint64_t next, words[kTwisterWords];
  char normals[40];
};

// Returns the numbers, and the state after them.
std::tuple<Tensor, Tensor> uniform(const Tensor& before, const std::vector<int64_t>& shape) {
  check_readable("uniform", "state", before, before);
  check_dtype("uniform", "state", before, ScalarType::Byte);
  check_shape("uniform", "state", before, {sizeof(State)});
  State state;
  std::memcpy(&state, as_contiguous(before).const_data_ptr(), sizeof(State));
  const int used = kTwisterWords + 1 - std::clamp(state.left, 1, kTwisterWords);
  TORCHTF_CHECK(state.left == 1 || state.next == uint64_t(used), "uniform: state is not one of a Mersenne Twister");
  const Tensor out = empty(shape, ScalarType::Float), after = empty(before.sizes(), ScalarType::Byte);
  uint32_t words[kTwisterWords];
  std::copy_n(state.words, kTwisterWords, words);
  state.next = TORCHTF_SIMD(draw_uniform(words, used, out.numel(), output_data<float>(out)));
  state.left = kTwisterWords + 1 - state.next;
  std::copy_n(words, kTwisterWords, state.words);
  std::memcpy(after.mutable_data_ptr(), &state, sizeof(State));
  return {out, after};
}

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("uniform", TORCH_BOX(&uniform)); }

}  // namespace torchtf::random
