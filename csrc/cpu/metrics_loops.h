// The loops behind the metrics, on contiguous memory.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf::metrics {

enum class Element { f32, f64, f16, bf16, boolean, i32, i64 };

// What is summed for each element, as torchtf/metrics/terms.py defines it. The hinges turn targets of 0 and 1
// into -1 and 1 if `number` is 1, and a divergence is multiplied by it.
enum class Term {
  value,
  absolute_error,
  squared_error,
  binary_match,
  percentage_error,
  log_error,
  log_cosh,
  crossentropy,
  logit_crossentropy,
  divergence,
  poisson,
  hinge,
  squared_hinge,
  not_binary,
};

struct Batch {
  int64_t size;
  const void* values;
  Element element;
  // Every term but `value` has targets. The two errors take f32 or f64 elements, and the rest f32.
  Term term;
  const void* targets;
  float number;
  // Null, or one f32 or f64 weight for each `run` consecutive terms.
  const void* weights;
  Element weight_element;
  int64_t run;
};

// The sums of each term times its weight, and of each term's weight.
struct Sums {
  double weighted, weight;

  void operator+=(const Sums& more) { weighted += more.weighted, weight += more.weight; }
};

}  // namespace torchtf::metrics

namespace torchtf {

TORCHTF_SIMD_DECLARE(metrics::Sums sum_terms(const metrics::Batch& batch, int64_t begin, int64_t end);)

}  // namespace torchtf
