#pragma once

#include <lamina/tensor/core/tensor.h>

#include <optional>

namespace lamina::internal {

/// The relative error at which an iteration is stopped. It leaves room for the rounding of each step.
double default_rtol(DType dtype);

/// The error that each unknown is allowed, on its own scale.
class Tolerance {
 public:
  Tolerance(const char* call, std::optional<double> rtol, std::optional<double> atol, DType dtype);

  Tensor at(const Tensor& x) const;

 private:
  double rtol_;
  double atol_;
};

/// Which unknowns have fallen so far below their `largest` size that they may be on their way to 0.
Tensor is_vanishing(const Tensor& x, const Tensor& largest);

}  // namespace lamina::internal
