#include "cpu/channels.h"
#include "cpu/parallel.h"
#include "cpu/windows_loops.h"

namespace torchtf::TORCHTF_ISA {
namespace {

constexpr int64_t kStretch = 256;

// Writes window(channels, first channel, number of taps, for_taps) to each result. for_taps(visit) calls
// visit(input pixel, tap).
template <class Window>
void for_windows(const WindowJob& job, const Window& window) {
  const WindowAxis depth = job.axes[0], height = job.axes[1], width = job.axes[2];
  const int64_t inputs = job.inputs, outputs = job.outputs, stretches = (width.results + kStretch - 1) / kStretch;
  double cost = double(width.results) / stretches * (outputs + 16);
  for (const WindowAxis& axis : job.axes) cost *= (axis.size + axis.tap_step - 1) / axis.tap_step;
  const int64_t parts = job.batch * depth.results * height.results * stretches;
  parallel_for(0, parts, int64_t((1 << 18) / cost) + 1, [&](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) {
      const int64_t row = part / stretches, plane = row / height.results, start = part % stretches * kStretch;
      const Reach d = depth.reach[plane % depth.results], h = height.reach[row % height.results];
      const float* image = job.in + plane / depth.results * depth.length * height.length * width.length * inputs;
      float* out = job.out + row * width.results * outputs;
      const int64_t end = start + kStretch < width.results ? start + kStretch : width.results;
      vec::for_channels(start, end, outputs, [=](auto some, int64_t x, int64_t c) __attribute__((always_inline)) {
        const Reach w = width.reach[x];
        const auto for_taps = [&](const auto& visit) __attribute__((always_inline)) {
          for (int64_t i = 0; i < d.count; ++i) {
            for (int64_t j = 0; j < h.count; ++j) {
              const int64_t line = (d.source + i * depth.source_step) * height.length + h.source + j * height.source_step;
              const int64_t taps = (d.tap + i * depth.tap_step) * height.size + h.tap + j * height.tap_step;
              for (int64_t k = 0; k < w.count; ++k) {
                visit(image + (line * width.length + w.source + k * width.source_step) * inputs,
                      taps * width.size + w.tap + k * width.tap_step);
              }
            }
          }
        };
        some.write(out + x * outputs + c, window(some, c, d.count * h.count * w.count, for_taps));
      });
    }
  });
}

}  // namespace

void pool_windows(const WindowJob& job, bool maximum) {
  if (maximum) {
    for_windows(job, []<class C>(C, int64_t c, int64_t, const auto& for_taps) __attribute__((always_inline)) {
      // NaN has a chain of its own, so that each step is one instruction.
      auto top = typename C::V{} - __builtin_inff(), spoiled = top;
      for_taps([&](const float* pixel, int64_t) {
        const auto v = C::read(pixel + c);
        top = v > top ? v : top, spoiled = v != v ? v : spoiled;
      });
      return spoiled != spoiled ? spoiled : top;
    });
  } else {
    for_windows(job, []<class C>(C, int64_t c, int64_t taps, const auto& for_taps) __attribute__((always_inline)) {
      typename C::V sum{};
      for_taps([&](const float* pixel, int64_t) { sum += C::read(pixel + c); });
      return sum / float(taps);
    });
  }
}

void convolve_windows(const WindowJob& job, const float* filters, bool depthwise) {
  const int64_t inputs = job.inputs, outputs = job.outputs;
  if (depthwise) {
    for_windows(job, [=]<class C>(C, int64_t c, int64_t, const auto& for_taps) __attribute__((always_inline)) {
      typename C::V sum{};
      for_taps([&](const float* pixel, int64_t tap) { sum += C::read(pixel + c) * C::read(filters + tap * outputs + c); });
      return sum;
    });
    return;
  }
  for_windows(job, [=]<class C>(C, int64_t c, int64_t, const auto& for_taps) __attribute__((always_inline)) {
    // Several sums, so that no multiplication waits for the one before.
    typename C::V sums[4] = {};
    for_taps([&](const float* pixel, int64_t tap) __attribute__((always_inline)) {
      const float* weights = filters + tap * inputs * outputs + c;
      int64_t i = 0;
      for (; i + 4 <= inputs; i += 4) {
        for (int k = 0; k < 4; ++k) sums[k] += pixel[i + k] * C::read(weights + (i + k) * outputs);
      }
      for (int k = 0; k < 3 && i + k < inputs; ++k) sums[k] += pixel[i + k] * C::read(weights + (i + k) * outputs);
    });
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  });
}

}  // namespace torchtf::TORCHTF_ISA
