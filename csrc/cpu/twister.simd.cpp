// Plain loops, which the compiler vectorizes: no word depends on one within 227 places before it.
#include "cpu/twister_loops.h"

namespace torchtf::TORCHTF_ISA {
namespace {

constexpr int kReach = 397, kBack = kTwisterWords - kReach;

uint32_t twisted(uint32_t word, uint32_t following, uint32_t far) {
  return far ^ (((word & 0x80000000) | (following & 0x7fffffff)) >> 1) ^ (-(following & 1) & 0x9908b0df);
}

void renew(uint32_t* words) {
  constexpr int kLast = kTwisterWords - 1;
  for (int i = 0; i < kBack; ++i) words[i] = twisted(words[i], words[i + 1], words[i + kReach]);
  for (int i = kBack; i < kLast; ++i) words[i] = twisted(words[i], words[i + 1], words[i - kBack]);
  words[kLast] = twisted(words[kLast], words[0], words[kReach - 1]);
}

}  // namespace

void draw_uniform(uint32_t* words, int64_t count, float* out) {
  for (; count > 0; count -= kTwisterWords, out += kTwisterWords) {
    renew(words);
    const int some = count < kTwisterWords ? count : kTwisterWords;
    for (int i = 0; i < some; ++i) {
      uint32_t bits = words[i];
      bits ^= bits >> 11;
      bits ^= (bits << 7) & 0x9d2c5680;
      bits ^= (bits << 15) & 0xefc60000;
      out[i] = int32_t((bits ^ (bits >> 18)) & 0xffffff) * 0x1p-24f;
    }
  }
}

}  // namespace torchtf::TORCHTF_ISA
