#pragma once

#include <lamina/transforms/solvers/options.h>
#include <lamina/transforms/solvers/vectors.h>

#include <memory>
#include <optional>

namespace lamina::internal {

class SparseSystem;

inline constexpr const char* kSingularSystem = "the matrix is singular, or too ill-conditioned for the linear solver.";

/// The choices that one call of a solver makes for its linear systems.
class LinearSolver {
 public:
  /// Errors name `call`.
  LinearSolver(const char* call, LinearOptions options);

  const char* call() const { return call_; }
  const LinearOptions& options() const { return options_; }

  /// Whether a Jacobian of this size is stored whole.
  bool stores(int64_t unknowns) const;

  /// The way to factor the Jacobian of `f` at `x` as a sparse matrix, or null if it is not to be.
  std::shared_ptr<const SparseSystem> sparse_system(VectorFunction f, const Tensor& x) const;

 private:
  const char* call_;
  LinearOptions options_;
  // Iterations seldom change the pattern, and what has been found too dense is not tried again.
  mutable std::shared_ptr<const SparseSystem> last_;
  mutable bool has_given_up_ = false;
};

}  // namespace lamina::internal
