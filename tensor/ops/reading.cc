// What `item` and `to_vector` do.

#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>

#include <span>
#include <utility>

namespace lamina::internal {
namespace {

/// `x` is row-major.
void check_range(const Tensor& x, int64_t lowest, uint64_t highest) {
  with_type(x.dtype(), [&]<class T> {
    using Limits = std::numeric_limits<T>;
    if (fits(Limits::lowest(), lowest, highest) && fits(Limits::max(), lowest, highest)) return;
    for (const T value : std::span(dense(x).data<T>(), x.numel())) check_fits(value, lowest, highest);
  });
}

}  // namespace

Elements read_elements(const Tensor& x, Reading reading, DType dtype, int64_t lowest, uint64_t highest) {
  const Call call(reading == Reading::kItem ? "item" : "to_vector");
  if (reading == Reading::kItem && x.numel() != 1) fail("needs exactly one element, but got shape ", x.shape(), ".");
  if (is_complex(x.dtype()) && !is_complex(dtype))
    fail("the tensor is ", x.dtype(), ". Read it as std::complex<double>, or take real or abs first.");
  Tensor values = plain_value(x);
  if (is_inexact(dtype) && derivative_order(x) > 0) {
    fail(Cause::kFailedPrecondition,
         "the value depends on a differentiated argument, and a C++ number would silently drop its derivative. Keep it "
         "a tensor, or read it as a constant with detach(x).",
         reading == Reading::kItem ? "item" : "to_vector", "<double>().");
  }
  if (dtype != kBool && !is_inexact(dtype))
    check_range(backend::contiguous(values, computing_dtype(values.dtype())), lowest, highest);
  values = backend::contiguous(values, dtype);
  const void* data = dense(values).bytes();
  return {std::move(values), data};
}

}  // namespace lamina::internal
