#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/transforms/call/arguments.h>

namespace lamina {
namespace internal {

Tensor apply_to_spectrum(const Tensor& a, absl::FunctionRef<Tensor(const Tensor&)> f);

}  // namespace internal

namespace linalg {

/// V f(w) Vᵀ, where w and V are the eigenvalues and eigenvectors of (a + aᵀ) / 2: `matrix_function(a, sqrt)`. Unlike
/// the same formula written with `eigh`, it has derivatives of every order at repeated eigenvalues, by `a` and by what
/// `f` captures.
///
/// `f` is elementwise. It is called once, on float64 tensors with one eigenvalue for each matrix, and is not kept.
template <class F = internal::TensorFunction>
Tensor matrix_function(const Tensor& a, F f) {
  if constexpr (std::is_invocable_r_v<Tensor, F&, const Tensor&>) {
    return internal::apply_to_spectrum(a, [&](const Tensor& x) -> Tensor { return f(x); });
  } else {
    static_assert(internal::kNever<F>, "lamina: the function of matrix_function must take and return one Tensor.");
    return a;
  }
}

}  // namespace linalg
}  // namespace lamina
