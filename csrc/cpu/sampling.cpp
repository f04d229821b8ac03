// Resizing and crop_and_resize, from float32 or uint8 [batch, height, width, channels] to float32.
#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "abi.h"
#include "cpu/bytes.h"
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

struct alignas(64) CacheLine {
  float values[16];
};

std::unique_ptr<CacheLine[]> scratch_row(int64_t length) {
  return std::unique_ptr<CacheLine[]>(new CacheLine[length / 16 + 2]);
}

// Interpolates along rows and then between them. It keeps the last two, which the next row often shares.
class Bilinear {
 public:
  Bilinear(int64_t channels, int64_t width)
      : channels_(channels), rows_{{nullptr, scratch_row(channels * width)}, {nullptr, scratch_row(channels * width)}} {}

  // Call this when the columns change.
  void forget() { rows_[0].source = rows_[1].source = nullptr; }

  template <class S>
  void write(const S* image, Between row, const std::vector<Between>& columns, float* out) {
    const auto across = [&](Row& kept, const S* source) {
      float* data = reinterpret_cast<float*>(kept.data.get());
      if (kept.source != source) TORCHTF_SIMD(lerp_columns(source, channels_, columns.data(), columns.size(), data));
      kept.source = source;
      return data;
    };
    if (rows_[1].source == image + row.low) std::swap(rows_[0], rows_[1]);
    const float* upper = across(rows_[0], image + row.low);
    const float* lower = row.high == row.low ? upper : across(rows_[1], image + row.high);
    TORCHTF_SIMD(lerp_rows(upper, lower, row.fraction, columns.size() * channels_, out));
  }

 private:
  int64_t channels_;
  struct Row {
    const void* source;
    std::unique_ptr<CacheLine[]> data;
  } rows_[2];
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

const int64_t* checked_pixels(const char* op, const Tensor& pixels, int64_t length, const Tensor& first) {
  check_readable(op, "pixels", pixels, first);
  check_dtype(op, "pixels", pixels, ScalarType::Long);
  TORCHTF_CHECK(pixels.dim() == 2 && pixels.is_contiguous(), op, ": pixels must be a contiguous matrix");
  const int64_t* data = input_data<int64_t>(pixels);
  TORCHTF_CHECK(std::all_of(data, data + pixels.numel(), [=](int64_t i) { return i >= 0 && i < length; }), op,
                ": a pixel is outside [0, ", length, ")");
  return data;
}

// Nearest-neighbour resizing, for any dtype.
Tensor pick_pixels(const Tensor& x, const Tensor& row_pixels, const Tensor& column_pixels) {
  const char* op = "pick_pixels";
  check_readable(op, "images", x, x);
  const Sizes s = x.sizes();
  TORCHTF_CHECK(s.size() == 4, op, ": images must have rank 4, not shape ", s);
  const int64_t *rows = checked_pixels(op, row_pixels, s[1], x), *columns = checked_pixels(op, column_pixels, s[2], x);
  const int64_t height = row_pixels.numel(), width = column_pixels.numel(), pixel_bytes = s[3] * x.element_size();
  Tensor out = empty({s[0], height, width, s[3]}, x.scalar_type());
  if (out.numel() == 0) return out;
  const Tensor dense = as_contiguous(x);
  const char* in = input_data<char>(dense);
  char* data = output_data<char>(out);
  const int64_t line = width * pixel_bytes;
  const auto copy = [&](auto bytes) {
    parallel_for(0, s[0] * height, 4096 / width + 1, [=](int64_t first, int64_t last) {
      const char* previous = nullptr;
      for (int64_t r = first; r < last; ++r) {
        const char* from = in + (r / height * s[1] + rows[r % height]) * s[2] * bytes;
        char* to = data + r * line;
        if (from == std::exchange(previous, from)) {
          std::memcpy(to, to - line, line);
        } else {
          for (int64_t i = 0, n = width; i < n; ++i) std::memcpy(to + i * bytes, from + columns[i] * bytes, bytes);
        }
      }
    });
  };
  if (pixel_bytes == 3) {
    copy(std::integral_constant<int64_t, 3>());
  } else {
    with_width(pixel_bytes, copy);
  }
  return out;
}

Taps checked_taps(const char* op, const Tensor& pixels, const Tensor& weights, int64_t length, const Tensor& first) {
  const int64_t* data = checked_pixels(op, pixels, length, first);
  check_readable(op, "weights", weights, first);
  check_dtype(op, "weights", weights, ScalarType::Float);
  check_shape(op, "weights", weights, pixels.sizes());
  TORCHTF_CHECK(weights.is_contiguous(), op, ": weights must be contiguous");
  return {pixels.size(0), pixels.size(1), data, input_data<float>(weights)};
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
      const auto scratch = scratch_row(length);
      for (int64_t r = first; r < last; ++r) {
        TORCHTF_SIMD(filter_row(in + r / height * size, channels, length, rows, r % height, columns,
                                reinterpret_cast<float*>(scratch.get()), out + r * width * channels));
      }
    });
  }
  TORCHTF_CHECK(rows.count == 2 && columns.count == 2, op, ": linear interpolation takes two taps");
  const auto between = [](const Taps& taps, int64_t i, int64_t step) {
    return Between{taps.pixels[2 * i] * step, taps.pixels[2 * i + 1] * step, taps.weights[2 * i + 1]};
  };
  std::vector<Between> across(width);
  for (int64_t i = 0; i < width; ++i) across[i] = between(columns, i, channels);
  const int64_t line = width * channels;
  return sampled(images, images.batch, height, width, line, [&](const auto* in, int64_t first, int64_t last, float* out) {
    Bilinear bilinear(channels, width);
    for (int64_t r = first; r < last; ++r) {
      bilinear.write(in + r / height * size, between(rows, r % height, length), across, out + r * line);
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
    Bilinear bilinear(channels, width);
    for (int64_t r = first; r < last; ++r) {
      const float* box = corners + r / height * 4;
      if (r == first || r % height == 0) {
        inside.clear();
        bilinear.forget();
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
        bilinear.write(image, *row, inside, to);
      }
    }
  });
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("pick_pixels", TORCH_BOX(&pick_pixels));
  m.impl("resample", TORCH_BOX(&resample));
  m.impl("sample_boxes", TORCH_BOX(&sample_boxes));
}

}  // namespace torchtf::image
