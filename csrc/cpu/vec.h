// Vectors as wide as the instruction set that this file is compiled for.
//
// `Vec<T>` is a compiler vector type: arithmetic, comparisons, `mask ? a : b` and `v[i]` work on it,
// and a scalar operand is broadcast. Everything has internal linkage, so the linker can never pick one
// instruction set's copy for another's caller.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define TORCHTF_INLINE inline __attribute__((always_inline))

namespace torchtf::vec {
namespace {

#if defined(__AVX512F__)
constexpr int kBytes = 64;
#elif defined(__AVX2__)
constexpr int kBytes = 32;
#else
constexpr int kBytes = 16;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

// Storage types: `load` and `store` convert them.
enum class Half : uint16_t {};
enum class BFloat16 : uint16_t {};

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T, int N>
using VecN = typename VectorOf<T, N>::type;
template <class T>
constexpr int kLanes = kBytes / sizeof(T);
template <class T>
using Vec = VecN<T, kLanes<T>>;
template <class V>
using Lane = std::decay_t<decltype(std::declval<V>()[0])>;
template <class V>
constexpr int kCount = sizeof(V) / sizeof(Lane<V>);
template <class V>
using Mask = decltype(std::declval<V>() < std::declval<V>());

template <class T>
TORCHTF_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};  // subtracting keeps the sign of -0
}

// The vector 0, 1, 2, ...
template <class T>
TORCHTF_INLINE Vec<T> iota() {
  Vec<T> v{};
  for (int i = 0; i < kLanes<T>; ++i) v[i] = T(i);
  return v;
}

// Converts each lane as a C cast would.
template <class T, class V>
TORCHTF_INLINE VecN<T, kCount<V>> convert(V v) {
  using S = Lane<V>;
  constexpr int n = kCount<V>;
  using R = VecN<T, n>;
  constexpr bool to_int32 = std::is_integral_v<S> && std::is_same_v<T, int32_t>;
  // GCC splits a plain widening in two, and does an integer jump of several sizes lane by lane.
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<S, float> && std::is_same_v<T, double> && n == 8) return _mm512_maskz_cvtps_pd(0xff, v);
  if constexpr (std::is_same_v<S, int32_t> && std::is_same_v<T, double> && n == 8)
    return _mm512_maskz_cvtepi32_pd(0xff, (__m256i)v);
  if constexpr (to_int32 && sizeof(S) == 2 && n == 16)
    return (R)(std::is_signed_v<S> ? _mm512_maskz_cvtepi16_epi32(0xffff, (__m256i)v)
                                   : _mm512_maskz_cvtepu16_epi32(0xffff, (__m256i)v));
  if constexpr (to_int32 && sizeof(S) == 1 && n == 16)
    return (R)(std::is_signed_v<S> ? _mm512_maskz_cvtepi8_epi32(0xffff, (__m128i)v)
                                   : _mm512_maskz_cvtepu8_epi32(0xffff, (__m128i)v));
#endif
#if defined(__AVX2__)
  if constexpr (std::is_same_v<S, float> && std::is_same_v<T, double> && n == 4) return _mm256_cvtps_pd(v);
  if constexpr (std::is_same_v<S, int32_t> && std::is_same_v<T, double> && n == 4)
    return _mm256_cvtepi32_pd((__m128i)v);
  if constexpr (to_int32 && sizeof(S) == 2 && n == 8)
    return (R)(std::is_signed_v<S> ? _mm256_cvtepi16_epi32((__m128i)v) : _mm256_cvtepu16_epi32((__m128i)v));
  if constexpr (to_int32 && sizeof(S) == 1 && n == 8) {
    const __m128i bytes = _mm_cvtsi64_si128((int64_t)v);
    return (R)(std::is_signed_v<S> ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
  }
#endif
  if constexpr (std::is_integral_v<S> && sizeof(S) < 4 && sizeof(T) >= 4 && !to_int32)
    return convert<T>(convert<int32_t>(v));
  else if constexpr (sizeof(S) == 1 && to_int32)
    return convert<T>(convert<int16_t>(v));
  else
    return __builtin_convertvector(v, R);
}

namespace detail {

template <class S>
using Bits = std::conditional_t<std::is_enum_v<S>, uint16_t, std::conditional_t<std::is_same_v<S, bool>, uint8_t, S>>;

template <int N>
TORCHTF_INLINE VecN<float, N> from_half(VecN<uint16_t, N> h) {
  using F = VecN<float, N>;
  using I = VecN<int32_t, N>;
#if defined(__AVX512F__)
  if constexpr (N == 16) return _mm512_maskz_cvtph_ps(0xffff, (__m256i)h);
#endif
#if defined(__F16C__)
  if constexpr (N == 8) return _mm256_cvtph_ps((__m128i)h);
#elif defined(__aarch64__)
  if constexpr (N == 4) return (F)vcvt_f32_f16((float16x4_t)h);
#endif
  const I bits = convert<int32_t>(h), size = bits & 0x7fff;
  const I normal = (size << 13) + (size >= 0x7c00 ? I{} + (224 << 23) : I{} + (112 << 23));
  const I subnormal = (I)(convert<float>(size) * 0x1p-24f);
  return (F)((size < 0x400 ? subnormal : normal) | (I)((VecN<uint32_t, N>)(bits & 0x8000) << 16));
}

template <int N>
TORCHTF_INLINE VecN<uint16_t, N> to_half(VecN<float, N> v) {
  using U = VecN<uint32_t, N>;
#if defined(__AVX512F__)
  if constexpr (N == 16) return (VecN<uint16_t, N>)_mm512_maskz_cvtps_ph(0xffff, v, _MM_FROUND_TO_NEAREST_INT);
#endif
#if defined(__F16C__)
  if constexpr (N == 8) return (VecN<uint16_t, N>)_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__aarch64__)
  if constexpr (N == 4) return (VecN<uint16_t, N>)vcvt_f16_f32((float32x4_t)v);
#endif
  const U size = (U)v & 0x7fffffff;
  // Adding 0.5 leaves a subnormal half, rounded to even, in the low bits.
  const U subnormal = (U)((VecN<float, N>)size + 0.5f) - 0x3f000000;
  const U normal = (size - (112u << 23) + 0xfff + ((size >> 13) & 1)) >> 13;
  const U special = size > 0x7f800000 ? U{} + 0x7e00 : U{} + 0x7c00;
  const U bits = size >= (143u << 23) ? special : size < (113u << 23) ? subnormal : normal;
  return convert<uint16_t>(bits | (((U)v >> 16) & 0x8000));
}

template <class T, class S, class Raw>
TORCHTF_INLINE Vec<T> decode(Raw raw) {
  constexpr int n = kLanes<T>;
  if constexpr (std::is_same_v<S, Half>)
    return convert<T>(from_half<n>(raw));
  else if constexpr (std::is_same_v<S, BFloat16>)
    return convert<T>((VecN<float, n>)((VecN<uint32_t, n>)convert<int32_t>(raw) << 16));
  else
    return convert<T>(raw);
}

template <class S, class V>
TORCHTF_INLINE VecN<Bits<S>, kCount<V>> encode(V v) {
  using U = VecN<uint32_t, kCount<V>>;
  if constexpr (std::is_same_v<S, Half>) {
    return to_half<kCount<V>>(convert<float>(v));
  } else if constexpr (std::is_same_v<S, BFloat16>) {
    const auto f = convert<float>(v);
    return convert<uint16_t>(f != f ? U{} + 0x7fc0 : ((U)f + 0x7fff + (((U)f >> 16) & 1)) >> 16);
  } else {
    return convert<Bits<S>>(v);
  }
}

// The first `bytes` bytes at p, then zeros. Nothing past them is read.
template <class Raw>
TORCHTF_INLINE Raw read_some(const void* p, int bytes) {
#if defined(__AVX512BW__) && defined(__AVX512VL__)
  const uint64_t mask = bytes >= 64 ? ~0ull : (1ull << bytes) - 1;
  if constexpr (sizeof(Raw) == 64) return (Raw)_mm512_maskz_loadu_epi8(mask, p);
  if constexpr (sizeof(Raw) == 32) return (Raw)_mm256_maskz_loadu_epi8(mask, p);
  if constexpr (sizeof(Raw) == 16) return (Raw)_mm_maskz_loadu_epi8(mask, p);
#elif defined(__AVX2__)
  if constexpr (sizeof(Raw) == 32 && sizeof(Lane<Raw>) >= 4)
    return (Raw)_mm256_maskload_ps((const float*)p, (__m256i)(iota<int32_t>() * 4 < bytes));
  if constexpr (sizeof(Raw) == 16 && sizeof(Lane<Raw>) >= 4)
    return (Raw)_mm_maskload_ps((const float*)p, (__m128i)(VecN<int32_t, 4>{0, 4, 8, 12} < bytes));
#endif
  Raw raw{};
  std::memcpy(&raw, p, bytes);
  return raw;
}

template <class Raw>
TORCHTF_INLINE void write_some(void* p, Raw raw, int bytes) {
#if defined(__AVX512BW__) && defined(__AVX512VL__)
  const uint64_t mask = bytes >= 64 ? ~0ull : (1ull << bytes) - 1;
  if constexpr (sizeof(Raw) == 64) return _mm512_mask_storeu_epi8(p, mask, (__m512i)raw);
  if constexpr (sizeof(Raw) == 32) return _mm256_mask_storeu_epi8(p, mask, (__m256i)raw);
  if constexpr (sizeof(Raw) == 16) return _mm_mask_storeu_epi8(p, mask, (__m128i)raw);
#elif defined(__AVX2__)
  if constexpr (sizeof(Raw) == 32 && sizeof(Lane<Raw>) >= 4)
    return _mm256_maskstore_ps((float*)p, (__m256i)(iota<int32_t>() * 4 < bytes), (__m256)raw);
#endif
  std::memcpy(p, &raw, bytes);
}

template <int Start, class V, int... I>
TORCHTF_INLINE auto slice(V v, std::integer_sequence<int, I...>) {
  return VecN<Lane<V>, sizeof...(I)>{v[Start + I]...};
}

template <int Start, class V, int... I>
TORCHTF_INLINE V alternate(V a, V b, std::integer_sequence<int, I...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (Start + 2 * I)...);
#else
  return __builtin_shuffle(a, b, Mask<V>{(Start + 2 * I)...});
#endif
}

}  // namespace detail

// `kLanes<T>` elements at p, which need not be aligned, each converted to T.
template <class T, class S>
TORCHTF_INLINE Vec<T> load(const S* p) {
  VecN<detail::Bits<S>, kLanes<T>> raw;
  std::memcpy(&raw, p, sizeof(raw));
  return detail::decode<T, S>(raw);
}

// The same for 0 <= count <= kLanes<T> elements. The other lanes are 0.
template <class T, class S>
TORCHTF_INLINE Vec<T> load(const S* p, int count) {
  return detail::decode<T, S>(detail::read_some<VecN<detail::Bits<S>, kLanes<T>>>(p, count * sizeof(S)));
}

// Writes every lane as an S. Half types round to nearest even.
template <class S, class V>
TORCHTF_INLINE void store(S* p, V v) {
  const auto raw = detail::encode<S>(v);
  std::memcpy(p, &raw, sizeof(raw));
}

// The same for the first `count` lanes.
template <class S, class V>
TORCHTF_INLINE void store(S* p, V v, int count) {
  detail::write_some(p, detail::encode<S>(v), count * sizeof(S));
}

template <class V>
TORCHTF_INLINE auto low(V v) {
  return detail::slice<0>(v, std::make_integer_sequence<int, kCount<V> / 2>{});
}

template <class V>
TORCHTF_INLINE auto high(V v) {
  return detail::slice<kCount<V> / 2>(v, std::make_integer_sequence<int, kCount<V> / 2>{});
}

// The sum of the lanes, added as a tree.
template <class V>
TORCHTF_INLINE Lane<V> sum(V v) {
  if constexpr (kCount<V> == 2)
    return v[0] + v[1];
  else
    return sum(low(v) + high(v));
}

// The even lanes of a and then of b, or for Start = 1 the odd ones.
template <int Start, class V>
TORCHTF_INLINE V unzip(V a, V b) {
  return detail::alternate<Start>(a, b, std::make_integer_sequence<int, kCount<V>>{});
}

// Lane i is the lanes of rows[i], joined as a tree. It takes far fewer shuffles than a tree for each.
template <class V, int N = kCount<V>, class Join>
TORCHTF_INLINE V fold_each(const V* rows, const Join& join) {
  if constexpr (N == 1) {
    return rows[0];
  } else {
    const V a = fold_each<V, N / 2>(rows, join), b = fold_each<V, N / 2>(rows + N / 2, join);
    return join(unzip<0>(a, b), unzip<1>(a, b));
  }
}

template <class V>
TORCHTF_INLINE V sum_each(const V* rows) {
  return fold_each(rows, [](V a, V b) __attribute__((always_inline)) { return a + b; });
}

// Transposes a square of `kCount<V>` vectors.
template <class V>
TORCHTF_INLINE void transpose(V* rows) {
  constexpr int n = kCount<V>;
#pragma GCC unroll 4
  for (int span = 1; span < n; span *= 2) {
    V next[n];
#pragma GCC unroll 8
    for (int i = 0; i < n / 2; ++i) {
      next[i] = unzip<0>(rows[2 * i], rows[2 * i + 1]);
      next[n / 2 + i] = unzip<1>(rows[2 * i], rows[2 * i + 1]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < n; ++i) rows[i] = next[i];
  }
}

// Whether a comparison held in any lane.
template <class M>
TORCHTF_INLINE bool any(M mask) {
#if defined(__AVX512F__)
  if constexpr (sizeof(M) == 64) return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask);
#endif
#if defined(__AVX2__)
  if constexpr (sizeof(M) == 32) return _mm256_movemask_epi8((__m256i)mask);
#endif
  const auto words = (VecN<uint64_t, sizeof(M) / 8>)mask;
  uint64_t found = 0;
  for (unsigned i = 0; i < sizeof(M) / 8; ++i) found |= words[i];
  return found;
}

// For floating lanes.
template <class V>
TORCHTF_INLINE V abs(V v) {
#if defined(__aarch64__)
  if constexpr (std::is_same_v<V, Vec<float>>) return (V)vabsq_f32((float32x4_t)v);
  if constexpr (std::is_same_v<V, Vec<double>>) return (V)vabsq_f64((float64x2_t)v);
#endif
  return (V)((Mask<V>)v & ~(Mask<V>)(-V{}));
}

// 1, -1, or for zeros and NaN 0. For floating lanes.
template <class V>
TORCHTF_INLINE V sign(V v) {
#if defined(__AVX512F__)
  constexpr int64_t by_class = 0xa9a9a888;
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm512_fixupimm_ps(v, v, _mm512_set1_epi32(int(by_class)), 0);
  if constexpr (std::is_same_v<V, Vec<double>>) return _mm512_fixupimm_pd(v, v, _mm512_set1_epi64(by_class), 0);
#endif
  if constexpr (sizeof(Lane<V>) == 4) return convert<float>((v < 0) - (v > 0));
  return (V)(((v > 0) & (Mask<V>)(V{} + 1)) | ((v < 0) & (Mask<V>)(V{} - 1)));
}

// As torch.maximum and torch.minimum: a NaN on either side gives NaN.
template <class V>
TORCHTF_INLINE V maximum(V a, V b) {
  return a != a ? a : a > b ? a : b;
}

template <class V>
TORCHTF_INLINE V minimum(V a, V b) {
  return a != a ? a : a < b ? a : b;
}

// a * b + c, in one rounding where the instruction set can.
template <class V>
TORCHTF_INLINE V fma(V a, V b, V c) {
  [[maybe_unused]] constexpr bool f32 = std::is_same_v<V, Vec<float>>, f64 = std::is_same_v<V, Vec<double>>;
#if defined(__AVX512F__)
  if constexpr (f32) return _mm512_fmadd_ps(a, b, c);
  if constexpr (f64) return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__) && defined(__FMA__)
  if constexpr (f32) return _mm256_fmadd_ps(a, b, c);
  if constexpr (f64) return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  if constexpr (f32) return (V)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
  if constexpr (f64) return (V)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
#endif
  return a * b + c;
}

template <class V>
TORCHTF_INLINE V sqrt(V v) {
  [[maybe_unused]] constexpr bool f32 = std::is_same_v<V, Vec<float>>, f64 = std::is_same_v<V, Vec<double>>;
#if defined(__AVX512F__)
  if constexpr (f32) return _mm512_maskz_sqrt_ps(0xffff, v);
  if constexpr (f64) return _mm512_maskz_sqrt_pd(0xff, v);
#elif defined(__AVX2__)
  if constexpr (f32) return _mm256_sqrt_ps(v);
  if constexpr (f64) return _mm256_sqrt_pd(v);
#elif defined(__SSE2__)
  if constexpr (f32) return _mm_sqrt_ps(v);
  if constexpr (f64) return _mm_sqrt_pd(v);
#elif defined(__aarch64__)
  if constexpr (f32) return (V)vsqrtq_f32((float32x4_t)v);
  if constexpr (f64) return (V)vsqrtq_f64((float64x2_t)v);
#endif
  for (int i = 0; i < kCount<V>; ++i) v[i] = Lane<V>(__builtin_sqrt(v[i]));
  return v;
}

}  // namespace
}  // namespace torchtf::vec
