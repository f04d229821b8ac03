#pragma once

namespace torchtf {

// A product, rounded before it is added to anything. The compiler would fuse the two, and where the sum picks
// a pixel or is truncated to a level, its last bit must be TensorFlow's.
template <class T>
static inline __attribute__((always_inline)) T unfused(T product) {
#if defined(__x86_64__)
  asm("" : "+x"(product));
#elif defined(__aarch64__)
  asm("" : "+w"(product));
#else
  asm("" : "+m"(product));
#endif
  return product;
}

}  // namespace torchtf
