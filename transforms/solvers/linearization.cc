#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/solve.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/jacobian.h>
#include <lamina/transforms/solvers/implicit.h>
#include <lamina/transforms/solvers/linearization.h>
#include <lamina/transforms/solvers/tolerance.h>

#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/functorch/levels/reverse_pass.h>
#include <lamina/tensor/graph/trace.h>
#include <cmath>

namespace lamina::internal {
namespace {

/// Beyond this many unknowns, products with the Jacobian are tried before it is stored.
constexpr int64_t kLargestDense = 512;
/// Beyond this many, it is never stored.
constexpr int64_t kLargestStored = 4096;
constexpr int kDirections = 30;

Tensor unit(const Tensor& x) { return x / nonzero_or_one(length_of(x)); }

/// An infinite slope would pass for a step of 0, so it gives NaN.
Tensor solve_dense(const char* call, const Tensor& jacobian, const Tensor& b) {
  const Call scope(call);
  // Without this, pivoting would favour an equation merely for its units.
  const Tensor scales = nonzero_or_one(amax(abs(detach(jacobian)), 1));
  return linalg::solve(jacobian / as_column(scales), b / scales) * where(all(isfinite(jacobian)), 1, NAN).to(b.dtype());
}

struct KrylovState {
  Tensor u;
  Tensor lag;  ///< The residual of the equations that do not hold yet.
  Tensor error;
  Tensor is_unfinished;
  LAMINA_FIELDS(u, lag, error, is_unfinished);
};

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

/// The size below which an equation with no right-hand side counts as zero. Without one, a solution that decays along
/// the unknowns would be followed all the way to underflow.
Tensor negligible_beside(const Tensor& b) {
  const double epsilon = epsilon_of(b.dtype());
  const Tensor largest = amax(abs(b));
  const Tensor smallest = amin(where(eq(b, 0), largest, abs(b)));
  return epsilon * maximum(smallest, epsilon * epsilon * largest);
}

}  // namespace

Linearization::Linearization(const char* call, VectorFunction f, Tensor x, bool transposed)
    : call_(call), f_(f), x_(std::move(x)), transposed_(transposed) {
  if (x_.numel() <= kLargestDense) stored_ = transposed_if(transposed, jacfwd(f)(x_));
}

Tensor Linearization::solve(const Tensor& b) const {
  if (stored_.defined()) return solve_dense(call_, stored_, b);
  return implicit_root(call_, [&](const Tensor& u) { return times(u) - b; }, [&] { return solve_by_products(b); });
}

void Linearization::check_regular() const {
  // For random sides u the terms of J⁻¹u, multiplied out again, cancel about as much as J is near to singular, whatever
  // the units of the unknowns. At least a quarter of the digits must be left.
  const double largest_error = std::pow(epsilon_of(x_.dtype()), 0.25);
  const auto from_products = [&] {
    const Tensor scales = row_scales();
    return amax(reach(solve_by_products(scales * randn(random_key(0), x_.shape(), x_.dtype()))) / scales);
  };
  const auto from_stored = [&] {
    const Tensor jacobian = detach(stored_);
    const Tensor scaled = jacobian / as_column(nonzero_or_one(amax(abs(jacobian), 1)));
    const Call scope(call_);
    return amax(matmul(abs(scaled), abs(linalg::solve(scaled, randn(random_key(0), {x_.numel(), 4}, x_.dtype())))));
  };
  const Tensor error =
      epsilon_of(x_.dtype()) * (stored_.defined() ? from_stored() : without_derivatives(call_, from_products));
  const Call scope(call_);
  check(logical_not(error > largest_error),
        "the Jacobian at the root is singular up to rounding, so the root has no derivative. Replace a redundant "
        "equation by one that picks a single root.");
}

Tensor Linearization::reach(const Tensor& sizes) const {
  if (stored_.defined()) return matmul(abs(stored_), abs(sizes));
  constexpr int kProbes = 4;
  Tensor largest = zeros_like(sizes);
  for (int probe = 0; probe < kProbes; ++probe) {
    const Tensor weights = 4 * rand(random_key(probe), sizes.shape(), sizes.dtype()) - 2;
    largest = maximum(largest, abs(times(weights * sizes)));
  }
  return largest;
}

Tensor Linearization::row_scales() const { return nonzero_or_one(reach(ones_like(x_))); }

Tensor Linearization::times(const Tensor& u) const {
  const LeafFunction on_leaves = [&](const Tensors& at) { return Tensors{f_(at[0])}; };
  const Tensor product =
      (transposed_ ? pull_through(on_leaves, {x_}, {u}, {true}) : push_through(on_leaves, {x_}, {u}).tangents)[0];
  return product.defined() ? product : zeros_like(u);
}

/// Restarted GMRES.
Tensor Linearization::solve_by_products(const Tensor& b) const {
  constexpr int kMaxRestarts = 200;
  // The sizes of the rows are only estimates, so rows of about one size are given exactly one scale.
  const Tensor rows = row_scales();
  const Tensor scales = where(16 * rows < amax(rows), rows, amax(rows));
  const auto scaled_times = [&](const Tensor& u) { return times(u) / scales; };
  const Tensor target = b / scales;
  const double rtol = default_rtol(b.dtype());
  const Tensor allowed = rtol * length_of(target);
  const Tensor least_scale = abs(target) + negligible_beside(target);

  const auto state_at = [&](const Tensor& u) {
    const Tensor r = target - scaled_times(u);
    const Tensor error = length_of(r);
    // Once the whole residual is small, the rounding of the large equations must not hide the small ones.
    const Tensor lagging = logical_or(error > allowed, abs(r) > rtol * (least_scale + reach(u) / scales));
    return KrylovState{u, where(lagging, r, 0), error, any(lagging)};
  };
  // After so many restarts the whole Jacobian costs no more products than have been spent.
  const bool can_be_stored = b.numel() <= kLargestStored;
  const int64_t restarts = can_be_stored ? (b.numel() + kDirections - 1) / kDirections : kMaxRestarts;
  KrylovState state = state_at(zeros_like(b));
  auto is_unfinished = [](const KrylovState& at) { return at.is_unfinished; };
  auto restart = [&](const KrylovState& at) { return state_at(at.u + krylov_step(scaled_times, at.lag)); };
  loop_as(call_, is_unfinished, restart, state, {.max_iterations = restarts, .stop_at_limit = true});
  const auto answer = [&] { return where(isfinite(state.error), state.u, NAN); };
  if (can_be_stored)
    return cond(state.is_unfinished, [&] { return solve_dense(call_, jacfwd(scaled_times)(b), target); }, answer);
  const Call scope(call_);
  check(logical_not(state.is_unfinished), "the Jacobian is singular, or too ill-conditioned for GMRES.");
  return answer();
}

}  // namespace lamina::internal
