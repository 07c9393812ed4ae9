#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/widening.h>

#include <cmath>

namespace lamina {

using namespace internal;

namespace {

Tensor on_truth_values(const char* name, Tensor (*operation)(Operand, Operand), const Tensor& a, const Tensor& b) {
  const Call call(name);
  return operation(a.to(kBool), b.to(kBool));
}

}  // namespace

Tensor isnan(const Tensor& x) {
  const Call call("isnan");
  return ne(x, x);
}

Tensor isinf(const Tensor& x) {
  const Call call("isinf");
  if (is_complex(x.dtype())) return any(isinf(as_pairs(x)), -1);
  return eq(abs(floating(detach(x))), INFINITY);
}

Tensor isfinite(const Tensor& x) {
  const Call call("isfinite");
  if (is_complex(x.dtype())) return all(isfinite(as_pairs(x)), -1);
  return abs(floating(detach(x))) < INFINITY;
}

Tensor logical_not(const Tensor& x) {
  const Call call("logical_not");
  return eq(x, false);
}

Tensor logical_and(const Tensor& a, const Tensor& b) { return on_truth_values("logical_and", minimum, a, b); }
Tensor logical_or(const Tensor& a, const Tensor& b) { return on_truth_values("logical_or", maximum, a, b); }
Tensor logical_xor(const Tensor& a, const Tensor& b) { return on_truth_values("logical_xor", ne, a, b); }

Tensor isclose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  const Call call("isclose");
  LAMINA_WIDEN_HALVES(isclose, a, b, options);
  if (!(options.rtol >= 0 && options.atol >= 0)) {
    fail("tolerances cannot be negative, but got rtol ", options.rtol, " and atol ", options.atol, ".");
  }
  const DType common = result_type(a, b);
  const DType dtype = is_inexact(common) ? common : kFloat64;
  const Tensor distance = abs(detach(a).to(dtype) - detach(b).to(dtype));
  const Tensor allowed = options.atol + options.rtol * abs(detach(b).to(dtype));
  const Tensor close = logical_or(eq(a, b), logical_and(distance <= allowed, isfinite(distance)));
  return options.equal_nan ? logical_or(close, logical_and(isnan(a), isnan(b))) : close;
}

bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  const Call call("allclose");
  return all(isclose(a, b, options)).item<bool>();
}

bool allclose(const Tensor& a, const Tensor& b, Scalar rtol, double atol) {
  return allclose(a, b, {.rtol = rtol.as<double>(), .atol = atol});
}

void check(const Tensor& condition, std::string_view message) {
  const Call call("check");
  if (condition.dtype() != kBool) fail("the condition must be bool, but is ", condition.dtype(), ".");
  std::array operands = {condition};
  dispatch(Require{std::string(message), {condition.dim()}}, operands);
}

}  // namespace lamina
