#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/core/tensor.h>

// Strong zeros in the rules of matrix algebra.
namespace lamina::internal {

/// The rules of these primitives mix all the elements of a matrix, so only a whole matrix of zeros is strong in them.
template <class P>
inline constexpr bool kMixesMatrices =
    kIsOneOf<P, Solve, SolveTriangular, Determinant, Cofactors, Cholesky, Qr, Eigh, Svd, PseudoInverse, MatrixExp>;

/// Run such a `rule`, and mute what it gives for each matrix of the batch whose tangents or cotangents are all zero.
TensorList muted_matrix_jvp(absl::FunctionRef<TensorList()> rule, const ForwardStep& step);
void muted_matrix_vjp(absl::FunctionRef<void(BackwardStep&)> rule, BackwardStep& step);

}  // namespace lamina::internal
