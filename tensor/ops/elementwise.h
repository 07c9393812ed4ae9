#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/ops/operand.h>

// Operations on each element. Operands broadcast, and their dtypes promote as in PyTorch.
namespace lamina {

/// These keep the dtype. `round` takes halves to the even neighbour.
Tensor neg(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor square(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
Tensor trunc(const Tensor& x);
Tensor round(const Tensor& x);

/// Powers and logarithms. From here to `sigmoid`, integers and bools give float32.
Tensor reciprocal(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor cbrt(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor exp2(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log2(const Tensor& x);
Tensor log10(const Tensor& x);
Tensor log1p(const Tensor& x);

/// Trigonometric and hyperbolic functions, and their inverses.
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor asinh(const Tensor& x);
Tensor acosh(const Tensor& x);
Tensor atanh(const Tensor& x);

/// Special functions.
Tensor erf(const Tensor& x);
Tensor erfc(const Tensor& x);
Tensor sigmoid(const Tensor& x);

/// max(x, 0), with derivative 0 at 0.
Tensor relu(const Tensor& x);

/// Arithmetic. `div` is true division: integers give float32.
Tensor add(Operand a, Operand b);
Tensor sub(Operand a, Operand b);
Tensor mul(Operand a, Operand b);
Tensor div(Operand a, Operand b);

/// The larger or smaller; NaN if either is. At a tie each gets half of the derivative.
Tensor maximum(Operand a, Operand b);
Tensor minimum(Operand a, Operand b);

/// Comparisons, as bool tensors.
Tensor eq(Operand a, Operand b);
Tensor ne(Operand a, Operand b);
Tensor lt(Operand a, Operand b);
Tensor le(Operand a, Operand b);
Tensor gt(Operand a, Operand b);
Tensor ge(Operand a, Operand b);

/// `a` where the bool tensor `condition` holds, and `b` elsewhere. Both sides are computed and differentiated.
Tensor where(const Tensor& condition, Operand a, Operand b);

/// `x`, as a constant to every derivative.
Tensor detach(const Tensor& x);

/// When two numbers count as close: |a - b| <= atol + rtol |b|.
struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

Tensor isclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});

/// Whether all of `isclose` holds. It sees through `grad`, and throws inside `vmap`.
bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});
bool allclose(const Tensor& a, const Tensor& b, double rtol, double atol = CloseOptions().atol);

namespace internal {

/// `value` where `test` is positive or NaN, and 0 elsewhere.
Tensor where_positive(Operand value, Operand test);

/// `value` times the derivative of tanh where its result is `y`.
Tensor times_tanh_slope(Operand value, Operand y);

/// A random key derived from `key` and an integer.
Tensor fold_key(Operand key, Operand data);

}  // namespace internal
}  // namespace lamina
