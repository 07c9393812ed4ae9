#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/ops/operand.h>

namespace lamina {

/// Elementwise arithmetic, with a tensor or a C++ number on either side.
Tensor operator+(Operand a, Operand b);
Tensor operator-(Operand a, Operand b);
Tensor operator*(Operand a, Operand b);
Tensor operator/(Operand a, Operand b);
Tensor operator-(Tensor x);

/// Exactly `x = x + y` and so on, broadcasting and promotion included. The memory is reused if only `x` can see it.
Tensor& operator+=(Tensor& x, Operand y);
Tensor& operator-=(Tensor& x, Operand y);
Tensor& operator*=(Tensor& x, Operand y);
Tensor& operator/=(Tensor& x, Operand y);

/// Elementwise comparisons, as bool tensors.
Tensor operator<(Operand a, Operand b);
Tensor operator<=(Operand a, Operand b);
Tensor operator>(Operand a, Operand b);
Tensor operator>=(Operand a, Operand b);

/// And, or, exclusive or, and not, of bool tensors.
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator^(const Tensor& a, const Tensor& b);
Tensor operator~(const Tensor& x);

/// Whether the shapes and all elements are equal; NaN equals nothing. It sees through `grad`, and throws inside `vmap`.
bool operator==(const Tensor& a, const Tensor& b);

/// Use `eq(x, number)` for a tensor of answers, or `x.item<double>() == number` for one.
template <internal::Number T>
bool operator==(const Tensor& x, T number) = delete;

}  // namespace lamina
