#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>

// Functions of the square matrices in the last two dims. Integers give the default dtype.
namespace lamina::linalg {

/// The determinant. Its derivatives of every order are right at singular matrices too.
Tensor det(const Tensor& a);

struct SlogdetResult {
  Tensor sign;
  Tensor logabsdet;
  LAMINA_FIELDS(sign, logabsdet);
};

/// The sign of the determinant and the logarithm of its size: 0 and -inf for a singular matrix.
SlogdetResult slogdet(const Tensor& a);

/// The sum of aᵏ / k!.
Tensor matrix_exp(const Tensor& a);

}  // namespace lamina::linalg
