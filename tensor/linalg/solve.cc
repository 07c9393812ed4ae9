#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/linalg/factorizations.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/solve.h>
#include <lamina/tensor/linalg/subspaces.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/diagonal.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina {

using namespace internal;

namespace {

/// The sides of a x = b or of x a = b, as matrices of one rank and dtype. The latter is held as aᵀ xᵀ = bᵀ, except
/// that `a` is left as it is.
struct System {
  System(const Tensor& matrix, const Tensor& sides, bool left, bool allow_batch_of_vectors)
      : left(left),
        vectors(left && matrix.dim() >= 2 &&
                (sides.dim() == 1 ||
                 (allow_batch_of_vectors && sides.shape() == without_dim(matrix.shape(), matrix.dim() - 1)))) {
    const DType dtype = inexact(promote_types(matrix.dtype(), sides.dtype()));
    a = as_matrices(matrix.to(dtype));
    b = vectors ? as_column(sides.to(dtype)) : sides.to(dtype);
    const int shared = left ? -2 : -1;
    if (b.dim() < 2 || b.size(shared) != a.size(shared)) {
      fail("cannot solve ", left ? "a x = b" : "x a = b", " when a has shape ", matrix.shape(), " and b has shape ",
           sides.shape(), ".");
    }
    const int rank = rank_of(broadcast_shapes(batch_shape(a), batch_shape(b))) + 2;
    a = with_rank(a, rank);
    b = with_rank(transposed_if(!left, b), rank);
  }

  /// `x` in the form that the caller's `b` had.
  Tensor restored(const Tensor& x) const { return vectors ? squeeze(x, -1) : transposed_if(!left, x); }

  bool left;
  bool vectors;
  Tensor a;
  Tensor b;
};

/// Which of the singular values `s` of `a` count as non-zero.
Tensor significant(const Tensor& a, const Tensor& s, const linalg::PinvOptions& options) {
  const double atol = options.atol.value_or(0);
  const double rounding = epsilon_of(a.dtype()) * static_cast<double>(std::max(a.size(-2), a.size(-1)));
  const double rtol = options.rtol.value_or(atol > 0 ? 0 : rounding);
  if (!(atol >= 0 && rtol >= 0)) fail("tolerances must not be negative, but got ", atol, " and ", rtol, ".");
  return s > maximum(largest_size(s, -1) * rtol, atol);
}

/// Derivatives of a pseudo-inverse cancel terms as large as powers of the condition number, so they take float64.
Tensor widened_for_derivatives(const Tensor& a) {
  return derivative_order(a) > 0 ? a.to(double_precision(a.dtype())) : a;
}

Tensor pseudo_inverse(const Tensor& a, const linalg::SvdResult& factors, const Tensor& kept) {
  const linalg::SvdResult constant{detach(factors.u), detach(factors.s), detach(factors.vh)};
  const Tensor scaled = constant.u * as_row(where(kept, 1 / constant.s, 0));
  const Tensor inverted = derivative_order(a) > 0 && a.numel() > 0 ? truncated(a, constant, kept) : a;
  return apply_primitive(PseudoInverse{}, inverted, adjoint(matmul(scaled, constant.vh)));
}

Tensor zero_pivots(const Tensor& lu) { return eq(diagonal(lu, 0, -2, -1), 0); }

Tensor identity_for(const Tensor& a) {
  return with_rank(eye(as_square_matrices(a).size(-1), inexact(a.dtype())), a.dim());
}

}  // namespace

Tensor linalg::solve(const Tensor& a, const Tensor& b, bool left) {
  const Call call("linalg::solve");
  LAMINA_WIDEN_HALVES(linalg::solve, a, b, left);
  check_square(a);
  const System system(a, b, left, /*allow_batch_of_vectors=*/true);
  const TensorList lu = factorize(Lu{}, system.a);
  if (a.numel() > 0) {
    const auto check_each = [&](const Tensor& holds, const char* message) {
      check(reshape(holds, Shape(holds.shape().end() - (a.dim() - 2), holds.shape().end())), message);
    };
    const Tensor factors = distinct_matrices(lu[0]);
    check_each(~any(zero_pivots(factors), -1),
               "the matrix is singular. See linalg::solve_ex, linalg::lstsq and linalg::pinv.");
    // Dividing by an infinite pivot would give a finite result that is wrong.
    const Tensor overflows =
        any(isinf(diagonal(factors, 0, -2, -1)), -1) & all(isfinite(distinct_matrices(system.a)), {-2, -1});
    check_each(~overflows, "elimination overflows. Scale the matrix down.");
  }
  return system.restored(apply_primitive(Solve{.transposed = !left}, system.a, system.b, lu[0], lu[1]));
}

Tensor linalg::solve_triangular(const Tensor& a, const Tensor& b, const SolveTriangularOptions& options) {
  const Call call("linalg::solve_triangular");
  LAMINA_WIDEN_HALVES(linalg::solve_triangular, a, b, options);
  check_square(a);
  const System system(a, b, options.left, /*allow_batch_of_vectors=*/false);
  const SolveTriangular substitution{.upper = options.upper == options.left, .unit = options.unitriangular};
  return system.restored(apply_primitive(substitution, transposed_if(!options.left, system.a), system.b));
}

Tensor linalg::inv(const Tensor& a) {
  const Call call("linalg::inv");
  LAMINA_WIDEN_HALVES(linalg::inv, a);
  return solve(a, identity_for(a));
}

linalg::SolveExResult linalg::solve_ex(const Tensor& a, const Tensor& b, bool left) {
  const Call call("linalg::solve_ex");
  check_square(a);
  const DType dtype = inexact(promote_types(a.dtype(), b.dtype()));
  const System system(widened(a), widened(b), left, /*allow_batch_of_vectors=*/true);
  const TensorList lu = factorize(Lu{}, system.a);
  const auto solved = [&](const Tensor& is_good, const Tensor& matrix, const Tensor& sides) {
    return apply_primitive(Solve{.transposed = !left}, matrix, sides, where(is_good, lu[0], identity_for(matrix)),
                           lu[1]);
  };
  const Tensor bad_pivots = zero_pivots(lu[0]) | ~all(isfinite(lu[0]), -2);
  // Only solving shows an overflow. Its derivatives would be NaN, so this first attempt takes none.
  const Tensor attempt = solved(as_column(as_column(~any(bad_pivots, -1))), detach(system.a), detach(system.b));
  const Tensor overflows = any(~isfinite(attempt.to(dtype)) & all(isfinite(system.b), -2, /*keepdim=*/true), -1);
  const Tensor info = first_failure(bad_pivots | (sum_to(overflows.to(kInt64), bad_pivots.shape()) > 0));
  const Tensor is_good = as_column(as_column(eq(info, 0)));
  const Tensor x = solved(is_good, system.a, system.b);
  return {system.restored(where(is_good, x, NAN)).to(dtype), reshape(info, batch_shape(a))};
}

linalg::SolveExResult linalg::inv_ex(const Tensor& a) {
  const Call call("linalg::inv_ex");
  return solve_ex(a, identity_for(a));
}

Tensor linalg::pinv(const Tensor& a, const PinvOptions& options) {
  const Call call("linalg::pinv");
  // A half's rounding is far above that of the float32 in which this works.
  if (is_half(a.dtype()) && !options.rtol && options.atol.value_or(0) == 0)
    return pinv(a, {.rtol = epsilon_of(a.dtype())});
  LAMINA_WIDEN_HALVES(linalg::pinv, a, options);
  const auto for_order = [=](const Tensors& x) {
    const Tensor wide = widened_for_derivatives(x[0]);
    const SvdResult factors = svd(detach(wide), /*full_matrices=*/false);
    return Tensors{pseudo_inverse(wide, factors, significant(x[0], factors.s, options)).to(x[0].dtype())};
  };
  return by_derivative_order(for_order, {as_matrices(a)})[0];
}

linalg::LstsqResult linalg::lstsq(const Tensor& a, const Tensor& b, std::optional<double> rcond) {
  const Call call("linalg::lstsq");
  if (is_half(a.dtype()) && !rcond) rcond = epsilon_of(a.dtype());
  LAMINA_WIDEN_HALVES(linalg::lstsq, a, b, rcond);
  const auto for_order = [=](const Tensors& given) {
    const System system(given[0], given[1], /*left=*/true, /*allow_batch_of_vectors=*/true);
    const DType dtype = system.a.dtype();
    const Tensor wide = widened_for_derivatives(given[0].to(dtype));
    const SvdResult factors = svd(wide, /*full_matrices=*/false);
    const Tensor kept = significant(system.a, detach(factors.s), {.rtol = rcond});
    const Tensor x = matmul(pseudo_inverse(wide, factors, kept), system.b);
    const Tensor residuals = sum(squared_size(matmul(wide, x) - system.b), -2);
    return Tensors{system.restored(x).to(dtype), residuals.to(real_dtype(dtype)), sum(kept, -1),
                   factors.s.to(real_dtype(dtype))};
  };
  const Tensors results = by_derivative_order(for_order, {a, b});
  return {results[0], results[1], results[2], results[3]};
}

Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  const Call call("cholesky_solve");
  LAMINA_WIDEN_HALVES(cholesky_solve, b, factor, upper);
  check_square(factor);
  const Tensor lower = adjoint_if(upper, factor);
  const Tensor half = linalg::solve_triangular(lower, b.dim() == 1 ? as_column(b) : b, {.upper = false});
  const Tensor x = linalg::solve_triangular(adjoint(lower), half, {.upper = true});
  return b.dim() == 1 ? squeeze(x, -1) : x;
}

}  // namespace lamina
