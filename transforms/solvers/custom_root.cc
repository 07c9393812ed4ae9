#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/transforms/solvers/implicit.h>
#include <lamina/transforms/solvers/linearization.h>
#include <lamina/transforms/solvers/rounding_noise.h>
#include <lamina/transforms/solvers/system.h>
#include <lamina/transforms/solvers/tolerance.h>

#include <lamina/tensor/ops/random.h>
#include <cmath>

namespace lamina::internal {
namespace {

/// Whether `x` is within the tolerance of a root. Unknowns no larger than `negligible` may stand for a root at 0, which
/// has no scale of its own.
Tensor is_near_root(const System& f, const LinearSolver& linear, const Tolerance& tolerance, const Tensor& x,
                    const Tensor& negligible) {
  const auto has_short_step = [&] {
    const Linearization jacobian(linear, f, x);
    const auto is_short = [&](const Tensor& from, const Tensor& residual, const Tensor& step) {
      const Tensor allowed = tolerance.at(from);
      // An unknown that is small by cancellation takes its scale from the other terms of its equations.
      const Tensor balanced = logical_and(all(step <= amax(allowed)), all(abs(residual) <= jacobian.reach(allowed)));
      return logical_or(all(step <= allowed), balanced);
    };
    const Tensor residual = f(x);
    const Tensor step = abs(jacobian.solve(residual));
    const auto is_short_from_zeros = [&] {
      const Tensor zeroed = where(logical_and(step > tolerance.at(x), abs(x) <= negligible), 0, x);
      const Tensor there = f(zeroed);
      return logical_or(is_root_up_to_rounding(f.call(), f, zeroed, random_key(0)),
                        is_short(zeroed, there, abs(jacobian.solve(there))));
    };
    return test_where(logical_not(is_short(x, residual, step)), is_short_from_zeros, /*otherwise=*/true);
  };
  return test_where(logical_not(is_root_up_to_rounding(f.call(), f, x, random_key(0))), has_short_step,
                    /*otherwise=*/true);
}

}  // namespace

Tensor run_custom_root(const RootOptions& options, VectorFunction residual, VectorFunction solve, const Tensor& guess) {
  const System f("custom_root", "the residual", residual);
  const Tolerance tolerance(f.call(), options.rtol, options.atol, guess.dtype());
  const LinearSolver linear(f.call(), options.linear);
  return implicit_root(linear, f, [&] {
    Tensor root = call_square(f.call(), "the solver", solve, detach(guess));
    if (std::isinf(options.rtol)) return root;
    const Tensor near = is_near_root(f, linear, tolerance, root, options.rtol * where(eq(guess, 0), 1, abs(guess)));
    const Call scope(f.call());
    check(near,
          "the solver's answer is no root: Newton's step from there exceeds the tolerance. Solve more accurately, or "
          "raise the rtol or atol of the RootOptions.");
    return root;
  });
}

}  // namespace lamina::internal
