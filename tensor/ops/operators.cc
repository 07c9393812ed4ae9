#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/anomaly.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>

namespace lamina {

using namespace internal;

namespace {

/// Whether an operation on `x` goes straight to its kernel, and so cannot fail once that has begun to write.
bool reaches_kernel(const Tensor& x) {
  return wrapper_of(x) == nullptr && Interpreter::capturing() == nullptr && !AnomalyMode::is_on();
}

/// Giving `x` up lets the kernel reuse its memory, so that is done only where a failure can give it back.
Tensor& update(const char* name, Tensor (*operation)(Operand, Operand), Binary::Function function, Tensor& x,
               Operand&& y) {
  const Call call(name);
  if (x.dtype() == kBool || is_half(x.dtype()) || is_complex(x.dtype()) || result_type(x, y) != x.dtype())
    return x = operation(x, std::move(y));
  Tensor other = std::move(y).to(x.dtype());
  if (!reaches_kernel(x) || !reaches_kernel(other)) return x = operation(x, std::move(other));
  std::array operands = {std::move(x), std::move(other)};
  try {
    return x = std::move(dispatch(Binary{function}, operands).front());
  } catch (...) {
    x = std::move(operands[0]);
    throw;
  }
}

const Tensor& truth_values(const Tensor& x) {
  if (x.dtype() != kBool)
    fail("needs bool tensors, but got ", x.dtype(), ". Put comparisons in brackets: (a < b) & (b < c).");
  return x;  // NOLINT(bugprone-return-const-ref-from-parameter): it lasts for the whole call.
}

Tensor on_bools(const char* name, Tensor (*operation)(const Tensor&, const Tensor&), const Tensor& a, const Tensor& b) {
  const Call call(name);
  return operation(truth_values(a), truth_values(b));
}

}  // namespace

Tensor operator&(const Tensor& a, const Tensor& b) { return on_bools("&", logical_and, a, b); }
Tensor operator|(const Tensor& a, const Tensor& b) { return on_bools("|", logical_or, a, b); }
Tensor operator^(const Tensor& a, const Tensor& b) { return on_bools("^", logical_xor, a, b); }

Tensor operator~(const Tensor& x) {
  const Call call("~");
  return logical_not(truth_values(x));
}

Tensor operator+(Operand a, Operand b) { return add(std::move(a), std::move(b)); }
Tensor operator-(Operand a, Operand b) { return sub(std::move(a), std::move(b)); }
Tensor operator*(Operand a, Operand b) { return mul(std::move(a), std::move(b)); }
Tensor operator/(Operand a, Operand b) { return div(std::move(a), std::move(b)); }

Tensor operator-(Tensor x) {
  const Call call("neg");
  return x.dtype() == kBool ? neg(x) : apply_primitive(Unary{Unary::kNeg}, std::move(x));
}

Tensor& operator+=(Tensor& x, Operand y) { return update("+=", add, Binary::kAdd, x, std::move(y)); }
Tensor& operator-=(Tensor& x, Operand y) { return update("-=", sub, Binary::kSub, x, std::move(y)); }
Tensor& operator*=(Tensor& x, Operand y) { return update("*=", mul, Binary::kMul, x, std::move(y)); }

Tensor& operator/=(Tensor& x, Operand y) {
  const Call call("/=");
  if (!is_inexact(x.dtype())) return x = x / std::move(y);
  return update("/=", div, Binary::kDiv, x, std::move(y));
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
