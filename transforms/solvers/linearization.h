#pragma once

#include <lamina/transforms/solvers/roots.h>

namespace lamina::internal {

/// The Jacobian J of `f` at `x`, or its transpose. A small one is stored, and a large one is only multiplied by.
class Linearization {
 public:
  /// `f` must outlive this. Errors name `call`.
  Linearization(const char* call, VectorFunction f, Tensor x, bool transposed = false);

  /// The u with J u = b, each equation of which holds on its own scale. It can be differentiated.
  Tensor solve(const Tensor& b) const;

  /// Refuses a Jacobian that is singular up to rounding.
  void check_regular() const;

  /// About |J| |sizes|: how far each equation moves when the unknowns move by `sizes`.
  Tensor reach(const Tensor& sizes) const;
  /// The size of each row, or 1 for a row of zeros.
  Tensor row_scales() const;

 private:
  Tensor times(const Tensor& u) const;
  Tensor solve_by_products(const Tensor& b) const;

  const char* call_;
  VectorFunction f_;
  Tensor x_;
  bool transposed_;
  Tensor stored_;
};

}  // namespace lamina::internal
