#pragma once

#include <lamina/transforms/solvers/vectors.h>
#include <lamina/transforms/sparse/compression.h>

#include <memory>

namespace lamina::internal {

class SparseFactors;

/// Solves with the Jacobians that have one square pattern.
class SparseSystem {
 public:
  explicit SparseSystem(Pattern pattern);

  const Pattern& pattern() const;
  Tensor entries(VectorFunction f, const Tensor& x) const { return compression_.entries(f, x); }

  /// It is NaN if the matrix is singular, and has no derivative. A matrix that repeats is factored once.
  Tensor solve(const Tensor& entries, const Tensor& b, bool transposed) const;

 private:
  Compression compression_;
  std::shared_ptr<SparseFactors> factors_;
};

/// Whether the factors would stay sparse enough to beat an iterative method.
bool is_cheap_to_factor(const Pattern& pattern);

}  // namespace lamina::internal
