// Functions that need no approximation: guarded products and quotients, shifts and remainders.
#pragma once

#include "cpu/elementwise_polynomials.h"

namespace torchtf::elementwise {
namespace {

template <class V>
TORCHTF_INLINE V unless_zero(V guard, V value) {
  return guard == 0 ? V{} : value;
}

template <class V>
TORCHTF_INLINE V shift_count(V count) {
  return at_most(at_least(count, 0), 8 * sizeof(Lane<V>) - 1);
}

template <class V>
TORCHTF_INLINE V left_shift(V x, V count) {
  using Bits = vec::Vec<std::make_unsigned_t<Lane<V>>>;
  return (V)((Bits)x << (Bits)shift_count(count));
}

// The quotient rounded towards zero, or with Floor down, or with Remainder what that leaves.
template <bool Floor, bool Remainder>
TORCHTF_INLINE Doubles divided(Doubles x, Doubles y) {
  const Doubles exact = x / y, size = Floor ? exact : abs(exact), nearest = size + kRounder - kRounder;
  const Doubles below = nearest > size ? nearest - 1 : nearest, quotient = Floor ? below : signed_as(below, exact);
  return Remainder ? x - quotient * y : quotient;
}

// Integers below 2^50 divide exactly as doubles, which have vector division. The least one by -1 wraps.
template <bool Floor, bool Remainder>
TORCHTF_INLINE Doubles int32_divided(Doubles x, Doubles y) {
  const Doubles result = divided<Floor, Remainder>(x, y);
  return result == 0x1p31 ? -result : result;
}

template <bool Floor, bool Remainder>
TORCHTF_INLINE Longs int64_divided(Longs x, Longs y) {
  const auto bits = (LongWords)splat(kRounder);
  const auto real = [&](Longs whole) { return (Doubles)((LongWords)whole + bits) - kRounder; };
  const auto result = (Longs)((LongWords)(divided<Floor, Remainder>(real(x), real(y)) + kRounder) - bits);
  const auto scalar = [](int64_t top, int64_t bottom) -> int64_t {
    if (bottom == -1) return Remainder ? 0 : -uint64_t(top);
    const int64_t quotient = top / bottom, rest = top % bottom, borrow = Floor && rest != 0 && (rest ^ bottom) < 0;
    return Remainder ? rest + borrow * bottom : quotient - borrow;
  };
  constexpr uint64_t kReach = uint64_t{1} << 50;
  return patched(result, (Longs)((((LongWords)x + kReach) | ((LongWords)y + kReach)) >> 51) != 0, scalar, x, y);
}

// The remainder with the sign of x. The product of a short quotient and a float32 is exact.
TORCHTF_INLINE Doubles truncatemod(Doubles x, Doubles y) {
  constexpr uint64_t kDigits = (uint64_t{1} << 52) - 1;
  const Doubles bottom = at_most(abs(y), 1e150);
  Doubles top = abs(x);
  // A long quotient goes in steps, by the divisor times a power of two.
  for (Mask<Doubles> far; any(far = top > bottom * 0x1p26);) {
    const auto step = (Doubles)(((LongWords)bottom & kDigits) | ((LongWords)(top * 0x1p-25) & ~kDigits));
    top = far ? divided<true, true>(top, step) : top;
  }
  return signed_as(divided<true, true>(top, bottom), x);
}

TORCHTF_INLINE Doubles floormod(Doubles x, Doubles y) {
  const Doubles rest = truncatemod(x, y);
  return rest * y < 0 ? rest + y : rest;
}

}  // namespace
}  // namespace torchtf::elementwise
