// The segment reductions. Sorted ids give the number of segments themselves.
#include <algorithm>

#include "cpu/segment_loops.h"
#include "cpu/wide_types.h"

namespace torchtf::math {
namespace {

constexpr const char* kOp = "segment_reduce";

template <class Id>
int64_t checked_count(const Id* ids, int64_t size, std::optional<int64_t> count) {
  if (size == 0) return count.value_or(0);
  int wrong = 0;
  if (count) {
    const Id last = Id(std::clamp<int64_t>(*count, 0, std::numeric_limits<Id>::max()));
    for (int64_t i = 0; i < size; ++i) wrong |= ids[i] >= last;
    TORCHTF_CHECK(!wrong, kOp, ": ids must be below ", *count);
    return *count;
  }
  for (int64_t i = 1; i < size; ++i) wrong |= ids[i] < ids[i - 1];
  TORCHTF_CHECK(!wrong && ids[0] >= 0 && ids[size - 1] < INT64_MAX, kOp, ": ids must rise from 0 or above");
  return int64_t{ids[size - 1]} + 1;
}

Tensor segment_reduce(const Tensor& data, const Tensor& ids, int64_t code, std::optional<int64_t> count) {
  check_readable(kOp, "data", data, data);
  check_readable(kOp, "ids", ids, data);
  const Sizes sizes = data.sizes(), outer = ids.sizes();
  TORCHTF_CHECK(outer.size() <= sizes.size() && std::equal(outer.begin(), outer.end(), sizes.begin()) &&
                    (count || outer.size() == 1),
                kOp, ": ids of shape ", outer, " do not fit data of shape ", sizes);
  const Combine how = Combine(code);
  const bool averages = how == Combine::mean || how == Combine::sqrt_n;
  const bool floating = data.scalar_type() == ScalarType::Float || data.scalar_type() == ScalarType::Double;
  TORCHTF_CHECK(Combine::sum <= how && how <= Combine::min && (floating || !averages), kOp,
                ": there is no reduction ", code, " for dtype ", data.scalar_type());
  const Tensor rows = as_contiguous(data), dense_ids = as_contiguous(ids);
  std::optional<Tensor> out;
  with_index_type(kOp, ids, [&]<class Id>(Id) {
    const Id* id = input_data<Id>(dense_ids);
    Segments job{how, !count, ids.numel(), 0, checked_count(id, ids.numel(), count), nullptr};
    std::vector<int64_t> shape{job.count}, members;
    shape.insert(shape.end(), sizes.begin() + outer.size(), sizes.end());
    double elements = 1;
    for (const int64_t size : shape) elements *= std::max<int64_t>(size, 1);
    TORCHTF_CHECK(elements < 0x1p59, kOp, ": no tensor can have shape ", Sizes(shape));
    out = empty(shape, data.scalar_type());
    if (out->numel() == 0) return;
    job.width = out->numel() / job.count;
    if (averages || (job.sorted && how >= Combine::max)) {
      members.resize(job.count);
      for (int64_t i = 0; i < job.size; ++i) {
        if (id[i] >= 0) ++members[id[i]];
      }
      job.sizes = members.data();
    }
    with_wide_type(kOp, data, [&]<class T>(T) {
      TORCHTF_SIMD(combine_segments(job, input_data<T>(rows), id, output_data<T>(*out)));
    });
  });
  return *out;
}

}  // namespace

TORCHTF_KERNELS(CPU, m) { m.impl("segment_reduce", TORCH_BOX(&segment_reduce)); }

}  // namespace torchtf::math
