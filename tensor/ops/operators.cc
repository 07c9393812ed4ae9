#include <lamina/tensor/core/anomaly.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>

namespace lamina {

using namespace internal;

namespace {

/// Whether `x` alone owns every wrapper and its memory, and the wrappers can be used here.
bool is_reusable(const Tensor& x) {
  const Wrapper* wrapper = wrapper_of(x);
  if (wrapper == nullptr) return dense(x).is_sole_owner();
  return wrapper->unique() && wrapper->interpreter().is_on_this_thread() && is_reusable(wrapper->value());
}

bool is_usable(const Tensor& x) {
  const Wrapper* wrapper = wrapper_of(x);
  if (wrapper == nullptr) return dense(x).form() == Form::kOwned;
  return wrapper->interpreter().is_on_this_thread() && is_usable(wrapper->value());
}

/// Giving `x` up lets the kernel reuse its memory, but would lose it if the operation threw. So it is given up only
/// when nothing can be refused.
Tensor& update(const char* name, Tensor (*operation)(Operand, Operand), Tensor& x, Operand&& y) {
  const Call call(name);
  if (x.dtype() == kBool || !is_reusable(x) || result_type(x, y) != x.dtype()) return x = operation(x, std::move(y));
  Tensor other = std::move(y).to(x.dtype());
  const bool watched =
      Interpreter::capturing() != nullptr || Interpreter::recording() != nullptr || AnomalyMode::is_on();
  const bool safe = !watched && is_usable(other) && broadcast_shapes(x.shape(), other.shape()) == x.shape();
  return x = safe ? operation(std::move(x), std::move(other)) : operation(x, std::move(other));
}

}  // namespace

Tensor operator+(Operand a, Operand b) { return add(std::move(a), std::move(b)); }
Tensor operator-(Operand a, Operand b) { return sub(std::move(a), std::move(b)); }
Tensor operator*(Operand a, Operand b) { return mul(std::move(a), std::move(b)); }
Tensor operator/(Operand a, Operand b) { return div(std::move(a), std::move(b)); }

Tensor operator-(Tensor x) {
  const Call call("neg");
  return x.dtype() == kBool ? neg(x) : apply_primitive(Unary{Unary::kNeg}, std::move(x));
}

Tensor& operator+=(Tensor& x, Operand y) { return update("+=", add, x, std::move(y)); }
Tensor& operator-=(Tensor& x, Operand y) { return update("-=", sub, x, std::move(y)); }
Tensor& operator*=(Tensor& x, Operand y) { return update("*=", mul, x, std::move(y)); }

Tensor& operator/=(Tensor& x, Operand y) {
  return is_floating_point(x.dtype()) ? update("/=", div, x, std::move(y)) : x = x / std::move(y);
}

Tensor operator<(Operand a, Operand b) { return lt(std::move(a), std::move(b)); }
Tensor operator<=(Operand a, Operand b) { return le(std::move(a), std::move(b)); }
Tensor operator>(Operand a, Operand b) { return gt(std::move(a), std::move(b)); }
Tensor operator>=(Operand a, Operand b) { return ge(std::move(a), std::move(b)); }

bool operator==(const Tensor& a, const Tensor& b) {
  const Call call("==");
  const Tensor left = plain_value(a);
  const Tensor right = plain_value(b);
  return left.shape() == right.shape() && all(eq(left, right)).item<bool>();
}

}  // namespace lamina
