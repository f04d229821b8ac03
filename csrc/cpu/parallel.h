// Loops on torch's own threads. It needs no torch header, so *.simd.cpp files may include it.
#pragma once

#include <cstdint>

namespace torchtf {

int num_threads();

// Below num_threads(), inside a parallel_for.
int thread_index();

void run_parallel(int64_t begin, int64_t end, int64_t grain, void (*body)(int64_t, int64_t, void*), void* context);

// Calls body(first, last) on one stretch of [begin, end) per thread, or on all of it if it is within `grain`.
template <class Body>
void parallel_for(int64_t begin, int64_t end, int64_t grain, const Body& body) {
  if (begin >= end) return;
  const auto call = [](int64_t first, int64_t last, void* context) {
    (*static_cast<const Body*>(context))(first, last);
  };
  run_parallel(begin, end, grain, call, const_cast<Body*>(&body));
}

}  // namespace torchtf
