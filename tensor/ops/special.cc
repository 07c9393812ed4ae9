#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/special.h>
#include <lamina/tensor/ops/widening.h>

#include <numbers>

namespace lamina {

using namespace internal;

namespace {

Tensor of_order(const char* name, Tensor (*function)(Operand, Operand), const Tensor& x, int order = 0) {
  const Call call(name);
  return function(floating(x), order);
}

Tensor incomplete_gamma(const char* name, bool upper, Operand a, Operand x) {
  const Call call(name);
  const DType dtype = floating(result_type(a, x));
  const DType wide = computing_dtype(dtype);
  return apply_primitive(IncompleteGamma{upper}, std::move(a).to(wide), std::move(x).to(wide)).to(dtype);
}

}  // namespace

Tensor sinc(const Tensor& x) { return of_order("sinc", nth_sinc, x); }

Tensor polygamma(int order, const Tensor& x) {
  const Call call("polygamma");
  if (order < 0 || order > 100) fail("the order must be from 0 to 100, but is ", order, ".");
  return of_order("polygamma", nth_digamma, x, order);
}

Tensor special::erfcx(const Tensor& x) { return of_order("special::erfcx", nth_erfcx, x); }
Tensor special::i0e(const Tensor& x) { return of_order("special::i0e", nth_i0e, x); }
Tensor special::i1e(const Tensor& x) { return of_order("special::i1e", nth_i1e, x); }

Tensor special::ndtr(const Tensor& x) {
  const Call call("special::ndtr");
  LAMINA_WIDEN_HALVES(special::ndtr, x);
  return erfc(floating(x) / -std::numbers::sqrt2) / 2;
}

Tensor special::log_ndtr(const Tensor& x) {
  const Call call("special::log_ndtr");
  LAMINA_WIDEN_HALVES(special::log_ndtr, x);
  const Tensor is_left = floating(x) < -1;
  const Tensor left = where(is_left, floating(x), -1);
  const Tensor right = where(is_left, 0, floating(x));
  return where(is_left, log(erfcx(left / -std::numbers::sqrt2) / 2) - left / 2 * left, log1p(-ndtr(-right)));
}

Tensor special::ndtri(const Tensor& p) {
  const Call call("special::ndtri");
  return normal_quantile(p);
}

Tensor special::xlog1py(Operand a, Operand b) {
  const Call call("special::xlog1py");
  return times_log1p(std::move(a), std::move(b));
}

Tensor special::gammainc(Operand a, Operand x) {
  return incomplete_gamma("special::gammainc", /*upper=*/false, std::move(a), std::move(x));
}
Tensor special::gammaincc(Operand a, Operand x) {
  return incomplete_gamma("special::gammaincc", /*upper=*/true, std::move(a), std::move(x));
}

}  // namespace lamina
