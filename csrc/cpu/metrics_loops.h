// The loops behind the metrics, on contiguous memory.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf::metrics {

enum class Element { f32, f64, f16, bf16, boolean, i32, i64 };

// What is summed for each element. A binary match is 1 if the target equals `value > number`. Poisson adds
// `number` under the logarithm. The hinges turn targets of 0 and 1 into -1 and 1 if `number` is 1.
enum class Term { value, absolute_error, squared_error, binary_match, poisson, hinge, squared_hinge, not_binary };

struct Batch {
  int64_t size;
  const void* values;
  Element element;
  // Every term but `value` has targets, and f32 or f64 elements.
  Term term;
  const void* targets;
  double number;
  // Null, or one f32 or f64 weight for each `run` consecutive terms.
  const void* weights;
  Element weight_element;
  int64_t run;
};

// The sums of each term times its weight, and of each term's weight.
struct Sums {
  double weighted, weight;
};

}  // namespace torchtf::metrics

namespace torchtf {

TORCHTF_SIMD_DECLARE(
    metrics::Sums sum_terms(const metrics::Batch& batch, int64_t begin, int64_t end);
    template <class T> void top_class(const T* scores, int64_t rows, int64_t classes, int64_t* out);
    template <class T> void among_top(const T* scores, const int64_t* labels, int64_t rows, int64_t classes,
                                      int64_t k, bool* out);)

}  // namespace torchtf
