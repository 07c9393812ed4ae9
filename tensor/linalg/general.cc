// As in subspaces.h, constant factors are refined by steps whose value is zero, each of which makes one more order of
// derivatives right.

#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/linalg/general.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/linalg/solve.h>
#include <lamina/tensor/linalg/subspaces.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/diagonal.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina::linalg {

using namespace internal;

namespace {

Tensors lu_factors(const Tensors& given) {
  const Tensor& a = given[0];
  const int64_t count = std::min(a.size(-2), a.size(-1));
  const TensorList packed = factorize(Lu{}, detach(a));
  const Tensor p = eq(as_column(arange(a.size(-2), kInt64)), transposed(packed[1])).to(a.dtype());
  const Tensor first_l = tril(narrow(packed[0], -1, 0, count), -1) + eye(a.size(-2), count, a.dtype());
  const Tensor first_u = triu(narrow(packed[0], -2, 0, count));
  Tensor l = first_l;
  Tensor u = first_u;
  if (derivative_order(a) == 0 || a.numel() == 0) return {p, l, u};
  // Nothing is divided by the last pivot unless there are rows below it.
  const bool is_tall = a.size(-2) > count;
  const Tensor is_zero = eq(diagonal(first_u, 0, -2, -1), 0);
  const Tensor is_singular = as_column(any(narrow(is_zero, -1, 0, is_tall ? count : count - 1), -1, /*keepdim=*/true));
  const Tensor divisor = narrow(first_u, -1, 0, count) + diag_embed(is_zero.to(a.dtype()));
  const auto over_u = [&](const Tensor& x) { return solve_triangular(divisor, x, {.upper = true, .left = false}); };
  const auto over_l = [&](const Tensor& x) {
    return solve_triangular(narrow(first_l, -2, 0, count), x, {.upper = false});
  };
  const Tensor permuted = nondifferentiable_where(is_singular, take_along_dim(a, packed[1], -2));
  for (int step = derivative_order(a); step > 0; --step) {
    const Tensor misfit = change_of(permuted - matmul(l, u));
    if (is_tall) {
      const Tensor x = over_u(misfit);
      const Tensor upper = triu(over_l(narrow(x, -2, 0, count)));
      l += tril(x - matmul(first_l, upper), -1);
      u += matmul(upper, first_u);
    } else {
      const Tensor x = over_l(misfit);
      const Tensor lower = tril(over_u(narrow(x, -1, 0, count)), -1);
      l += matmul(first_l, lower);
      u += triu(x - matmul(lower, first_u));
    }
  }
  return {p, l, u};
}

// In the constant eigenbasis the vectors are the identity plus `mixing`, by Rayleigh and Schrödinger's series.
Tensors eigenpairs(const Tensors& given) {
  const Tensor& a = given[0];
  const TensorList constant = factorize(Eig{}, detach(a));
  const Tensor& values = constant[0];
  const Tensor& basis = constant[1];
  const int order = a.numel() == 0 ? 0 : derivative_order(a);
  if (order == 0) return {values, basis};
  const Tensor identity = eye(a.size(-1), kBool);
  const Tensor dual = inverse(basis);
  const Tensor conditions = as_row(vector_norm(dual, 2, -1));
  const Tensor gaps = as_row(values) - as_column(values);
  const Tensor noise = 8 * epsilon_of(a.dtype()) * as_column(largest_size(values, -1)) * conditions;
  const Tensor is_closed = ~identity & ~(abs(gaps) > maximum(noise, transposed(noise)));
  const Tensor is_repeated = any(is_closed, -2, /*keepdim=*/true);
  const Tensor e = matmul(where(isfinite(dual), dual, 0), matmul(change_of(a).to(basis.dtype()), basis));
  Tensor mixing = zeros_like(basis);
  Tensor shifts;
  for (int step = 0; step < order; ++step) {
    const Tensor pulled = step == 0 ? e : e + matmul(e, mixing);
    shifts = diagonal(pulled, 0, -2, -1);
    mixing = where(identity | is_closed, 0, pulled - mixing * as_row(shifts)) / where(identity | is_closed, 1, gaps);
  }
  const Tensor moved = basis + matmul(basis, mixing);
  const Tensor phases = sgn(sum(where(phase_pivots(basis), moved, 0), -2, /*keepdim=*/true));
  const Tensor vectors = moved * conj(phases) / vector_norm(moved, 2, -2, /*keepdim=*/true);
  // At a repeated value with a full set of vectors, symmetric functions of the values have a first derivative.
  constexpr double kWorstCondition = 1e3;
  const Tensor lacks_slope = order > 1 ? is_repeated : is_repeated & ~(conditions < kWorstCondition);
  return {squeeze(nondifferentiable_where(lacks_slope, as_row(values + shifts)), -2),
          nondifferentiable_where(is_repeated, basis + change_of(vectors))};
}

}  // namespace

LuResult lu(const Tensor& a) {
  const Call call("linalg::lu");
  LAMINA_WIDEN_HALVES(lu, a);
  const Tensors factors = by_derivative_order(lu_factors, {as_matrices(a)});
  return {factors[0], factors[1], factors[2]};
}

EigResult eig(const Tensor& a) {
  const Call call("linalg::eig");
  const Tensors pairs = by_derivative_order(eigenpairs, {widened(as_square_matrices(a))});
  return {pairs[0], pairs[1]};
}

Tensor eigvals(const Tensor& a) {
  const Call call("linalg::eigvals");
  return eig(a).eigenvalues;
}

}  // namespace lamina::linalg
