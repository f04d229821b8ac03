#include "cpu/colours_loops.h"
#include "cpu/parallel.h"
#include "cpu/unfused.h"
#include "cpu/vec.h"

namespace torchtf::TORCHTF_ISA {
namespace {

using V = vec::Vec<float>;
constexpr int kLanes = vec::kLanes<float>;
constexpr V kZero{};

struct Triple {
  V a, b, c;
};

TORCHTF_INLINE V greatest(Triple p) { return vec::maximum(vec::maximum(p.a, p.b), p.c); }
TORCHTF_INLINE V least(Triple p) { return vec::minimum(vec::minimum(p.a, p.b), p.c); }
TORCHTF_INLINE V unit_clamped(V v) { return v < 0 ? kZero : v > 1 ? kZero + 1 : v; }

// `product + offset`, with the offset's digits beyond float32.
TORCHTF_INLINE V shifted(V product, double offset) {
  return vec::convert<float>(vec::convert<double>(unfused(product)) + offset);
}

TORCHTF_INLINE Triple to_hsv(Triple p) {
  const V top = greatest(p), spread = top - least(p), step = 1 / (6 * spread);
  const V others = p.b == top ? shifted(step * (p.c - p.a), 1.0 / 3) : shifted(step * (p.a - p.b), 2.0 / 3);
  const V hue = spread == 0 ? kZero : p.a == top ? unfused(step * (p.b - p.c)) : others;
  return {hue < 0 ? hue + 1 : hue, top <= 0 ? kZero : spread / top, top};
}

// For each channel, how far a hue in [0, 6] takes it from the least level to the greatest.
TORCHTF_INLINE Triple shares(V sixths) {
  return {unit_clamped(vec::abs(sixths - 3) - 1), unit_clamped(2 - vec::abs(sixths - 2)),
          unit_clamped(2 - vec::abs(sixths - 4))};
}

TORCHTF_INLINE Triple to_rgb(Triple p) {
  const Triple share = shares(unfused(p.a * 6));
  const auto level = [&](V part) { return (1 - p.b + unfused(p.b * part)) * p.c; };
  return {level(share.a), level(share.b), level(share.c)};
}

// A pixel with a hue of `sixths` in [0, 6], whose least, middle and greatest channel have these levels.
TORCHTF_INLINE Triple arranged(V sixths, V low, V middle, V top) {
  return {sixths < 1 ? top : sixths < 2 ? middle : sixths < 4 ? low : sixths < 5 ? middle : top,
          sixths < 1 ? middle : sixths < 3 ? top : sixths < 4 ? middle : low,
          sixths < 2 ? low : sixths < 3 ? middle : sixths < 5 ? top : middle};
}

// How far the middle channel is on its way up or down, for a hue of `sixths` in [0, 6].
TORCHTF_INLINE V middle_share(V sixths) {
  const V phase = sixths - (sixths >= 4 ? kZero + 4 : sixths >= 2 ? kZero + 2 : kZero);
  return phase < 1 ? phase : 2 - phase;
}

TORCHTF_INLINE Triple turn_hue(Triple p, float delta) {
  const V top = greatest(p), low = least(p), spread = top - low;
  const V middle = vec::maximum(vec::minimum(p.a, p.b), vec::minimum(vec::maximum(p.a, p.b), p.c));
  const V rise = (middle - low) / spread, fall = 1 - rise;
  const V sixths = p.a < p.b ? (p.c < p.a ? 1 + fall : p.c > p.b ? 3 + fall : 2 + rise)
                             : (p.c < p.b ? rise : p.c > p.a ? 4 + rise : 5 + fall);
  V turned = (spread == 0 ? kZero : sixths) + unfused(delta * 6);
  turned = turned < 0 ? turned + 6 : turned;
  turned = turned >= 6 ? turned - 6 : turned;
  return arranged(turned, low, low + unfused(middle_share(turned) * spread), top);
}

TORCHTF_INLINE Triple scale_saturation(Triple p, float factor) {
  const Triple hsv = to_hsv(p);
  const V chroma = unfused(unit_clamped(hsv.b * factor) * hsv.c), low = hsv.c - chroma, sixths = unfused(hsv.a * 6);
  return arranged(sixths, low, low + unfused(chroma * (1 - (1 - middle_share(sixths)))), low + chroma);
}

template <class Change>
void for_pixels(const float* in, int64_t count, float* out, const Change& change) {
  parallel_for(0, count, 1 << 13, [=](int64_t first, int64_t last) {
    constexpr int64_t kBlock = 128;
    float planes[3][kBlock] = {};
    for (int64_t start = first; start < last; start += kBlock) {
      const int64_t n = last - start < kBlock ? last - start : kBlock;
      for (int64_t i = 0; i < n; ++i) {
        for (int c = 0; c < 3; ++c) planes[c][i] = in[3 * (start + i) + c];
      }
      for (int64_t i = 0; i < n; i += kLanes) {
        const auto plane = [&](int c) { return vec::load<float>(planes[c] + i); };
        const Triple p = change(Triple{plane(0), plane(1), plane(2)});
        vec::store(planes[0] + i, p.a), vec::store(planes[1] + i, p.b), vec::store(planes[2] + i, p.c);
      }
      for (int64_t i = 0; i < n; ++i) {
        for (int c = 0; c < 3; ++c) out[3 * (start + i) + c] = planes[c][i];
      }
    }
  });
}

}  // namespace

void recolour_pixels(const float* in, int64_t count, Recolouring kind, float amount, float* out) {
  switch (kind) {
    case Recolouring::kToHsv:
      return for_pixels(in, count, out, [](Triple p) { return to_hsv(p); });
    case Recolouring::kToRgb:
      return for_pixels(in, count, out, [](Triple p) { return to_rgb(p); });
    case Recolouring::kHue:
      return for_pixels(in, count, out, [=](Triple p) { return turn_hue(p, amount); });
    case Recolouring::kSaturation:
      return for_pixels(in, count, out, [=](Triple p) { return scale_saturation(p, amount); });
  }
}

}  // namespace torchtf::TORCHTF_ISA
