// The choice of instruction set at run time.
//
// A file named *.simd.cpp is compiled once per instruction set, with TORCHTF_ISA defined as its name. It
// includes no torch header, has no static initialiser, and keeps all its code in `torchtf::TORCHTF_ISA`:
//
//   sum.h          namespace torchtf { TORCHTF_SIMD_DECLARE(template <class T> T sum(const T*, int64_t);) }
//   sum.simd.cpp   namespace torchtf::TORCHTF_ISA { the definition, and its explicit instantiations }
//   sum.cpp        float total = TORCHTF_SIMD(sum(data, n));
#pragma once

namespace torchtf {

// `baseline` is SSE2 on x86-64 and NEON on aarch64.
enum class Isa { baseline, avx2, avx512 };

Isa selected_isa();

}  // namespace torchtf

#if defined(__x86_64__)
#define TORCHTF_SIMD_DECLARE(...)    \
  namespace baseline { __VA_ARGS__ } \
  namespace avx2 { __VA_ARGS__ }     \
  namespace avx512 { __VA_ARGS__ }
#define TORCHTF_SIMD(...)                                                                \
  (::torchtf::selected_isa() == ::torchtf::Isa::avx512 ? ::torchtf::avx512::__VA_ARGS__ \
   : ::torchtf::selected_isa() == ::torchtf::Isa::avx2 ? ::torchtf::avx2::__VA_ARGS__   \
                                                       : ::torchtf::baseline::__VA_ARGS__)
#else
#define TORCHTF_SIMD_DECLARE(...) \
  namespace baseline { __VA_ARGS__ }
#define TORCHTF_SIMD(...) (::torchtf::baseline::__VA_ARGS__)
#endif
