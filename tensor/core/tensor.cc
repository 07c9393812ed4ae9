#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/cpu/copy.h>

#include <span>
#include <utility>

namespace lamina {

int64_t Tensor::size(int dim) const {
  const internal::Call call("size");
  if (this->dim() == 0) internal::fail(internal::Cause::kOutOfRange, "a 0-d tensor has no dim ", dim, ".");
  return shape()[internal::resolve_dim(dim, this->dim())];
}

namespace internal {
namespace {

template <class T>
void check_range(const Tensor& x, int64_t lowest, uint64_t highest) {
  for (const T value : std::span(dense(x).data<T>(), x.numel())) check_fits(value, lowest, highest);
}

}  // namespace

void fail_undefined_tensor() { fail("got an undefined tensor: one that was default-constructed or moved from."); }

Elements read_elements(const Tensor& x, Reading reading, DType dtype, int64_t lowest, uint64_t highest) {
  const Call call(reading == Reading::kItem ? "item" : "to_vector");
  if (reading == Reading::kItem && x.numel() != 1) fail("needs exactly one element, but got shape ", x.shape(), ".");
  Tensor values = plain_value(x);
  if (dtype == kInt64 && is_floating_point(x.dtype())) {
    check_range<double>(cpu::contiguous(values, kFloat64), lowest, highest);
  }
  values = cpu::contiguous(values, dtype);
  if (dtype == kInt64) check_range<int64_t>(values, lowest, highest);
  const void* data = dense(values).bytes();
  return {std::move(values), data};
}

}  // namespace internal
}  // namespace lamina
