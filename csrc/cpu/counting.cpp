// Counting elements into bins, for bincount, confusion_matrix and histogram_fixed_width.
#include <algorithm>

#include "cpu/parallel.h"
#include "cpu/vec.h"
#include "cpu/wide_types.h"

namespace torchtf::math {
namespace {

// `bin_of(i)` outside [0, count) is refused. Each thread counts in a table of its own, if tables are small.
template <class BinOf>
Tensor counts_of(const char* op, int64_t size, int64_t count, const BinOf& bin_of) {
  const Tensor out = empty(count, ScalarType::Long);
  int64_t* totals = output_data<int64_t>(out);
  std::fill_n(totals, count, 0);
  // The padding keeps two tables out of one cache line.
  const int64_t stride = count + 16;
  const int64_t parts = std::clamp<int64_t>(size / std::max<int64_t>(8 * stride, 1 << 14), 1, num_threads());
  std::vector<int64_t> tables(parts == 1 ? 0 : parts * stride);
  std::vector<char> refused(parts);
  parallel_for(0, parts, 1, [&](int64_t first, int64_t last) {
    const BinOf bin_at = bin_of;
    const uint64_t limit = count;
    int64_t* __restrict table = parts == 1 ? totals : tables.data() + first * stride;
    for (int64_t i = size * first / parts, end = size * last / parts; i < end; ++i) {
      const uint64_t bin = bin_at(i);
      if (bin >= limit) return void(refused[first] = 1);
      ++table[bin];
    }
  });
  TORCHTF_CHECK(!std::count(refused.begin(), refused.end(), 1), op, ": an element has none of the ", count, " bins");
  for (size_t at = 0; at < tables.size(); at += stride) {
    for (int64_t bin = 0; bin < count; ++bin) totals[bin] += tables[at + bin];
  }
  return out;
}

Tensor tally(const Tensor& bins, int64_t count) {
  check_readable("tally", "bins", bins, bins);
  const Tensor dense = as_contiguous(bins);
  std::optional<Tensor> out;
  with_index_type("tally", bins, [&]<class T>(T) {
    out = counts_of("tally", bins.numel(), count, [x = input_data<T>(dense)](int64_t i) { return int64_t{x[i]}; });
  });
  return *out;
}

Tensor histogram(const Tensor& values, const Tensor& ends, int64_t count) {
  check_readable("histogram", "values", values, values);
  check_readable("histogram", "ends", ends, values);
  check_dtype("histogram", "ends", ends, values.scalar_type());
  check_shape("histogram", "ends", ends, 2);
  const Tensor dense = as_contiguous(values), range = as_contiguous(ends);
  std::optional<Tensor> out;
  with_wide_type("histogram", values, [&]<class T>(T) {
    const double low = input_data<T>(range)[0], high = input_data<T>(range)[1], last = count - 1;
    TORCHTF_CHECK(low < high && count > 0, "histogram: ", count, " bins cannot span [", low, ", ", high, "]");
    const double width = high / count - low / count;
    out = counts_of("histogram", values.numel(), count, [=, x = input_data<T>(dense)](int64_t i) {
      // On scalars the compiler would clamp with branches, which values outside the range mispredict.
      using Pair = vec::VecN<double, 2>;
      Pair place{(x[i] - low) / width};
      place = place > 0 ? place : Pair{};
      place = place < last ? place : Pair{} + last;
      return x[i] != x[i] ? -1 : int64_t(place[0]);
    });
  });
  return *out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) {
  m.impl("tally", TORCH_BOX(&tally));
  m.impl("histogram", TORCH_BOX(&histogram));
}

}  // namespace torchtf::math
