#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/autograd/rules/rules.h>
#include <lamina/autograd/zero_policy.h>
#include <lamina/tensor/core/tensor.h>

// What rules do when `zeros_are_strong`. Only factors that are not finite are touched, so that one which is zero by
// chance keeps its own derivative.
namespace lamina::internal {

/// `factor`, made zero where it is not finite and `other` is zero all along `mixed_dims`.
Tensor muted(const Tensor& factor, const Tensor& other, const Dims& mixed_dims = {});

/// A step of the chain rule: `t * slope`, which is zero where either is.
Tensor chained(Tensor t, const Tensor& slope);

/// `product(t, x)`, a sum of products, without the terms that have a factor of zero.
Tensor muted_product(absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> product, const Tensor& t, const Tensor& x);

/// The rules of these primitives mix all the elements of a matrix, so only a whole matrix of zeros is strong in them.
template <class P>
inline constexpr bool kMixesMatrices =
    kIsOneOf<P, Solve, SolveTriangular, Determinant, Cofactors, Cholesky, Qr, Eigh, Svd, PseudoInverse, MatrixExp>;

/// Run such a `rule`, and mute what it gives for each matrix of the batch whose tangents or cotangents are all zero.
TensorList muted_matrix_jvp(absl::FunctionRef<TensorList()> rule, const ForwardStep& step);
void muted_matrix_vjp(absl::FunctionRef<void(BackwardStep&)> rule, BackwardStep& step);

}  // namespace lamina::internal
