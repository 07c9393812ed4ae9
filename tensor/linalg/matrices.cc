#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/diagonal.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <limits>

namespace lamina::internal {

Tensor as_matrices(const Tensor& a) {
  if (a.dim() < 2) fail("needs a matrix or a batch of them, but got shape ", a.shape(), ".");
  return floating(a);
}

void check_square(const Tensor& a) {
  if (a.dim() < 2 || a.size(-2) != a.size(-1)) {
    fail("needs a square matrix or a batch of them, but got shape ", a.shape(), ".");
  }
}

Tensor as_square_matrices(const Tensor& a) {
  check_square(a);
  return floating(a);
}

Shape batch_shape(const Tensor& a) { return {a.shape().begin(), a.shape().end() - 2}; }

double epsilon_of(DType dtype) {
  if (is_half(dtype)) return dtype == kFloat16 ? 0x1p-10 : 0x1p-7;
  return with_float_type(dtype, []<class T>() -> double { return std::numeric_limits<T>::epsilon(); });
}

double smallest_normal_of(DType dtype) {
  if (dtype == kFloat16) return 0x1p-14;
  return with_float_type(computing_dtype(dtype), []<class T>() -> double { return std::numeric_limits<T>::min(); });
}

Tensor with_rank(const Tensor& x, int rank) { return x.dim() >= rank ? x : with_rank(unsqueeze(x, 0), rank); }

Tensor transposed(const Tensor& a) { return transpose(a, -2, -1); }
Tensor transposed_if(bool condition, const Tensor& a) { return condition ? transposed(a) : a; }
Tensor symmetric_part(const Tensor& a) { return (a + transposed(a)) / 2; }
Tensor skew_part(const Tensor& a) { return (a - transposed(a)) / 2; }

Tensor as_row(const Tensor& x) { return unsqueeze(x, -2); }
Tensor as_column(const Tensor& x) { return unsqueeze(x, -1); }

Tensor largest_size(const Tensor& x, const Dims& dims) {
  return x.numel() == 0 ? sum(x, dims, /*keepdim=*/true) : amax(abs(x), dims, /*keepdim=*/true);
}

TensorList factorize(Primitive primitive, Tensor a) { return dispatch(primitive, {&a, 1}); }

Tensor inverse(const Tensor& a, bool refuse_singular) {
  const TensorList lu = factorize(Lu{refuse_singular}, a);
  return apply_primitive(Solve{.transposed = false}, a, with_rank(eye(a.size(-1), a.dtype()), a.dim()), lu[0], lu[1]);
}

Tensor nondifferentiable_where(const Tensor& mask, const Tensor& x) {
  return apply_primitive(Nondifferentiable{}, x, with_rank(mask, x.dim()));
}

}  // namespace lamina::internal
