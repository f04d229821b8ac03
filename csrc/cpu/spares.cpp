// How Python adds spare blocks, and drops them.
#include <pthread.h>

#include "abi.h"

namespace torchtf {
namespace {

// A child process would wait for ever for a lock that another thread held at the fork.
void lock() { spares().mutex.lock(); }
void unlock() { spares().mutex.unlock(); }
const int registered = pthread_atfork(lock, unlock, unlock);

void add_spare(const Tensor& block) {
  const char* op = "add_spare";
  check_readable(op, "block", block, block);
  check_dtype(op, "block", block, ScalarType::Byte);
  TORCHTF_CHECK(block.dim() == 1 && block.is_contiguous(), op, ": block must be a dense vector");
  block.mutable_data_ptr();  // A lazy clone takes its memory over now, or copies it if that is still shared.
  const std::lock_guard guard(spares().mutex);
  spares().blocks.insert(spares().blocks.begin(), block);
}

void drop_spares() {
  std::vector<Tensor> dropped;  // Freed outside the lock, since that may wait for the GIL.
  const std::lock_guard guard(spares().mutex);
  dropped.swap(spares().blocks);
}

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("add_spare", TORCH_BOX(&add_spare)); }
TORCHTF_KERNELS(CompositeExplicitAutograd, m) { m.impl("drop_spares", TORCH_BOX(&drop_spares)); }

}  // namespace torchtf
