#pragma once

#include <lamina/tensor/ops/operand.h>

// Special functions. Their derivatives of every order are accurate at 0 and in the tails.

namespace lamina {

/// sin(πx) / (πx), and 1 at 0.
Tensor sinc(const Tensor& x);

/// The derivative of `digamma` of an `order` from 0 to 100.
Tensor polygamma(int order, const Tensor& x);

namespace special {

/// exp(x²) erfc(x), which stays finite where erfc underflows.
Tensor erfcx(const Tensor& x);

/// The normal distribution function, its logarithm, and its inverse.
Tensor ndtr(const Tensor& x);
Tensor log_ndtr(const Tensor& x);
Tensor ndtri(const Tensor& p);

/// The modified Bessel functions of orders 0 and 1, times exp(-|x|). At 0, a derivative is the mean of its two sides.
Tensor i0e(const Tensor& x);
Tensor i1e(const Tensor& x);

/// a log(1 + b), and 0 where `a` is 0.
Tensor xlog1py(Operand a, Operand b);

/// The regularised incomplete gamma function, and 1 minus it. Derivatives by `a` go to order 11, for `a` up to 1e10.
Tensor gammainc(Operand a, Operand x);
Tensor gammaincc(Operand a, Operand x);

}  // namespace special
}  // namespace lamina
