// Non-maximum suppression, hard and soft.
#include <algorithm>
#include <cmath>
#include <tuple>

#include "abi.h"
#include "cpu/unfused.h"

namespace torchtf::image {
namespace {

// Four boxes side by side. One without area overlaps nothing.
struct Boxes {
  typedef float V __attribute__((vector_size(16)));
  V top{}, left{}, bottom{}, right{}, area{};

  // The same box in every lane, from any two opposite corners.
  static Boxes repeated(const float* box) {
    const V top = V{} + std::min(box[0], box[2]), bottom = V{} + std::max(box[0], box[2]);
    const V left = V{} + std::min(box[1], box[3]), right = V{} + std::max(box[1], box[3]);
    return {top, left, bottom, right, unfused((bottom - top) * (right - left))};
  }

  void take(int lane, const Boxes& from) {
    for (V Boxes::*part : {&Boxes::top, &Boxes::left, &Boxes::bottom, &Boxes::right, &Boxes::area}) {
      (this->*part)[lane] = (from.*part)[lane];
    }
  }

  // The intersection over union of each with the box in the same lane of `other`.
  V overlap(const Boxes& other) const {
    const auto most = [](V a, V b) { return a > b ? a : b; };
    const auto least = [](V a, V b) { return a < b ? a : b; };
    const V shared = unfused(most(least(bottom, other.bottom) - most(top, other.top), V{}) *
                             most(least(right, other.right) - most(left, other.left), V{}));
    return most(shared / (area + other.area - shared), V{});
  }
};

struct Candidate {
  float score;
  int32_t index;

  bool operator<(const Candidate& other) const {
    return (score < other.score) | ((score == other.score) & (index > other.index));
  }
};

std::tuple<Tensor, Tensor> suppress_boxes(const Tensor& boxes, const Tensor& scores, int64_t limit, double iou_threshold,
                                          double score_threshold, double sigma) {
  const char* op = "suppress_boxes";
  for (const Tensor* each : {&boxes, &scores}) {
    check_readable(op, "each operand", *each, boxes);
    check_dtype(op, "each operand", *each, ScalarType::Float);
  }
  const int64_t count = scores.numel();
  check_shape(op, "boxes", boxes, {count, 4});
  TORCHTF_CHECK(count <= INT32_MAX, op, ": int32 cannot number ", count, " boxes");
  const Tensor dense_boxes = as_contiguous(boxes), dense_scores = as_contiguous(scores);
  const float *corners = input_data<float>(dense_boxes), *score = input_data<float>(dense_scores);
  const float threshold = iou_threshold, floor = score_threshold, scale = sigma > 0 ? -0.5f / float(sigma) : 0;

  std::vector<Candidate> waiting, chosen;
  waiting.reserve(count);
  for (int32_t i = 0; i < count; ++i) {
    if (score[i] > floor) waiting.push_back({score[i], i});
  }
  std::make_heap(waiting.begin(), waiting.end());
  std::vector<Boxes> kept;
  // A score decays only when its box comes up, by the choices that it has not yet met.
  std::vector<int32_t> met(sigma > 0 ? count : 0);
  while (!waiting.empty() && std::ssize(chosen) < limit) {
    std::pop_heap(waiting.begin(), waiting.end());
    Candidate best = waiting.back();
    waiting.pop_back();
    const Boxes own = Boxes::repeated(corners + int64_t{4} * best.index);
    if (sigma > 0) {
      const float before = best.score;
      for (int64_t k = std::ssize(chosen) - 1; k >= met[best.index] && best.score > floor; --k) {
        if (const float overlap = own.overlap(kept[k / 4])[k % 4]) best.score *= std::exp(scale * overlap * overlap);
      }
      met[best.index] = chosen.size();
      if (best.score != before) {
        if (best.score > floor) waiting.push_back(best), std::push_heap(waiting.begin(), waiting.end());
        continue;
      }
    } else if (std::any_of(kept.begin(), kept.end(), [&](const Boxes& others) {
                 const auto clash = own.overlap(others) > threshold;
                 return clash[0] | clash[1] | clash[2] | clash[3];
               })) {
      continue;
    }
    if (chosen.size() % 4 == 0) kept.emplace_back();
    kept.back().take(chosen.size() % 4, own);
    chosen.push_back(best);
  }

  Tensor indices = empty({std::ssize(chosen)}, ScalarType::Int), decayed = empty({std::ssize(chosen)}, ScalarType::Float);
  std::ranges::transform(chosen, output_data<int32_t>(indices), &Candidate::index);
  std::ranges::transform(chosen, output_data<float>(decayed), &Candidate::score);
  return {indices, decayed};
}

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("suppress_boxes", TORCH_BOX(&suppress_boxes)); }

}  // namespace torchtf::image
