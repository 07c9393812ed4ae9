#pragma once

#include <lamina/transforms/solvers/linear_solver.h>

#include <memory>

namespace lamina::internal {

/// The Jacobian J of `f` at `x`, or its transpose. A small one is stored, a sparse one is factored, and others are only
/// multiplied by.
class Linearization {
 public:
  /// What a user's linear solver is told of the matrix.
  struct Origin {
    Tensor x;
    bool transposed;
  };

  /// `linear` and `f` must outlive this. If `f` is itself the product with some Jacobian, `origin` says which.
  Linearization(const LinearSolver& linear, VectorFunction f, Tensor x, bool transposed = false,
                const std::optional<Origin>& origin = {});

  /// The u with J u = b, each equation of which holds on its own scale. It can be differentiated.
  Tensor solve(const Tensor& b) const;

  /// The same for a step of an iteration, which can be less accurate. It is NaN on failure.
  Tensor try_step(const Tensor& b) const;

  /// Refuses a Jacobian that is singular up to rounding.
  void check_regular() const;

  /// About |J| |sizes|: how far each equation moves when the unknowns move by `sizes`.
  Tensor reach(const Tensor& sizes) const;
  /// The size of each row, or 1 for a row of zeros.
  Tensor row_scales() const;

 private:
  Tensor times(const Tensor& u) const;
  Tensor by_user(const char* role, const LinearFunction& function, const Tensor& b) const;
  Tensor correction(const Tensor& residual, const Tensor& scales, const Tensor& rtol) const;
  Tensor solve_by_products(const Tensor& b, double rtol) const;
  Tensor solve_large(const Tensor& b, double rtol) const;

  const LinearSolver& linear_;
  VectorFunction f_;
  Tensor x_;
  bool transposed_;
  Origin origin_;
  Tensor stored_;
  std::shared_ptr<const SparseSystem> sparse_;
  Tensor entries_;
};

}  // namespace lamina::internal
