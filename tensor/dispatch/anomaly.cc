#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/anomaly.h>

#include <cmath>

namespace lamina::internal {

bool has_nan(std::span<const Tensor> tensors) {
  return std::ranges::any_of(tensors, [](const Tensor& x) {
    if (is_complex(x.dtype())) return has_nan(std::array{pairs_in(x)});
    if (!is_floating_point(x.dtype()) || dense(x).form() == Form::kShapeOnly) return false;
    const Tensor packed = backend::contiguous(x, computing_dtype(x.dtype()));
    return with_float_type(packed.dtype(), [&]<class T> {
      return std::ranges::any_of(std::span(dense(packed).data<T>(), x.numel()), [](T v) { return std::isnan(v); });
    });
  });
}

void fail_anomaly(const char* culprit) {
  std::string subject = culprit != nullptr ? culprit : "this operation";
  if (differentiated_operation != nullptr) subject = std::string("the derivative of ") + differentiated_operation;
  fail(Cause::kFailedPrecondition, subject, " produced NaN from operands that held none.");
}

}  // namespace lamina::internal
