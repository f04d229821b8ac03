// Large blocks whose tensors have gone, to be written again. torchtf/_native/recycling.py decides which.
#pragma once

#include <torch/csrc/stable/tensor.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

namespace torchtf {

// Each block is a vector of bytes that nothing else refers to.
struct Spares {
  static constexpr int64_t kLeastBytes = 16 << 20;
  std::mutex mutex;
  std::vector<torch::stable::Tensor> blocks;

  // The newest block of exactly that size, since a storage with more would show them when it is saved.
  // Failing that, the oldest are freed to make up for the new one, so that changing sizes do not pile up.
  std::optional<torch::stable::Tensor> take(int64_t bytes) {
    std::vector<torch::stable::Tensor> dropped;  // Freed outside the lock, since that may wait for the GIL.
    const std::lock_guard lock(mutex);
    const auto found = std::find_if(blocks.begin(), blocks.end(), [=](const auto& b) { return b.numel() == bytes; });
    if (found == blocks.end()) {
      for (; bytes > 0 && !blocks.empty(); blocks.pop_back()) bytes -= dropped.emplace_back(blocks.back()).numel();
      return std::nullopt;
    }
    const torch::stable::Tensor block = *found;
    blocks.erase(found);
    return block;
  }
};

// Never destroyed, since Python may have shut down by then.
inline Spares& spares() {
  static Spares* const instance = new Spares;
  return *instance;
}

}  // namespace torchtf
