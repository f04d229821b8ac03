// Resizing and crop_and_resize, from float32 or uint8 [batch, height, width, channels] to float32.
#include <algorithm>
#include <cmath>

#include "abi.h"
#include "cpu/parallel.h"
#include "cpu/sampling_loops.h"
#include "cpu/unfused.h"

namespace torchtf::image {
namespace {

struct Images {
  Tensor dense;
  int64_t batch, height, width, channels;

  Images(const char* op, const Tensor& x) {
    check_readable(op, "images", x, x);
    if (x.scalar_type() != ScalarType::Byte) check_dtype(op, "images", x, ScalarType::Float);
    const Sizes s = x.sizes();
    TORCHTF_CHECK(s.size() == 4 && s[1] && s[2] && s[3], op, ": images must have rank 4 and pixels, not shape ", s);
    dense = as_contiguous(x), batch = s[0], height = s[1], width = s[2], channels = s[3];
  }

  int64_t row_length() const { return width * channels; }
};

// Returns [count, height, width, channels], filled by fill(the images' elements, first row, last row, the result's).
template <class Fill>
Tensor sampled(const Images& images, int64_t count, int64_t height, int64_t width, int64_t row_cost, const Fill& fill) {
  Tensor out = empty({count, height, width, images.channels}, ScalarType::Float);
  if (out.numel() == 0) return out;
  const auto run = [&](const auto* in, float* data) {
    parallel_for(0, count * height, (1 << 14) / (row_cost + 1) + 1,
                 [&](int64_t first, int64_t last) { fill(in, first, last, data); });
  };
  if (images.dense.scalar_type() == ScalarType::Byte) {
    run(input_data<uint8_t>(images.dense), output_data<float>(out));
  } else {
    run(input_data<float>(images.dense), output_data<float>(out));
  }
  return out;
}

Taps checked_taps(const char* op, const Tensor& pixels, const Tensor& weights, int64_t length, const Tensor& first) {
  check_readable(op, "pixels", pixels, first);
  check_readable(op, "weights", weights, first);
  check_dtype(op, "pixels", pixels, ScalarType::Long);
  check_dtype(op, "weights", weights, ScalarType::Float);
  check_shape(op, "weights", weights, pixels.sizes());
  TORCHTF_CHECK(pixels.dim() == 2 && pixels.is_contiguous() && weights.is_contiguous(), op,
                ": taps must be contiguous matrices");
  const Taps taps{pixels.size(0), pixels.size(1), input_data<int64_t>(pixels), input_data<float>(weights)};
  TORCHTF_CHECK(std::all_of(taps.pixels, taps.pixels + pixels.numel(), [=](int64_t i) { return i >= 0 && i < length; }),
                op, ": a tap is outside [0, ", length, ")");
  return taps;
}

// With `linear`, there are two taps, whose weights sum to 1.
Tensor resample(const Tensor& x, const Tensor& row_pixels, const Tensor& row_weights, const Tensor& column_pixels,
                const Tensor& column_weights, bool linear) {
  const char* op = "resample";
  const Images images(op, x);
  const Taps rows = checked_taps(op, row_pixels, row_weights, images.height, x);
  const Taps columns = checked_taps(op, column_pixels, column_weights, images.width, x);
  const int64_t channels = images.channels, length = images.row_length(), size = images.height * length;
  const int64_t height = rows.results, width = columns.results;
  if (!linear) {
    const int64_t cost = (length * rows.count + width * channels * columns.count) / 4;
    return sampled(images, images.batch, height, width, cost, [&](const auto* in, int64_t first, int64_t last, float* out) {
      std::vector<float> scratch(length);
      for (int64_t r = first; r < last; ++r) {
        TORCHTF_SIMD(filter_row(in + r / height * size, channels, length, rows, r % height, columns, scratch.data(),
                                out + r * width * channels));
      }
    });
  }
  TORCHTF_CHECK(rows.count == 2 && columns.count == 2, op, ": linear interpolation takes two taps");
  const auto between = [](const Taps& taps, int64_t i, int64_t step) {
    return Between{taps.pixels[2 * i] * step, taps.pixels[2 * i + 1] * step, taps.weights[2 * i + 1]};
  };
  std::vector<Between> across(width);
  for (int64_t i = 0; i < width; ++i) across[i] = between(columns, i, channels);
  return sampled(images, images.batch, height, width, width * channels,
                 [&](const auto* in, int64_t first, int64_t last, float* out) {
                   for (int64_t r = first; r < last; ++r) {
                     TORCHTF_SIMD(interpolate_row(in + r / height * size, channels, between(rows, r % height, length),
                                                  across.data(), width, out + r * width * channels));
                   }
                 });
}

// Sample `i` of `count` from `start` to `end`, along `length` pixels that are `step` apart, if it is in the image.
std::optional<Between> locate(float start, float end, int64_t i, int64_t count, int64_t length, int64_t step, bool nearest) {
  const float last = length - 1;
  const float at = count > 1 ? unfused(start * last) + unfused(i * ((end - start) * last / (count - 1)))
                             : unfused((start + end) * 0.5f * last);
  if (!(at >= 0 && at <= last)) return {};
  const int64_t low = std::min(static_cast<int64_t>(at), length - 1);
  const float fraction = at - low;
  const int64_t high = std::min(low + (nearest ? fraction >= 0.5f : fraction > 0), length - 1);
  return Between{(nearest ? high : low) * step, high * step, fraction};
}

Tensor sample_boxes(const Tensor& x, const Tensor& boxes, const Tensor& owners, int64_t height, int64_t width,
                    bool nearest, double fill) {
  const char* op = "sample_boxes";
  const Images images(op, x);
  check_readable(op, "boxes", boxes, x);
  check_readable(op, "owners", owners, x);
  check_dtype(op, "boxes", boxes, ScalarType::Float);
  const bool narrow = owners.scalar_type() == ScalarType::Int;
  if (!narrow) check_dtype(op, "owners", owners, ScalarType::Long);
  const int64_t count = owners.numel(), channels = images.channels, length = images.row_length();
  check_shape(op, "boxes", boxes, {count, 4});
  const Tensor dense_boxes = as_contiguous(boxes), dense_owners = as_contiguous(owners);
  const float* corners = input_data<float>(dense_boxes);
  std::vector<int64_t> owner(count);
  for (int64_t i = 0; i < count; ++i) {
    owner[i] = narrow ? input_data<int32_t>(dense_owners)[i] : input_data<int64_t>(dense_owners)[i];
    TORCHTF_CHECK(owner[i] >= 0 && owner[i] < images.batch, op, ": owner ", owner[i], " is not in the batch");
  }
  TORCHTF_CHECK(std::all_of(corners, corners + 4 * count, [](float corner) { return std::isfinite(corner); }), op,
                ": boxes must be finite");
  return sampled(images, count, height, width, width, [&](const auto* in, int64_t first, int64_t last, float* out) {
    // The samples move one way, so those within the image are neighbours.
    std::vector<Between> inside;
    int64_t start = 0;
    for (int64_t r = first; r < last; ++r) {
      const float* box = corners + r / height * 4;
      if (r == first || r % height == 0) {
        inside.clear();
        for (int64_t i = 0; i < width; ++i) {
          if (const auto at = locate(box[1], box[3], i, width, images.width, channels, nearest)) {
            if (inside.empty()) start = i;
            inside.push_back(*at);
          }
        }
      }
      const auto row = locate(box[0], box[2], r % height, height, images.height, length, nearest);
      const int64_t found = row ? inside.size() : 0;
      const auto* image = in + owner[r / height] * images.height * length;
      float *line = out + r * width * channels, *to = line + start * channels;
      std::fill(line, to, static_cast<float>(fill));
      std::fill(to + found * channels, line + width * channels, static_cast<float>(fill));
      if (nearest) {
        for (int64_t i = 0; i < found; ++i) std::copy_n(image + row->low + inside[i].low, channels, to + i * channels);
      } else if (found) {
        TORCHTF_SIMD(interpolate_row(image, channels, *row, inside.data(), found, to));
      }
    }
  });
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("resample", TORCH_BOX(&resample));
  m.impl("sample_boxes", TORCH_BOX(&sample_boxes));
}

}  // namespace torchtf::image
