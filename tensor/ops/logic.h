#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/scalar.h>
#include <lamina/tensor/core/tensor.h>

#include <string_view>

// Tests on each element, which give bool tensors.

namespace lamina {

/// Whether each element is NaN, is infinite, or is neither.
Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);

/// Logic, in which anything but 0 is true.
Tensor logical_not(const Tensor& x);
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_xor(const Tensor& a, const Tensor& b);

/// When two numbers count as close: |a - b| <= atol + rtol |b|.
struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
  LAMINA_FIELDS(rtol, atol, equal_nan);
};

/// Whether each element of `a` is close to that of `b`. They broadcast.
Tensor isclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});

/// Whether all of `isclose` holds. It sees through `grad`, and throws inside `vmap`.
bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});
// A `double` would take `{}` from the overload above, as an `rtol` of 0.
bool allclose(const Tensor& a, const Tensor& b, Scalar rtol, double atol = CloseOptions().atol);

/// Throws an `Error` with `message` unless all of the bool `condition` holds. Unlike `item`, this works under every
/// transform, and the error names the first example that fails at each level of `vmap`.
void check(const Tensor& condition, std::string_view message);

}  // namespace lamina
