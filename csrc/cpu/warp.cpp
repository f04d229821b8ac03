// Projective transforms of float32 or uint8 images.
#include <algorithm>
#include <cmath>

#include "abi.h"
#include "cpu/parallel.h"
#include "cpu/unfused.h"

namespace torchtf::image {
namespace {

enum FillMode : int64_t { kConstant, kReflect, kWrap, kNearest };

float folded(float at, float size, int64_t mode) {
  if (mode == kConstant || (at >= 0 && at <= size - 1)) return at;
  if (mode == kReflect) {
    const float turn = std::fmod(std::abs(at), 2 * size);
    at = at < 0 ? (turn > size ? 2 * size - turn : turn - 1) : turn >= size ? 2 * size - turn - 1 : turn;
  } else if (mode == kWrap && size > 1) {
    const float turns = std::trunc(at / (size - 1));
    at += unfused(size * (at < 0 ? 1 - turns : -turns));
  }
  return std::clamp(at, 0.0f, size - 1);
}

template <class T>
void warp_images(const Tensor& images, const Tensor& transforms, T fill, bool bilinear, int64_t mode, const Tensor& result) {
  const int64_t rows = images.size(1), columns = images.size(2), channels = images.size(3);
  const int64_t height = result.size(1), width = result.size(2), step = transforms.size(0) == 1 ? 0 : 8;
  const T* in = input_data<T>(images);
  const float* matrices = input_data<float>(transforms);
  T* out = output_data<T>(result);
  const std::vector<T> outside(channels, fill);
  parallel_for(0, result.size(0) * height, 1024 / width + 1, [&](int64_t first, int64_t last) {
    for (int64_t r = first; r < last; ++r) {
      const float *m = matrices + r / height * step, y = r % height;
      const T* image = in + r / height * rows * columns * channels;
      const auto pixel = [&](float row, float column) {
        const bool inside = row >= 0 && double(row) < rows && column >= 0 && double(column) < columns;
        return inside ? image + (int64_t(row) * columns + int64_t(column)) * channels : outside.data();
      };
      for (int64_t i = 0; i < width; ++i) {
        const float x = i, depth = unfused(m[6] * x) + unfused(m[7] * y) + 1;
        const float from_x = folded((unfused(m[0] * x) + unfused(m[1] * y) + m[2]) / depth, columns, mode);
        const float from_y = folded((unfused(m[3] * x) + unfused(m[4] * y) + m[5]) / depth, rows, mode);
        T* to = out + (r * width + i) * channels;
        if (depth == 0 || !bilinear) {
          std::copy_n(depth == 0 ? outside.data() : pixel(std::round(from_y), std::round(from_x)), channels, to);
          continue;
        }
        const float top = std::floor(from_y), left = std::floor(from_x);
        const T *a = pixel(top, left), *b = pixel(top, left + 1), *c = pixel(top + 1, left), *d = pixel(top + 1, left + 1);
        const auto mix = [](float low, float at, float p, float q) {
          return unfused((low + 1 - at) * p) + unfused((at - low) * q);
        };
        for (int64_t k = 0; k < channels; ++k) {
          to[k] = static_cast<T>(mix(top, from_y, mix(left, from_x, a[k], b[k]), mix(left, from_x, c[k], d[k])));
        }
      }
    }
  });
}

Tensor warp(const Tensor& images, const Tensor& transforms, const Tensor& fill, int64_t height, int64_t width,
            bool bilinear, int64_t mode) {
  const char* op = "warp";
  for (const Tensor* each : {&images, &transforms, &fill}) check_readable(op, "each operand", *each, images);
  const ScalarType dtype = images.scalar_type();
  if (dtype != ScalarType::Byte) check_dtype(op, "images", images, ScalarType::Float);
  check_dtype(op, "transforms", transforms, ScalarType::Float);
  check_dtype(op, "fill", fill, dtype);
  check_shape(op, "fill", fill, {});
  TORCHTF_CHECK(images.dim() == 4, op, ": images must have rank 4, but has shape ", images.sizes());
  check_shape(op, "transforms", transforms, {transforms.numel() == 8 ? 1 : images.size(0), 8});
  Tensor out = empty({images.size(0), height, width, images.size(3)}, dtype);
  if (out.numel() == 0) return out;
  const Tensor dense = as_contiguous(images), matrices = as_contiguous(transforms);
  if (dtype == ScalarType::Byte) {
    warp_images(dense, matrices, *input_data<uint8_t>(fill), bilinear, mode, out);
  } else {
    warp_images(dense, matrices, *input_data<float>(fill), bilinear, mode, out);
  }
  return out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("warp", TORCH_BOX(&warp)); }

}  // namespace torchtf::image
