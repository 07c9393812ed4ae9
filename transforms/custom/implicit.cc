#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/solve.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/call/nesting.h>
#include <lamina/transforms/control/predicate.h>
#include <lamina/transforms/custom/implicit.h>
#include <lamina/transforms/custom/rules.h>
#include <lamina/transforms/graph/trace.h>
#include <lamina/transforms/jacobian.h>

#include <cmath>

namespace lamina::internal {
namespace {

/// Beyond this many unknowns, products with the Jacobian are tried before it is stored.
constexpr int64_t kLargestDense = 512;
/// Beyond this many, it is never stored.
constexpr int64_t kLargestStored = 4096;
constexpr int kDirections = 30;

Tensor nonzero_or_one(const Tensor& x) { return where(eq(x, 0), 1, x); }

Tensor length_of(const Tensor& x) {
  const Tensor scale = nonzero_or_one(amax(abs(x)));
  const Tensor scaled = x / scale;
  return scale * sqrt(dot(scaled, scaled));
}

Tensor unit(const Tensor& x) { return x / nonzero_or_one(length_of(x)); }

/// An infinite slope would pass for a step of 0, so it gives NaN.
Tensor solve_dense(const char* call, const Tensor& jacobian, const Tensor& b) {
  const Call scope(call);
  return linalg::solve(jacobian, b) * where(all(isfinite(jacobian)), 1, NAN).to(b.dtype());
}

/// The u in a Krylov space of `r` for which `times(u)` is nearest to `r`.
Tensor krylov_step(VectorFunction times, const Tensor& r) {
  Tensor basis = unsqueeze(unit(r), 0);
  Tensors images;
  for (int i = 0; i < kDirections; ++i) {
    Tensor next = images.emplace_back(times(select(basis, 0, i)));
    // A second pass removes what rounding left of the earlier directions.
    for (int pass = 0; pass < 2; ++pass) next = unit(next - matmul(matmul(basis, next), basis));
    basis = cat({basis, unsqueeze(next, 0)});
  }
  const Tensor weights = linalg::lstsq(matmul(basis, stack(images, 1)), matmul(basis, r)).solution;
  return matmul(weights, narrow(basis, 0, 0, kDirections));
}

/// Restarted GMRES. All examples go on until the last has converged, which does the others no harm.
Tensor solve_by_products(const char* call, VectorFunction times, const Tensor& b) {
  constexpr int kMaxRestarts = 200;
  const Tensor allowed = default_rtol(b.dtype()) * length_of(b);
  Tensor u = zeros_like(b);
  for (int64_t restart = 0;; ++restart) {
    const Tensor r = b - times(u);
    const Tensor error = length_of(r);
    const Predicate unfinished(call, error > allowed);
    if (!unfinished.is_known() || !unfinished.can_be(true)) return where(isfinite(error), u, NAN);
    // By now the whole Jacobian costs no more products than have been spent.
    if (b.numel() <= std::min(kLargestStored, restart * kDirections)) return solve_dense(call, jacfwd(times)(b), b);
    if (restart == kMaxRestarts) {
      const Call scope(call);
      check(logical_not(unfinished.value()), "the Jacobian is singular, or too ill-conditioned for GMRES.");
    }
    u += krylov_step(times, where(unfinished.value(), r, 0));
  }
}

/// Operand 0 is the root, and the rest are what the residual captured.
CustomRules root_rules(const char* call, const std::shared_ptr<const Schedule>& equation) {
  const LeafFunction residual = [equation](const Tensors& operands) { return equation->replay(operands); };
  // Outer levels have attached their derivatives to the result, not to the operand.
  const auto at_root = [](const Point& at) {
    Tensors operands = at.operands;
    operands[0] = at.results[0];
    return operands;
  };
  const auto solve = [=](const Point& at, const Tensor& b, bool transposed) {
    const auto of_root = [&](const Tensor& x) { return residual(at_root({at.operands, {x}}))[0]; };
    return -solve_jacobian(call, of_root, at.results[0], b, transposed);
  };
  return {.name = call,
          .evaluate = [](const Tensors& operands) { return Tensors{operands[0]}; },
          .vjp =
              [=](const Point& at, const Tensors& cotangents, const Flags& wanted) {
                return pull_through(residual, at_root(at), {solve(at, cotangents[0], /*transposed=*/true)}, wanted);
              },
          .jvp =
              [=](const Point& at, const Tensors& tangents) {
                const Tensor drift = push_through(residual, at_root(at), tangents)[0];
                return Tensors{drift.defined() ? solve(at, drift, /*transposed=*/false) : Tensor()};
              }};
}

}  // namespace

double default_rtol(DType dtype) { return std::pow(epsilon_of(dtype), 2.0 / 3); }

Tensor implicit_root(const char* call, VectorFunction residual, absl::FunctionRef<Tensor()> solve) {
  const NestedCall nested(call);
  Tensor root = without_derivatives(call, solve);
  if (!is_differentiating()) return root;
  Trace at_root = trace(call, {root}, [&](const Tensors& x) { return Tensors{residual(x[0])}; });
  const Call scope(call);
  return apply_rules(root_rules(call, at_root.schedule), std::move(at_root.inputs))[0];
}

Tensor solve_jacobian(const char* call, VectorFunction f, const Tensor& x, const Tensor& b, bool transposed) {
  if (x.numel() <= kLargestDense) {
    const Tensor jacobian = jacfwd(f)(x);
    return solve_dense(call, transposed_if(transposed, jacobian), b);
  }
  const LeafFunction on_leaves = [&](const Tensors& at) { return Tensors{f(at[0])}; };
  const auto times = [&](const Tensor& u) {
    const Tensor product =
        (transposed ? pull_through(on_leaves, {x}, {u}, {true}) : push_through(on_leaves, {x}, {u}))[0];
    return product.defined() ? product : zeros_like(u);
  };
  return implicit_root(
      call, [&](const Tensor& u) { return times(u) - b; }, [&] { return solve_by_products(call, times, b); });
}

}  // namespace lamina::internal
