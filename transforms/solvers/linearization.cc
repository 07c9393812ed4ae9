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

#include <lamina/tensor/graph/trace.h>
#include <lamina/transforms/solvers/conjugate_gradients.h>
#include <lamina/transforms/solvers/sparse_system.h>
#include <lamina/transforms/solvers/system.h>
#include <lamina/transforms/solvers/whole_batch.h>
#include <cmath>

namespace lamina::internal {
namespace {

/// Up to this many unknowns, a Jacobian that GMRES makes no headway with is stored after all.
constexpr int64_t kLargestStored = 4096;
constexpr int kDirections = 30;

Tensor unit(const Tensor& x) { return x / nonzero_or_one(length_of(x)); }

/// An infinite slope would pass for a step of 0, so it gives NaN.
Tensor solve_dense(const char* call, const Tensor& jacobian, const Tensor& b, bool throws) {
  const Call scope(call);
  // Without this, pivoting would favour an equation merely for its units.
  const Tensor scales = nonzero_or_one(amax(abs(detach(jacobian)), 1));
  const Tensor scaled = jacobian / as_column(scales);
  const Tensor u = throws ? linalg::solve(scaled, b / scales) : linalg::solve_ex(scaled, b / scales).result;
  return u * where(all(isfinite(jacobian)), 1, NAN).to(b.dtype());
}

struct KrylovState {
  Tensor u;
  Tensor lag;  ///< The residual of the equations that do not hold yet.
  Tensor error;
  Tensor gain;  ///< By what factor `lag` must shrink, for them to hold.
  Tensor is_unfinished;
  LAMINA_FIELDS(u, lag, error, gain, is_unfinished);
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

Linearization::Linearization(const LinearSolver& linear, VectorFunction f, Tensor x, bool transposed,
                             const std::optional<Origin>& origin)
    : linear_(linear),
      f_(f),
      x_(std::move(x)),
      transposed_(transposed),
      origin_(origin ? Origin{origin->x, origin->transposed != transposed} : Origin{detach(x_), transposed}) {
  if (linear.stores(x_.numel())) {
    stored_ = transposed_if(transposed, jacfwd(f)(x_));
  } else if (sparse_ = linear.sparse_system(f, x_); sparse_ != nullptr) {
    entries_ = without_derivatives(linear.call(), [&] { return sparse_->entries(f, x_); });
  }
}

Tensor Linearization::solve(const Tensor& b) const {
  if (stored_.defined()) return solve_dense(linear_.call(), stored_, b, /*throws=*/true);
  const auto find = [&] {
    Tensor u = solve_large(b, default_rtol(b.dtype()));
    const Tensor has_failed = any(isnan(u)) & all(isfinite(b)) & all(isfinite(row_scales()));
    const Call scope(linear_.call());
    check(~has_failed, kSingularSystem);
    return u;
  };
  return implicit_root(linear_, [&](const Tensor& u) { return times(u) - b; }, find, origin_);
}

Tensor Linearization::try_step(const Tensor& b) const {
  if (stored_.defined()) return solve_dense(linear_.call(), stored_, b, /*throws=*/false);
  return solve_large(b, std::sqrt(default_rtol(b.dtype())));
}

void Linearization::check_regular() const {
  // For random sides u the terms of J⁻¹u, multiplied out again, cancel about as much as J is near to singular, whatever
  // the units of the unknowns. At least a quarter of the digits must be left.
  const double largest_error = std::pow(epsilon_of(x_.dtype()), 0.25);
  const auto from_products = [&] {
    const Tensor scales = row_scales();
    const Tensor u = solve_large(scales * randn(random_key(0), x_.shape(), x_.dtype()), default_rtol(x_.dtype()));
    return where(any(isnan(u)) & all(isfinite(scales)), INFINITY, amax(reach(u) / scales));
  };
  const auto from_stored = [&] {
    const Tensor jacobian = detach(stored_);
    const Tensor scaled = jacobian / as_column(nonzero_or_one(amax(abs(jacobian), 1)));
    const Call scope(linear_.call());
    return amax(matmul(abs(scaled), abs(linalg::solve(scaled, randn(random_key(0), {x_.numel(), 4}, x_.dtype())))));
  };
  const Tensor error =
      epsilon_of(x_.dtype()) * (stored_.defined() ? from_stored() : without_derivatives(linear_.call(), from_products));
  const Call scope(linear_.call());
  check(logical_not(error > largest_error),
        "the Jacobian at the root is singular up to rounding, so the root has no derivative. Replace a redundant "
        "equation by one that picks a single root, or if an iterative linear solver failed, give it a preconditioner "
        "or choose another.");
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

Tensor Linearization::times(const Tensor& u) const { return jacobian_times(f_, x_, u, transposed_); }

Tensor Linearization::by_user(const char* role, const LinearFunction& function, const Tensor& b) const {
  if (!function) return b;
  const LinearSystem system{[this](const Tensor& u) { return times(u); }, origin_.x, origin_.transposed};
  return call_square(linear_.call(), role, [&](const Tensor& side) { return flatten(function(system, side)); }, b);
}

/// Something near the u with J u = `residual` times `scales`.
Tensor Linearization::correction(const Tensor& residual, const Tensor& scales, const Tensor& rtol) const {
  const LinearOptions& options = linear_.options();
  if (options.solve) return by_user("the linear solver", options.solve, residual * scales);
  const auto precondition = [&](const Tensor& r) { return by_user("the preconditioner", options.preconditioner, r); };
  if (options.method == LinearMethod::kConjugateGradients) {
    return conjugate_gradients(
        linear_.call(), [&](const Tensor& u) { return times(u); }, precondition, residual * scales, rtol / 2,
        2 * x_.numel() + 100);
  }
  const auto expanded = [&](const Tensor& r) { return options.preconditioner ? precondition(r * scales) : r; };
  return expanded(krylov_step([&](const Tensor& r) { return times(expanded(r)) / scales; }, residual));
}

Tensor Linearization::solve_large(const Tensor& b, double rtol) const {
  return sparse_ != nullptr ? sparse_->solve(entries_, b, transposed_) : solve_by_products(b, rtol);
}

/// Corrects the answer until every equation holds.
Tensor Linearization::solve_by_products(const Tensor& b, double rtol) const {
  // The sizes of the rows are only estimates, so rows of about one size are given exactly one scale.
  const Tensor rows = row_scales();
  const Tensor scales = where(16 * rows < amax(rows), rows, amax(rows));
  const auto scaled_times = [&](const Tensor& u) { return times(u) / scales; };
  const Tensor target = b / scales;
  const double epsilon = epsilon_of(b.dtype());
  const Tensor allowed = rtol * length_of(target);
  const Tensor least_scale = abs(target) + negligible_beside(target);

  const auto state_at = [&](const Tensor& u) {
    const Tensor r = target - scaled_times(u);
    const Tensor error = length_of(r);
    // Once the whole residual is small, the rounding of the large equations must not hide the small ones.
    const Tensor terms = reach(u) / scales;
    const Tensor allowed_each = rtol * (least_scale + terms);
    const Tensor lagging = (error > allowed + epsilon * length_of(terms)) | (abs(r) > allowed_each);
    const Tensor lag = where(lagging, r, 0);
    const Tensor gain = minimum(amin(allowed_each), allowed) / nonzero_or_one(length_of(lag));
    return KrylovState{u, lag, error, clamp(gain, rtol, std::max(rtol, 0.01)), any(lagging)};
  };
  const LinearOptions& options = linear_.options();
  const bool is_gmres = !options.solve && options.method != LinearMethod::kConjugateGradients;
  const bool can_be_stored = is_gmres && options.method == LinearMethod::kAutomatic && b.numel() <= kLargestStored;
  // After so many restarts the whole Jacobian costs no more products than have been spent.
  const int64_t restarts = can_be_stored ? (b.numel() + kDirections - 1) / kDirections : is_gmres ? 200 : 30;
  KrylovState state{zeros_like(b), target, length_of(target), full_like(allowed, rtol), any(ne(target, 0))};
  auto is_unfinished = [](const KrylovState& at) { return at.is_unfinished & isfinite(at.error); };
  auto restart = [&](const KrylovState& at) { return state_at(at.u + correction(at.lag, scales, at.gain)); };
  loop_on_whole_batch(linear_.call(), is_unfinished, restart, state, restarts);
  const auto answer = [&] { return where(isfinite(state.error) & ~state.is_unfinished, state.u, NAN); };
  if (!can_be_stored) return answer();
  const auto from_stored = [&] {
    return where(state.is_unfinished, solve_dense(linear_.call(), jacfwd(scaled_times)(b), target, /*throws=*/false),
                 answer());
  };
  return cond(for_whole_batch(state.is_unfinished), from_stored, answer);
}

}  // namespace lamina::internal
