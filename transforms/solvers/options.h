#pragma once

#include <lamina/tensor/core/tensor.h>

#include <cstdint>
#include <functional>
#include <optional>

namespace lamina {

/// A system of linear equations that a solver has met, on the unknowns as `ravel` orders them.
struct LinearSystem {
  /// The product with its matrix.
  std::function<Tensor(const Tensor&)> times;
  /// The matrix is the Jacobian at this point, or its transpose.
  Tensor x;
  bool transposed;
};

/// From a system and a right side to a solution, or something near one. It also runs when derivatives are taken, which
/// can be after the solver has returned, so it must capture by value.
using LinearFunction = std::function<Tensor(const LinearSystem&, const Tensor& b)>;

enum class LinearMethod : uint8_t {
  kAutomatic,
  kDense,
  kSparse,              ///< A sparse factorisation, of the pattern that the equation has.
  kConjugateGradients,  ///< For a Jacobian that is symmetric, and positive or negative definite.
  kGmres,
};

/// How systems with the Jacobian are solved, in the iterations and for the derivatives.
struct LinearOptions {
  LinearMethod method = LinearMethod::kAutomatic;
  /// For conjugate gradients and GMRES. It must be linear in `b`.
  LinearFunction preconditioner{};
  /// A solver of your own, in place of a `method`. Its answers are checked, and refined by calling it again.
  LinearFunction solve{};
};

/// The options of `newton` and `fixed_point`.
struct SolverOptions {
  /// An example has converged once the estimated error of each unknown is within `atol + rtol * |x|`, or rounding
  /// allows no better. By default `rtol` is the dtype's epsilon to the power 2/3, and `atol` its smallest normal
  /// number.
  std::optional<double> rtol{};
  std::optional<double> atol{};
  /// An example that needs more is an error, which names it. By default, 200 for `newton` and 10,000 for `fixed_point`.
  std::optional<int64_t> max_iterations{};
  LinearOptions linear{};
  /// For `fixed_point`: how many earlier steps Anderson's acceleration combines. With 0 there is none.
  int64_t anderson_history = 0;
};

/// The options of `custom_root`.
struct RootOptions {
  /// The solver's answer is refused if Newton's step from there exceeds `atol + rtol * |x|`. An `rtol` of infinity
  /// takes it on trust.
  double rtol = 1e-3;
  std::optional<double> atol{};
  LinearOptions linear{};
};

/// The values of a `Solution`'s status.
struct SolverStatus {
  static constexpr int32_t kConverged = 0;
  static constexpr int32_t kOutOfIterations = 1;
  static constexpr int32_t kNotFinite = 2;  ///< A value or a slope was NaN or infinite.
  static constexpr int32_t kSingular = 3;   ///< Or too ill-conditioned for the linear solver.
  static constexpr int32_t kFading = 4;     ///< The residual underflowed, far from any root.
};

}  // namespace lamina
