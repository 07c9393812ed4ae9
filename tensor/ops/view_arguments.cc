#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/view_arguments.h>

namespace lamina::internal {

Range range_of(const Slice& slice, int64_t size) {
  if (slice.step == 0) fail("a slice's step cannot be 0.");
  const int64_t step = std::clamp(slice.step, -size - 1, size + 1);
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = lowest + size;
  const auto bound = [&](std::optional<int64_t> given, int64_t open) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, lowest, highest) : open;
  };
  const int64_t start = bound(slice.start, step > 0 ? lowest : highest);
  const int64_t stop = bound(slice.stop, step > 0 ? highest : lowest);
  const int64_t length = (stop - start + step - (step > 0 ? 1 : -1)) / step;
  return length > 0 ? Range{start, length, step} : Range{0, 0};
}

int64_t existing_index(const Tensor& x, int dim, int64_t index) {
  if (index < -x.shape()[dim] || index >= x.shape()[dim]) {
    fail(Cause::kOutOfRange, "index ", index, " is out of range for dim ", dim, " of shape ", x.shape(), ".");
  }
  return index < 0 ? index + x.shape()[dim] : index;
}

Dims permutation_of(const Tensor& x, const Dims& dims) {
  if (!dims.is_all() && std::ssize(dims) != x.dim()) fail("got dims ", dims, " for a tensor of shape ", x.shape(), ".");
  return resolve_dims(dims, x.dim());
}

Dims swapped_dims(int dim0, int dim1, int rank) {
  dim0 = resolve_dim(dim0, rank);
  dim1 = resolve_dim(dim1, rank);
  Dims order = dim_range(0, rank);
  if (dim0 != dim1) std::swap(order[dim0], order[dim1]);
  return order;
}

}  // namespace lamina::internal
