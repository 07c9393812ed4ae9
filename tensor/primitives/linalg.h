#pragma once

#include <cstdint>

// The primitives of linear algebra. The last two dims of an operand are a matrix. All operands have one rank, and the
// dims before the matrix broadcast.
namespace lamina::internal {

/// (a): L and U in one matrix, and a column with the row of `a` that each row of L U is.
struct Lu {};

/// (a, b, and the results of `Lu` on a): the x with a x = b, or aᵀ x = b. Only derivatives look at `a` itself, so those
/// of every order share one factorisation.
struct Solve {
  bool transposed;
};

/// (a, b): the x with a x = b, where `a` is read as triangular, and with `unit` as having ones on its diagonal.
struct SolveTriangular {
  bool upper;
  bool unit;
};

/// (a): the determinant or, with `log`, its sign and the logarithm of its size.
struct Determinant {
  bool log;
};

/// (a): left, a column d and right, where leftᵀ a right = diag(d) and det(left) det(right) = 1. Complete pivoting keeps
/// left and right well conditioned even if `a` is singular.
struct Diagonalize {};

/// (a, the results of `Diagonalize` on a, directions...): the gradient of the determinant, differentiated once along
/// each direction. Its own derivatives are of the same kind, and it divides by nothing.
struct Cofactors {
  static constexpr int kFirstDirection = 4;
};

/// (a): the lower factor. It reads the lower triangle. From a pivot that is not positive on, its diagonal is NaN.
struct Cholesky {};

/// (a): Q and R. With `complete`, Q is square.
struct Qr {
  bool complete;
};

/// (a): the ascending eigenvalues and, with `vectors`, the eigenvectors. It reads the lower triangle.
struct Eigh {
  bool vectors;
};

/// (a): the complex eigenvalues and eigenvectors.
struct Eig {};

/// A complex eigenvector, or right singular vector, is turned so that one element is real and positive: the largest,
/// once they are weighted from 1 down by this much, so that symmetry seldom gives a tie.
inline constexpr double kTiltOfPhaseWeights = 0.1;

/// (a): the descending singular values, then U and V unless `vectors` is `kAbsent`.
struct Svd {
  enum Vectors : uint8_t { kAbsent, kThin, kFull };

  Vectors vectors;
};

/// (a, its pseudo-inverse as a constant): the latter, with derivatives that do not pass through singular vectors.
struct PseudoInverse {};

/// (a): the sum of aᵏ / k!.
struct MatrixExp {};

/// (x, mask): `x`, whose derivative is NaN where the bool `mask`, which broadcasts to it, holds.
struct Nondifferentiable {};

// clang-format off
#define LAMINA_LINALG_PRIMITIVES(X) \
  X(Solve) X(SolveTriangular) X(Determinant) X(Cofactors) X(Cholesky) X(Qr) X(Eigh) X(Svd) X(PseudoInverse) \
  X(MatrixExp) X(Nondifferentiable)
// clang-format on

}  // namespace lamina::internal
