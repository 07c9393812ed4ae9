#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

#include <numbers>

namespace lamina {

using namespace internal;

Tensor internal::as_pairs(Tensor z) { return apply_primitive(Pairs{.to_complex = false}, std::move(z)); }
Tensor internal::from_pairs(Tensor pairs) { return apply_primitive(Pairs{.to_complex = true}, std::move(pairs)); }

Tensor internal::modulus(const Tensor& z) { return linalg::vector_norm(as_pairs(z), 2, -1); }

Tensor internal::squared_size(const Tensor& z) {
  return is_complex(z.dtype()) ? square(real(z)) + square(imag(z)) : square(z);
}

Tensor internal::imaginary_term(const Tensor& z) { return complex(zeros({}, real_dtype(z.dtype())), imag(z)); }

Tensor real(const Tensor& z) {
  const Call call("real");
  return is_complex(z.dtype()) ? select(as_pairs(z), -1, 0) : z;
}

Tensor imag(const Tensor& z) {
  const Call call("imag");
  return select(view_as_real(z), -1, 1);
}

Tensor conj(const Tensor& z) {
  const Call call("conj");
  return is_complex(z.dtype()) ? conjugate(z) : z;
}

Tensor angle(const Tensor& z) {
  const Call call("angle");
  if (is_complex(z.dtype())) return atan2(imag(z), real(z));
  const Tensor x = detach(floating(z));
  return where(isnan(x), x, where(x < 0, full({}, std::numbers::pi, x.dtype()), 0));
}

Tensor sgn(const Tensor& z) {
  const Call call("sgn");
  if (!is_complex(z.dtype())) return sign(z);
  const Tensor is_zero = eq(z, 0);
  const Tensor nonzero = where(is_zero, 1, z);
  return where(is_zero, 0, nonzero / abs(nonzero));
}

Tensor complex(const Tensor& real, const Tensor& imag) {
  const Call call("complex");
  const DType dtype = computing_dtype(floating(result_type(real, imag)));
  const Shape shape = broadcast_shapes(real.shape(), imag.shape());
  return from_pairs(stack({expand(real.to(dtype), shape), expand(imag.to(dtype), shape)}, -1));
}

Tensor polar(const Tensor& abs, const Tensor& angle) {
  const Call call("polar");
  const DType dtype = computing_dtype(floating(result_type(abs, angle)));
  const Tensor size = abs.to(dtype);
  const Tensor turn = angle.to(dtype);
  return complex(size * cos(turn), size * sin(turn));
}

Tensor view_as_real(const Tensor& z) {
  const Call call("view_as_real");
  if (!is_complex(z.dtype())) fail("needs a complex tensor, but got ", z.dtype(), ".");
  return as_pairs(z);
}

Tensor view_as_complex(const Tensor& pairs) {
  const Call call("view_as_complex");
  check_floating(pairs);
  if (pairs.dim() == 0 || pairs.size(-1) != 2) fail("needs a last dim of size 2, but got shape ", pairs.shape(), ".");
  return from_pairs(widened(pairs));
}

Tensor vdot(const Tensor& a, const Tensor& b) {
  const Call call("vdot");
  return dot(conj(a), b);
}

}  // namespace lamina
