#pragma once

#include <lamina/tensor/core/tensor.h>

namespace lamina::internal {

/// The gaps between eigenvalues or singular values, by which the derivatives of their vectors are divided.
///
/// In a result that does not depend on the choice of basis, such as a projector, those quotients cancel. That leaves an
/// error of epsilon over the gap, to the power of the derivative's order. Where it could be too large, the derivative
/// is NaN.
class Spectrum {
 public:
  Spectrum(const Tensor& values, bool singular);

  // Where a value is repeated up to rounding, the next three divide by 1 instead.

  /// Element (i, j) divided by value j - value i, or by their sum. The diagonal is 0.
  Tensor over_gaps(const Tensor& x) const;
  Tensor over_sums(const Tensor& x) const;
  /// Column j divided by value j.
  Tensor over_values(const Tensor& x) const;

  /// The tangent of the vectors, with NaN in those that are too near another.
  Tensor vetted_tangent(const Tensor& t) const;

  /// The gradient of the matrix, or NaN if it cannot be trusted. It came from the cotangent `t` of the vectors, of
  /// which a result `uses` some, as a row of bools.
  Tensor vetted_gradient(const Tensor& gradient, const Tensor& t, const Tensor& uses) const;

 private:
  Tensor off_diagonal_quotient(const Tensor& x, const Tensor& divisor) const;

  /// A row that marks the values with a gap of no more than this share of the largest.
  Tensor has_gap_within(double share) const;

  /// A row that marks the values that are too near another for the order of the derivative.
  Tensor too_near() const;

  Tensor values_;
  bool is_singular_;
  Tensor largest_;
  Tensor diagonal_;
  Tensor distances_;  ///< Between the values, and infinite on the diagonal.
  Tensor closed_;     ///< A row that marks the values that are repeated up to rounding.
};

}  // namespace lamina::internal
