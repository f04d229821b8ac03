// The loops over contiguous rows of class scores.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace torchtf::class_scores {

// The number that a row of labels and a row of predictions give.
enum class Measure { crossentropy, hinge, cosine };

}  // namespace torchtf::class_scores

namespace torchtf {

TORCHTF_SIMD_DECLARE(
    template <class T> void top_class(const T* scores, int64_t rows, int64_t classes, int64_t* out);
    template <class T> void among_top(const T* scores, const int64_t* labels, int64_t rows, int64_t classes,
                                      int64_t k, bool* out);
    void measure_rows(class_scores::Measure measure, const float* scores, const float* labels, int64_t rows,
                      int64_t classes, float* out);)

}  // namespace torchtf
