#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/diagonal.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <cmath>

namespace lamina::internal {

Tensor as_matrices(const Tensor& a) {
  if (a.dim() < 2) fail("needs a matrix or a batch of them, but got shape ", a.shape(), ".");
  return inexact(a);
}

void check_square(const Tensor& a) {
  if (a.dim() < 2 || a.size(-2) != a.size(-1)) {
    fail("needs a square matrix or a batch of them, but got shape ", a.shape(), ".");
  }
}

Tensor as_square_matrices(const Tensor& a) {
  check_square(a);
  return inexact(a);
}

Shape batch_shape(const Tensor& a) { return {a.shape().begin(), a.shape().end() - 2}; }

Tensor with_rank(const Tensor& x, int rank) { return x.dim() >= rank ? x : with_rank(unsqueeze(x, 0), rank); }

Tensor transposed(const Tensor& a) { return transpose(a, -2, -1); }
Tensor transposed_if(bool condition, const Tensor& a) { return condition ? transposed(a) : a; }
Tensor adjoint(const Tensor& a) { return transposed(conj(a)); }
Tensor adjoint_if(bool condition, const Tensor& a) { return condition ? adjoint(a) : a; }
Tensor symmetric_part(const Tensor& a) { return (a + adjoint(a)) / 2; }
Tensor skew_part(const Tensor& a) { return (a - adjoint(a)) / 2; }

Tensor as_row(const Tensor& x) { return unsqueeze(x, -2); }
Tensor as_column(const Tensor& x) { return unsqueeze(x, -1); }

Tensor largest_size(const Tensor& x, const Dims& dims) {
  return x.numel() == 0 ? sum(real(x), dims, /*keepdim=*/true) : amax(abs(x), dims, /*keepdim=*/true);
}

Tensor is_mirrored(const Tensor& matrices) {
  const Tensor a = detach(matrices);
  return largest_size(a - adjoint(a), {-2, -1}) <= largest_size(a, {-2, -1}) * std::sqrt(epsilon_of(a.dtype()));
}

Tensor distinct_matrices(const Tensor& a) {
  if (wrapper_of(a) != nullptr || a.device() == kMeta) return a;
  const Tensor stored = stored_part(a);
  return expand(stored, joined(batch_shape(stored), {a.size(-2), a.size(-1)}));
}

TensorList factorize(Primitive primitive, Tensor a) { return dispatch(primitive, {&a, 1}); }

Tensor phase_pivots(const Tensor& vectors) {
  const Tensor rows = as_column(arange(vectors.size(-2), kFloat64));
  if (vectors.numel() == 0) return zeros(vectors.shape(), kBool);
  const Tensor weighted = abs(detach(vectors)).to(kFloat64) * (1 - kTiltOfPhaseWeights * rows / vectors.size(-2));
  // Of two that are nearly tied, the pivot is the real one.
  const Tensor candidates = where(eq(imag(vectors), 0) * (real(vectors) > 0), weighted, -1);
  return eq(rows, argmax(candidates, -2, /*keepdim=*/true));
}

Tensor first_failure(const Tensor& has_failed) {
  if (has_failed.size(-1) == 0) return sum(has_failed, -1).to(kInt32);
  return where(any(has_failed, -1), argmax(has_failed.to(kUInt8), -1) + 1, 0).to(kInt32);
}

Tensor inverse(const Tensor& a) {
  const TensorList lu = factorize(Lu{}, a);
  return apply_primitive(Solve{.transposed = false}, a, with_rank(eye(a.size(-1), a.dtype()), a.dim()), lu[0], lu[1]);
}

Tensor nan_factor(const Tensor& mask, DType dtype) { return where(mask, NAN, ones({}, dtype)); }

Tensor nondifferentiable_where(const Tensor& mask, const Tensor& x) {
  return apply_primitive(Nondifferentiable{}, x, with_rank(mask, x.dim()));
}

}  // namespace lamina::internal
